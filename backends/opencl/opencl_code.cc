#include "backends/opencl/opencl_code.h"

#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/source/fences.h"
#include "backends/source/names.h"
#include "ir/fold.h"

namespace sarek::backends::opencl {
namespace {

bool may_become_loop(const ir::Stmt& stmt) {
  return stmt.is<ir::While>() || stmt.is<ir::Atomic>() || stmt.is<ir::Barrier>() ||
         ir::uses_warp(stmt);
}

// Zeros if the code does not require any.
std::array<size_t, 3> required_size(const Context& context, cl_kernel function) {
  return Reader().value<std::array<size_t, 3>>(context.api.kernel_group_info, function,
                                               context.device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Code>> OpenClCode::make(const Context& context, Program program,
                                                       const ir::Kernel& kernel,
                                                       const Traits& traits) {
  const Api& api = context.api;
  const std::string entry = kernel.native ? kernel.name : source::entry_name(kernel);
  auto function = create(api.create_kernel, api.release_kernel, program.get(), entry.c_str());
  SAREK_TRY(function.status());
  return std::unique_ptr<Code>(
      new OpenClCode(context, std::move(program), *std::move(function), kernel, traits));
}

OpenClCode::OpenClCode(const Context& context, Program program, Owned<cl_kernel> function,
                       const ir::Kernel& kernel, const Traits& traits)
    : name(kernel.name),
      reports_cut_loops(traits.is_llvmpipe && ir::any_of<ir::Stmt>(kernel.body, may_become_loop)),
      context_(context),
      api_(context.api),
      program_(std::move(program)),
      function_(std::move(function)),
      layout_(kernel),
      traits_(traits),
      private_bytes_(kernel.static_bytes(ir::AddressSpace::kPrivate)),
      max_threads_(Reader().value<size_t>(api_.kernel_group_info, function_.get(), context.device,
                                          CL_KERNEL_WORK_GROUP_SIZE)),
      is_native_(kernel.native != nullptr),
      has_dynamic_memory_(std::ranges::any_of(kernel.arrays, &ir::Array::is_dynamic)) {
  for (ir::VarId id = 0; id < kernel.parameters.size(); ++id)
    types_.push_back(kernel.variables[id].type);
  if (is_native_) native_parameters_ = kernel.parameters;
  if (traits.subgroups.size != 0 && !is_native_)
    own_size_ = required_size(context, function_.get());
  if (traits.is_processor || traits.device_fence != DeviceFence::kNone) return;
  if (!source::has_observable_fence(kernel)) return;
  ir::for_each<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    if (source::is_device_fence(stmt) && !stmt.as<ir::Fence>()->is_mem_fence)
      unordered_fence_ = kernel.place(stmt.location);
  });
}

absl::Status OpenClCode::check_group_size(const ir::Geometry& geometry) const {
  const auto threads = static_cast<uint64_t>(ir::product(geometry.threads));
  if (max_threads_ == 0 || threads <= max_threads_) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat("its group has ", threads,
                                               " threads, and the driver allows this kernel ",
                                               max_threads_, " (CL_KERNEL_WORK_GROUP_SIZE)"));
}

absl::Status OpenClCode::make_ready(const ir::Geometry& geometry) const {
  // On a processor they lie on one thread's stack, and the driver does not check.
  if (traits_.is_processor && private_bytes_ * ir::product(geometry.threads) > 4 << 20)
    return absl::UnimplementedError("its group's private arrays together exceed 4 MiB");
  if (!unordered_fence_.empty() && ir::product(geometry.groups) > 1) {
    return absl::UnimplementedError(absl::StrCat(
        "its device-wide fence (", unordered_fence_,
        ") needs OpenCL C 2.0 or __opencl_c_atomic_scope_device, which this device lacks"));
  }
  // Rusticl says 32 of every kernel.
  return traits_.understates_limits || traits_.is_llvmpipe ? absl::OkStatus()
                                                           : check_group_size(geometry);
}

// A __local pointer's memory reaches up to the next one's.
size_t OpenClCode::local_bytes(const Dispatch& dispatch, size_t id) const {
  const auto start_of = [&](size_t parameter) {
    uint32_t units = 0;
    std::memcpy(&units, &dispatch.parameters[layout_.offsets[parameter]], sizeof units);
    return size_t{units} * ir::SharedOffset::kUnit;
  };
  size_t next = id + 1;
  while (next < types_.size() && native_parameters_[next].as<ir::SharedOffset>() == nullptr) ++next;
  return (next < types_.size() ? start_of(next) : dispatch.geometry.shared_bytes) - start_of(id);
}

absl::Status OpenClCode::set_arguments(const Dispatch& dispatch, cl_mem loop_report,
                                       std::vector<Owned<cl_mem>>& parts) const {
  cl_uint next = 0;
  const auto set = [&](size_t size, const void* value) {
    return api_.set_argument(function_.get(), next++, size, value);
  };
  for (size_t id = 0; id < types_.size(); ++id) {
    if (is_native_ && !native_parameters_[id].is_plain()) {
      const ir::Field* field = native_parameters_[id].as<ir::Field>();
      if (field == nullptr) SAREK_TRY(set(local_bytes(dispatch, id), nullptr));
      if (field != nullptr && field->offset == 0)
        SAREK_TRY(set(field->whole_bytes, &dispatch.parameters[layout_.offsets[id]]));
      continue;
    }
    if (!types_[id].is_pointer()) {
      SAREK_TRY(set(types_[id].size(), &dispatch.parameters[layout_.offsets[id]]));
      continue;
    }
    const auto& [memory, offset, size] = dispatch.bindings[id];
    cl_mem buffer = buffer_of(memory);
    // Native code has no argument for an offset.
    if (is_native_ && offset != 0 && size != 0) {
      const cl_buffer_region region = {offset, size};
      auto part = create(api_.create_sub_buffer, api_.release_memory, buffer, cl_mem_flags{0},
                         CL_BUFFER_CREATE_TYPE_REGION, &region);
      if (!part.ok()) {
        return {part.status().code(),
                absl::StrCat("it is passed through, so the view in argument ", id + 1, ", at byte ",
                             offset, ", must be a sub-buffer: ", part.status().message())};
      }
      buffer = parts.emplace_back(*std::move(part)).get();
    }
    SAREK_TRY(set(sizeof(cl_mem), static_cast<const void*>(&buffer)));
    if (!is_native_) SAREK_TRY(set(traits_.has_int64 ? 8 : 4, &offset));
  }
  if (has_dynamic_memory_) SAREK_TRY(set(dispatch.geometry.shared_bytes, nullptr));
  const cl_uint zero = 0;
  if (!is_native_) SAREK_TRY(set(sizeof(zero), &zero));
  return traits_.is_llvmpipe && !is_native_
             ? set(sizeof(cl_mem), static_cast<const void*>(&loop_report))
             : absl::OkStatus();
}

absl::Status OpenClCode::enqueue(cl_command_queue queue, const Dispatch& dispatch,
                                 cl_mem loop_report) const {
  const ir::Geometry& geometry = dispatch.geometry;
  SAREK_TRY(make_ready(geometry));
  const auto [x, y, z] = geometry.threads;
  const auto local = own_size_[0] != 0 ? own_size_ : std::array<size_t, 3>{x, y, z};
  const std::array<size_t, 3> global = {
      geometry.groups[0] * local[0], geometry.groups[1] * local[1], geometry.groups[2] * local[2]};
  const cl_uint axes = std::max(geometry.dimensions, global[2] > 1 ? 3U : global[1] > 1 ? 2U : 1U);
  std::vector<Owned<cl_mem>> parts;  // The launch keeps them alive.
  const MutexLock lock(mutex_);
  SAREK_TRY(set_arguments(dispatch, loop_report, parts));
  absl::Status status = api_.enqueue_kernel(queue, function_.get(), axes, nullptr, global.data(),
                                            local.data(), 0U, nullptr, nullptr);
  if (!status.ok()) SAREK_TRY(check_group_size(geometry));
  return status;
}

}  // namespace sarek::backends::opencl
