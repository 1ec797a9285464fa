#include "ir/frontend/lowering.h"

#include <bit>

#include "absl/strings/match.h"
#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {
namespace {

constexpr int kMaxDepth = 2500;
constexpr size_t kMaxStatements = 200'000;
// Above this size, all the inlined copies of a helper share its array.
constexpr int64_t kMaxUnsharedBytes = 256;
constexpr int64_t kMaxArgumentBytes = 32 << 10;

bool points_to_shared(clang::QualType type) {
  return type->isPointerType() &&
         type->getPointeeType().getAddressSpace() == clang::LangAS::opencl_local;
}

bool is_struct_named(clang::QualType type, llvm::StringRef name) {
  const clang::RecordDecl* record = type->getAsRecordDecl();
  return record != nullptr && record->getIdentifier() != nullptr && record->getName() == name;
}

// Our headers keep its bits in an integer, but its users think of it as a number.
bool is_cuda_half(clang::QualType type) { return is_struct_named(type, "__half"); }

SmallFloat small_float_of(clang::QualType type) {
  if (is_cuda_half(type) || is_struct_named(type, "__half2")) return SmallFloat::kHalf;
  return is_struct_named(type, "__nv_bfloat16") || is_struct_named(type, "__nv_bfloat162")
             ? SmallFloat::kBfloat16
             : SmallFloat::kNone;
}

void presume_all_alignments(Body& body) {
  rewrite_statements(body, [](Stmt stmt, Body& out) {
    if (auto* load = stmt.as<Load>()) load->attributes.alignment |= kPresumed;
    if (auto* store = stmt.as<Store>()) store->attributes.alignment |= kPresumed;
    out.push_back(std::move(stmt));
  });
}

}  // namespace

std::optional<ImageArgument> image_argument(clang::QualType type) {
  if (!type->isImageType()) return std::nullopt;
  const std::string name = type.getCanonicalType().getAsString();
  if (absl::StrContains(name, "depth") || absl::StrContains(name, "msaa")) return std::nullopt;
  return ImageArgument{static_cast<uint8_t>(name[name.find("image") + 5] - '0'),
                       absl::StrContains(name, "array")};
}

Lowering::Visit::Visit(Lowering& lowering, clang::SourceLocation where)
    : lowering_(lowering), outer_location_(lowering.out_.location) {
  const clang::SourceManager& sources = lowering.context_.getSourceManager();
  where = sources.getExpansionLoc(where);
  // Code from the built-in headers keeps the location of the user's call.
  if (where.isValid() && !sources.isInSystemHeader(where)) {
    const clang::PresumedLoc presumed = sources.getPresumedLoc(where);
    lowering.out_.location = {lowering.out_.kernel.add_file(presumed.getFilename()),
                              presumed.getLine(), presumed.getColumn()};
  }
  if (++lowering.depth_ > kMaxDepth)
    lowering.refuse("over 2,500 levels of nested statements, expressions and calls");
  if (lowering.out_.statement_count() > kMaxStatements) {
    lowering.refuse(
        absl::StrCat("a kernel of over ", kMaxStatements, " statements after inlining"));
  }
}

Lowering::Visit::~Visit() {
  --lowering_.depth_;
  lowering_.out_.location = outer_location_;
}

bool Lowering::is_shared(const clang::VarDecl& declaration) {
  return declaration.hasAttr<clang::CUDASharedAttr>() ||
         declaration.getType().getAddressSpace() == clang::LangAS::opencl_local;
}

bool Lowering::is_wide(clang::QualType type) const {
  return type->isIntegralOrEnumerationType() && !type->isBitIntType() &&
         !type->isIncompleteType() && context_.getTypeSize(type) == 128;
}

std::string Lowering::name_of(const clang::NamedDecl& declaration) {
  clang::PrintingPolicy policy = declaration.getASTContext().getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  std::string name;
  llvm::raw_string_ostream stream(name);
  declaration.getNameForDiagnostic(stream, policy, true);
  return name;
}

// A scalar is a variable until its address turns out to be needed; then lowering starts over with
// the scalar in private memory.
Kernel Lowering::lower(const clang::FunctionDecl& function, const LoweringOptions& options) {
  Owners in_memory;
  while (true) {
    const size_t known = in_memory.size();
    Kernel result = Lowering(function.getASTContext(), in_memory, options).kernel(function);
    if (in_memory.size() == known) return result;
  }
}

Kernel Lowering::signature(const clang::FunctionDecl& function) {
  Owners none;
  Lowering lowering(function.getASTContext(), none);
  lowering.out_.kernel.name = name_of(function);
  lowering.read_attributes(function);
  for (const clang::ParmVarDecl* parameter : function.parameters()) {
    const Visit visit(lowering, parameter->getLocation());
    // Clang puts int in place of a type that it does not know.
    const bool is_unknown = parameter->isInvalidDecl();
    if (parameter->getType()->isImageType() || parameter->getType()->isSamplerT())
      lowering.refuse("an image or a sampler in native code");
    if (is_unknown && !parameter->getType()->isPointerType())
      lowering.refuse("a parameter of a type that only the device's compiler knows");
    lowering.add_parameter(*parameter);
    if (is_unknown) lowering.out_.kernel.parameters.back().pointee.reset();
  }
  return std::move(lowering.out_.kernel);
}

Kernel Lowering::kernel(const clang::FunctionDecl& function) {
  out_.kernel.name = name_of(function);
  read_attributes(function);
  const Visit visit(*this, function.getLocation());
  for (const clang::ParmVarDecl* parameter : function.parameters()) add_parameter(*parameter);
  frames_.push_back({&function});
  note_entered_statements(function);
  out_.kernel.body = out_.collect([&] {
    VarId next = 0;
    for (const clang::ParmVarDecl* parameter : function.parameters())
      copy_parameter(*parameter, next);
    statement(function.getBody());
  });
  if (out_.dimensions)
    supplied_.emplace_back(out_.dimensions->variable(), Parameter{}).second.role = Dimensions{};
  if (out_.ticks)
    supplied_.emplace_back(out_.ticks->variable(), Parameter{kU64}).second.role =
        ModuleVariable{"clock ticks", 8, ""};
  append(prologue_, std::move(out_.kernel.body));
  out_.kernel.body = std::move(prologue_);
  append_parameters(out_.kernel, std::move(supplied_));
  keep_escaping_constants();
  mark_unpunned_arrays();
  if (points_into_packed_) presume_all_alignments(out_.kernel.body);
  return std::move(out_.kernel);
}

std::optional<Type> Lowering::pointee_of(clang::QualType pointer) const {
  const clang::QualType pointee = pointer->getPointeeType();
  if (pointee.isNull()) return std::nullopt;
  const std::optional<Type> element = only_leaf_of(pointee);
  return element && !element->is_pointer() ? element : std::nullopt;
}

void Lowering::add_parameter(const clang::ParmVarDecl& parameter) {
  const Visit visit(*this, parameter.getLocation());
  const clang::QualType declared = parameter.getType();
  const std::string name = parameter.getNameAsString();
  Kernel& kernel = out_.kernel;
  if (points_to_shared(declared)) {
    const uint32_t alignment = checked_alignment(name, alignment_of(declared->getPointeeType()));
    kernel.add_parameter(name, kU32,
                         {.role = SharedOffset{std::max(alignment, SharedOffset::kUnit)}});
  } else if (const std::optional<ImageArgument> image = image_argument(declared)) {
    kernel.add_parameter(name, kU64, {.role = *image});
  } else if (declared->isSamplerT()) {
    kernel.add_parameter(name, kU32, {.role = SamplerArgument{}});
  } else if (declared->isObjectPointerType() || declared->isVoidPointerType() ||
             declared->isReferenceType()) {
    const bool is_constant =
        declared->getPointeeType().getAddressSpace() == clang::LangAS::opencl_constant;
    kernel.add_parameter(name,
                         pointer_to(is_constant ? AddressSpace::kConstant : AddressSpace::kGlobal),
                         {.pointee = pointee_of(declared),
                          .is_restrict = declared.isRestrictQualified(),
                          .small_float = small_float_of(declared->getPointeeType())});
  } else if (is_cuda_half(declared)) {
    kernel.add_parameter(name, kF16);
  } else if (!is_object(declared) && !has_components(declared)) {
    kernel.add_parameter(name, type_of(declared));
  } else {
    if (size_of(declared) > kMaxArgumentBytes) refuse("an argument of over 32 KiB");
    std::vector<Leaf> leaves = leaves_of(declared);
    if (leaves.empty() || leaves[0].offset != 0) leaves.insert(leaves.begin(), {0, kU8});
    for (const auto& [distance, type, starts_pair] : leaves) {
      const Field field{
          static_cast<uint32_t>(distance), static_cast<uint32_t>(size_of(declared)),
          static_cast<uint32_t>(context_.getTypeAlignInChars(declared).getQuantity())};
      kernel.add_parameter(absl::StrCat(name, "+", distance),
                           type.is_pointer() ? pointer_to(AddressSpace::kGlobal) : type,
                           {.role = field});
    }
  }
}

// C may assign its parameters and the IR may not, so the body works on copies.
void Lowering::copy_parameter(const clang::ParmVarDecl& parameter, VarId& next) {
  const Kernel& kernel = out_.kernel;
  const clang::QualType declared = parameter.getType();
  const auto take = [&] {
    const Expr given = kernel.read(next++);
    return given->type.is_pointer() ? convert(kPointer, given) : given;
  };
  if (declared->isReferenceType()) {
    places_.insert_or_assign(&parameter, Place{declared->getPointeeType(), take()});
    return;
  }
  const Place copy = allocate(parameter);
  places_.insert_or_assign(&parameter, copy);
  if (points_to_shared(declared)) {
    const auto id = static_cast<ArrayId>(kernel.arrays.size());
    out_.kernel.arrays.push_back({parameter.getNameAsString(), AddressSpace::kShared,
                                  pointee_of(declared).value_or(kU32), 0});
    align(id, alignment_of(declared->getPointeeType()));
    // It counts units, so that its alignment shows.
    return write(copy, offset(convert(kPointer, array_address(AddressSpace::kShared, id)), take(),
                              SharedOffset::kUnit));
  }
  if (!is_object(declared) && !has_components(declared)) return write(copy, take());
  const auto offset_of_next = [&] {
    const Field* field = kernel.is_parameter(next) ? kernel.parameters[next].as<Field>() : nullptr;
    return field != nullptr ? field->offset : 0;
  };
  do {
    const uint32_t distance = offset_of_next();
    const Expr given = take();
    out_.emit(Store{offset(copy.address, constant(kU32, distance), 1), given,
                    attributes_at(copy, distance, given->type)});
  } while (offset_of_next() != 0);
}

void Lowering::refuse(const std::string& construct) const {
  throw Unsupported(out_.kernel, out_.location, construct);
}

void Lowering::refuse_undefined(const char* kind, const clang::NamedDecl& declaration) const {
  const bool is_users = !context_.getSourceManager().isInSystemHeader(declaration.getLocation());
  throw Unsupported(
      out_.kernel, out_.location,
      absl::StrCat("the ", kind, " '", name_of(declaration), "' without its definition"), is_users);
}

std::optional<Type> Lowering::scalar_type(clang::QualType type) const {
  if (const auto* atomic = type->getAs<clang::AtomicType>()) type = atomic->getValueType();
  if (const auto* enumeration = type->getAs<clang::EnumType>();
      enumeration != nullptr && !type->isIncompleteType()) {
    type = enumeration->getDecl()->getIntegerType();
  }
  if (type->isBooleanType()) return kBool;
  if (type->isFunctionPointerType()) return kU64;  // See address_of().
  if (type->isImageType()) return image_argument(type) ? std::optional(kU64) : std::nullopt;
  if (type->isSamplerT()) return kU32;
  if (type->isPointerType() || type->isNullPtrType() || type->isReferenceType()) return kPointer;
  if (type->isEventT()) return kU64;  // A copy is over when its call returns.
  if (type->isHalfType() || type->isFloat16Type()) return kF16;
  if (type->isSpecificBuiltinType(clang::BuiltinType::Float)) return kF32;
  // A device's long double is a double.
  if (type->isRealFloatingType() && context_.getTypeSize(type) == 64) return kF64;
  if (!type->isIntegralOrEnumerationType() || type->isBitIntType() || type->isIncompleteType() ||
      size_of(type) > 8) {
    return std::nullopt;
  }
  return integer_type(static_cast<int>(size_of(type)), type->isSignedIntegerOrEnumerationType());
}

Type Lowering::type_of(clang::QualType type) const {
  if (const std::optional<Type> scalar = scalar_type(type)) return *scalar;
  refuse(absl::StrCat("the type '",
                      type.getUnqualifiedType().getAsString(context_.getPrintingPolicy()), "'"));
}

int64_t Lowering::size_of(clang::QualType type) const {
  if (type->isVoidType()) return 1;
  if (type->isReferenceType()) return kPointer.size();
  if (type->isIncompleteType() || type->isFunctionType() || !type->isConstantSizeType())
    refuse("a type of unknown size");
  return context_.getTypeSizeInChars(type).getQuantity();
}

int64_t Lowering::alignment_of(clang::QualType type) const {
  return std::max<int64_t>(1, context_.getTypeAlignIfKnown(type) / 8);
}

uint32_t Lowering::checked_alignment(const std::string& name, int64_t alignment) const {
  if (alignment > Array::kMaxAlignment)
    refuse(absl::StrCat("an alignment of ", alignment, " bytes for '", name,
                        "', beyond the limit of ", Array::kMaxAlignment));
  return static_cast<uint32_t>(alignment);
}

void Lowering::align(ArrayId id, int64_t alignment) {
  Array& array = out_.kernel.arrays[id];
  if (alignment > array.element.size())
    array.alignment = std::max(array.alignment, checked_alignment(array.name, alignment));
}

Place Lowering::allocate(const void* owner, const std::string& name, clang::QualType type) {
  if (is_object(type) || has_components(type) || in_memory_.contains(owner)) {
    const auto is_running = [&](const Frame& frame) {
      return frame.function == frames_.back().function;
    };
    const bool is_large = type->isArrayType() && size_of(type) > kMaxUnsharedBytes &&
                          std::ranges::count_if(frames_, is_running) < 2;
    return allocate_array(is_large ? owner : nullptr, name, type, AddressSpace::kPrivate);
  }
  return {type, nullptr, out_.kernel.add_variable(name, type_of(type)), owner};
}

Place Lowering::allocate(const clang::VarDecl& declaration) {
  const std::string name = declaration.getNameAsString();
  Place place = is_shared(declaration)
                    ? allocate_array(declaration.getCanonicalDecl(), name, declaration.getType(),
                                     AddressSpace::kShared)
                    : allocate(&declaration, name, declaration.getType());
  if (place.address)
    align(root_of(place.address)->array(), context_.getDeclAlign(&declaration).getQuantity());
  return place;
}

// All calls with one owner get the same array.
Place Lowering::allocate_array(const void* owner, const std::string& name, clang::QualType type,
                               AddressSpace space) {
  std::vector<Array>& arrays = out_.kernel.arrays;
  auto id = static_cast<ArrayId>(arrays.size());
  if (owner != nullptr) id = arrays_.try_emplace(owner, id).first->second;
  if (id == arrays.size()) {
    const clang::QualType base = context_.getBaseElementType(type);
    if (base->isRecordType()) record_of(base);
    if (!is_object(base) && !has_components(base)) type_of(base);
    std::optional<Type> element = only_leaf_of(type);
    if (!element || element->is_pointer()) element = size_of(base) % 4 == 0 ? kU32 : kU8;
    arrays.push_back({name, space, *element,
                      type->isIncompleteArrayType()
                          ? 0
                          : std::max<uint64_t>(1, size_of(type) / element->size())});
    align(id, alignment_of(type));
    if (space == AddressSpace::kPrivate && holds_pointers(type))
      private_objects_.emplace_back(id, type);
  }
  return {type, convert(kPointer, array_address(space, id))};
}

void Lowering::declare(const clang::VarDecl& declaration) {
  if (is_shared(declaration) || !declaration.hasLocalStorage()) return;  // See place_of().
  const Visit visit(*this, declaration.getLocation());
  const clang::Expr* initialiser = declaration.getInit();
  if (declaration.getType()->isReferenceType()) {
    full_expression([&] {
      const Place bound = bind_reference(*initialiser);
      places_.insert_or_assign(&declaration, bound);
    });
  } else {
    // A copy on the way out would show, as another call of the destructor.
    const bool is_result = declaration.isNRVOVariable() && frames_.back().result &&
                           needs_destruction(declaration.getType());
    const Place local = is_result ? *frames_.back().result : allocate(declaration);
    places_.insert_or_assign(&declaration, local);
    if (initialiser != nullptr) {
      full_expression([&] { initialise_variable(declaration, local, *initialiser); });
    } else if (!local.address) {
      // Otherwise it would carry its value from one iteration of an enclosing loop to the next.
      write(local, constant(type_of(local.type), 0));
    }
    destroy_later(local, &declaration);
  }
  if (const auto* parts = llvm::dyn_cast<clang::DecompositionDecl>(&declaration)) {
    for (const clang::BindingDecl* binding : parts->bindings()) {
      if (const clang::VarDecl* holder = binding->getHoldingVar()) declare(*holder);
      const Place bound = place(binding->getBinding());
      places_.insert_or_assign(binding, bound);
    }
  }
}

Place Lowering::place_of(const clang::DeclRefExpr& reference) {
  if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(reference.getDecl()))
    return {reference.getType(), address_of(*function)};
  if (reference.refersToEnclosingVariableOrCapture()) {
    if (const std::optional<Place> captured = capture(reference.getDecl())) return *captured;
  }
  const auto* declaration = llvm::dyn_cast<clang::VarDecl>(reference.getDecl());
  const auto found = places_.find(reference.getDecl());
  if (found != places_.end()) return found->second;
  if (declaration == nullptr) refuse("the address of '" + name_of(*reference.getDecl()) + "'");
  return is_shared(*declaration) ? allocate(*declaration) : global(*declaration);
}

Place Lowering::bind_reference(const clang::Expr& referent) {
  Place bound = place(&referent);
  if (bound.address) bound.address = out_.hold(bound.address);
  return bound;
}

Expr Lowering::address_of(const Place& place) {
  points_into_packed_ |= place.alignment != 0;
  if (place.address) return place.address;
  in_memory_.insert(place.owner);
  return constant(kPointer, 0);  // This attempt is thrown away.
}

// Of what lies so many bytes into the place.
uint32_t Lowering::alignment_at(const Place& place, int64_t distance) const {
  const uint64_t alignment = place.alignment != 0 ? place.alignment : alignment_of(place.type);
  return uint32_t{1} << std::countr_zero(alignment | distance | 16);
}

// Of a scalar there.
MemoryAttributes Lowering::attributes_at(const Place& place, int64_t distance, Type type) const {
  const uint32_t alignment =
      place.lanes.empty() || place.alignment != 0 ? alignment_at(place, distance) : type.size();
  return {alignment | (place.presumes_alignment ? kPresumed : 0), place.type.isVolatileQualified()};
}

Expr Lowering::read(const Place& place) {
  if (!place.address) {
    const auto known = constants_.find(place.variable);
    return known != constants_.end() ? known->second : out_.kernel.read(place.variable);
  }
  if (place.bits != 0) return read_bits(place);
  const Type type = type_of(place.type);
  return convert(type, out_.load(stored_type(type), place.address, attributes_at(place, 0, type)));
}

void Lowering::write(const Place& place, const Expr& value) {
  if (!place.address) return out_.emit(Assign{place.variable, value});
  if (place.bits != 0) return write_bits(place, value);
  const Type type = stored_type(value->type);
  out_.emit(Store{place.address, convert(type, value), attributes_at(place, 0, type)});
}

}  // namespace sarek::ir::frontend
