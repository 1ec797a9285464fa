// The first bytes of a static variable, from the value that Clang computes for its initialiser.
#include <algorithm>

#include "clang/AST/Attr.h"
#include "clang/AST/Mangle.h"
#include "clang/AST/RecordLayout.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {
namespace {

using clang::APValue;

bool is_immutable(clang::QualType type, const clang::ASTContext& context) {
  type = context.getBaseElementType(type);
  if (type->getAsCXXRecordDecl() != nullptr && type->getAsCXXRecordDecl()->hasMutableFields())
    return false;
  return (type.isConstQualified() && !type.isVolatileQualified()) || type->isReferenceType() ||
         type.getAddressSpace() == clang::LangAS::opencl_constant;
}

// CUDA's rule for an empty constructor, which need not be constexpr.
bool constructs_nothing(const clang::Expr* initialiser) {
  const auto* construction = llvm::dyn_cast<clang::CXXConstructExpr>(initialiser);
  if (construction == nullptr || construction->getNumArgs() != 0) return false;
  if (construction->getConstructor()->isTrivial()) return true;
  const auto* definition = llvm::cast_or_null<clang::CXXConstructorDecl>(
      construction->getConstructor()->getDefinition());
  return definition != nullptr && definition->hasTrivialBody() &&
         std::ranges::all_of(definition->inits(), constructs_nothing,
                             &clang::CXXCtorInitializer::getInit);
}

std::optional<APValue> evaluate_initialiser(const clang::Expr& whole,
                                            const clang::ASTContext& context);

APValue letters_of(const clang::StringLiteral& text, const clang::ASTContext& context) {
  const clang::ConstantArrayType& array = *context.getAsConstantArrayType(text.getType());
  const auto size =
      static_cast<unsigned>(std::min<uint64_t>(text.getLength(), array.getZExtSize()));
  APValue letters(APValue::UninitArray(), size, size);
  for (unsigned i = 0; i < size; ++i)
    letters.getArrayInitializedElt(i) =
        APValue(context.MakeIntValue(text.getCodeUnit(i), array.getElementType()));
  return letters;
}

std::optional<APValue> evaluate_list(const clang::InitListExpr& list,
                                     const clang::ASTContext& context) {
  std::vector<const clang::Expr*> given(list.inits().begin(), list.inits().end());
  std::vector<APValue*> parts;
  APValue whole;
  if (const clang::ConstantArrayType* array = context.getAsConstantArrayType(list.getType())) {
    whole = APValue(APValue::UninitArray(), list.getNumInits(),
                    static_cast<unsigned>(array->getZExtSize()));
    for (unsigned i = 0; i < list.getNumInits(); ++i)
      parts.push_back(&whole.getArrayInitializedElt(i));
    if (whole.hasArrayFiller() && list.hasArrayFiller()) {
      given.push_back(list.getArrayFiller());
      parts.push_back(&whole.getArrayFiller());
    }
  } else if (list.getType()->isUnionType()) {
    whole = APValue(list.getInitializedFieldInUnion());
    parts.push_back(&whole.getUnionValue());
  } else {
    const clang::RecordDecl& record = *list.getType()->getAsRecordDecl();
    const auto* cpp = llvm::dyn_cast<clang::CXXRecordDecl>(&record);
    whole = APValue(APValue::UninitStruct(), cpp != nullptr ? cpp->getNumBases() : 0,
                    static_cast<unsigned>(std::distance(record.field_begin(), record.field_end())));
    for (unsigned i = 0; i < whole.getStructNumBases(); ++i)
      parts.push_back(&whole.getStructBase(i));
    for (const clang::FieldDecl* field : record.fields()) {
      if (field->getType()->isReferenceType()) return std::nullopt;
      if (!field->isUnnamedBitField())
        parts.push_back(&whole.getStructField(field->getFieldIndex()));
    }
  }
  for (size_t i = 0; i < std::min(given.size(), parts.size()); ++i) {
    std::optional<APValue> part = evaluate_initialiser(*given[i], context);
    if (!part) return std::nullopt;
    *parts[i] = *std::move(part);
  }
  return whole;
}

// C has no evaluator for arrays and structs, so their initialisers are taken apart here.
std::optional<APValue> evaluate_initialiser(const clang::Expr& whole,
                                            const clang::ASTContext& context) {
  const clang::Expr& expr = *whole.IgnoreParens();
  if (llvm::isa<clang::ImplicitValueInitExpr>(expr) || constructs_nothing(&expr)) return APValue();
  if (expr.getType()->isConstantArrayType() || expr.getType()->isRecordType()) {
    if (const auto* text = llvm::dyn_cast<clang::StringLiteral>(&expr))
      return letters_of(*text, context);
    if (const auto* list = llvm::dyn_cast<clang::InitListExpr>(&expr)) {
      return list->isStringLiteralInit() || list->isTransparent()
                 ? evaluate_initialiser(*list->getInit(0), context)
                 : evaluate_list(*list, context);
    }
    const clang::Expr* source = expr.IgnoreParenImpCasts();
    if (const auto* literal = llvm::dyn_cast<clang::CompoundLiteralExpr>(source))
      return evaluate_initialiser(*literal->getInitializer(), context);
  }
  clang::Expr::EvalResult result;
  if (!expr.EvaluateAsRValue(result, context, true) || result.HasSideEffects) return std::nullopt;
  return result.Val;
}

}  // namespace

// Writes values into the sections of an image.
class Lowering::Encoder {
 public:
  Encoder(const Lowering& lowering, Image& image)
      : lowering_(lowering), context_(lowering.context_), image_(image) {}

  // `bits` is the width of a bit-field, or else 0.
  void encode(const APValue& known, clang::QualType type, Section& section, uint64_t bit,
              uint64_t bits = 0) {
    if (known.isArray()) {
      const clang::QualType element = context_.getAsArrayType(type)->getElementType();
      const unsigned given = known.getArrayInitializedElts();
      for (unsigned i = 0; i < known.getArraySize(); ++i) {
        const size_t before = writes_;
        encode(i < given ? known.getArrayInitializedElt(i) : known.getArrayFiller(), element,
               section, bit + i * bits_in(element));
        if (i >= given && writes_ == before) break;  // The rest are zeros, too.
      }
    } else if (known.isVector()) {
      const clang::QualType element = type->castAs<clang::VectorType>()->getElementType();
      for (unsigned i = 0; i < known.getVectorLength(); ++i)
        encode(known.getVectorElt(i), element, section, bit + i * bits_in(element));
    } else if (known.isUnion()) {
      if (known.getUnionField() != nullptr)
        encode_field(known.getUnionValue(), *known.getUnionField(), section, bit);
    } else if (known.isStruct()) {
      encode_struct(known, type, section, bit);
    } else if (known.isLValue()) {
      encode_address(known, type, section, bit);
    } else if (known.isInt() && lowering_.is_wide(type)) {
      for (const unsigned half : {0, 64})
        put(known.getInt().extractBitsAsZExtValue(64, half), section, bit + half, 64);
    } else if (known.hasValue()) {
      const Type scalar = lowering_.type_of(type);
      const Expr number = lowering_.constant_value(known, type);
      if (!number)
        lowering_.refuse("a static variable that starts as the difference of two labels");
      put(number->bits(), section, bit,
          std::min<uint64_t>(bits != 0 ? bits : 64, stored_type(scalar).bits()));
    }
  }

 private:
  uint64_t bits_in(clang::QualType type) const { return 8 * lowering_.size_of(type); }

  void put(Bits value, Section& section, uint64_t first, uint64_t count) {
    if (count < 64) value &= (Bits{1} << count) - 1;
    if (value == 0) return;
    ++writes_;
    std::string& bytes = section.variable.contents;
    bytes.resize(std::max<size_t>(bytes.size(), (first + count + 7) / 8));
    size_t at = first / 8;
    for (Wide rest = Wide{value} << first % 8; rest != 0; rest >>= 8, ++at)
      bytes[at] = static_cast<char>(bytes[at] | (rest & 0xff));
  }

  void encode_field(const APValue& known, const clang::FieldDecl& field, Section& section,
                    uint64_t bit) {
    if (field.isUnnamedBitField()) return;
    encode(known, field.getType(), section, bit + context_.getFieldOffset(&field),
           field.isBitField() ? field.getBitWidthValue(context_) : 0);
  }

  void encode_struct(const APValue& known, clang::QualType type, Section& section, uint64_t bit) {
    const clang::RecordDecl& record = lowering_.record_of(type);
    const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(&record);
    for (unsigned i = 0; i < known.getStructNumBases(); ++i) {
      const clang::QualType base = type->getAsCXXRecordDecl()->bases_begin()[i].getType();
      encode(known.getStructBase(i), base, section,
             bit + context_.toBits(layout.getBaseClassOffset(base->getAsCXXRecordDecl())));
    }
    for (const clang::FieldDecl* field : record.fields()) {
      const APValue& part = known.getStructField(field->getFieldIndex());
      if (field->getType()->isIncompleteArrayType() && part.isArray() && part.getArraySize() != 0)
        lowering_.refuse("an initialiser of a flexible array member");
      encode_field(part, *field, section, bit);
    }
  }

  void encode_address(const APValue& known, clang::QualType type, Section& section, uint64_t bit) {
    const APValue::LValueBase base = known.getLValueBase();
    const int64_t addend = known.getLValueOffset().getQuantity();
    if (!base) {
      if (addend != 0) section.has_foreign_address = true;
      return put(addend, section, bit, bits_in(type));
    }
    if (bits_in(type) != 64)
      lowering_.refuse("a static variable that starts as a part of an address");
    ++writes_;
    if (const auto* literal = base.dyn_cast<const clang::Expr*>()) {
      const int64_t start = place_literal(*literal);
      return section.variable.relocations.push_back(
          {bit / 8, image_.literals.variable.name, start + addend});
    }
    if (const auto* function =
            llvm::dyn_cast_or_null<clang::FunctionDecl>(base.dyn_cast<const clang::ValueDecl*>()))
      return put(lowering_.address_of(*function)->bits(), section, bit, 64);
    const auto* target =
        llvm::dyn_cast_or_null<clang::VarDecl>(base.dyn_cast<const clang::ValueDecl*>());
    if (target == nullptr)
      lowering_.refuse("a static variable that starts as the address of what is no variable");
    const bool is_on_device = !context_.getLangOpts().CUDA || target->isStaticLocal() ||
                              target->hasAttr<clang::CUDADeviceAttr>() ||
                              target->hasAttr<clang::CUDAConstantAttr>() ||
                              is_immutable(target->getType(), context_);
    if (is_shared(*target) || !is_on_device || !target->hasGlobalStorage())
      lowering_.refuse("a static variable that starts as the address of '" + name_of(*target) +
                       "', which is not in the device's global memory");
    image_.targets.push_back(target);
    section.variable.relocations.push_back({bit / 8, lowering_.variable_name(*target), addend});
  }

  // Returns where a string, a compound literal or a temporary lies among the literals.
  int64_t place_literal(const clang::Expr& literal) {
    Section& literals = image_.literals;
    const clang::QualType type = literal.getType();
    const auto start =
        static_cast<int64_t>(llvm::alignTo(literals.variable.bytes, lowering_.alignment_of(type)));
    if (const auto [entry, is_new] = placed_.try_emplace(&literal, start); !is_new)
      return entry->second;
    literals.variable.bytes = start + std::max<int64_t>(1, lowering_.size_of(type));
    const auto* temporary = llvm::dyn_cast<clang::MaterializeTemporaryExpr>(&literal);
    const auto* name = llvm::dyn_cast<clang::PredefinedExpr>(&literal);
    const APValue* kept =
        temporary != nullptr && temporary->getStorageDuration() == clang::SD_Static
            ? temporary->getOrCreateValue(false)
            : nullptr;
    const auto* compound = llvm::dyn_cast<clang::CompoundLiteralExpr>(&literal);
    const std::optional<APValue> known =
        kept != nullptr ? *kept
                        : evaluate_initialiser(name != nullptr       ? *name->getFunctionName()
                                               : compound != nullptr ? *compound->getInitializer()
                                                                     : literal,
                                               context_);
    if (!known)
      lowering_.refuse("a static variable that starts as the address of what is no constant");
    if (temporary != nullptr || compound != nullptr)
      literals.is_immutable &= is_immutable(type, context_);
    encode(*known, type, literals, 8 * start);
    return start;
  }

  const Lowering& lowering_;
  const clang::ASTContext& context_;
  Image& image_;
  absl::flat_hash_map<const clang::Expr*, int64_t> placed_;
  size_t writes_ = 0;  // Of anything but zeros.
};

std::string Lowering::variable_name(const clang::VarDecl& declaration) const {
  const std::string unit = options_.unit_of && !declaration.isExternallyVisible()
                               ? absl::StrCat(" of unit ", options_.unit_of(declaration))
                               : "";
  std::string name = name_of(declaration);
  const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration.getDeclContext());
  if (function == nullptr) return name + unit;
  // It must tell instances, overloads and blocks apart, and stay the same in each parse.
  const auto earlier =
      std::count_if(function->decls_begin(),
                    std::find(function->decls_begin(), function->decls_end(), &declaration),
                    [](const clang::Decl* other) { return llvm::isa<clang::VarDecl>(other); });
  name = context_.getLangOpts().CPlusPlus ? clang::ASTNameGenerator(context_).getName(&declaration)
                                          : absl::StrCat(name_of(*function), "::", name);
  return absl::StrCat(name, " ", earlier, unit);
}

Lowering::Image Lowering::image_of(const clang::VarDecl& declaration) const {
  const std::string name = variable_name(declaration);
  if (declaration.hasDefinition() == clang::VarDecl::DeclarationOnly && options_.fetch_definition)
    options_.fetch_definition(declaration);
  const clang::VarDecl* defining = &declaration;
  const clang::Expr* initialiser = declaration.getAnyInitializer(defining);
  if (initialiser == nullptr && declaration.hasDefinition() == clang::VarDecl::DeclarationOnly)
    refuse_undefined("variable", declaration);
  if (initialiser == nullptr && declaration.getDefinition() != nullptr)
    defining = declaration.getDefinition();
  const clang::QualType type = defining->getType();
  Image image{{{name, static_cast<uint64_t>(size_of(type)), ""},
               is_immutable(type, context_) && initialiser != nullptr},
              {{name + " literals", 0, ""}, true}};
  if (initialiser == nullptr || constructs_nothing(initialiser)) return image;
  const bool is_sound = !initialiser->containsErrors() && !initialiser->isValueDependent();
  const APValue* cached =
      is_sound && context_.getLangOpts().CPlusPlus ? defining->evaluateValue() : nullptr;
  const std::optional<APValue> taken_apart =
      is_sound && cached == nullptr && !type->isReferenceType()
          ? evaluate_initialiser(*initialiser, context_)
          : std::nullopt;
  if (cached == nullptr && !taken_apart)
    refuse("the variable '" + name +
           "', whose initialiser is no constant, or takes over 1,048,576 steps");
  Encoder(*this, image).encode(cached != nullptr ? *cached : *taken_apart, type, image.object, 0);
  return image;
}

}  // namespace sarek::ir::frontend
