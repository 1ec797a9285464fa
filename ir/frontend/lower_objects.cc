// Structs, unions and arrays have C's layout, and are always in memory.
#include <algorithm>

#include "clang/AST/Attr.h"
#include "clang/AST/RecordLayout.h"
#include "ir/frontend/lowering.h"
#include "ir/passes/passes.h"

namespace sarek::ir::frontend {

using llvm::dyn_cast;
using llvm::isa;

namespace {

// A longer array is initialised by a loop.
constexpr int64_t kMaxUnrolledBytes = 512;
constexpr uint64_t kMaxUnrolledElements = 64;

}  // namespace

const clang::RecordDecl& Lowering::record_of(clang::QualType type) const {
  const clang::RecordDecl* record = type->getAsRecordDecl()->getDefinition();
  if (record == nullptr || record->isInvalidDecl())
    refuse("a struct whose definition it cannot read");
  if (const auto* cpp = dyn_cast<clang::CXXRecordDecl>(record);
      cpp != nullptr && cpp->isDynamicClass())
    refuse("a class with virtual functions or bases");
  return *record;
}

void Lowering::add_leaves(clang::QualType type, int64_t start, std::vector<Leaf>& leaves) const {
  const auto repeat = [&](clang::QualType element, uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) add_leaves(element, start + i * size_of(element), leaves);
  };
  if (type->isIncompleteArrayType()) return;
  if (const clang::ConstantArrayType* array = context_.getAsConstantArrayType(type))
    return repeat(array->getElementType(), array->getZExtSize());
  if (const auto* vector = type->getAs<clang::VectorType>())
    return repeat(vector->getElementType(), vector->getNumElements());
  if (is_wide(type)) return repeat(context_.UnsignedLongLongTy, 2);
  if (!type->isRecordType()) return leaves.push_back({start, stored_type(type_of(type))});

  const clang::RecordDecl& record = record_of(type);
  const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(&record);
  // Nothing says which member of a union is alive, so it counts as words.
  if (record.isUnion()) {
    const int size = static_cast<int>(std::min<int64_t>(4, layout.getAlignment().getQuantity()));
    for (int64_t at = 0; at < size_of(type); at += size)
      leaves.push_back({start + at, integer_type(size, false)});
    return;
  }
  if (const auto* note = record.getAttr<clang::AnnotateAttr>();
      note != nullptr && note->getAnnotation() == "sarek pair") {
    leaves.insert(leaves.end(), {{start, kU16, true}, {start + 2, kU16}});
    return;
  }
  if (const auto* cpp = dyn_cast<clang::CXXRecordDecl>(&record)) {
    for (const clang::CXXBaseSpecifier& base : cpp->bases())
      add_leaves(
          base.getType(),
          start + layout.getBaseClassOffset(base.getType()->getAsCXXRecordDecl()).getQuantity(),
          leaves);
  }
  for (const clang::FieldDecl* field : record.fields()) {
    const auto bit = static_cast<int64_t>(layout.getFieldOffset(field->getFieldIndex()));
    if (!field->isBitField()) {
      add_leaves(field->getType(), start + bit / 8, leaves);
      continue;
    }
    for (int64_t byte = bit / 8; 8 * byte < bit + field->getBitWidthValue(context_); ++byte) {
      if (leaves.empty() || leaves.back().offset != start + byte)
        leaves.push_back({start + byte, kU8});
    }
  }
}

std::vector<Lowering::Leaf> Lowering::leaves_of(clang::QualType type) const {
  std::vector<Leaf> leaves;
  add_leaves(type, 0, leaves);
  return leaves;
}

// The type of all its scalars, if they have one and are aligned.
std::optional<Type> Lowering::only_leaf_of(clang::QualType type) const {
  type = context_.getBaseElementType(type);
  if (const auto* vector = type->getAs<clang::VectorType>()) type = vector->getElementType();
  if (is_wide(type)) return kU64;
  if (const std::optional<Type> scalar = scalar_type(type)) return stored_type(*scalar);
  const clang::RecordDecl* record =
      type->isRecordType() ? type->getAsRecordDecl()->getDefinition() : nullptr;
  const auto* cpp = llvm::dyn_cast_or_null<clang::CXXRecordDecl>(record);
  if (record == nullptr || record->isInvalidDecl() || (cpp != nullptr && cpp->getNumBases() != 0))
    return std::nullopt;
  std::optional<Type> only;
  for (const clang::FieldDecl* field : record->fields()) {
    const std::optional<Type> own = only_leaf_of(field->getType());
    if (!own || (only && only != own) || field->isBitField() ||
        context_.getTypeAlignInChars(type).getQuantity() < own->size())
      return std::nullopt;
    only = own;
  }
  return only;
}

Place Lowering::part_of(const Place& whole, int64_t distance, clang::QualType type) const {
  Place part{whole.type.isVolatileQualified() ? type.withVolatile() : type,
             distance == 0
                 ? whole.address
                 : offset(whole.address, constant(kI32, distance / (distance & -distance)),
                          distance & -distance)};
  part.presumes_alignment = whole.presumes_alignment;
  const uint32_t known = alignment_at(whole, distance);
  if (known < std::min<int64_t>(16, alignment_of(type))) part.alignment = known;
  return part;
}

// For a reference, the place of the pointer that stands for it.
Place Lowering::field_of(const Place& whole, const clang::FieldDecl& field) const {
  const clang::RecordDecl& record = record_of(context_.getRecordType(field.getParent()));
  const uint64_t bit = context_.getASTRecordLayout(&record).getFieldOffset(field.getFieldIndex());
  if (field.isBitField() && is_wide(field.getType())) refuse("a bit-field of a 128-bit type");
  if (!field.isBitField())
    return part_of(whole, bit / 8,
                   field.getType()->isReferenceType() ? context_.VoidPtrTy : field.getType());
  Place part = part_of(whole, bit / 8, field.getType());
  part.first_bit = bit % 8;
  // The bits beyond its type's are padding.
  part.bits =
      std::min<uint64_t>(field.getBitWidthValue(context_), context_.getIntWidth(field.getType()));
  return part;
}

// A bit-field is accessed byte by byte, since the rest of its word may be another thread's.
Expr Lowering::read_bits(const Place& field) {
  const Type type = stored_type(type_of(field.type));
  const Type whole = integer_type(std::max(4, type.size()), type.is_signed());
  Expr value = constant(whole, 0);
  for (int at = -static_cast<int>(field.first_bit); std::cmp_less(at, field.bits); at += 8) {
    const Expr byte = convert(whole, read(byte_of(field, at)));
    value = binary(Op::kOr, value,
                   binary(at < 0 ? Op::kShr : Op::kShl, byte, constant(whole, std::abs(at))));
  }
  return narrowed(field, value);
}

// What the target holds once it is assigned the value.
Expr Lowering::narrowed(const Place& target, const Expr& value) const {
  if (target.bits == 0) return value;
  const Type type = type_of(target.type);
  const Type whole = integer_type(std::max(4, type.size()), type.is_signed());
  const Expr spare = constant(whole, whole.bits() - target.bits);
  return convert(type, binary(Op::kShr, binary(Op::kShl, convert(whole, value), spare), spare));
}

void Lowering::write_bits(const Place& field, const Expr& value) {
  const Type whole = integer_type(std::max(4, value->type.size()), false);
  const Expr held = out_.hold(convert(whole, value));
  for (int at = -static_cast<int>(field.first_bit); std::cmp_less(at, field.bits); at += 8) {
    const Place byte = byte_of(field, at);
    const unsigned mask =
        (0xff << std::max(-at, 0)) & (0xff >> std::max<int>(at + 8 - field.bits, 0));
    const Expr own =
        convert(kU8, binary(at < 0 ? Op::kShl : Op::kShr, held, constant(whole, std::abs(at))));
    write(byte, mask == 0xff ? own
                             : binary(Op::kOr, binary(Op::kAnd, own, constant(kU8, mask)),
                                      binary(Op::kAnd, read(byte), constant(kU8, ~mask & 0xff))));
  }
}

Place Lowering::byte_of(const Place& field, int bit) const {
  return part_of(field, (bit + static_cast<int>(field.first_bit)) / 8, context_.UnsignedCharTy);
}

Place Lowering::base_of(const Place& whole, clang::QualType base) const {
  const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(&record_of(whole.type));
  return part_of(whole, layout.getBaseClassOffset(base->getAsCXXRecordDecl()).getQuantity(), base);
}

// Converts between a class and one of its bases, either way.
Place Lowering::through_bases(const clang::CastExpr& cast, Place object) const {
  if (cast.getCastKind() != clang::CK_BaseToDerived) {
    for (const clang::CXXBaseSpecifier* base : cast.path())
      object = base_of(object, base->getType());
    return object;
  }
  const clang::QualType derived =
      cast.getType()->isPointerType() ? cast.getType()->getPointeeType() : cast.getType();
  Place inner{derived, constant(kPointer, 0)};
  for (const clang::CXXBaseSpecifier* base : cast.path()) inner = base_of(inner, base->getType());
  return {derived,
          offset(object.address, unary(Op::kNeg, distance_from_root(inner.address, 1)), 1)};
}

Place Lowering::member(const clang::MemberExpr& expr) {
  const clang::Expr* base = expr.getBase();
  if (const auto* variable = dyn_cast<clang::VarDecl>(expr.getMemberDecl())) {
    discard(base);
    return global(*variable);
  }
  const auto* field = dyn_cast<clang::FieldDecl>(expr.getMemberDecl());
  if (field == nullptr) refuse("a pointer to a member function");
  Place part = field_of(
      expr.isArrow() ? Place{base->getType()->getPointeeType(), value(base)} : materialise(*base),
      *field);
  return field->getType()->isReferenceType() ? Place{expr.getType(), read(part)} : part;
}

// Where an lvalue is, or else a temporary that holds the value.
Place Lowering::materialise(const clang::Expr& expr) {
  if (expr.isGLValue()) return place(&expr);
  Place temporary = allocate(&expr, "", expr.getType());
  initialise(temporary, expr);
  destroy_later(temporary, nullptr);
  return temporary;
}

void Lowering::initialise(const Place& place, const clang::Expr& initialiser) {
  const clang::Expr& expr = *unwrap(&initialiser);
  const Visit visit(*this, expr.getExprLoc());
  if (isa<clang::ImplicitValueInitExpr, clang::CXXScalarValueInitExpr>(expr)) return zero(place);
  if (isa<clang::NoInitExpr>(expr)) return;
  if (has_components(place.type)) return write_components(place, components(&expr));
  if (!is_object(place.type)) return write(place, value(&expr));

  if (const auto* e = dyn_cast<clang::InitListExpr>(&expr)) {
    if (e->isTransparent() || e->isStringLiteralInit()) return initialise(place, *e->getInit(0));
    return initialise_parts(place, {e->getInits(), e->getNumInits()}, e->getArrayFiller(),
                            e->getInitializedFieldInUnion());
  }
  if (const auto* e = dyn_cast<clang::CXXParenListInitExpr>(&expr))
    return initialise_parts(place, e->getInitExprs(), e->getArrayFiller(),
                            e->getInitializedFieldInUnion());
  if (const auto* e = dyn_cast<clang::DesignatedInitUpdateExpr>(&expr)) {
    initialise(place, *e->getBase());
    return initialise(place, *e->getUpdater());
  }
  if (const auto* e = dyn_cast<clang::LambdaExpr>(&expr)) {
    const auto* const* source = e->capture_init_begin();
    for (const clang::FieldDecl* field : e->getLambdaClass()->fields())
      initialise_field(place, *field, **source++);
    return;
  }
  if (const auto* e = dyn_cast<clang::StringLiteral>(&expr)) {
    zero(place);
    for (int64_t i = 0; i < std::min<int64_t>(e->getByteLength(), size_of(place.type)); ++i)
      write(part_of(place, i, context_.UnsignedCharTy), constant(kU8, e->getBytes()[i]));
    return;
  }
  if (const auto* e = dyn_cast<clang::CXXConstructExpr>(&expr)) return construct(place, *e);
  if (const auto* e = dyn_cast<clang::CXXInheritedCtorInitExpr>(&expr))
    return inherit_constructor(place, *e);
  if (const auto* e = dyn_cast<clang::CXXStdInitializerListExpr>(&expr)) {
    const clang::Expr& items = *e->getSubExpr();
    write(part_of(place, 0, context_.VoidPtrTy), address_of(materialise(items)));
    return write(part_of(place, 8, context_.getSizeType()),
                 constant(kU64, context_.getAsConstantArrayType(items.getType())->getZExtSize()));
  }
  if (const auto* e = dyn_cast<clang::ArrayInitLoopExpr>(&expr);
      e != nullptr && expr.getType().isTriviallyCopyableType(context_))
    return copy(place, materialise(*e->getCommonExpr()->getSourceExpr()));
  if (const auto* e = dyn_cast<clang::ConditionalOperator>(&expr)) {
    const Expr test = condition(e->getCond());
    if (const Expr known = simplify(test); known->is_constant())
      return initialise(place, known->bits() != 0 ? *e->getTrueExpr() : *e->getFalseExpr());
    Body then_body = out_.collect([&] { initialise(place, *e->getTrueExpr()); });
    Body else_body = out_.collect([&] { initialise(place, *e->getFalseExpr()); });
    return out_.emit(If{test, std::move(then_body), std::move(else_body)});
  }
  if (const auto* e = dyn_cast<clang::BinaryOperator>(&expr); e != nullptr && e->isCommaOp()) {
    discard(e->getLHS());
    return initialise(place, *e->getRHS());
  }
  if (const auto* e = dyn_cast<clang::MaterializeTemporaryExpr>(&expr))
    return initialise(place, *e->getSubExpr());
  if (const auto* e = dyn_cast<clang::CompoundLiteralExpr>(&expr))
    return initialise(place, *e->getInitializer());
  if (const auto* e = dyn_cast<clang::StmtExpr>(&expr))
    return initialise(place, *all_but_result(*e));
  if (const auto* e = dyn_cast<clang::CastExpr>(&expr)) {
    const clang::CastKind kind = e->getCastKind();
    if (kind == clang::CK_LValueToRValueBitCast)
      return copy(place, reinterpreted(*e->getSubExpr(), expr.getType()));
    if (kind == clang::CK_NoOp || kind == clang::CK_LValueToRValue ||
        kind == clang::CK_ConstructorConversion || kind == clang::CK_UserDefinedConversion)
      return initialise(place, *e->getSubExpr());
  }
  if (const auto* e = dyn_cast<clang::CallExpr>(&expr); e != nullptr && !expr.isGLValue())
    return call(*e, place);
  if (!expr.isGLValue() && !isa<clang::BinaryOperator, clang::MemberExpr>(expr))
    refuse(absl::StrCat("an expression of kind ", expr.getStmtClassName()));
  copy(place, this->place(&expr));
}

void Lowering::initialise_field(const Place& whole, const clang::FieldDecl& field,
                                const clang::Expr& initialiser) {
  const Place part = field_of(whole, field);
  // A default initialiser may name the other members.
  const bool is_default = isa<clang::CXXDefaultInitExpr>(initialiser);
  if (is_default) frames_.push_back({.function = nullptr, .self = address_of(whole)});
  if (field.getType()->isReferenceType()) {
    write(part, address_of(place(&initialiser)));
  } else {
    initialise(part, initialiser);
  }
  if (is_default) frames_.pop_back();
}

void Lowering::initialise_parts(const Place& place, llvm::ArrayRef<const clang::Expr*> parts,
                                const clang::Expr* filler, const clang::FieldDecl* alternative) {
  if (const clang::ArrayType* array = context_.getAsArrayType(place.type)) {
    const clang::QualType element = array->getElementType();
    for (size_t i = 0; i < parts.size(); ++i)
      initialise(part_of(place, i * size_of(element), element), *parts[i]);
    if (filler != nullptr)
      for_each_element(place, parts.size(), [&](const Place& rest) { initialise(rest, *filler); });
    return;
  }
  const clang::RecordDecl& record = record_of(place.type);
  if (record.isUnion() || std::ranges::any_of(record.fields(), &clang::FieldDecl::isBitField))
    zero(place);
  if (record.isUnion()) {
    if (alternative != nullptr && !parts.empty()) initialise_field(place, *alternative, *parts[0]);
    return;
  }
  const auto* next = parts.begin();
  if (const auto* cpp = dyn_cast<clang::CXXRecordDecl>(&record)) {
    for (const clang::CXXBaseSpecifier& base : cpp->bases())
      initialise(base_of(place, base.getType()), **next++);
  }
  for (const clang::FieldDecl* field : record.fields()) {
    if (!field->isUnnamedBitField() && next != parts.end())
      initialise_field(place, *field, **next++);
  }
}

void Lowering::for_each_element(const Place& array, uint64_t first,
                                absl::FunctionRef<void(const Place&)> action) {
  const clang::ConstantArrayType* type = context_.getAsConstantArrayType(array.type);
  if (type == nullptr) return;
  const clang::QualType element = type->getElementType();
  const uint64_t count = type->getZExtSize();
  if (count - first <= kMaxUnrolledElements &&
      std::cmp_less_equal((count - first) * size_of(element), kMaxUnrolledBytes)) {
    for (uint64_t i = first; i < count; ++i) action(part_of(array, i * size_of(element), element));
    return;
  }
  out_.for_range(constant(kU32, first), constant(kU32, count), [&](const Expr& index) {
    Place part = part_of(array, size_of(element), element);
    part.address = offset(array.address, index, size_of(element));
    action(part);
  });
}

// Whether it holds for the type or for any of its bases, members and elements.
bool Lowering::any_part(clang::QualType type,
                        absl::FunctionRef<bool(clang::QualType)> predicate) const {
  type = context_.getBaseElementType(type);
  if (predicate(type)) return true;
  const clang::RecordDecl* record =
      type->isRecordType() ? type->getAsRecordDecl()->getDefinition() : nullptr;
  if (record == nullptr || record->isInvalidDecl()) return false;
  const auto has_one = [&](const auto& part) { return any_part(part.getType(), predicate); };
  const auto* cpp = dyn_cast<clang::CXXRecordDecl>(record);
  return (cpp != nullptr && std::ranges::any_of(cpp->bases(), has_one)) ||
         std::ranges::any_of(record->fields(),
                             [&](const clang::FieldDecl* field) { return has_one(*field); });
}

bool Lowering::holds_pointers(clang::QualType type) const {
  return any_part(type, [](clang::QualType part) {
    return (part->isPointerType() && !part->isFunctionPointerType()) || part->isReferenceType();
  });
}

// An object of this type is accessed as the other, or as bytes.
void Lowering::note_punning(clang::QualType type, clang::QualType other) {
  if (holds_pointers(type) || (!other.isNull() && holds_pointers(other)))
    punned_types_.insert(context_.getBaseElementType(type).getCanonicalType().getTypePtr());
}

// From a member's address, a copy may run on through the members behind it.
void Lowering::note_address_of_member(const clang::Expr* expr) {
  while (true) {
    expr = expr->IgnoreParenCasts();
    if (const auto* element = dyn_cast<clang::ArraySubscriptExpr>(expr)) {
      expr = element->getBase();
      if (!expr->IgnoreParenCasts()->getType()->isArrayType()) return;
    } else if (const auto* member = dyn_cast<clang::MemberExpr>(expr)) {
      expr = member->getBase();
      note_punning(member->isArrow() ? expr->getType()->getPointeeType() : expr->getType());
    } else {
      return;
    }
  }
}

// As draft.h describes. An index into a member then cannot reach a pointer beside that member.
void Lowering::mark_unpunned_arrays() {
  const auto is_punned = [&](clang::QualType part) {
    return punned_types_.contains(part.getCanonicalType().getTypePtr()) ||
           (part->isUnionType() && holds_pointers(part));
  };
  for (const auto& [id, type] : private_objects_) {
    Array& array = out_.kernel.arrays[id];
    if (array.bytes() % kPointer.size() != 0 || any_part(type, is_punned)) continue;
    array.count = array.bytes() / kPointer.size();
    array.element = kPointer;
  }
}

}  // namespace sarek::ir::frontend
