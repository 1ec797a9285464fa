#include "runtime/compat/cuda/runtime/context.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <unordered_set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "runtime/compat/cuda/image.h"
#include "runtime/compat/cuda/runtime/graphs.h"

namespace sarek::cuda {
namespace {

constexpr int kMaxDevices = 64;

struct Devices {
  std::mutex opening;  // Never taken under table_mutex().
  std::array<std::atomic<Context*>, kMaxDevices> contexts = {};
  int count = 0;
  bool knows_all = false;
};

Devices& devices() {
  static auto* const all = new Devices;
  return *all;
}

// With table_mutex().
std::unordered_set<const void*>& live_streams() {
  static auto* const all = new std::unordered_set<const void*>;
  return *all;
}

thread_local Context* chosen = nullptr;
thread_local bool defaults_per_thread = false;
thread_local std::array<Stream*, kMaxDevices> own_streams = {};

// A GPU lets a kernel read a little past its buffer, and programs rely on that. A write there would
// damage the host's heap on "cpu".
void judge_overrun(const std::string& overrun) {
  if (absl::StrContains(overrun, "it would write") || absl::EndsWith(overrun, "is null"))
    Context::current().fail_for_good(cudaErrorIllegalAddress, overrun);
  if (is_switched_on("SAREK_EXPLAIN")) std::fprintf(stderr, "sarek: %s\n", overrun.c_str());
}

// Returns false if there is no such device.
bool open_through(int ordinal) {
  Devices& all = devices();
  const std::lock_guard lock(all.opening);
  while (all.count <= ordinal && !all.knows_all) {
    const std::string name =
        all.count == 0 ? ""
                       : absl::StrCat(all.contexts[0].load()->device.info().name, ":", all.count);
    try {
      const Device device = Device::open(name, {.on_overrun = judge_overrun});
      all.contexts[all.count] = new Context(all.count, device);
      // A name with an index picks that device alone.
      all.knows_all = ++all.count == kMaxDevices ||
                      (name.empty() && absl::StrContains(device.info().name, ':'));
    } catch (const Error& error) {
      all.knows_all = all.count != 0;
      if (all.knows_all) break;
      static std::once_flag warned;
      if (absl::StartsWith(error.what(), "SAREK_DEVICE"))
        std::call_once(warned, [&] { std::fprintf(stderr, "sarek: %s\n", error.what()); });
      fail(cudaErrorNoDevice, error.what());
    }
  }
  return ordinal < all.count;
}

// Each rank of Open MPI on a machine starts on a device of its own, as far as they go.
int default_ordinal() {
  int rank = 0;
  const bool is_rank =
      absl::SimpleAtoi(absl::NullSafeStringView(std::getenv("OMPI_COMM_WORLD_LOCAL_RANK")), &rank);
  return is_rank && rank > 0 ? rank % Context::count() : 0;
}

DeviceLimits within_cudas(DeviceLimits limits) {
  limits.threads[2] = std::min(limits.threads[2], 64U);
  limits.groups = {std::min<uint32_t>(limits.groups[0], INT32_MAX),
                   std::min(limits.groups[1], 65535U), std::min(limits.groups[2], 65535U)};
  return limits;
}

bool has_lazy_waits() {
  static const bool is_on = is_switched_on("SAREK_LAZY_WAITS");
  return is_on;
}

Stream& stream_of_this_thread() {
  struct Release {
    ~Release() {
      for (Stream*& stream : own_streams) {
        if (stream != nullptr)
          cudaStreamDestroy(reinterpret_cast<cudaStream_t>(std::exchange(stream, nullptr)));
      }
    }
  };
  static thread_local const Release release;
  Context& context = Context::current();
  Stream*& stream = own_streams[context.index];
  if (stream == nullptr) stream = &context.create_stream(cudaStreamDefault);
  return *stream;
}

}  // namespace

std::mutex& table_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

Stream::Stream(Context& owner) : context(owner), queue_(owner.device, {.is_patient = true}) {}

void Stream::set_capture(std::shared_ptr<Capture> capture) {
  capture_ = std::move(capture);
  is_captured_ = capture_ != nullptr;
}

void Stream::order_next_work() {
  if (!context.has_other_streams_) return;
  const std::lock_guard lock(table_mutex());
  if (capture_) capture_->invalidate(cudaErrorStreamCaptureUnsupported, "this cannot be captured");
  order_with_legacy_stream();
}

void Stream::order_with_legacy_stream() {
  const auto follow = [this](Stream& other, uint64_t& followed) {
    if (const uint64_t count = other.work_count_; std::exchange(followed, count) != count)
      queue_.wait(other.queue_.record());
  };
  if (this != context.legacy_) {
    if (flags != cudaStreamNonBlocking) follow(*context.legacy_, legacy_count_followed_);
    return;
  }
  for (Stream& other : context.streams_) {
    if (&other == this || other.flags == cudaStreamNonBlocking) continue;
    if (other.capture_)
      other.capture_->invalidate(cudaErrorStreamCaptureImplicit,
                                 "the legacy stream was used while a blocking stream is captured");
    follow(other, other.count_that_legacy_follows_);
  }
}

void Stream::fail_with_fault(const Error& fault) {
  const bool is_assertion = absl::StrContains(fault.what(), "failed the assertion");
  // The program has asked for that, as with the host's assert.
  if (is_assertion) std::fprintf(stderr, "%s\n", fault.what());
  context.fail_for_good(is_assertion ? cudaErrorAssert : cudaErrorLaunchFailure, fault.what());
}

void Stream::add(Operation operation) {
  if (is_captured_) {
    const std::lock_guard lock(table_mutex());
    if (capture_) return capture_->add(std::move(operation));
  }
  with_queue(operation.run);
}

void Stream::promise(uint64_t position) {
  for (uint64_t known = promised_;
       known < position && !promised_.compare_exchange_weak(known, position);)
    continue;
  context.check_sticky_error();  // A host function may have met the fault first.
  report_lost_launch();
}

void Stream::synchronise() {
  const uint64_t before = position();
  look_at_queue([](Queue& queue) {
    if (!has_lazy_waits() || queue.has_visible_work()) queue.finish();
  });
  promise(before);
}

void Stream::await(const Event& own, uint64_t position) {
  watch_faults([&] {
    if (!has_lazy_waits() || queue_.has_visible_work()) own.wait();
  });
  promise(position);
}

void Stream::finish_visible_work() {
  const uint64_t before = position();
  watch_faults([&] {
    if (queue_.has_visible_work()) queue_.finish();
  });
  promise(before);
}

// Once it is done, the wait returns at once, with its faults and its kernels' output.
bool Stream::poll(const Event& own, uint64_t position) {
  bool is_done = false;
  watch_faults([&] {
    is_done = (position <= promised_ && pending_host_functions == 0) || own.done();
    if (is_done) own.wait();
  });
  if (is_done) promise(0);
  return is_done;
}

Context::Context(int ordinal, Device opened)
    : index(ordinal),
      device(std::move(opened)),
      capability(device.info().compute_capability != 0 ? device.info().compute_capability
                                                       : kNominalCapability),
      launch_limits(within_cudas(device.info().limits)),
      legacy_(&streams_.emplace_back(*this)) {}

Context& Context::at(int ordinal) {
  const bool exists = ordinal >= 0 && ordinal < kMaxDevices &&
                      (devices().contexts[ordinal] != nullptr || open_through(ordinal));
  if (!exists)
    fail(cudaErrorInvalidDevice, "there is no device ", ordinal, "; there are ", count());
  return *devices().contexts[ordinal];
}

Context& Context::current() {
  if (chosen == nullptr) choose(default_ordinal());
  return *chosen;
}

void Context::choose(int ordinal) { chosen = &at(ordinal); }

int Context::count() {
  open_through(kMaxDevices);
  return devices().count;
}

Stream& Context::find_stream(cudaStream_t handle) {
  handle = PerThreadDefault::settle(handle);
  if (handle == nullptr || handle == cudaStreamLegacy) return current().legacy_stream();
  if (handle == cudaStreamPerThread) return stream_of_this_thread();
  const std::lock_guard lock(table_mutex());
  if (!live_streams().contains(handle))
    fail(cudaErrorInvalidResourceHandle, "that is no stream, or it was destroyed");
  return *reinterpret_cast<Stream*>(handle);
}

Stream& Context::create_stream(unsigned its_flags) {
  check_sticky_error();
  const std::lock_guard lock(table_mutex());
  const auto idle = std::ranges::find_if(streams_, [&](const Stream& one) {
    return !one.is_live_ && one.flags == its_flags &&
           (pending_host_functions == 0 || !one.queue_.has_visible_work());
  });
  Stream& stream = idle != streams_.end() ? *idle : streams_.emplace_back(*this);
  stream.flags = its_flags;
  stream.is_live_ = true;
  stream.promised_ = stream.position();
  live_streams().insert(&stream);
  has_other_streams_ = true;
  return stream;
}

void Context::destroy_stream(cudaStream_t handle) {
  const std::lock_guard lock(table_mutex());
  if (live_streams().erase(handle) == 0)
    fail(cudaErrorInvalidResourceHandle, "that is no stream that the program has made");
  auto& stream = *reinterpret_cast<Stream*>(handle);
  stream.is_live_ = false;
  stream.set_capture(nullptr);
}

std::vector<Stream*> Context::all_streams() {
  std::vector<Stream*> all;
  const std::lock_guard lock(table_mutex());
  all.reserve(streams_.size());
  for (Stream& stream : streams_) all.push_back(&stream);
  return all;
}

void Context::synchronise() {
  if (!has_other_streams_) return legacy_->synchronise();
  for (Stream* stream : all_streams()) stream->synchronise();
}

void Context::finish_visible_work() {
  for (Stream* stream : all_streams()) stream->finish_visible_work();
}

void Context::flush() {
  freed_bytes = 0;
  for (Stream* stream : all_streams()) stream->queue_.flush();
}

void Context::reset() {
  for (Stream* stream : all_streams()) {
    try {
      stream->queue_.finish();
    } catch (const Error&) {
      continue;  // The reset is how a program gets past that.
    }
  }
  const std::lock_guard lock(table_mutex());
  // The streams stay valid, since other threads hold their own without knowing it.
  for (Stream& stream : streams_) stream.set_capture(nullptr);
  limits.clear();
  flags = 0;
  sticky_code_ = cudaSuccess;
}

void Context::fail_for_good(cudaError_t code, const std::string& cause) {
  if (const std::lock_guard lock(table_mutex()); sticky_code_ == cudaSuccess) {
    sticky_cause_ = cause;
    sticky_code_ = code;
  }
  throw_sticky_error();
}

void Context::throw_sticky_error() const {
  const std::lock_guard lock(table_mutex());
  throw Failure(sticky_code_, sticky_cause_);
}

cudaError_t sticky_error() { return chosen != nullptr ? chosen->sticky_code_.load() : cudaSuccess; }

PerThreadDefault::PerThreadDefault() { defaults_per_thread = true; }
PerThreadDefault::~PerThreadDefault() { defaults_per_thread = false; }

cudaStream_t PerThreadDefault::settle(cudaStream_t handle) {
  return handle == nullptr && defaults_per_thread ? cudaStreamPerThread : handle;
}

}  // namespace sarek::cuda
