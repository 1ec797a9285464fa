// Whoever makes room for an object has it destroyed: a declaration at the end of its scope, and a
// temporary or an argument at the end of its full expression. Each jump repeats the destructors of
// the scopes that it leaves.
#include "ir/frontend/lowering.h"
#include "ir/passes/passes.h"

namespace sarek::ir::frontend {

bool Lowering::needs_destruction(clang::QualType type) {
  return type.isDestructedType() == clang::QualType::DK_cxx_destructor;
}

void Lowering::destroy(const Place& object) {
  if (!needs_destruction(object.type)) return;
  if (const clang::ConstantArrayType* array = context_.getAsConstantArrayType(object.type)) {
    const clang::QualType element = array->getElementType();
    const Expr count = word(array->getZExtSize());
    return out_.for_range(word(0), count, [&](const Expr& turn) {
      Place part = part_of(object, size_of(element), element);
      part.address = out_.hold(offset(
          object.address, binary(Op::kSub, word(count->bits() - 1), turn), size_of(element)));
      destroy(part);
    });
  }
  const auto& record = llvm::cast<clang::CXXRecordDecl>(record_of(object.type));
  if (const clang::CXXDestructorDecl* destructor = record.getDestructor();
      destructor != nullptr && !destructor->isDefaulted())
    inline_body(
        {definition_of(*destructor), out_.new_label(), std::nullopt, false, object.address});
  if (record.isUnion()) return;
  const std::vector<const clang::FieldDecl*> fields(record.field_begin(), record.field_end());
  for (const clang::FieldDecl* field : llvm::reverse(fields)) {
    if (needs_destruction(field->getType()) && !field->isAnonymousStructOrUnion())
      destroy(field_of(object, *field));
  }
  for (const clang::CXXBaseSpecifier& base : llvm::reverse(record.bases()))
    destroy(base_of(object, base.getType()));
}

// Without a variable, it is a temporary.
void Lowering::destroy_later(const Place& object, const clang::VarDecl* variable) {
  if (!needs_destruction(object.type)) return;
  Cleanup& cleanup =
      cleanups_.emplace_back(Cleanup{object, variable == nullptr, nullptr, variable});
  if (cleanup.is_temporary && out_.nesting() != expression_nesting_)
    cleanup.exists = out_.mutable_copy(boolean(true));
}

// They stay pending, for the other ways out.
void Lowering::destroy_down_to(size_t count, const clang::VarDecl* spared) {
  for (size_t i = cleanups_.size(); i-- > count;) {
    const Cleanup cleanup = cleanups_[i];
    if (spared != nullptr && cleanup.variable == spared) continue;
    if (!cleanup.exists) {
      destroy(cleanup.object);
      continue;
    }
    out_.branch(cleanup.exists, [&] {
      destroy(cleanup.object);
      out_.assign(cleanup.exists, boolean(false));
    });
  }
}

void Lowering::scope(absl::FunctionRef<void()> contents) {
  const size_t outer = cleanups_.size();
  contents();
  if (!out_.has_left()) destroy_down_to(outer);
  cleanups_.resize(outer);
}

void Lowering::full_expression(absl::FunctionRef<void()> contents) {
  const size_t outer = cleanups_.size();
  const int outer_nesting = std::exchange(expression_nesting_, out_.nesting());
  contents();
  expression_nesting_ = outer_nesting;
  if (cleanups_.size() == outer) return;
  // A reference may have lengthened the lives of some. Those move to the front, in their order.
  size_t kept = outer;
  for (auto one = cleanups_.begin() + outer; one != cleanups_.end(); ++one) {
    if (!one->is_temporary) std::rotate(cleanups_.begin() + kept++, one, one + 1);
  }
  destroy_down_to(kept);
  cleanups_.resize(kept);
}

// It is a constant if inlining has made it one.
Expr Lowering::full_condition(const clang::Expr* expr) {
  Expr test;
  full_expression([&, outer = cleanups_.size()] {
    test = condition(expr);
    if (Expr known = simplify(test); known->is_constant()) test = std::move(known);
    if (cleanups_.size() != outer) test = out_.hold(test);
  });
  return test;
}

}  // namespace sarek::ir::frontend
