// Inline PTX as IR, for every device. A register is whatever was last put in it, at that value's
// own type, so a float stays a float and a pointer keeps its base.
#pragma once

#include <map>

#include "ir/frontend/builtins.h"
#include "ir/frontend/ptx_syntax.h"

namespace sarek::ir::frontend {

// What it names has no IR, or is malformed.
struct UnknownPtx {
  std::string what;
  bool may_be_declared = false;  // By another asm statement, on which this one then depends.
};

// One of PTX's types. Narrow floats are held as their bits.
struct PtxType {
  Type held;
  std::optional<Packing> packing = std::nullopt;  // Of those floats.
  bool is_pair = false;
};

// For one asm statement. All of it throws UnknownPtx.
class PtxTranslator {
 public:
  // `operands` are %0 onwards. `trap` ends the thread.
  PtxTranslator(Builder& out, Library library, absl::FunctionRef<void()> trap,
                const Operands& operands);

  void run(absl::string_view text);
  Expr operand(size_t index, Type type);  // As it is now.

 private:
  struct Register {
    Type declared;
    Expr value;
  };

  // ptx_translator.cc
  [[noreturn]] void reject() const;
  bool has(absl::string_view qualifier) const { return statement_->has(qualifier); }
  bool is(absl::string_view name) const { return statement_->name == name; }
  const PtxOperand& operand_at(size_t index) const;
  PtxType type_at(size_t index) const;             // Among the qualifiers that are types.
  void allow(absl::string_view qualifiers) const;  // Besides types, and between spaces.
  Register& find_register(const std::string& name);
  Expr read(const std::string& word, Type type);
  Expr read_as_held(const std::string& word);
  Expr literal(absl::string_view word, Type type) const;
  Expr special_register(absl::string_view name);
  Expr in(size_t index, Type type) { return read(operand_at(index).words.front(), type); }
  void write(const std::string& name, const Expr& value);
  void give(const Expr& value) { write(operand_at(0).words.front(), value); }
  void declare();
  void move();
  void execute();

  // Each that returns a bool says whether it knows the instruction's name.
  // ptx_integers.cc
  bool integer_arithmetic();
  void with_carry(Op op, const Expr& a, const Expr& b);
  void dot_product();
  bool bit_operation();

  // ptx_floats.cc
  bool float_arithmetic();
  bool narrow_arithmetic();
  bool comparison();
  Expr flushed(const Expr& value);
  Expr saturated(const Expr& value);

  // ptx_conversions.cc
  void conversion();
  Expr to_narrow_floats(const PtxType& to, const PtxType& from);

  // ptx_memory.cc
  bool memory_access();
  Expr address_at(size_t index, bool is_shared);
  Scope scope() const;
  void load_or_store();
  void atomic();
  void async_copy();
  bool synchronisation();
  bool warp_operation();
  void matrix_instruction();

  Builder& out_;
  const Library library_;
  const absl::FunctionRef<void()> trap_;
  std::vector<std::map<std::string, Register>> scopes_;
  const PtxStatement* statement_ = nullptr;
  Body before_guard_;  // Gives each register that a guarded instruction writes a variable.
};

}  // namespace sarek::ir::frontend
