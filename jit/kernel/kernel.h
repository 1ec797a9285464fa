#pragma once

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "ir/analysis/accesses.h"
#include "ir/analysis/features.h"
#include "ir/passes/grid_barriers.h"
#include "jit/compile/engine.h"
#include "jit/kernel/bounds_check.h"
#include "jit/kernel/byte_ranges.h"
#include "jit/kernel/lockstep_check.h"
#include "jit/kernel/overwrite_check.h"

namespace sarek::jit {

// Positive, and never the same twice in a process.
uint64_t next_id();

// A kernel on one device: its IR, what is known of it whatever the launch, and its code.
// Thread-safe.
class Kernel {
 public:
  struct ParameterUse {
    bool mentioned = false;
    bool reads = false;
    bool writes = false;
    bool escapes = false;   // Its address may be stored.
    uint8_t alignment = 1;  // Of the widest vector.
  };

  // A fused kernel can be done without, so a frozen engine does not compile it.
  enum class Origin : uint8_t { kSource, kFusion };

  // Kernels of one native code share what was loaded for the first of them, the `leader`. One that
  // is a form of another, with more parameters, names that as its `original`.
  Kernel(std::shared_ptr<Engine> owner, ir::Kernel source,
         std::shared_ptr<const Kernel> leader = nullptr, Origin origin = Origin::kSource,
         uint64_t original = 0);

  // Compiles on first use. A compiler's error is remembered, too. The code lives as long as this
  // does.
  absl::StatusOr<const backends::Code*> code_for(const ir::Geometry& geometry,
                                                 const backends::Variant& variant) const;

  // Whether code_for() would run no compiler. It never waits for one.
  bool has_code_for(backends::Variant variant) const;
  // The same, after a look into the disk cache.
  bool load_code_for(const backends::Variant& variant) const;

  // Of its IR, with the lines that messages quote.
  const std::string& digest() const;

  // The scalars on which it may depend whether, and where, it accesses buffers.
  const std::vector<ir::VarId>& steering_parameters() const;

  bool has_dynamic_memory() const { return std::ranges::any_of(ir.arrays, &ir::Array::is_dynamic); }

  // It may touch any allocation whose address has escaped.
  bool may_reach_anywhere() const { return ir.native || features.unknown_pointer; }

  // The driver's handle of code that suits any launch, or else the id.
  absl::StatusOr<uint64_t> entry_value() const;

  const std::shared_ptr<Engine> engine;
  const uint64_t id;         // Never reused in the process.
  const uint64_t policy_id;  // Under which it holds grants and restrictions.
  const ir::Kernel ir;
  const ir::ParameterLayout layout;
  const ir::Features features;
  const std::vector<ir::Access> accesses;
  const std::vector<ParameterUse> uses;  // By parameter.
  const size_t statement_count;
  const uint64_t parameter_bytes;      // As the device counts them.
  const uint64_t static_shared_bytes;  // The same, with what an emulation of warps adds.
  const bool gains_from_restrict;
  const bool lets_addresses_escape;
  // Whether the device can run it. Both read the members above.
  const absl::Status admission;     // Its limits. Reported when the kernel is looked up.
  const absl::Status capabilities;  // What it lacks. Reported at a launch.
  const BoundsCheck bounds = {};
  const ByteRanges ranges = {};
  const OverwriteCheck repeats = {};
  // Only a source's kernel can tell, since a fused one has its members' sizes and ids as arguments.
  const LockstepCheck lockstep;
  // Of a fill or a copy on a GPU: see transfer_kernels.h. It is set before the kernel is shared.
  std::shared_ptr<const Kernel> wide_form;
  // What runs in its place, if it has a grid barrier. Its own code never does.
  struct GridForm {
    std::shared_ptr<const Kernel> kernel;
    ir::GridRounds rounds;
  };
  const std::optional<GridForm> grid_form;

 private:
  struct Compiled {
    backends::Variant variant;
    absl::StatusOr<std::unique_ptr<backends::Code>> code;
  };

  absl::StatusOr<const backends::Code*> code_of(backends::Variant variant,
                                                bool may_compile = true) const;
  // Changes `variant` to one that suits more launches if there are too many.
  const Compiled* find(backends::Variant& variant) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Engine::Built build(const backends::Variant& variant, bool may_compile) const;

  const std::shared_ptr<const Kernel> leader_;
  const Origin origin_;
  mutable std::once_flag digested_;
  mutable std::string digest_;
  mutable std::once_flag sliced_;
  mutable std::vector<ir::VarId> steering_parameters_;
  mutable Mutex mutex_;
  mutable std::condition_variable built_;
  mutable std::vector<Compiled> compiled_ ABSL_GUARDED_BY(mutex_);
  // Whoever else needs one of these waits for it.
  mutable std::vector<backends::Variant> being_built_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sarek::jit
