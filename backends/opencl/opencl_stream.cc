#include "backends/opencl/opencl_stream.h"

#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/finished_token.h"
#include "backends/source/names.h"

namespace sarek::backends::opencl {
namespace {

cl_mem buffer_of(const Memory* memory) {
  return memory != nullptr ? static_cast<cl_mem>(memory->start.object) : nullptr;
}

class OpenClToken final : public Token {
 public:
  OpenClToken(const Api& api, cl_event marker, absl::Status fault)
      : event(marker, api.release_event.raw), api_(api), fault_(std::move(fault)) {}

  bool is_done() override { return state() <= CL_COMPLETE; }

  absl::Status wait() override {
    cl_event own = event.get();
    const absl::Status status = api_.wait_for_events(1U, &own);
    if (status.ok()) return fault_;
    const cl_int cause = state();
    return absl::AbortedError(cause < 0
                                  ? Api::explain(std::string(status.message()), cause).message()
                                  : status.message());
  }

  absl::StatusOr<double> seconds_since(Token& earlier) override {
    Reader read;
    const auto end_of = [&](OpenClToken& token) {
      return read.value<cl_ulong>(api_.event_profile, token.event.get(), CL_PROFILING_COMMAND_END);
    };
    const auto nanoseconds =
        static_cast<int64_t>(end_of(*this) - end_of(static_cast<OpenClToken&>(earlier)));
    SAREK_TRY(read.status);
    return static_cast<double>(nanoseconds) / 1e9;
  }

  const Owned<cl_event> event;

 private:
  // CL_COMPLETE if the driver cannot tell, so that a wait reports why.
  cl_int state() const {
    return Reader().value<cl_int>(api_.event_info, event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
  }

  const Api& api_;
  const absl::Status fault_;
};

class OpenClStream final : public Stream {
 public:
  OpenClStream(const Api& api, Owned<cl_command_queue> queue)
      : api_(api), queue_(std::move(queue)) {}

  absl::Status submit(const Dispatch& dispatch) override {
    return static_cast<const OpenClCode*>(dispatch.code)->enqueue(queue_.get(), dispatch);
  }

  // The pool's blocks are long enough for the rounding.
  absl::Status clear(Memory& memory, uint64_t bytes) override {
    const std::array<cl_uint, 16> zeros = {};
    return api_.enqueue_fill(queue_.get(), buffer_of(&memory), zeros.data(), sizeof(zeros),
                             size_t{0}, (bytes + sizeof(zeros) - 1) / sizeof(zeros) * sizeof(zeros),
                             0U, nullptr, nullptr);
  }

  absl::Status write(Memory& to, uint64_t offset, HostRange from) override {
    return api_.enqueue_write(queue_.get(), buffer_of(&to), CL_FALSE, offset, from.bytes.size(),
                              from.bytes.data(), 0U, nullptr, nullptr);
  }

  absl::Status read(Memory& from, uint64_t offset, HostRange to) override {
    return api_.enqueue_read(queue_.get(), buffer_of(&from), CL_FALSE, offset, to.bytes.size(),
                             to.bytes.data(), 0U, nullptr, nullptr);
  }

  absl::Status follow(Token& token) override {
    const auto* marked = dynamic_cast<OpenClToken*>(&token);
    if (marked == nullptr) return absl::OkStatus();
    cl_event event = marked->event.get();
    return api_.enqueue_barrier(queue_.get(), 1U, &event, nullptr);
  }

  void flush() override { fault_.Update(api_.flush(queue_.get())); }

  // Another queue may wait for an event only once its own has been flushed.
  std::shared_ptr<Token> end_batch(bool /*timed*/) override {
    cl_event marker = nullptr;
    if (const absl::Status status = api_.enqueue_marker(queue_.get(), 0U, nullptr, &marker);
        !status.ok()) {
      api_.finish.raw(queue_.get());
      return std::make_shared<FinishedToken>(status);
    }
    flush();
    return std::make_shared<OpenClToken>(api_, marker, std::exchange(fault_, absl::OkStatus()));
  }

  absl::StatusOr<void*> share() override { return static_cast<void*>(queue_.get()); }

 private:
  const Api& api_;
  const Owned<cl_command_queue> queue_;
  absl::Status fault_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Code>> OpenClCode::make(const Api& api, Program program,
                                                       const ir::Kernel& kernel,
                                                       const Traits& traits) {
  const std::string name = kernel.native ? kernel.name : source::entry_name(kernel);
  auto function = create(api.create_kernel, api.release_kernel, program.get(), name.c_str());
  SAREK_TRY(function.status());
  return std::unique_ptr<Code>(
      new OpenClCode(api, std::move(program), *std::move(function), kernel, traits));
}

OpenClCode::OpenClCode(const Api& api, Program program, Owned<cl_kernel> function,
                       const ir::Kernel& kernel, const Traits& traits)
    : api_(api),
      program_(std::move(program)),
      function_(std::move(function)),
      layout_(kernel),
      traits_(traits),
      private_bytes_(kernel.static_bytes(ir::AddressSpace::kPrivate)),
      is_native_(kernel.native != nullptr),
      has_dynamic_memory_(std::ranges::any_of(kernel.arrays, &ir::Array::is_dynamic)) {
  for (ir::VarId id = 0; id < kernel.parameters.size(); ++id)
    types_.push_back(kernel.variables[id].type);
  if (is_native_) native_parameters_ = kernel.parameters;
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

absl::Status OpenClCode::set_arguments(const Dispatch& dispatch,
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
  return is_native_ ? absl::OkStatus() : set(sizeof(zero), &zero);
}

absl::Status OpenClCode::enqueue(cl_command_queue queue, const Dispatch& dispatch) const {
  const ir::Geometry& geometry = dispatch.geometry;
  // On a processor they lie on one thread's stack, and the driver does not check.
  if (traits_.is_processor && private_bytes_ * ir::product(geometry.threads) > 4 << 20)
    return absl::UnimplementedError("its group's private arrays together exceed 4 MiB");
  const std::array<size_t, 3> global = {geometry.global_size(0), geometry.global_size(1),
                                        geometry.global_size(2)};
  const std::array<size_t, 3> local = {geometry.threads[0], geometry.threads[1],
                                       geometry.threads[2]};
  const cl_uint axes = global[2] > 1 ? 3 : global[1] > 1 ? 2 : 1;
  std::vector<Owned<cl_mem>> parts;  // The launch keeps them alive.
  const std::scoped_lock lock(mutex_);
  SAREK_TRY(set_arguments(dispatch, parts));
  return api_.enqueue_kernel(queue, function_.get(), axes, nullptr, global.data(), local.data(), 0U,
                             nullptr, nullptr);
}

std::unique_ptr<Stream> make_stream(const Api& api, Owned<cl_command_queue> queue) {
  return std::make_unique<OpenClStream>(api, std::move(queue));
}

}  // namespace sarek::backends::opencl
