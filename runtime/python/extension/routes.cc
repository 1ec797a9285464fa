#include "runtime/python/extension/routes.h"

#include <algorithm>

#include "runtime/python/extension/bindings.h"

namespace sarek::python {
namespace {

// Beside a kernel of so many threads, handing its launch to another thread costs little.
constexpr uint64_t kManyThreads = 1 << 16;

// One `with sarek.fuse()`. A task may inherit one, and outlive it.
struct FuseScope {
  struct Used {
    std::shared_ptr<StreamState> stream;
    Batch batch;
    bool has_shared_work = false;
  };

  FuseScope() = default;
  FuseScope(const FuseScope&) = delete;

  Used& use(const std::shared_ptr<StreamState>& stream) {
    const auto known = std::ranges::find(streams, stream, &Used::stream);
    return known != streams.end() ? *known : streams.emplace_back(stream, stream->queue.batch());
  }

  bool is_open = true;
  const int forks = fork_count();
  std::vector<Used> streams;
};

// Context variables, each with a tuple of the scopes that were entered, outermost first.
PyObject* entered_streams = nullptr;
PyObject* entered_fuse_scopes = nullptr;
PyObject* entered_recordings = nullptr;

// Null if there is none.
nb::object innermost(PyObject* variable) {
  PyObject* value = nullptr;
  if (PyContextVar_Get(variable, nullptr, &value) != 0) throw nb::python_error();
  const nb::object stack = nb::steal(value);
  const Py_ssize_t depth = PyTuple_GET_SIZE(value);
  return depth == 0 ? nb::object() : nb::borrow(PyTuple_GET_ITEM(value, depth - 1));
}

void close_scope(FuseScope& scope, bool waits) {
  scope.is_open = false;
  if (scope.forks != fork_count()) return;
  std::exception_ptr first;
  for (const FuseScope::Used& used : std::exchange(scope.streams, {})) {
    try {
      if (waits && used.has_shared_work) finish(used.stream);
    } catch (const Error&) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace

std::shared_ptr<StreamState> current_stream(OpenDevice& device) {
  device.check_process();
  if (const nb::object entered = innermost(entered_streams); entered.is_valid()) {
    const auto& stream = nb::cast<const StreamHandle&>(entered);
    if (stream.device == &device) return stream.state;
  }
  return device.streams.front();
}

std::shared_ptr<RecordingState> current_recording() {
  const nb::object entered = innermost(entered_recordings);
  if (!entered.is_valid()) return nullptr;
  const auto& state = nb::cast<const RecordingHandle&>(entered).state;
  return state->is_open ? state : nullptr;
}

Route::Route(OpenDevice& device, const StreamHandle* chosen)
    : device_(device),
      stream_(current_stream(device)),
      recording_(current_recording()),
      fuse_scope_(innermost(entered_fuse_scopes)) {
  const auto check_device = [&](const char* what, const OpenDevice& other) {
    if (&other == &device) return;
    refuse(std::string("the ") + what + " belongs to the device '" + other.device.info().name +
           "', and this work to another, '" + device.device.info().name + "'");
  };
  if (chosen != nullptr) {
    check_device("stream", *chosen->device);
    stream_ = chosen->state;
  }
  if (recording_) check_device("recording", *recording_->device);
  if (!fuse_scope_.is_valid()) return;
  if (auto& scope = nb::cast<FuseScope&>(fuse_scope_); scope.is_open) scope.use(stream_);
}

void Route::note(const std::shared_ptr<Memory>& memory, bool is_written) {
  if (recording_) return recording_->note(memory, is_written);
  is_shared_ |= memory->is_shared();
  const StreamState* const last = std::exchange(memory->last_stream, stream_.get());
  follows_other_stream_ |= last != nullptr && last != stream_.get();
}

// On the host, a command runs the kernels that it pushes out of the window, and those of other
// streams that it depends on.
bool Route::may_take_long(uint64_t threads) {
  const bool may_overflow = ++stream_->unawaited > stream_->window;
  return device_.runs_on_host && (follows_other_stream_ || stream_->window == 0 ||
                                  (may_overflow && threads >= kManyThreads));
}

void Route::run(std::function<void(Queue&)> command) {
  await(stream_, std::move(command));
  conclude();
}

// NumPy has no streams, and another library's need not be ours, so issuing is not enough.
void Route::conclude() {
  // While the GIL was released, another thread may have exported the memory and missed the command.
  if (!is_shared_ && device_.exports_begun == exports_begun_) return;
  if (fuse_scope_.is_valid()) {
    if (auto& scope = nb::cast<FuseScope&>(fuse_scope_); scope.is_open) {
      scope.use(stream_).has_shared_work = true;
      return;
    }
  }
  finish(stream_);
}

void bind_routes(nb::module_& module) {
  const auto add_variable = [&](const char* name) {
    PyObject* const variable = PyContextVar_New(name, nb::tuple().ptr());
    if (variable == nullptr) throw nb::python_error();
    module.attr(name) = nb::handle(variable);
    return variable;
  };
  entered_streams = add_variable("entered_streams");
  entered_fuse_scopes = add_variable("entered_fuse_scopes");
  entered_recordings = add_variable("entered_recordings");
  module.def("is_recording", [] { return current_recording() != nullptr; });
  nb::class_<FuseScope>(module, "FuseScope").def(nb::init<>()).def("close", close_scope);
}

}  // namespace sarek::python
