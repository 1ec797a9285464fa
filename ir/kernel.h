// A kernel, with its helpers inlined. Kernels are values: a pass takes one and returns another,
// and whoever shares one holds it const.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/geometry.h"
#include "ir/image.h"
#include "ir/source.h"
#include "ir/stmt.h"

namespace sarek::ir {

// A variable starts as zero. Its name is only a hint.
struct Variable {
  std::string name;
  Type type;
};

// The roles of a parameter that does not simply take an argument.

// A scalar of a struct or vector that is passed by value. The first of each is at offset 0.
struct Field {
  uint32_t offset;
  uint32_t whole_bytes;
  uint32_t whole_alignment;
};
// A u32 that stands for OpenCL's __local pointer: where that starts in the dynamic shared memory.
struct SharedOffset {
  static constexpr uint32_t kUnit = 16;  // Bytes.

  uint32_t alignment = kUnit;  // Of that start, in bytes. No less than a unit.
};
// OpenCL's image2d_t and its relatives, as a u64, and its sampler_t, as the bits of image.h.
struct ImageArgument {
  uint8_t dimensions;
  bool is_array;
};
struct SamplerArgument {};
// The 8 bytes at `offset` start as the address of the variable `target`, plus `addend` bytes.
struct Relocation {
  uint64_t offset;
  std::string target;
  int64_t addend;
};
// The runtime supplies those that follow, which come last.
struct ModuleVariable {
  std::string name;
  uint64_t bytes;
  std::string contents;  // Zeros follow them.
  // The runtime fills these in. A kernel that has the variable as a parameter also has each target.
  std::vector<Relocation> relocations = {};
};
// Points to the buffer that ir/messages.h describes.
struct Messages {
  bool are_failures;
  std::vector<std::string> texts;
};
struct GlobalOffset {
  int axis;
};
// A u32: the launch's number of dimensions, for OpenCL's get_work_dim().
struct Dimensions {};
// A u64 for the image that one of CUDA's texture or surface references is bound to.
struct TextureReference {
  std::string name;
};
// From the description of the image that an earlier parameter stands for.
struct ImagePart {
  VarId handle;
  ImageField field;
};

// What the source declares a pointee as that is u16 here. Only checks and messages ask.
enum class SmallFloat : uint8_t { kNone, kHalf, kBfloat16 };

// Parameter i is variable i, and is never assigned.
struct Parameter {
  std::optional<Type> pointee = std::nullopt;  // As a pointer was declared; none for void.
  bool is_restrict = false;
  std::variant<std::monostate, Field, SharedOffset, ModuleVariable, Messages, GlobalOffset,
               Dimensions, ImageArgument, SamplerArgument, TextureReference, ImagePart>
      role = {};
  // If it points to a __constant__ variable, which a device may keep in constant memory: its size.
  uint32_t constant_bytes = 0;
  SmallFloat small_float = SmallFloat::kNone;

  template <typename Role>
  const Role* as() const {
    return std::get_if<Role>(&role);
  }
  // For messages: the type of something that it points to, as its source has it.
  const char* element_name(Type type) const {
    if (type != kU16 || small_float == SmallFloat::kNone) return name_of(type);
    return small_float == SmallFloat::kHalf ? "half" : "bfloat16";
  }
  bool is_plain() const { return as<std::monostate>() != nullptr; }
  bool is_supplied() const {
    return !is_plain() && as<Field>() == nullptr && as<SharedOffset>() == nullptr &&
           as<ImageArgument>() == nullptr && as<SamplerArgument>() == nullptr;
  }
};

struct Array {
  std::string name;
  AddressSpace space;  // kShared or kPrivate.
  Type element;
  // 0 for the shared memory whose size the launch gives. All such arrays start at one address.
  uint64_t count;
  // What the source's type or attribute asks for, in bytes, where that is more than an element's
  // size. Otherwise 1.
  uint32_t alignment = 1;

  static constexpr uint32_t kMaxAlignment = 4096;

  uint64_t bytes() const { return count * element.size(); }
  bool is_dynamic() const { return count == 0; }
};

// CUDA's __launch_bounds__: a hint for register allocation. 0 where the source gives none.
struct LaunchBounds {
  uint32_t max_threads = 0;
  uint32_t min_groups = 0;
};

struct Kernel {
  std::string name;
  std::vector<std::string> files;
  std::vector<Parameter> parameters;
  std::vector<Variable> variables;
  std::vector<Array> arrays;
  Body body;
  LaunchBounds bounds;
  std::optional<Extents> required_threads;  // OpenCL's reqd_work_group_size.
  // Its groups wait for each other, so all must be resident at once.
  bool is_cooperative = false;
  // One launch of several, which passes/grid_barriers.h has made. It has no text form.
  bool is_round = false;
  // Stands in for the body of a kernel that is passed through. Passes never see such a kernel.
  std::shared_ptr<const NativeCode> native;
  std::string why_native;  // What kept it from being lowered. Empty if the user asked for it.

  VarId add_variable(std::string hint, Type type);
  // All parameters must be added before any other variable.
  VarId add_parameter(std::string hint, Type type, Parameter parameter = {});
  uint32_t add_file(const std::string& path);

  Expr read(VarId id) const { return variable(variables[id].type, id); }
  bool is_parameter(VarId id) const { return id < parameters.size(); }
  uint64_t static_bytes(AddressSpace space) const;

  // "file:line", or the kernel's name where there is no source.
  std::string place(Location location) const;
};

// A launch passes its parameters in one block: in order, each aligned to its own size. Native code
// has its structs as C lays them out.
struct ParameterLayout {
  explicit ParameterLayout(const Kernel& kernel);

  std::vector<uint32_t> offsets;
  uint32_t size = 0;
};

}  // namespace sarek::ir
