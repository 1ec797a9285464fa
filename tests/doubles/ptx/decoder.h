// Turns each statement into an Action, once. A family of instructions takes the modifiers and the
// operands that it understands; any that are left over are a Violation.
#pragma once

#include <array>
#include <initializer_list>
#include <map>
#include <tuple>

#include "tests/doubles/ptx/memory.h"
#include "tests/doubles/ptx/symbols.h"

namespace sarek::doubles::ptx {

using Words = std::initializer_list<std::string_view>;

// The factors of a mul that names no rounding, in slots of their own.
struct Product {
  std::string_view type;
  bool flushes;
  Slot first;
  Slot second;
  bool is_negated = false;
};

class Decoder {
 public:
  Decoder(Module& module, const Symbols& symbols);
  void decode_all();

  std::string_view name() const { return statement_->name; }
  bool is(Words names) const;
  [[noreturn]] void refuse(const std::string& why) const;
  Module& module() const { return module_; }

  // Modifiers, in any order. An index is into `choices`.
  bool take(std::string_view modifier);
  std::optional<size_t> take_any(Words choices);
  size_t take_one(Words choices);
  Space take_space();
  // The first of the types that are left. `allowed` has their names, between spaces, or is empty.
  Type take_type(std::string_view allowed = {});
  bool has_float_type() const;

  // Operands, from left to right.
  bool has_operand() const { return next_operand_ < statement_->operands.size(); }
  const Term& peek() const;
  const Term& term();
  Slot result() { return result(term()); }
  std::array<Slot, 2> result_pair();  // The second is the sink if it is left out.
  std::vector<Slot> results(size_t count);
  Operand source(const Type& type) { return source(term(), type); }
  std::vector<Operand> sources(size_t count, const Type& type);
  Address address(Space space);

  Slot result(const Term& term);
  Operand source(const Term& term, const Type& type) const;
  Symbol symbol(const Term& term) const;
  const Instruction* label(const Term& term) const;
  const std::vector<Term>& branch_table(const Term& term) const;

  // For "d, a, b, ...": d = function(a, b, ...), with a type for each source.
  template <typename Compute, typename... Types>
  Action compute(Compute function, const Types&... types) {
    const Slot to = result();
    return [to, function, from = std::array{source(types)...}](Thread& thread) {
      const auto call = [&](const auto&... each) { return function(thread.get(each)...); };
      thread.set(to, static_cast<Bits>(std::apply(call, from)));
    };
  }
  static Action meet(Meeting meeting);

  // Follows products through the registers, for ptxas's contraction. A register keeps its product
  // to the next label or write, or for good if only one statement writes it.
  Slot new_slot() { return function_.slots++; }
  std::optional<Product> product_in(const Term& term) const;
  // Says that the statement's result is this product.
  void gives(const std::optional<Product>& product) { given_ = product; }

 private:
  Action decode(const Statement& statement);
  std::vector<Term> list(size_t count);
  void count_writes(const Term& term, int scope);

  Module& module_;
  const Symbols& symbols_;
  Function& function_;
  const Statement* statement_ = nullptr;
  std::vector<std::string_view> modifiers_;
  size_t next_operand_ = 0;
  std::vector<Slot> written_;
  std::optional<Product> given_;
  std::map<Slot, Product> products_;
  std::vector<int> write_counts_;
};

// The families, each in the file of its name. They give an empty Action, and take nothing, if the
// instruction is not theirs.
Action decode_access(Decoder& in);
Action decode_atomic(Decoder& in);
Action decode_bitwise(Decoder& in);
Action decode_comparison(Decoder& in);
Action decode_control(Decoder& in);
Action decode_conversion(Decoder& in);
Action decode_float(Decoder& in);
Action decode_integer(Decoder& in);
Action decode_matrix(Decoder& in);
Action decode_tensor(Decoder& in);
Action decode_video(Decoder& in);
Action decode_warp(Decoder& in);

// For an instruction that all lanes of a warp must come to.
Action meet_whole_warp(std::vector<Operand> offers, std::function<void(Thread&, Party)> finish);

// What `ret` does.
void return_from_function(Thread& thread);

// vprintf or __assertfail. Its arguments and results lie in the caller's frame.
Action system_call(const Decoder& in, std::string_view name, std::vector<Slice> arguments,
                   std::vector<Slice> results);

}  // namespace sarek::doubles::ptx
