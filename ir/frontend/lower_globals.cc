// A variable that outlives a launch becomes a buffer, which the runtime passes in a parameter of
// its own. So it is a dependence like any other.
#include <algorithm>
#include <cstring>
#include <utility>

#include "clang/AST/Attr.h"
#include "ir/analysis/provenance.h"
#include "ir/fold.h"
#include "ir/frontend/lowering.h"
#include "ir/messages.h"

namespace sarek::ir::frontend {
namespace {

// A constant up to this size is copied, so that its values fold.
constexpr int64_t kMaxCopiedBytes = 64;

// What stands for a constant among the owners, once it must be a buffer. The declaration stands
// for its copy.
const void* identity_of(const clang::VarDecl& declaration) {
  return declaration.getAnyInitializer();
}

std::string key_of(const ModuleVariable& variable) { return "variable " + variable.name; }

}  // namespace

ModuleVariable Lowering::module_variable(const clang::VarDecl& declaration,
                                         const LoweringOptions& options) {
  Owners none;
  return Lowering(declaration.getASTContext(), none, options).image_of(declaration).object.variable;
}

std::string Lowering::name_of_variable(const clang::VarDecl& declaration,
                                       const LoweringOptions& options) {
  Owners none;
  return Lowering(declaration.getASTContext(), none, options).variable_name(declaration);
}

// `parameter` counts only the first time.
Expr Lowering::supplied(const std::string& key, const std::string& name, Parameter parameter) {
  const auto [entry, is_new] = supplied_by_key_.try_emplace(key, supplied_.size());
  if (is_new)
    supplied_.emplace_back(out_.kernel.add_variable(name, pointer_to(AddressSpace::kGlobal)),
                           std::move(parameter));
  return convert(kPointer, out_.kernel.read(supplied_[entry->second].first));
}

Expr Lowering::supplied(Section section, const std::string& name, std::optional<Type> pointee) {
  const std::string key = key_of(section.variable);
  const bool is_constant = section.is_immutable && !section.has_foreign_address;
  return supplied(key, name, {pointee, is_constant, std::move(section.variable)});
}

// One copy serves all uses, so that the constant has one address.
Place Lowering::copy_of_constant(const clang::VarDecl& declaration, std::string bytes) {
  const clang::QualType type = declaration.getType();
  bytes.resize(size_of(type));
  Place copy = allocate(declaration);
  append(prologue_, out_.collect([&] {
    for (const Leaf& piece : pieces_of({type, size_of(type), !type->isVectorType()})) {
      Bits bits = 0;
      std::memcpy(&bits, &bytes[piece.offset], piece.type.size());
      if (copy.address) {
        store(copy, piece, constant(piece.type, bits));
      } else {
        write(copy, constant(type_of(type), bits));
      }
    }
  }));
  return copy;
}

// The built-in headers have its handle come first, and kernels read nothing else of it.
Place Lowering::texture_reference(const clang::VarDecl& declaration) {
  const VarId handle = out_.kernel.add_variable(declaration.getNameAsString(), kU64);
  supplied_.emplace_back(handle, Parameter{}).second.role =
      TextureReference{variable_name(declaration)};
  Place copy = allocate(declaration);
  append(prologue_, out_.collect([&] { store(copy, {0, kU64}, out_.kernel.read(handle)); }));
  return copy;
}

// For a reference, the place of the pointer that stands for it.
Place Lowering::storage_of(const clang::VarDecl& declaration) {
  const clang::VarDecl* key = declaration.getCanonicalDecl();
  if (const auto known = globals_.find(key); known != globals_.end()) return known->second;
  if (declaration.getType()->isCUDADeviceBuiltinTextureType() ||
      declaration.getType()->isCUDADeviceBuiltinSurfaceType()) {
    const Place reference = texture_reference(declaration);
    return globals_[key] = reference;
  }
  const clang::QualType type =
      declaration.getType()->isReferenceType() ? context_.VoidPtrTy : declaration.getType();
  const std::string name = declaration.getNameAsString();
  Image image = image_of(declaration);
  const Section& object = image.object;
  if (object.is_immutable && object.variable.relocations.empty() && !object.has_foreign_address &&
      !declaration.getType()->isReferenceType() && !type->isArrayType() &&
      size_of(type) <= kMaxCopiedBytes && !in_memory_.contains(identity_of(declaration))) {
    const Place copy = copy_of_constant(declaration, object.variable.contents);
    return globals_[key] = copy;
  }
  // The runtime gives it the greatest alignment, wherever a kernel can tell.
  checked_alignment(name, context_.getDeclAlign(declaration.getMostRecentDecl()).getQuantity());
  const uint64_t bytes = object.variable.bytes;
  const std::string own_key = key_of(object.variable);
  Place buffer{type,
               supplied(std::move(image.object), name, pointee_of(context_.getPointerType(type)))};
  globals_[key] = buffer;
  // Clang gives the attribute to plain constants too, which nvcc leaves in global memory.
  if (const auto* space = declaration.getMostRecentDecl()->getAttr<clang::CUDAConstantAttr>();
      space != nullptr && !space->isImplicit() && std::in_range<uint32_t>(bytes))
    supplied_[supplied_by_key_.at(own_key)].second.constant_bytes = bytes;
  if (image.literals.variable.bytes != 0)
    supplied(std::move(image.literals), name + "_literals", std::nullopt);
  for (const clang::VarDecl* target : image.targets) {
    if (identity_of(*target) != nullptr) in_memory_.insert(identity_of(*target));
    storage_of(*target);
  }
  return buffer;
}

Place Lowering::global(const clang::VarDecl& declaration) {
  Place storage = storage_of(declaration);
  if (!declaration.getType()->isReferenceType()) return storage;
  return {declaration.getType()->getPointeeType(), read(storage)};
}

Place Lowering::string_constant(const clang::StringLiteral& literal) {
  const std::string bytes = literal.getBytes().str();
  const auto size = static_cast<uint64_t>(size_of(literal.getType()));
  const std::string name = absl::StrCat("string ", absl::Hex(message_id(bytes)), " ", size);
  return {literal.getType(), supplied(Section{{name, size, bytes}, true}, "text", std::nullopt)};
}

// A copy ends with its thread, so a constant whose address may reach a buffer must be one itself.
void Lowering::keep_escaping_constants() {
  if (std::ranges::none_of(globals_, [](const auto& entry) {
        return entry.second.address && root_of(entry.second.address)->kind == ExprKind::kArray;
      }))
    return;
  const ProvenanceAnalysis provenance(out_.kernel);
  absl::flat_hash_set<ArrayId> stored;
  bool reaches_buffer = false;
  for_each<Stmt>(out_.kernel.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || !store->value->type.is_pointer()) return;
    const Provenance place = provenance.of(store->address);
    reaches_buffer |=
        place.may_be_unknown || std::ranges::any_of(place.bases, [&](Base base) {
          return !base.is_array || out_.kernel.arrays[base.id].space == AddressSpace::kShared;
        });
    for (const Base base : provenance.of(store->value).bases) {
      if (base.is_array) stored.insert(base.id);
    }
  });
  for (const auto& [declaration, place] : globals_) {
    const Expr root = place.address ? root_of(place.address) : nullptr;
    if (reaches_buffer && root && root->kind == ExprKind::kArray && stored.contains(root->array()))
      in_memory_.insert(identity_of(*declaration));
  }
}

}  // namespace sarek::ir::frontend
