// The half of a back end that turns kernels into bytes. Thread-safe.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/analysis/features.h"
#include "ir/geometry.h"
#include "ir/kernel.h"

namespace sarek::backends {

struct Limits {
  uint32_t group_threads;
  ir::Extents threads;  // Of a group, along each axis.
  ir::Extents groups;
  uint64_t shared_bytes;   // Of a group: static and dynamic.
  uint64_t private_bytes;  // Of a thread's arrays.
  uint32_t parameter_bytes;
  uint32_t pointer_bytes = 8;                 // What one takes of those.
  uint64_t static_shared_bytes = UINT64_MAX;  // Where that is less than all shared memory.
};

// What a kernel may need, and a device may lack.
enum class Capability : uint8_t {
  kFloat64,
  kFloat16,
  kInt64,
  kInt64Atomics,
  kByteAccess,   // To buffers.
  kShortAccess,  // The same, 16 bits at a time.
  kAddresses,    // That stay the same from launch to launch, so that memory can hold pointers.
};

struct MissingFeature {
  Capability capability;
  std::string driver_name;  // Such as "cl_khr_fp64".
};

// Of a processor that can run launches tile by tile.
struct Tiling {
  int threads;
  uint64_t own_cache_bytes;  // The largest cache that each thread has to itself.
};

// What the groups that run at once on one of a GPU's multiprocessors share. The defaults are the
// least that is usual, for a driver that does not say.
struct Multiprocessor {
  uint32_t threads = 2048;
  uint64_t shared_bytes = 64 << 10;
};

struct TargetInfo {
  std::string backend;  // As in device names: "cpu".
  std::string description;
  Limits limits;
  // The device, and its driver's and compiler's versions. Empty if binaries are not worth keeping.
  std::string fingerprint = {};
  bool is_gpu = false;
  // By its memory model, device fences around an atomic order one group's stores before another's
  // loads.
  bool orders_groups = false;
  bool has_driver = false;  // Somebody else's compiler has the last word, so it gets probed.
  bool contracts_in_driver_mode = false;
  bool has_slow_conditional_barriers = false;
  std::optional<ir::Dialect> native_dialect = std::nullopt;  // What it can pass through.
  std::vector<MissingFeature> missing_features = {};
  std::vector<ir::MatrixConfiguration> matrices = {};  // What it can multiply.
  // It takes PTX, and the lanes of a warp can wait for each other anywhere.
  bool is_nvidia = false;
  bool emulates_warps = false;  // By ir::emulate_warps.
  // That emulation runs on its sub-groups, and needs no shared memory, in code for one group size.
  bool has_subgroups = false;
  // The lanes of a warp do not by themselves take each statement together. See
  // ir/passes/lockstep.h.
  bool lacks_lockstep = false;
  // Independent launches share a parallel region, so they need no shared code to save a launch.
  bool runs_regions = false;
  Multiprocessor multiprocessor = {};
  uint32_t multiprocessors = 0;  // Or a processor's threads. 0 if the driver does not say.
  uint64_t memory_bytes = 0;     // 0 for the host's memory.
  std::optional<Tiling> tiling = std::nullopt;
  bool has_fma = true;  // Otherwise an exact one is emulated, at many times the cost of a * b + c.
  bool divides_exactly = true;                   // In f32, and takes square roots so.
  int architecture = ir::kPortableArchitecture;  // A tenth of __CUDA_ARCH__.
};

// Some of a kernel's parameters. Those from the 64th on are in it together, or not at all.
class ParameterSet {
 public:
  ParameterSet() = default;
  static constexpr ParameterSet all() { return ParameterSet(~uint64_t{0}); }

  bool contains(ir::VarId id) const { return (bits_ & bit_of(id)) != 0; }
  void erase(ir::VarId id) { bits_ &= ~bit_of(id); }
  // Itself if it has all, and otherwise none.
  ParameterSet if_whole() const { return *this == all() ? all() : ParameterSet(0); }
  uint64_t bits() const { return bits_; }

  friend bool operator==(ParameterSet, ParameterSet) = default;

 private:
  explicit constexpr ParameterSet(uint64_t bits) : bits_(bits) {}
  static uint64_t bit_of(ir::VarId id) { return uint64_t{1} << std::min<ir::VarId>(id, 63); }

  uint64_t bits_ = 0;
};

// What holds for one launch's arguments.
struct LaunchFacts {
  // The pointers of which `restrict` is true: no byte that the launch touches through one of them
  // is also touched through another parameter, unless both only read it.
  ParameterSet apart_views = {};
  // No i32 argument and no global size exceeds kSmallNumber in magnitude, so that a loop which
  // counts up to one cannot wrap.
  bool small_numbers = false;
  // Each view is aligned for the vectors that are accessed through it.
  bool aligned_views = false;

  static constexpr int64_t kSmallNumber = 1 << 30;

  friend bool operator==(LaunchFacts, LaunchFacts) = default;
};

// What compiled code may assume about its launches. The default assumes nothing.
struct Variant {
  std::optional<ir::Extents> group_size = std::nullopt;
  bool small_ids = false;  // Each global size is at most kSmallGlobalSize.
  LaunchFacts facts = {};
  uint32_t max_threads = 0;  // In a group. 0 for the device's limit.
  bool in_lockstep = false;  // The kernel has been through ir::run_in_lockstep.

  static constexpr uint64_t kSmallGlobalSize = (uint64_t{1} << 31) - 1024;

  friend bool operator==(const Variant&, const Variant&) = default;
};

// What the probe has caught a driver at.
struct DriverDefects {
  bool contracts = false;   // Although it is told not to.
  bool splits_fma = false;  // Into a product and a sum, with two roundings.
  bool cuts_loops = false;  // It ends them after so many iterations, and says nothing.
};

struct CompileOptions {
  Variant variant = {};
  bool may_contract = false;
  DriverDefects defects = {};
};

// Position-independent bytes, which any device with the same fingerprint can load.
using Binary = std::string;

class Target {
 public:
  virtual ~Target() = default;

  virtual const TargetInfo& info() const = 0;

  // Refuses a kernel for a reason of this target's own. The caller checks limits and
  // features.
  virtual absl::Status admit(const ir::Kernel& /*kernel*/, const ir::Features& /*features*/) const {
    return absl::OkStatus();
  }

  // The variant that is worth compiling for this launch. The caller bounds how many are.
  virtual Variant variant_for(const ir::Geometry& /*geometry*/, LaunchFacts /*facts*/) const {
    return {};
  }

  virtual absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                         const CompileOptions& options) const = 0;
};

// Names the first thing that the kernel needs and the device lacks.
absl::Status check_capabilities(const ir::Kernel& kernel, const TargetInfo& info);

// For a device's compiler that has failed. Where the source is the user's own, the code is
// kDataLoss, which the API reports as a malformed source.
absl::Status compile_error(bool is_native, const absl::Status& failure, absl::string_view log);

// For a device that promises no progress to a thread while another one spins.
absl::Status refuse_waiting_loop(const ir::Kernel& kernel, const ir::Features& features,
                                 const TargetInfo& info);

}  // namespace sarek::backends
