// Lowers one kernel from Clang's AST. Helpers are inlined, and every pointer value is generic
// until the clean-up passes resolve it.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/ExprCXX.h"
#include "ir/frontend/builder.h"

namespace sarek::ir::frontend {

inline constexpr Type kPointer = pointer_to(AddressSpace::kGeneric);

// Unwinds the lowering of one kernel. It never passes through Clang's own frames.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What an lvalue designates: memory at `address`, or else `variable`.
struct Place {
  clang::QualType type;
  Expr address = nullptr;
  VarId variable = 0;
  const void* owner = nullptr;  // The declaration or temporary that a variable stands for.
};

class Lowering {
 public:
  // Throws Unsupported.
  static Kernel lower(clang::ASTContext& context, const clang::FunctionDecl& function);

  // Only its parameters.
  static Kernel signature(clang::ASTContext& context, const clang::FunctionDecl& function);

 private:
  using Owners = absl::flat_hash_set<const void*>;

  // A function that is being inlined, or the kernel itself.
  struct Frame {
    const clang::FunctionDecl* function;
    std::optional<Label> end = std::nullopt;  // None for the kernel.
    std::optional<VarId> result = std::nullopt;
    bool returns_address = false;
  };

  // While it lives, statements get the location of one AST node. It also bounds the recursion.
  class Visit {
   public:
    Visit(Lowering& lowering, clang::SourceLocation where);
    ~Visit();
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    Lowering& lowering_;
    Location outer_location_;
  };

  Lowering(clang::ASTContext& context, Owners& in_memory)
      : context_(context), in_memory_(in_memory) {}

  // lowering.cc: the kernel, types and storage.
  Kernel kernel(const clang::FunctionDecl& function);
  void add_parameter(const clang::ParmVarDecl& parameter);
  [[noreturn]] void refuse(const std::string& construct) const;
  std::optional<Type> scalar_type(clang::QualType type) const;
  Type type_of(clang::QualType type) const;
  int64_t size_of(clang::QualType type) const;
  Place allocate(const void* owner, const std::string& name, clang::QualType type);
  Place allocate_array(const void* owner, const std::string& name, clang::QualType type,
                       AddressSpace space);
  void declare(const clang::VarDecl& declaration);
  void initialise(const Place& place, const clang::Expr& initialiser);
  void zero_array(const Place& place);
  Place place_of(const clang::VarDecl& declaration);
  Place bind_reference(const clang::Expr& referent);
  Expr address_of(const Place& place);
  Expr read(const Place& place);
  void write(const Place& place, const Expr& value);

  // lower_statements.cc
  void statement(const clang::Stmt* stmt);
  void branch(const clang::IfStmt& stmt);
  void loop(const clang::Stmt* declaration, const clang::Expr* test,
            std::initializer_list<const clang::Stmt*> body, const clang::Expr* step,
            bool tests_first);
  void switch_on(const clang::SwitchStmt& stmt);
  void return_from(const clang::ReturnStmt& stmt);

  // lower_expressions.cc
  Expr value(const clang::Expr* expr);  // Null for void. Reads an lvalue.
  Expr sequenced_before(const clang::Expr& first, const clang::Expr& second);
  Expr condition(const clang::Expr* expr);
  Place place(const clang::Expr* expr);
  void discard(const clang::Expr* expr);
  Expr compute(const clang::Expr& expr);
  Expr constant_value(const clang::APValue& known, clang::QualType type) const;
  Expr folded(const clang::Expr& expr) const;
  Expr built_in_position(const clang::MemberExpr& expr) const;
  Expr cast(const clang::CastExpr& expr);
  Expr unary_operator(const clang::UnaryOperator& expr);
  Expr binary_operator(const clang::BinaryOperator& expr);
  Expr apply(const clang::BinaryOperator& expr, Expr left, Expr right);
  Expr move_pointer(const clang::BinaryOperator& expr, bool subtracts, Expr left, Expr right) const;
  Expr contracted(const clang::BinaryOperator& expr, bool subtracts, const Expr& left,
                  const Expr& right) const;
  std::pair<Place, Expr> assign(const clang::BinaryOperator& expr);
  std::pair<Place, Expr> increment(const clang::UnaryOperator& expr);
  Expr choose(const Expr& test, absl::FunctionRef<Expr()> if_true,
              absl::FunctionRef<Expr()> if_false);

  // lower_calls.cc
  Expr call(const clang::CallExpr& expr, bool wants_address);
  Expr inline_call(const clang::CallExpr& expr, const clang::FunctionDecl& callee,
                   bool wants_address);

  clang::ASTContext& context_;
  Owners& in_memory_;  // The scalars whose address is taken.
  Builder out_;
  absl::flat_hash_map<const clang::VarDecl*, Place> places_;
  absl::flat_hash_map<const void*, ArrayId> arrays_;
  std::vector<Frame> frames_;
  Label break_label_ = 0;
  Label continue_label_ = 0;
  uint32_t unroll_ = 0;  // For the loop that is lowered next.
  int depth_ = 0;
};

}  // namespace sarek::ir::frontend
