// Enqueuing kernels: from OpenCL's range and arguments to a launch.
#include "runtime/compat/opencl/command.h"
#include "runtime/compat/opencl/kernel.h"

namespace sarek::opencl {
namespace {

Geometry geometry_of(const Kernel& kernel, cl_uint dimensions, const size_t* offset,
                     const size_t* global, const size_t* local) {
  require(dimensions >= 1 && dimensions <= 3, CL_INVALID_WORK_DIMENSION,
          "a range has from 1 to 3 dimensions");
  const DeviceLimits& limits = kernel.context.device.device.info().limits;
  std::array<size_t, 3> groups = {global != nullptr ? 1U : 0U, 1, 1};
  std::array<size_t, 3> threads = {1, 1, 1};
  std::array<size_t, 3> first = {};
  for (cl_uint axis = 0; global != nullptr && axis < dimensions; ++axis) {
    require(global[axis] <= INT64_MAX, CL_INVALID_GLOBAL_WORK_SIZE, "the range is too long");
    if (offset != nullptr) first[axis] = offset[axis];
    require(first[axis] <= SIZE_MAX - global[axis], CL_INVALID_GLOBAL_OFFSET,
            "the range does not fit behind its offset");
    threads[axis] = local != nullptr          ? local[axis]
                    : kernel.required_threads ? (*kernel.required_threads)[axis]
                                              : 1;
    if (threads[axis] > limits.threads[axis])
      fail(CL_INVALID_WORK_ITEM_SIZE, "a group has at most ", limits.threads[axis],
           " threads along axis ", axis);
    if (threads[axis] == 0 || global[axis] % threads[axis] != 0)
      fail(CL_INVALID_WORK_GROUP_SIZE, "groups of ", threads[axis], " do not divide a range of ",
           global[axis]);
    groups[axis] = global[axis] / threads[axis];
  }
  require(threads[0] * threads[1] * threads[2] <= kernel.most_threads(), CL_INVALID_WORK_GROUP_SIZE,
          "the group has too many threads");
  require(!kernel.required_threads || global == nullptr ||
              std::ranges::equal(threads, *kernel.required_threads),
          CL_INVALID_WORK_GROUP_SIZE, "the kernel requires another size of group");
  Geometry geometry{{groups[0], groups[1], groups[2]},
                    {threads[0], threads[1], threads[2]},
                    0,
                    {first[0], first[1], first[2]},
                    local == nullptr};
  geometry.groups.dimensions = geometry.threads.dimensions = static_cast<int>(dimensions);
  return geometry;
}

void check_arguments(const Kernel& kernel) {
  for (size_t index = 0; index < kernel.arguments.size(); ++index) {
    const KernelArgument& argument = kernel.arguments[index];
    if (!argument.is_set ||
        (argument.is_used && argument.memory.was_set() && argument.memory.get() == nullptr))
      fail(CL_INVALID_KERNEL_ARGS, "the argument '", kernel.declaration.parameters[index].name,
           "' of '", kernel.name, argument.is_set ? "' has been released" : "' has not been set");
  }
}

void launch(Queue& queue, const sarek::Kernel& kernel, const Geometry& geometry,
            const std::vector<KernelArgument>& arguments) {
  absl::InlinedVector<Argument, 16> all;
  for (const KernelArgument& argument : arguments) {
    const Memory* const memory = argument.memory.get();
    if (memory != nullptr) {
      all.push_back(memory->image ? Argument(*memory->image) : Argument(memory->reach));
    } else if (argument.kind == KernelArgument::Kind::kBuffer) {
      all.emplace_back(nullptr);
    } else if (argument.kind == KernelArgument::Kind::kLocal) {
      all.emplace_back(Local{argument.size});
    } else {
      all.emplace_back(Raw(argument.value.data(), argument.value.size()));
    }
  }
  queue.launch(kernel, geometry, std::span<const Argument>(all));
}

void enqueue_range(Command command, cl_kernel handle, cl_uint dimensions, const size_t* offset,
                   const size_t* global, const size_t* local) {
  const Kernel& kernel = find<Kernel>(handle);
  command.context.check_same(kernel.context);
  const Geometry geometry = geometry_of(kernel, dimensions, offset, global, local);
  check_arguments(kernel);
  if (!kernel.own) {
    command.context.report(kernel.why_unusable.c_str());
    fail(CL_OUT_OF_RESOURCES, kernel.why_unusable);
  }
  const sarek::Kernel& own = kernel.own.value();
  const auto now = [&](Queue& queue, bool /*may_defer*/) {
    return launch(queue, own, geometry, kernel.arguments), std::nullopt;
  };
  const auto for_later = [&]() -> Work {
    std::vector<Ref<Memory>> kept;
    kept.reserve(kernel.arguments.size());
    for (const KernelArgument& argument : kernel.arguments)
      kept.emplace_back(argument.memory.get());
    return [own, geometry, arguments = kernel.arguments, kept](Queue& queue, bool /*may_defer*/) {
      return launch(queue, own, geometry, arguments), std::nullopt;
    };
  };
  command.run(now, for_later, false);
}

}  // namespace

extern "C" {

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint count, const cl_event* waits, cl_event* event) {
  return serve([&] {
    enqueue_range({queue, CL_COMMAND_NDRANGE_KERNEL, count, waits, event}, kernel, dimensions,
                  offset, global, local);
  });
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event* waits,
                     cl_event* event) {
  const size_t one = 1;
  return serve([&] {
    enqueue_range({queue, CL_COMMAND_TASK, count, waits, event}, kernel, 1, nullptr, &one, &one);
  });
}

}  // extern "C"

}  // namespace sarek::opencl
