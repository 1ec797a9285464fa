#pragma once

#include "backends/source/printer.h"

namespace sarek::backends::source {

// What the languages with pointers share: CUDA, HIP and OpenCL C.
class CPrinter : public Printer {
 protected:
  using Printer::Printer;

  // What goes before the type that a pointer into this space points to.
  virtual std::string qualifier(ir::AddressSpace space) const = 0;
  // The function that obeys a load's or a store's cache hint, or nothing. It takes a pointer first.
  virtual std::string hinted_function(const ir::Stmt& /*access*/) { return ""; }

  // With `tells_alignment`, the compiler can join the parts of a vector that are in no run.
  void begin_c(const ir::Kernel& kernel, LaunchFacts facts, bool tells_alignment = false);

  // Whether to declare a pointer parameter so.
  bool is_restrict(ir::VarId parameter) const { return is_restrict_[parameter]; }
  // Nothing writes what it points to while the kernel runs.
  bool is_read_only(ir::VarId parameter) const {
    return is_restrict_[parameter] && !is_written_[parameter];
  }
  // The one that an access's address is made of, by offsets alone.
  std::optional<ir::VarId> parameter_behind(const ir::Stmt& access) const;
  // Such as "const float" or "float", with its qualifier.
  std::string pointee_of(ir::VarId parameter);
  std::string element_of(ir::ArrayId array);
  // "float tile[256]", aligned for whatever else it is accessed as, and to `least` bytes.
  uint32_t array_alignment(ir::ArrayId array) const { return array_alignments_[array]; }
  std::string array_declarator(ir::ArrayId array, uint32_t least = 1);
  // What an atomic function takes.
  Text address_for(const ir::Stmt& atomic, ir::Type type);

  Text pointer(const ir::Expr& expr) override;
  Text load(const ir::Stmt& stmt) override { return load_from(stmt, aligned_place(stmt)); }
  std::string store(const ir::Stmt& stmt) override;
  Text load_vector(const ir::Stmt& first, size_t count) override;
  std::string store_vector(const ir::Stmt& first, size_t count, const Text& value) override;
  std::string unroll_hint(uint32_t factor) const override;

 private:
  std::string stored_type(ir::Type type);
  std::optional<ir::Type> element_type(const ir::Expr& root) const;
  Text root_name(const ir::Expr& root);
  Text scaled(const ir::Expr& index, int64_t factor);
  Text place(const ir::Stmt& stmt);
  Text aligned_place(const ir::Stmt& stmt);
  Text vector_place(const ir::Stmt& first, size_t count);
  Text load_from(const ir::Stmt& load, const Text& place);
  std::string store_to(const ir::Stmt& store, const Text& place, const Text& value);

  std::vector<bool> is_written_;  // By parameter, like the next.
  std::vector<bool> is_restrict_;
  bool mixes_types_ = false;
  bool tells_alignment_ = false;
  std::vector<uint32_t> array_alignments_;  // 1 where the elements' own will do.
};

}  // namespace sarek::backends::source
