#include "backends/host/host_device.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/host/host_memory.h"
#include "backends/signalled_fence.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace sarek::backends {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kDefaultControl = 0x1f80;
uint64_t float_control() { return _mm_getcsr(); }
void set_float_control(uint64_t value) { _mm_setcsr(static_cast<unsigned>(value)); }
#elif defined(__aarch64__)
constexpr uint64_t kDefaultControl = 0;
uint64_t float_control() {
  uint64_t value = 0;
  asm volatile("mrs %0, fpcr" : "=r"(value));
  return value;
}
void set_float_control(uint64_t value) { asm volatile("msr fpcr, %0" : : "r"(value)); }
#else
#error "Sarek runs on x86-64 and AArch64"
#endif

std::byte* bytes_of(const Memory& memory, uint64_t offset) {
  return std::bit_cast<std::byte*>(memory.start.offset + offset);
}

class HostStream final : public Stream {
 public:
  explicit HostStream(HostDevice& device) : device_(device) {}

  absl::Status submit(const Dispatch& dispatch) override {
    const DefaultFloatMode mode;
    return run(dispatch);
  }

  void in_one_burst(absl::FunctionRef<void()> launches) override { device_.in_one_burst(launches); }

  absl::Status submit_all(std::span<const Dispatch> dispatches, size_t& accepted) override {
    const DefaultFloatMode mode;
    for (accepted = 0; accepted < dispatches.size();) {
      size_t end = accepted + 1;
      while (end < dispatches.size() && dispatches[end].is_concurrent) ++end;
      if (end > accepted + 1 && device_.run_region(dispatches.subspan(accepted, end - accepted)))
        accepted = end;
      for (; accepted < end; ++accepted) {
        if (absl::Status status = run(dispatches[accepted]); !status.ok()) return status;
      }
    }
    return absl::OkStatus();
  }

  bool submit_tiles(std::span<const Dispatch> dispatches, const TileSchedule& schedule,
                    std::span<const UsedLineBuffer> temporaries) override {
    const DefaultFloatMode mode;
    return device_.run_tiles(dispatches, schedule, temporaries);
  }

  // Host memory comes as zeros.
  absl::Status clear(Memory& /*memory*/, uint64_t /*bytes*/) override { return absl::OkStatus(); }

  absl::Status write(Memory& to, uint64_t offset, HostRange from) override {
    std::ranges::copy(from.bytes, bytes_of(to, offset));
    return absl::OkStatus();
  }

  absl::Status read(Memory& from, uint64_t offset, HostRange to) override {
    std::copy_n(bytes_of(from, offset), to.bytes.size(), to.bytes.begin());
    return absl::OkStatus();
  }

  absl::Status wait(Fence& /*fence*/) override { return absl::OkStatus(); }

  std::shared_ptr<Fence> end_epoch(bool timed) override {
    using Clock = SignalledFence::Clock;
    if (!timed && fault_.ok()) return success_;
    return std::make_shared<SignalledFence>(std::exchange(fault_, absl::OkStatus()), Clock::now());
  }

  absl::Status take_fault() override { return std::exchange(fault_, absl::OkStatus()); }

  absl::StatusOr<void*> share() override { return static_cast<void*>(nullptr); }

 private:
  // Returns a refusal, and keeps a fault for the fence.
  absl::Status run(const Dispatch& dispatch) {
    absl::Status status = static_cast<const HostCode*>(dispatch.code)->run(dispatch);
    if (status.ok() || absl::IsResourceExhausted(status)) return status;
    fault_.Update(status);
    return absl::OkStatus();
  }

  HostDevice& device_;
  const std::shared_ptr<Fence> success_ = std::make_shared<SignalledFence>(absl::OkStatus());
  absl::Status fault_;
};

class HostPinned final : public PinnedMemory {
 public:
  explicit HostPinned(std::unique_ptr<HostMemory> memory) : memory_(std::move(memory)) {}
  std::byte* data() const override { return memory_->data(); }

 private:
  const std::unique_ptr<HostMemory> memory_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Memory>> HostDevice::allocate(uint64_t bytes) {
  return HostMemory::allocate(bytes);
}

absl::StatusOr<std::unique_ptr<PinnedMemory>> HostDevice::allocate_pinned(uint64_t bytes) {
  absl::StatusOr<std::unique_ptr<HostMemory>> memory = HostMemory::allocate(bytes);
  if (!memory.ok()) return memory.status();
  return std::make_unique<HostPinned>(*std::move(memory));
}

absl::StatusOr<HostVisibleMemory> HostDevice::allocate_host_visible(uint64_t bytes) {
  absl::StatusOr<std::unique_ptr<HostMemory>> memory = HostMemory::allocate(bytes);
  if (!memory.ok()) return memory.status();
  std::byte* const data = (*memory)->data();
  return HostVisibleMemory{*std::move(memory), data};
}

absl::StatusOr<std::unique_ptr<Stream>> HostDevice::create_stream() {
  return std::make_unique<HostStream>(*this);
}

absl::StatusOr<ForeignMemory> HostDevice::adopt_memory(void* handle, uint64_t offset,
                                                       uint64_t /*bytes*/) {
  return ForeignMemory{std::make_shared<Memory>(DeviceAddress{}),
                       reinterpret_cast<uintptr_t>(handle) + offset};
}

DefaultFloatMode::DefaultFloatMode() : saved_(float_control()) {
  set_float_control(kDefaultControl);
}

DefaultFloatMode::~DefaultFloatMode() { set_float_control(saved_); }

}  // namespace sarek::backends
