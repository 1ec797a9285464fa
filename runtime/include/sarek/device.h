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

// How fused kernels come to be. docs/fusion.md has the details.
enum class Compilation {
  kAutomatic,    // As SAREK_COMPILE says, or else in the background.
  kBackground,   // Launches run unfused until then, and a fusion that proves slower is dropped.
  kSynchronous,  // The thread that issues the launches waits, so launch counts repeat.
  kFrozen,       // Only what the disk cache holds is fused, and nothing is added to it.
};

struct DeviceOptions {
  Contraction contraction = Contraction::kSource;
  Compilation compilation = Compilation::kAutomatic;
  // If this is set, a launch that certainly leaves a view is not refused. It runs, and this gets a
  // warning on the calling thread.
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
  // What the groups that run at once on one of those share.
  std::uint32_t multiprocessor_threads = 0;
  std::uint64_t multiprocessor_shared_bytes = 0;
  int compute_capability = 0;  // On "cuda", such as 90. Elsewhere 0.
  bool is_gpu = false;         // A processor behind OpenCL or Vulkan is none.
};

// How a device computes, which is known only once it is open.
struct DeviceFeatures {
  bool has_fma;          // Otherwise an exact one is emulated, and nothing contracts.
  bool divides_exactly;  // In float, and takes square roots so.
  // The macros of OpenCL C's extensions and optional features that its sources see.
  std::vector<std::string> opencl_macros;
};

// Totals since the device was opened.
struct DeviceStatistics {
  std::uint64_t compilations = 0;
  std::uint64_t proofs = 0;  // Verdicts that were not found in the cache.
  std::uint64_t allocated_bytes = 0;
  std::uint64_t cache_hits = 0;    // Compilations that the disk cache saved.
  std::uint64_t translations = 0;  // Sources and instances that the disk cache lacked.
};

// Copies share one device, and may be used from any thread. Whatever is made from a device keeps it
// alive, and works only with other things from the same call to open().
class SAREK_API Device {
 public:
  // `name` is a back end with an optional index: "cpu", "cuda:1". Without one, this opens
  // the device that SAREK_DEVICE names, or else the best GPU, or else "cpu".
  static Device open(std::string_view name = {}, const DeviceOptions& options = {});

  // Works in the caller's context of "cuda", "hip" or "opencl". A CUDA one must outlive the device.
  static Device adopt(std::string_view backend, const NativeContext& context,
                      const DeviceOptions& options = {});
  NativeContext native_context() const;

  // Best first, and then the back ends that are unavailable.
  static std::vector<DeviceInfo> list();

  const DeviceInfo& info() const;
  DeviceFeatures features() const;
  DeviceStatistics statistics() const;

  // The extension gives the language: .cu, .cl, or .sir for IR text.
  Module load(const std::filesystem::path& file, const ModuleOptions& options = {}) const;
  Module load_source(std::string_view text, Language language,
                     const ModuleOptions& options = {}) const;

  // The buffer holds zeros.
  template <typename T>
  Buffer<T> alloc(std::size_t count) const {
    return Buffer<T>(allocate(detail::Element::of<T>(), count, nullptr));
  }

  template <typename T>
  Buffer<T> alloc(std::size_t count, Placement placement) const {
    return Buffer<T>(allocate_placed(detail::Element::of<T>(), count, placement));
  }
  // All of the buffer that holds that address, or else ends there. Throws if there is none.
  Buffer<std::byte> find(std::uint64_t address) const;

  // CUDA's textures read with `sampler`. OpenCL's kernels bring their own.
  Image image(const AnyBuffer& texels, const ImageLayout& layout,
              const Sampler& sampler = {}) const;

  // A new buffer with a copy of a vector, array or span.
  template <typename Range>
  auto upload(const Range& values) const {
    using T = std::remove_cvref_t<decltype(*std::data(values))>;
    return Buffer<T>(allocate(detail::Element::of<T>(), std::size(values), std::data(values)));
  }

  // The caller's memory as a buffer. Behind a pointer, it must outlive the work that uses it.
  template <typename T>
  Buffer<T> adopt(NativeMemory memory, std::size_t count) const {
    return Buffer<T>(adopt_bytes(detail::Element::of<T>(), alignof(T), memory, count, nullptr));
  }
  // Calls `on_release` once no handle is left, and the work that was given one is done. It must not
  // throw. If this call throws, it is not called.
  template <typename T>
  Buffer<T> adopt(NativeMemory memory, std::size_t count, std::function<void()> on_release) const {
    return Buffer<T>(
        adopt_bytes(detail::Element::of<T>(), alignof(T), memory, count, std::move(on_release)));
  }

  // The host's own memory as a host-visible buffer, on "cpu" and "cuda". It must outlive the work
  // that uses it, and is not empty.
  template <typename T>
  Buffer<T> adopt_host(std::span<T> memory) const {
    return adopt_host_bytes(std::as_writable_bytes(memory)).template as<T>();
  }

  // It holds zeros.
  template <typename T>
  PinnedBuffer<T> alloc_pinned(std::size_t count) const {
    return {allocate_pinned(detail::Element::of<T>(), count), count};
  }

  // Whether kernels can fuse here with no grant of their own.
  bool fusion_available() const;

  // Returns once the proofs and compilations that launches have set off in the background are done,
  // those too that its budget had put off.
  void wait_for_background() const;

  // Calls `callback` once with each distinct decision. It runs on whichever thread issues launches,
  // possibly a queue's own, under no lock. It may use the API.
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
