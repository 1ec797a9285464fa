#include "runtime/compat/opencl/kernel.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "runtime/compat/opencl/sampler.h"

namespace sarek::opencl {
namespace {

using ArgumentKind = KernelArgument::Kind;
using Declared = KernelDeclaration::Parameter;

bool has(const Declared& parameter, const char* qualifier) {
  return absl::StrContains(parameter.qualifiers, qualifier);
}

ArgumentKind kind_of(const Declared& parameter) {
  if (parameter.type == "sampler_t") return ArgumentKind::kSampler;
  if (parameter.qualifiers.empty()) return ArgumentKind::kValue;
  if (!parameter.type.ends_with('*')) return ArgumentKind::kImage;
  return has(parameter, "local") ? ArgumentKind::kLocal : ArgumentKind::kBuffer;
}

template <typename Handle>
Handle handle_in(size_t size, const void* value) {
  require(size == sizeof(void*), CL_INVALID_ARG_SIZE, "the argument is a handle");
  Handle handle = nullptr;
  if (value != nullptr) std::memcpy(static_cast<void*>(&handle), value, size);
  return handle;
}

void check_image(const Memory& image, const Declared& parameter) {
  // In the order of their numbers.
  static constexpr std::array kImageTypes = {"image2d_t", "image3d_t",       "image2d_array_t",
                                             "image1d_t", "image1d_array_t", "image1d_buffer_t"};
  const char* const own = kImageTypes.at(image.type() - CL_MEM_OBJECT_IMAGE2D);
  if (parameter.type != own)
    fail(CL_INVALID_MEM_OBJECT, "'", parameter.name, "' takes an ", parameter.type, ", and not an ",
         own);
  const cl_mem_flags forbidding = (has(parameter, "read") ? CL_MEM_WRITE_ONLY : 0) |
                                  (has(parameter, "write") ? CL_MEM_READ_ONLY : 0);
  require((image.flags & forbidding) == 0, CL_INVALID_ARG_VALUE,
          "the image's flags keep the kernel from its access");
}

// For clGetKernelSubGroupInfo.
size_t threads_in(size_t size, const void* value) {
  require(value != nullptr && size != 0 && size % sizeof(size_t) == 0 && size <= 3 * sizeof(size_t),
          CL_INVALID_VALUE, "the input is no size of a group");
  std::array<size_t, 3> threads = {1, 1, 1};
  std::memcpy(threads.data(), value, size);
  return threads[0] * threads[1] * threads[2];
}

}  // namespace

Kernel::Kernel(Program& owner, std::string its_name)
    : attachment(owner), context(*owner.context), name(std::move(its_name)) {
  const std::vector<std::string> names = attachment.module.kernel_names();
  if (std::ranges::count(names, name) == 0)
    fail(CL_INVALID_KERNEL_NAME, "the program has no kernel '", name, "'");
  declaration = attachment.module.declaration(name);
  for (const Declared& parameter : declaration.parameters)
    arguments.push_back({kind_of(parameter)});
  try {
    own = attachment.module[name];
  } catch (const Error& error) {
    why_unusable = error.what();
    return;
  }
  required_threads = own->required_threads();
  for (size_t index = 0; index < arguments.size(); ++index) {
    const KernelParameter& parameter = own->parameters().at(index);
    if (arguments[index].kind == ArgumentKind::kValue) arguments[index].size = parameter.size;
    if (arguments[index].kind == ArgumentKind::kBuffer)
      arguments[index].is_used =
          parameter.pointers.at(0).is_read || parameter.pointers.at(0).is_written;
  }
}

void Kernel::set_argument(cl_uint index, size_t size, const void* value) {
  if (index >= arguments.size())
    fail(CL_INVALID_ARG_INDEX, "'", name, "' has ", arguments.size(), " arguments");
  KernelArgument& argument = arguments[index];
  const auto keep = [&](const void* bytes, size_t count) {
    argument.value.assign(static_cast<const std::byte*>(bytes),
                          static_cast<const std::byte*>(bytes) + count);
  };
  switch (argument.kind) {
    case ArgumentKind::kValue:
      require(value != nullptr, CL_INVALID_ARG_VALUE, "the argument's value is null");
      if (own && size != argument.size)
        fail(CL_INVALID_ARG_SIZE, "'", declaration.parameters[index].name, "' has ", argument.size,
             " bytes, and not ", size);
      keep(value, argument.size);
      break;
    case ArgumentKind::kLocal:
      require(value == nullptr, CL_INVALID_ARG_VALUE, "local memory has a size, but no value");
      require(size != 0, CL_INVALID_ARG_SIZE, "local memory is not empty");
      argument.size = size;
      break;
    case ArgumentKind::kSampler: {
      auto* const handle = handle_in<cl_sampler>(size, value);
      require(value != nullptr, CL_INVALID_ARG_VALUE, "the argument's value is null");
      const uint32_t bits = find<Sampler>(handle).own.bits();
      keep(&bits, sizeof bits);
      break;
    }
    case ArgumentKind::kBuffer:
    case ArgumentKind::kImage: {
      auto* const handle = handle_in<cl_mem>(size, value);
      const bool is_image = argument.kind == ArgumentKind::kImage;
      require(value != nullptr || !is_image, CL_INVALID_ARG_VALUE, "the argument's value is null");
      const Memory* const memory = is_image            ? &Memory::find_image(handle)
                                   : handle != nullptr ? &Memory::find_buffer(handle)
                                                       : nullptr;
      require(memory == nullptr || memory->context.get() == &context, CL_INVALID_MEM_OBJECT,
              "the object belongs to another context");
      if (is_image) check_image(*memory, declaration.parameters[index]);
      argument.memory = memory != nullptr ? WeakRef(*memory) : WeakRef<Memory>();
    }
  }
  argument.is_set = true;
}

size_t Kernel::most_threads() const { return context.device.device.info().limits.group_threads; }

uint64_t Kernel::local_bytes() const {
  uint64_t bytes = own ? own->shared_bytes() : 0;
  for (const KernelArgument& argument : arguments)
    bytes += argument.kind == ArgumentKind::kLocal ? argument.size : 0;
  return bytes;
}

extern "C" {

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* code) {
  return serve(code, [&] {
    Program& owner = find<Program>(program);
    require(name != nullptr, CL_INVALID_VALUE, "the name is null");
    return make<Kernel>(owner, name)->hand_out();
  });
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel* kernels,
                                cl_uint* count) {
  return serve([&] {
    const Kernel::Attachment attachment(find<Program>(program));
    const std::vector<std::string> names = attachment.module.kernel_names();
    require(kernels == nullptr || room >= names.size(), CL_INVALID_VALUE,
            "there is no room for all kernels");
    std::vector<Ref<Kernel>> made;
    for (size_t index = 0; kernels != nullptr && index < names.size(); ++index)
      made.push_back(make<Kernel>(*attachment.program, names[index]));
    std::ranges::transform(made, kernels,
                           [](const Ref<Kernel>& kernel) { return kernel->hand_out(); });
    if (count != nullptr) *count = names.size();
  });
}

cl_kernel clCloneKernel(cl_kernel handle, cl_int* code) {
  return serve(code, [&] {
    const Kernel& original = find<Kernel>(handle);
    const Ref<Kernel> clone = make<Kernel>(*original.attachment.program, original.name);
    clone->arguments = original.arguments;
    return clone->hand_out();
  });
}

cl_int clRetainKernel(cl_kernel kernel) {
  return serve([&] { find<Kernel>(kernel).retain(); });
}

cl_int clReleaseKernel(cl_kernel kernel) {
  return serve([&] { find<Kernel>(kernel).release(); });
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  return serve([&] { find<Kernel>(kernel).set_argument(index, size, value); });
}

cl_int clGetKernelInfo(cl_kernel handle, cl_kernel_info name, size_t room, void* to, size_t* size) {
  return serve([&] {
    const Kernel& kernel = find<Kernel>(handle);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_KERNEL_FUNCTION_NAME: return answer.text(kernel.name);
      case CL_KERNEL_NUM_ARGS: return answer.value<cl_uint>(kernel.arguments.size());
      case CL_KERNEL_REFERENCE_COUNT: return answer.value<cl_uint>(kernel.retained());
      case CL_KERNEL_CONTEXT: return answer.value<cl_context>(kernel.context.handle());
      case CL_KERNEL_PROGRAM: return answer.value<cl_program>(kernel.attachment.program->handle());
      case CL_KERNEL_ATTRIBUTES: return answer.text(kernel.declaration.attributes);
      default: refuse_query(name);
    }
  });
}

cl_int clGetKernelArgInfo(cl_kernel handle, cl_uint index, cl_kernel_arg_info name, size_t room,
                          void* to, size_t* size) {
  return serve([&] {
    const Kernel& kernel = find<Kernel>(handle);
    require(index < kernel.arguments.size(), CL_INVALID_ARG_INDEX,
            "the kernel has no such argument");
    require(kernel.attachment.program->last_build()->has_argument_info(),
            CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the program was built without -cl-kernel-arg-info");
    const Declared& parameter = kernel.declaration.parameters[index];
    const Answer answer{room, to, size};
    switch (name) {
      case CL_KERNEL_ARG_NAME: return answer.text(parameter.name);
      case CL_KERNEL_ARG_TYPE_NAME: return answer.text(parameter.type);
      case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
        return answer.value<cl_kernel_arg_address_qualifier>(
            has(parameter, "global")     ? CL_KERNEL_ARG_ADDRESS_GLOBAL
            : has(parameter, "local")    ? CL_KERNEL_ARG_ADDRESS_LOCAL
            : has(parameter, "constant") ? CL_KERNEL_ARG_ADDRESS_CONSTANT
                                         : CL_KERNEL_ARG_ADDRESS_PRIVATE);
      case CL_KERNEL_ARG_ACCESS_QUALIFIER:
        return answer.value<cl_kernel_arg_access_qualifier>(
            has(parameter, "read_only")    ? CL_KERNEL_ARG_ACCESS_READ_ONLY
            : has(parameter, "write_only") ? CL_KERNEL_ARG_ACCESS_WRITE_ONLY
            : has(parameter, "read_write") ? CL_KERNEL_ARG_ACCESS_READ_WRITE
                                           : CL_KERNEL_ARG_ACCESS_NONE);
      case CL_KERNEL_ARG_TYPE_QUALIFIER:
        return answer.value<cl_kernel_arg_type_qualifier>(
            (has(parameter, " const") ? CL_KERNEL_ARG_TYPE_CONST : 0) |
            (has(parameter, "restrict") ? CL_KERNEL_ARG_TYPE_RESTRICT : 0) |
            (has(parameter, "volatile") ? CL_KERNEL_ARG_TYPE_VOLATILE : 0));
      default: refuse_query(name);
    }
  });
}

cl_int clGetKernelWorkGroupInfo(cl_kernel handle, cl_device_id device,
                                cl_kernel_work_group_info name, size_t room, void* to,
                                size_t* size) {
  return serve([&] {
    const Kernel& kernel = find<Kernel>(handle);
    if (device != nullptr) check_device(device);
    const auto [x, y, z] = kernel.required_threads.value_or(std::array<uint32_t, 3>{});
    const Answer answer{room, to, size};
    switch (name) {
      case CL_KERNEL_WORK_GROUP_SIZE: return answer.value<size_t>(kernel.most_threads());
      case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: return answer.list(std::array<size_t, 3>{x, y, z});
      case CL_KERNEL_LOCAL_MEM_SIZE: return answer.value<cl_ulong>(kernel.local_bytes());
      case CL_KERNEL_PRIVATE_MEM_SIZE:
        return answer.value<cl_ulong>(kernel.own ? kernel.own->private_bytes() : 0);
      case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return answer.value<size_t>(kSubGroupSize);
      default: refuse_query(name);
    }
  });
}

cl_int clGetKernelSubGroupInfo(cl_kernel handle, cl_device_id device, cl_kernel_sub_group_info name,
                               size_t input_size, const void* input, size_t room, void* to,
                               size_t* size) {
  return serve([&] {
    const Kernel& kernel = find<Kernel>(handle);
    if (device != nullptr) check_device(device);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE:
        return answer.value<size_t>(std::min(threads_in(input_size, input), kSubGroupSize));
      case CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE:
        return answer.value<size_t>((threads_in(input_size, input) + kSubGroupSize - 1) /
                                    kSubGroupSize);
      case CL_KERNEL_MAX_NUM_SUB_GROUPS:
        return answer.value<size_t>(kernel.most_threads() / kSubGroupSize);
      case CL_KERNEL_COMPILE_NUM_SUB_GROUPS: return answer.value<size_t>(0);
      case CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT: {
        require(input_size == sizeof(size_t), CL_INVALID_VALUE, "the input is no count");
        const size_t count = threads_in(input_size, input);
        std::vector<size_t> threads(
            std::clamp<size_t>(to != nullptr ? room / sizeof(size_t) : 3, 1, 3), 0);
        if (count != 0 && count <= kernel.most_threads() / kSubGroupSize)
          std::ranges::fill(threads, 1), threads[0] = count * kSubGroupSize;
        return answer.list(threads);
      }
      default: refuse_query(name);
    }
  });
}

}  // extern "C"

}  // namespace sarek::opencl
