#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sarek/buffer.h"
#include "sarek/image.h"
#include "sarek/policy.h"

namespace sarek {

namespace detail {
class KernelState;
class ModuleState;
}  // namespace detail

enum class Language { kCuda, kOpenCl, kIr };

struct ModuleOptions;

namespace detail {

// A template, since it and the options hold each other.
template <typename Options>
struct SourceWith {
  std::string text;
  Options options = {};
};

}  // namespace detail

// The `linked` of its options must be empty.
using LinkedSource = detail::SourceWith<ModuleOptions>;

struct ModuleOptions {
  std::vector<std::string> defines = {};  // NAME or NAME=VALUE, as after -D.
  std::vector<std::filesystem::path> include_directories = {};
  // Kernels that the device's own compiler gets untouched, and that never fuse. "*" stands for all.
  std::vector<std::string> pass_through = {};
  // The texts of headers, by the name that an include gives.
  std::map<std::string, std::string> headers = {};
  // As clBuildProgram or nvcc takes them.
  std::string build_options = {};
  // For Device::load(), in place of what the file's extension says.
  std::optional<Language> language = std::nullopt;
  // What relative paths start from. Empty for the process's.
  std::filesystem::path working_directory = {};
  // Further units of OpenCL C. All use each other's functions and variables, and the module has the
  // kernels of all. None can be passed through.
  std::vector<LinkedSource> linked = {};
};

// A kernel of OpenCL C in its source's own words, which it has even if it cannot run. It is empty
// for the other languages.
struct KernelDeclaration {
  struct Parameter {
    std::string name;
    std::string type;  // As clGetKernelArgInfo spells it: "uint*", "float4", "image2d_t".
    // Of a pointer or an image, its address space first: "global const restrict", "global
    // read_only".
    std::string qualifiers;
  };

  std::vector<Parameter> parameters;
  std::string attributes;  // Such as "reqd_work_group_size(8,8,1) vec_type_hint(int)".
};

// What Sarek tolerates in a source of OpenCL C, where a driver would fail the build. Each is empty,
// or lines of text.
struct ModuleProblems {
  std::string errors;               // Under -Werror, also the first warning.
  std::string missing_definitions;  // A further unit could have them.
};

// A parameter as the kernel's source declares it.
struct KernelParameter {
  enum class Kind : std::uint8_t {
    kInteger,
    kFloat,
    kPointer,
    kStruct,   // Or a vector.
    kLocal,    // OpenCL's __local pointer, whose bytes are a size_t with the size of its memory.
    kImage,    // Its bytes are Image::handle().
    kSampler,  // Its bytes are Sampler::bits().
  };
  struct Pointer {
    std::size_t offset;  // In the parameter.
    bool is_read;
    bool is_written;
  };

  std::string name;
  Kind kind;
  std::size_t size;
  std::size_t alignment;
  std::size_t offset = 0;              // Where C would put it in a struct of all the parameters.
  std::vector<Pointer> pointers = {};  // The parameter itself, or those among its members.
};

// A kernel on one device. Copies share it, may outlive the module, and may be used from any thread.
// The references that it returns last as long as the kernel.
class SAREK_API Kernel {
 public:
  // As in C++, such as "space::scale<float, 4>".
  const std::string& name() const;

  // In the order of the source.
  const std::vector<KernelParameter>& parameters() const;

  // The size of the kernel's static shared arrays for each group, and of its private arrays for
  // each thread.
  std::uint64_t shared_bytes() const;
  std::uint64_t private_bytes() const;
  // The only group size that the kernel takes, if it has `reqd_work_group_size`.
  std::optional<std::array<std::uint32_t, 3>> required_threads() const;

  // From now on this kernel fuses with nothing. That cannot be undone.
  void keep_unfused() const;

  // Grants a deviation to this kernel, for good. Two kernels that share threads both need the
  // grant. Throws kInvalidArgument for a blank reason.
  void grant(Deviation deviation, std::string_view reason) const;

  // What a 64-bit parameter gets if this kernel is its argument: the CUfunction, hipFunction_t or
  // cl_kernel, or else a number that no other kernel in the process has. It is valid while the
  // kernel lives. Except for native code, the function is the one that `sarek compile --emit`
  // shows, with the parameters that Sarek adds. This may compile the kernel, and throw if that
  // fails.
  std::uint64_t entry_value() const;

 private:
  friend struct detail::Access;
  Kernel() = default;

  std::shared_ptr<const detail::KernelState> state_;
};

// The kernels of one source. Copies share them, and may be used from any thread.
class SAREK_API Module {
 public:
  // Looks up a kernel, also in a namespace, a template's instance, "scale<float, 4>", or an
  // overload, "scale(float*, int)". A new instance costs another parse. Throws kNotFound if there
  // is no such kernel, kCompile if it has an error, and kUnsupported if it uses something that
  // Sarek lacks or exceeds the device's limits. A feature that the device lacks is reported by a
  // launch.
  Kernel operator[](std::string_view name) const;

  // The memory of a __device__ or __constant__ variable. Throws kNotFound if there is none,
  // kUnsupported if it belongs to native code, and kInvalidArgument unless it is a whole number of
  // Ts.
  template <typename T>
  Buffer<T> variable(std::string_view name) const {
    return variable_bytes(name).as<T>();
  }

  // Has a variable live in `memory`, with the contents that are there. Throws as variable() does,
  // and kInvalidArgument if the sizes differ, or if the variable or a kernel that uses it has been
  // looked up already.
  void bind_variable(std::string_view name, const Buffer<std::byte>& memory) const;

  // Sets the image behind one of CUDA's texture or surface references, for the launches that
  // follow. Without an image, the reference is unbound. Throws kNotFound if no kernel uses it.
  void bind_texture(std::string_view name, const std::optional<Image>& image) const;

  // In source order, unsupported ones too. The instances that have been named since come last.
  std::vector<std::string> kernel_names() const;

  // The size of all the module's variables together.
  std::uint64_t variables_bytes() const;
  // Throws kNotFound if there is no such kernel.
  KernelDeclaration declaration(std::string_view name) const;
  // The errors that loading tolerated. The reference lasts as long as the module.
  const ModuleProblems& problems() const;
  // The headers that the source has read, but not the linked ones, by absolute path. With these as
  // ModuleOptions::headers and the same working directory, it loads again whatever becomes of the
  // files.
  std::map<std::string, std::string> headers() const;

  // The supported kernels as IR text, which any later release and any device can load. Native code
  // is left out.
  std::string ir_text() const;

 private:
  friend struct detail::Access;
  Module() = default;

  Buffer<std::byte> variable_bytes(std::string_view name) const;

  std::shared_ptr<detail::ModuleState> state_;
};

}  // namespace sarek
