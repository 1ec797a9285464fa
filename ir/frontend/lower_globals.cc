// A variable that outlives a launch becomes a buffer, which the runtime passes in a parameter of
// its own. So it is a dependence like any other.
#include <algorithm>
#include <cstring>

#include "clang/AST/Attr.h"
#include "clang/AST/Mangle.h"
#include "clang/AST/RecordLayout.h"
#include "ir/frontend/lowering.h"
#include "ir/messages.h"

namespace sarek::ir::frontend {
namespace {

// A constant up to this size is copied, so that its values fold.
constexpr int64_t kMaxCopiedBytes = 64;

bool is_immutable(const clang::VarDecl& declaration) {
  const clang::QualType type =
      declaration.getASTContext().getBaseElementType(declaration.getType());
  if (type->getAsCXXRecordDecl() != nullptr && type->getAsCXXRecordDecl()->hasMutableFields())
    return false;
  return (type.isConstQualified() && !type.isVolatileQualified()) ||
         type.getAddressSpace() == clang::LangAS::opencl_constant;
}

// C has no evaluator for arrays and structs, so their initialisers are taken apart here.
std::optional<clang::APValue> evaluate_initialiser(const clang::Expr& expr,
                                                   const clang::ASTContext& context) {
  const auto* list = llvm::dyn_cast<clang::InitListExpr>(expr.IgnoreParens());
  const clang::ConstantArrayType* array = context.getAsConstantArrayType(expr.getType());
  const clang::RecordDecl* record = expr.getType()->getAsRecordDecl();
  if (llvm::isa<clang::ImplicitValueInitExpr>(expr)) return clang::APValue();
  if (list != nullptr && list->isStringLiteralInit())
    return evaluate_initialiser(*list->getInit(0), context);
  if (const auto* text = llvm::dyn_cast<clang::StringLiteral>(expr.IgnoreParens());
      text != nullptr && array != nullptr) {
    const auto size =
        static_cast<unsigned>(std::min<uint64_t>(text->getLength(), array->getZExtSize()));
    clang::APValue letters(clang::APValue::UninitArray(), size, size);
    for (unsigned i = 0; i < size; ++i)
      letters.getArrayInitializedElt(i) =
          clang::APValue(context.MakeIntValue(text->getCodeUnit(i), array->getElementType()));
    return letters;
  }
  if (list == nullptr || (array == nullptr && record == nullptr)) {
    clang::Expr::EvalResult result;
    return expr.EvaluateAsRValue(result, context) ? std::optional(result.Val) : std::nullopt;
  }
  const unsigned count = list->getNumInits();
  clang::APValue whole =
      array != nullptr    ? clang::APValue(clang::APValue::UninitArray(), count, count)
      : record->isUnion() ? clang::APValue(list->getInitializedFieldInUnion())
                          : clang::APValue(clang::APValue::UninitStruct(), 0, count);
  for (unsigned i = 0; i < count; ++i) {
    std::optional<clang::APValue> part = evaluate_initialiser(*list->getInit(i), context);
    if (!part) return std::nullopt;
    (array != nullptr    ? whole.getArrayInitializedElt(i)
     : record->isUnion() ? whole.getUnionValue()
                         : whole.getStructField(i)) = *std::move(part);
  }
  return whole;
}

}  // namespace

ModuleVariable Lowering::module_variable(const clang::VarDecl& declaration) {
  Owners none;
  return Lowering(declaration.getASTContext(), none).describe_variable(declaration);
}

void Lowering::encode(const clang::APValue& known, clang::QualType type, int64_t start,
                      std::string& bytes) const {
  if (known.isArray()) {
    const clang::QualType element = context_.getAsArrayType(type)->getElementType();
    const unsigned given = known.getArrayInitializedElts();
    for (unsigned i = 0; i < known.getArraySize(); ++i) {
      const size_t before = bytes.size();
      encode(i < given ? known.getArrayInitializedElt(i) : known.getArrayFiller(), element,
             start + i * size_of(element), bytes);
      if (i >= given && bytes.size() == before) break;  // The rest are zeros, too.
    }
  } else if (known.isVector()) {
    const clang::QualType element = type->castAs<clang::VectorType>()->getElementType();
    for (unsigned i = 0; i < known.getVectorLength(); ++i)
      encode(known.getVectorElt(i), element, start + i * size_of(element), bytes);
  } else if (known.isUnion()) {
    if (known.getUnionField() != nullptr)
      encode(known.getUnionValue(), known.getUnionField()->getType(), start, bytes);
  } else if (known.isStruct()) {
    const clang::RecordDecl& record = record_of(type);
    const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(&record);
    for (unsigned i = 0; i < known.getStructNumBases(); ++i) {
      const clang::QualType base = type->getAsCXXRecordDecl()->bases_begin()[i].getType();
      encode(known.getStructBase(i), base,
             start + layout.getBaseClassOffset(base->getAsCXXRecordDecl()).getQuantity(), bytes);
    }
    for (const clang::FieldDecl* field : record.fields()) {
      if (field->isBitField()) refuse("an initialiser of a static bit-field");
      const unsigned index = field->getFieldIndex();
      if (index < known.getStructNumFields())
        encode(known.getStructField(index), field->getType(),
               start + layout.getFieldOffset(index) / 8, bytes);
    }
  } else if (known.hasValue()) {
    const Expr scalar = constant_value(known, type);
    if (!scalar) refuse("a static variable whose initialiser is an address");
    if (scalar->bits() == 0) return;
    bytes.resize(std::max<size_t>(bytes.size(), start + scalar->type.size()));
    std::memcpy(&bytes[start], &scalar->payload, scalar->type.size());
  }
}

ModuleVariable Lowering::describe_variable(const clang::VarDecl& declaration) const {
  std::string name = name_of(declaration);
  if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration.getDeclContext())) {
    // It must tell instances, overloads and blocks apart, and stay the same in each parse.
    const auto earlier =
        std::count_if(function->decls_begin(),
                      std::find(function->decls_begin(), function->decls_end(), &declaration),
                      [](const clang::Decl* other) { return llvm::isa<clang::VarDecl>(other); });
    name = context_.getLangOpts().CPlusPlus
               ? clang::ASTNameGenerator(context_).getName(&declaration)
               : absl::StrCat(name_of(*function), "::", name);
    absl::StrAppend(&name, " ", earlier);
  }
  const clang::VarDecl* defining = &declaration;
  const clang::Expr* initialiser = declaration.getAnyInitializer(defining);
  if (initialiser == nullptr && declaration.hasDefinition() == clang::VarDecl::DeclarationOnly)
    refuse("the variable '" + name + "' without its definition");
  ModuleVariable variable{name, static_cast<uint64_t>(size_of(defining->getType())), ""};
  const auto* construction = llvm::dyn_cast_or_null<clang::CXXConstructExpr>(initialiser);
  if (initialiser == nullptr || (construction != nullptr && construction->getNumArgs() == 0 &&
                                 construction->getConstructor()->hasTrivialBody() &&
                                 !construction->getConstructor()->isConstexpr()))
    return variable;
  if (construction != nullptr && construction->getConstructor()->isTrivial() &&
      construction->getNumArgs() == 0)
    return variable;
  const clang::APValue* cached =
      context_.getLangOpts().CPlusPlus ? defining->evaluateValue() : nullptr;
  const std::optional<clang::APValue> known =
      cached != nullptr ? std::optional(*cached) : evaluate_initialiser(*initialiser, context_);
  if (!known) refuse("the variable '" + name + "', whose initialiser is no constant");
  encode(*known, defining->getType(), 0, variable.contents);
  return variable;
}

// `parameter` counts only the first time.
Expr Lowering::supplied(const std::string& key, const std::string& name, Parameter parameter) {
  const auto [entry, is_new] = supplied_by_key_.try_emplace(key, supplied_.size());
  if (is_new)
    supplied_.emplace_back(out_.kernel.add_variable(name, pointer_to(AddressSpace::kGlobal)),
                           std::move(parameter));
  return convert(kPointer, out_.kernel.read(supplied_[entry->second].first));
}

Place Lowering::global(const clang::VarDecl& declaration) {
  const clang::QualType type = declaration.getType();
  const std::string name = declaration.getNameAsString();
  if (type->isReferenceType()) refuse("the static reference '" + name + "'");
  ModuleVariable variable = describe_variable(declaration);
  if (!is_immutable(declaration) || type->isArrayType() || size_of(type) > kMaxCopiedBytes ||
      declaration.getAnyInitializer() == nullptr) {
    const std::string key = "variable " + variable.name;
    return {type,
            supplied(key, name,
                     {pointee_of(context_.getPointerType(type)), false, std::move(variable)})};
  }
  variable.contents.resize(variable.bytes);
  Place copy = allocate(&declaration, name, type);
  for (const auto& [distance, leaf] : leaves_of(type)) {
    Bits bits = 0;
    std::memcpy(&bits, &variable.contents[distance], leaf.size());
    if (!copy.address) {
      write(copy, constant(type_of(type), bits));
    } else {
      out_.emit(Store{part_of(copy, distance, context_.CharTy).address, constant(leaf, bits),
                      attributes_at(copy, distance, leaf)});
    }
  }
  return copy;
}

Place Lowering::string_constant(const clang::StringLiteral& literal) {
  const std::string bytes = literal.getBytes().str();
  const auto size = static_cast<uint64_t>(size_of(literal.getType()));
  const std::string name = absl::StrCat("string ", absl::Hex(message_id(bytes)), " ", size);
  return {literal.getType(), supplied(name, "text", {.role = ModuleVariable{name, size, bytes}})};
}

}  // namespace sarek::ir::frontend
