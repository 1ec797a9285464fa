#include "ir/frontend/lowering.h"

#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"

namespace sarek::ir::frontend {
namespace {

constexpr int kMaxDepth = 2500;
constexpr size_t kMaxStatements = 200'000;

bool is_shared(const clang::VarDecl& declaration) {
  return declaration.hasAttr<clang::CUDASharedAttr>() ||
         declaration.getType().getAddressSpace() == clang::LangAS::opencl_local;
}

Type stored_type(Type type) { return type.is_bool() ? kU8 : type; }

}  // namespace

Lowering::Visit::Visit(Lowering& lowering, clang::SourceLocation where)
    : lowering_(lowering), outer_location_(lowering.out_.location) {
  const clang::SourceManager& sources = lowering.context_.getSourceManager();
  where = sources.getExpansionLoc(where);
  // Code from the prelude keeps the location of the user's call.
  if (where.isValid() && !sources.isInSystemHeader(where)) {
    const clang::PresumedLoc presumed = sources.getPresumedLoc(where);
    lowering.out_.location = {lowering.out_.kernel.add_file(presumed.getFilename()),
                              presumed.getLine(), presumed.getColumn()};
  }
  if (++lowering.depth_ > kMaxDepth) lowering.refuse("code that is nested this deeply");
  if (lowering.out_.statement_count() > kMaxStatements) {
    lowering.refuse(
        absl::StrCat("a kernel of over ", kMaxStatements, " statements after inlining"));
  }
}

Lowering::Visit::~Visit() {
  --lowering_.depth_;
  lowering_.out_.location = outer_location_;
}

// A scalar is a variable until its address turns out to be needed; then lowering starts over with
// the scalar in private memory.
Kernel Lowering::lower(clang::ASTContext& context, const clang::FunctionDecl& function) {
  Owners in_memory;
  while (true) {
    const size_t known = in_memory.size();
    Kernel result = Lowering(context, in_memory).kernel(function);
    if (in_memory.size() == known) return result;
  }
}

Kernel Lowering::signature(clang::ASTContext& context, const clang::FunctionDecl& function) {
  Owners none;
  Lowering lowering(context, none);
  lowering.out_.kernel.name = function.getQualifiedNameAsString();
  for (const clang::ParmVarDecl* parameter : function.parameters()) {
    const Visit visit(lowering, parameter->getLocation());
    // Clang puts int in place of a type that it does not know.
    const bool is_unknown = parameter->isInvalidDecl();
    if (is_unknown && !parameter->getType()->isPointerType())
      lowering.refuse("a parameter of a type that only the device's compiler knows");
    lowering.add_parameter(*parameter);
    if (is_unknown) lowering.out_.kernel.parameters.back().pointee.reset();
  }
  return std::move(lowering.out_.kernel);
}

Kernel Lowering::kernel(const clang::FunctionDecl& function) {
  out_.kernel.name = function.getQualifiedNameAsString();
  if (const auto* bounds = function.getAttr<clang::CUDALaunchBoundsAttr>()) {
    const auto count = [&](const clang::Expr* given) -> uint32_t {
      return given != nullptr ? given->EvaluateKnownConstInt(context_).getLimitedValue(1 << 16) : 0;
    };
    out_.kernel.bounds = {count(bounds->getMaxThreads()), count(bounds->getMinBlocks())};
  }
  const Visit visit(*this, function.getLocation());
  for (const clang::ParmVarDecl* parameter : function.parameters()) add_parameter(*parameter);
  frames_.push_back({&function});
  out_.kernel.body = out_.collect([&] {
    // C may assign its parameters and the IR may not, so the body works on copies.
    VarId id = 0;
    for (const clang::ParmVarDecl* parameter : function.parameters()) {
      const Place copy = allocate(parameter, parameter->getNameAsString(), parameter->getType());
      write(copy, convert(type_of(parameter->getType()), out_.kernel.read(id++)));
      places_.insert_or_assign(parameter, copy);
    }
    statement(function.getBody());
  });
  return std::move(out_.kernel);
}

void Lowering::add_parameter(const clang::ParmVarDecl& parameter) {
  const Visit visit(*this, parameter.getLocation());
  const clang::QualType declared = parameter.getType();
  Type type = type_of(declared);
  Parameter traits;
  if (type.is_pointer()) {
    const clang::QualType pointee = declared->getPointeeType();
    const clang::LangAS space = pointee.getAddressSpace();
    if (space == clang::LangAS::opencl_local) refuse("a __local pointer parameter");
    type = pointer_to(space == clang::LangAS::opencl_constant ? AddressSpace::kConstant
                                                              : AddressSpace::kGlobal);
    const std::optional<Type> element = scalar_type(context_.getBaseElementType(pointee));
    if (element && !element->is_pointer()) traits.pointee = stored_type(*element);
    traits.is_restrict = declared.isRestrictQualified();
  }
  out_.kernel.add_parameter(parameter.getNameAsString(), type, traits);
}

void Lowering::refuse(const std::string& construct) const {
  throw Unsupported(absl::StrCat(out_.kernel.place(out_.location), ":", out_.location.column,
                                 ": kernel '", out_.kernel.name, "' uses ", construct,
                                 ", which Sarek does not support"));
}

std::optional<Type> Lowering::scalar_type(clang::QualType type) const {
  if (const auto* enumeration = type->getAs<clang::EnumType>();
      enumeration != nullptr && !type->isIncompleteType()) {
    type = enumeration->getDecl()->getIntegerType();
  }
  if (type->isBooleanType()) return kBool;
  if (type->isPointerType() || type->isNullPtrType()) return kPointer;
  if (type->isHalfType() || type->isFloat16Type()) return kF16;
  if (type->isSpecificBuiltinType(clang::BuiltinType::Float)) return kF32;
  if (type->isSpecificBuiltinType(clang::BuiltinType::Double)) return kF64;
  if (!type->isIntegralOrEnumerationType() || type->isBitIntType() || size_of(type) > 8) {
    return std::nullopt;
  }
  return integer_type(static_cast<int>(size_of(type)), type->isSignedIntegerOrEnumerationType());
}

Type Lowering::type_of(clang::QualType type) const {
  if (const std::optional<Type> scalar = scalar_type(type)) return *scalar;
  const char* kind = type->isVectorType() ? "vector " : type->isRecordType() ? "struct " : "";
  refuse(absl::StrCat("the ", kind, "type '",
                      type.getUnqualifiedType().getAsString(context_.getPrintingPolicy()), "'"));
}

int64_t Lowering::size_of(clang::QualType type) const {
  if (type->isVoidType()) return 1;
  if (type->isIncompleteType() || !type->isConstantSizeType()) refuse("a type of unknown size");
  return context_.getTypeSizeInChars(type).getQuantity();
}

Place Lowering::allocate(const void* owner, const std::string& name, clang::QualType type) {
  if (type->isArrayType() || in_memory_.contains(owner)) {
    return allocate_array(owner, name, type, AddressSpace::kPrivate);
  }
  return {type, nullptr, out_.kernel.add_variable(name, type_of(type)), owner};
}

// Every inlined copy of a helper gets the same array: shared ones must, and private ones may.
Place Lowering::allocate_array(const void* owner, const std::string& name, clang::QualType type,
                               AddressSpace space) {
  const Type element = stored_type(type_of(context_.getBaseElementType(type)));
  if (element.is_pointer()) refuse(absl::StrCat("a pointer in memory ('", name, "')"));
  std::vector<Array>& arrays = out_.kernel.arrays;
  const auto [entry, is_new] = arrays_.try_emplace(owner, static_cast<ArrayId>(arrays.size()));
  if (is_new) {
    const uint64_t count =
        type->isIncompleteArrayType() ? 0 : std::max<int64_t>(1, size_of(type) / element.size());
    arrays.push_back({name, space, element, count});
  }
  return {type, convert(kPointer, array_address(space, entry->second))};
}

void Lowering::declare(const clang::VarDecl& declaration) {
  if (is_shared(declaration) || !declaration.hasLocalStorage()) return;  // See place_of().
  const Visit visit(*this, declaration.getLocation());
  const clang::Expr* initialiser = declaration.getInit();
  if (declaration.getType()->isReferenceType()) {
    places_.insert_or_assign(&declaration, bind_reference(*initialiser));
    return;
  }
  const Place local = allocate(&declaration, declaration.getNameAsString(), declaration.getType());
  places_.insert_or_assign(&declaration, local);
  if (initialiser != nullptr) {
    initialise(local, *initialiser);
  } else if (!local.address) {
    // Otherwise it would carry its value from one iteration of an enclosing loop to the next.
    write(local, constant(type_of(local.type), 0));
  }
}

void Lowering::initialise(const Place& place, const clang::Expr& initialiser) {
  const clang::ArrayType* array = context_.getAsArrayType(place.type);
  if (array == nullptr) return write(place, value(&initialiser));
  if (llvm::isa<clang::ImplicitValueInitExpr>(initialiser)) return zero_array(place);
  const auto* list = llvm::dyn_cast<clang::InitListExpr>(initialiser.IgnoreImplicit());
  if (list == nullptr) refuse("an array initialiser that is not a list");
  const clang::QualType element = array->getElementType();
  if (list->getNumInits() * size_of(element) < size_of(place.type)) zero_array(place);
  for (unsigned i = 0; i < list->getNumInits(); ++i) {
    if (list->getInit(i) == nullptr) continue;
    initialise({element, offset(place.address, constant(kI32, i), size_of(element))},
               *list->getInit(i));
  }
}

void Lowering::zero_array(const Place& place) {
  const clang::QualType element = context_.getBaseElementType(place.type);
  const Expr index = out_.kernel.read(out_.kernel.add_variable("index", kU32));
  out_.emit(Assign{index->variable(), constant(kU32, 0)});
  Body body = out_.collect([&] {
    write({element, offset(place.address, index, size_of(element))}, constant(type_of(element), 0));
    out_.emit(Assign{index->variable(), binary(Op::kAdd, index, constant(kU32, 1))});
  });
  const Expr count = constant(kU32, size_of(place.type) / size_of(element));
  out_.emit(While{binary(Op::kLt, index, count), std::move(body)});
}

Place Lowering::place_of(const clang::VarDecl& declaration) {
  if (const auto found = places_.find(&declaration); found != places_.end()) return found->second;
  const std::string name = declaration.getNameAsString();
  const clang::QualType type = declaration.getType();
  if (is_shared(declaration)) {
    return allocate_array(declaration.getCanonicalDecl(), name, type, AddressSpace::kShared);
  }
  const bool is_constant = (type.isConstQualified() && !type.isVolatileQualified()) ||
                           type.getAddressSpace() == clang::LangAS::opencl_constant;
  const clang::VarDecl* defining = nullptr;
  if (is_constant && type->isScalarType() && declaration.getAnyInitializer(defining) != nullptr) {
    const clang::APValue* known = defining->evaluateValue();
    if (const Expr value = known != nullptr ? constant_value(*known, type) : nullptr) {
      Place copy = allocate(&declaration, name, type);
      write(copy, value);
      return copy;
    }
  }
  refuse(absl::StrCat("the module-level or static variable '", name, "'"));
}

Place Lowering::bind_reference(const clang::Expr& referent) {
  Place bound = place(&referent);
  if (bound.address) bound.address = out_.hold(bound.address);
  return bound;
}

Expr Lowering::address_of(const Place& place) {
  if (place.address) return place.address;
  in_memory_.insert(place.owner);
  return constant(kPointer, 0);  // This attempt is thrown away.
}

Expr Lowering::read(const Place& place) {
  if (!place.address) return out_.kernel.read(place.variable);
  const Type type = type_of(place.type);
  if (type.is_pointer()) refuse("a pointer that is loaded from memory");
  const auto alignment = static_cast<uint32_t>(type.size());
  return convert(type, out_.load(stored_type(type), place.address,
                                 {alignment, place.type.isVolatileQualified()}));
}

void Lowering::write(const Place& place, const Expr& value) {
  if (!place.address) return out_.emit(Assign{place.variable, value});
  if (value->type.is_pointer()) refuse("a pointer that is stored to memory");
  const auto alignment = static_cast<uint32_t>(value->type.size());
  out_.emit(Store{place.address,
                  convert(stored_type(value->type), value),
                  {alignment, place.type.isVolatileQualified()}});
}

}  // namespace sarek::ir::frontend
