#include "backends/host/host_device.h"

#include <algorithm>
#include <utility>

#include "backends/host/host_memory.h"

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

class HostStream final : public Stream {
 public:
  absl::StatusOr<Token> submit(std::span<const Dispatch> batch) override {
    const DefaultFloatMode mode;
    for (const Dispatch& dispatch : batch) {
      fault_.Update(static_cast<const HostCode*>(dispatch.code)->run(dispatch));
    }
    return ++last_;
  }

  absl::StatusOr<Token> write(Memory& to, uint64_t offset,
                              std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, static_cast<HostMemory&>(to).data() + offset);
    return ++last_;
  }

  absl::Status read(Memory& from, uint64_t offset, std::span<std::byte> bytes) override {
    std::copy_n(static_cast<HostMemory&>(from).data() + offset, bytes.size(), bytes.begin());
    return absl::OkStatus();
  }

  bool is_complete(Token /*token*/) override { return true; }
  absl::Status wait(Token /*token*/) override { return std::exchange(fault_, absl::OkStatus()); }

 private:
  Token last_ = 0;
  absl::Status fault_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Memory>> HostDevice::allocate(uint64_t bytes) {
  return HostMemory::allocate(bytes);
}

absl::StatusOr<std::unique_ptr<Stream>> HostDevice::create_stream() {
  return std::make_unique<HostStream>();
}

DefaultFloatMode::DefaultFloatMode() : saved_(float_control()) {
  set_float_control(kDefaultControl);
}

DefaultFloatMode::~DefaultFloatMode() { set_float_control(saved_); }

}  // namespace sarek::backends
