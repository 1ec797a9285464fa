#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "sarek/buffer.h"
#include "sarek/module.h"
#include "sarek/native.h"
#include "sarek/policy.h"

namespace sarek {

namespace detail {
struct DeviceState;
}

// When fused kernels are proved and compiled. docs/fusion.md has the details.
enum class Compilation {
  kAutomatic,    // As SAREK_COMPILE says, or else in the background.
  kBackground,   // Launches run unfused meanwhile, and a fusion that proves slower is dropped.
  kSynchronous,  // The thread that issues the launches waits, so launch counts repeat.
  kFrozen,       // Only what the disk cache holds is fused, and nothing is added to it.
};

struct DeviceOptions {
  Contraction contraction = Contraction::kSource;
  Compilation compilation = Compilation::kAutomatic;
  // If this is set, a launch that would certainly go out of bounds is not refused. The launch runs,
  // and this function gets a warning on the calling thread, at least for the first such launch.
  std::function<void(const std::string&)> on_overrun = nullptr;
  // A read that stays within this many bytes of its view counts as no overrun. Its value is
  // undefined.
  std::uint32_t read_slack = 0;
  // How many threads run kernels on "cpu", up to 1,024. With 0, it is as SAREK_CPU_THREADS says, or
  // else as many as the process can keep busy. Other devices ignore it.
  std::uint32_t cpu_threads = 0;
};

struct DeviceLimits {
  std::uint32_t group_threads = 0;
  std::array<std::uint32_t, 3> threads = {};  // Of a group, along each axis.
  std::array<std::uint32_t, 3> groups = {};
  std::uint64_t shared_bytes = 0;  // Of a group: static and dynamic.
};

struct DeviceInfo {
  std::string name;         // What Device::open takes.
  std::string description;  // Of the hardware, or why it is unavailable.
  bool available = false;
  DeviceLimits limits = {};
  std::uint64_t memory_bytes = 0;
  std::uint32_t multiprocessors = 0;  // Or a processor's threads. 0 if the driver does not say.
  // What one multiprocessor can hold of all the groups that run on it at once.
  std::uint32_t multiprocessor_threads = 0;
  std::uint64_t multiprocessor_shared_bytes = 0;
  int compute_capability = 0;  // On "cuda", such as 90. Elsewhere 0.
  bool is_gpu = false;         // False for a processor behind OpenCL or Vulkan.
};

// How a device computes, which is known only once it is open.
struct DeviceFeatures {
  bool has_fma;          // Otherwise an exact one is emulated, and nothing contracts.
  bool divides_exactly;  // Float division and square roots are correctly rounded.
  // The macros of OpenCL C's extensions and optional features that its sources see.
  std::vector<std::string> opencl_macros;
};

// Totals since the device was opened.
struct DeviceStatistics {
  std::uint64_t compilations = 0;
  std::uint64_t proofs = 0;  // Verdicts that were not found in the cache.
  std::uint64_t allocated_bytes = 0;
  std::uint64_t cache_hits = 0;    // Compilations that the disk cache saved.
  std::uint64_t translations = 0;  // Sources and template instances that were parsed.
};

// An open device. Copies share the device, and may be used from any thread. Whatever is made from a
// device keeps it alive, and works only with other things from the same call to open().
class SAREK_API Device {
 public:
  // `name` is a back end with an optional index: "cpu", "cuda:1". Without a name, this opens the
  // device that SAREK_DEVICE names, or else the best GPU, or else "cpu". Throws kNotFound, with the
  // cause, if the device does not exist or cannot be opened.
  static Device open(std::string_view name = {}, const DeviceOptions& options = {});

  // Opens a device in the caller's context of "cuda", "hip" or "opencl". A CUDA context must
  // outlive the device; OpenCL's objects are retained. Throws kUnsupported for other back ends.
  static Device adopt(std::string_view backend, const NativeContext& context,
                      const DeviceOptions& options = {});
  // The driver's context, valid while the device lives. Throws kUnsupported on "vulkan".
  NativeContext native_context() const;

  // The devices, best first, and then the back ends that are unavailable. This loads drivers.
  static std::vector<DeviceInfo> list();

  // The reference lasts as long as the device.
  const DeviceInfo& info() const;
  DeviceFeatures features() const;
  DeviceStatistics statistics() const;

  // Parses a source; kernels are compiled for the device at their first launch. The extension gives
  // the language: .cu or .cuh, .cl, or .sir for IR text. Throws kNotFound if the file cannot be
  // read, kInvalidArgument for an unknown extension or option, kCompile if no kernel in the source
  // compiles, and kUnsupported beyond a limit. Other kernels' errors are thrown by
  // Module::operator[].
  Module load(const std::filesystem::path& file, const ModuleOptions& options = {}) const;
  // The same for a source in memory.
  Module load_source(std::string_view text, Language language,
                     const ModuleOptions& options = {}) const;

  // A buffer of `count` zeros. It gets its memory at the first real use, so a lack of memory shows
  // only then. Throws kOutOfMemory beyond 512 GiB.
  template <typename T>
  Buffer<T> alloc(std::size_t count) const {
    return Buffer<T>(allocate(detail::Element::of<T>(), count, nullptr));
  }

  // The same with a placement. Except for kDevice, the memory is allocated now. Throws kUnsupported
  // for kHostVisible on a device without such memory.
  template <typename T>
  Buffer<T> alloc(std::size_t count, Placement placement) const {
    return Buffer<T>(allocate_placed(detail::Element::of<T>(), count, placement));
  }
  // The whole buffer that holds that address, or else ends there. Throws kNotFound if there is
  // none.
  Buffer<std::byte> find(std::uint64_t address) const;

  // Makes an image of the buffer's bytes, without copying them. CUDA's textures read with
  // `sampler`; OpenCL's kernels bring their own. Throws kInvalidArgument if the layout is empty or
  // does not fit the buffer, and kUnsupported from 2^31 channels on.
  Image image(const AnyBuffer& texels, const ImageLayout& layout,
              const Sampler& sampler = {}) const;

  // A new buffer with a copy of a vector, array or span. The copy is complete when this returns.
  template <typename Range>
  auto upload(const Range& values) const {
    using T = std::remove_cvref_t<decltype(*std::data(values))>;
    return Buffer<T>(allocate(detail::Element::of<T>(), std::size(values), std::data(values)));
  }

  // The caller's device memory as a buffer. Sarek never frees it, and removes no store to it. A
  // cl_mem is retained; memory behind a pointer must outlive the work that uses it. Throws
  // kInvalidArgument if the handle is null or misaligned.
  template <typename T>
  Buffer<T> adopt(NativeMemory memory, std::size_t count) const {
    return Buffer<T>(adopt_bytes(detail::Element::of<T>(), alignof(T), memory, count, nullptr));
  }
  // The same, and calls `on_release`, on any thread, once no copy or view of the buffer is left and
  // the work that uses it is done. `on_release` must not throw, and is not called if adopt()
  // throws.
  template <typename T>
  Buffer<T> adopt(NativeMemory memory, std::size_t count, std::function<void()> on_release) const {
    return Buffer<T>(
        adopt_bytes(detail::Element::of<T>(), alignof(T), memory, count, std::move(on_release)));
  }

  // The host's own memory as a host-visible buffer, on "cpu" and "cuda". The memory must outlive
  // the work that uses it. Throws kInvalidArgument if it is empty, and kUnsupported where the
  // device cannot reach it.
  template <typename T>
  Buffer<T> adopt_host(std::span<T> memory) const {
    return adopt_host_bytes(std::as_writable_bytes(memory)).template as<T>();
  }

  // Host memory for asynchronous transfers, with `count` zeros.
  template <typename T>
  PinnedBuffer<T> alloc_pinned(std::size_t count) const {
    return {allocate_pinned(detail::Element::of<T>(), count), count};
  }

  // Whether kernels can share threads on this device without a grant of their own.
  bool fusion_available() const;

  // Returns once the background has finished the proofs and compilations that issued launches have
  // asked for, even those that its budget had put off. Call it to end a warm-up.
  void wait_for_background() const;

  // Has `callback` called once with each distinct decision, in place of any earlier callback; null
  // removes it. The callback runs under no lock, on whichever thread issues launches, and may use
  // the API. If it throws, that queue's next wait throws kInternal.
  void on_decision(std::function<void(const Decision&)> callback) const;

 private:
  friend struct detail::Access;
  Device() = default;

  AnyBuffer allocate(detail::Element element, std::size_t count, const void* contents) const;
  AnyBuffer adopt_bytes(detail::Element element, std::size_t alignment, NativeMemory memory,
                        std::size_t count, std::function<void()> on_release) const;
  Buffer<std::byte> adopt_host_bytes(std::span<std::byte> memory) const;
  AnyBuffer allocate_placed(detail::Element element, std::size_t count, Placement placement,
                            const void* contents = nullptr) const;
  std::shared_ptr<void> allocate_pinned(detail::Element element, std::size_t count) const;

  std::shared_ptr<detail::DeviceState> state_;
};

}  // namespace sarek
