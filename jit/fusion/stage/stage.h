// A fused kernel is a kernel. A stage is one that stands for some members of a group, with the way
// from their launches to its own. Rules make stages from stages.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "ir/support/bounded_cache.h"
#include "jit/kernel/launch.h"

namespace sarek::jit {

// A kernel that is written only once somebody needs it. Thread-safe.
class LazyKernel {
 public:
  using Writer = std::function<ir::Kernel()>;

  explicit LazyKernel(std::shared_ptr<const Kernel> kernel)
      : id(kernel->id), kernel_(std::move(kernel)) {}
  LazyKernel(std::shared_ptr<Engine> engine, Writer write)
      : id(next_id()),
        engine_(std::move(engine)),
        write_(std::make_shared<Writer>(std::move(write))) {}

  std::shared_ptr<const Kernel> kernel() const;
  // Whether a form of it may be specialised for these equal parameters. Only the first few may.
  bool admits(const std::vector<ir::VarId>& stand_ins) const;

  const uint64_t id;

 private:
  const std::shared_ptr<Engine> engine_;
  mutable Mutex mutex_;
  mutable std::shared_ptr<const Writer> write_ ABSL_GUARDED_BY(mutex_);  // Until it has been used.
  mutable std::shared_ptr<const Kernel> kernel_ ABSL_GUARDED_BY(mutex_);
  mutable std::vector<std::vector<ir::VarId>> admitted_ ABSL_GUARDED_BY(mutex_);
};

// Gives stages of one structure one lazy kernel, and so one compilation. Thread-safe.
class LazyKernels {
 public:
  explicit LazyKernels(std::shared_ptr<Engine> owner) : engine(std::move(owner)) {}

  // What `write` gives must depend on nothing that `key` omits.
  std::shared_ptr<const LazyKernel> find(const CacheKey& key, LazyKernel::Writer write);

  const std::shared_ptr<Engine> engine;

 private:
  Mutex mutex_;
  BoundedCache<std::shared_ptr<const LazyKernel>> known_ ABSL_GUARDED_BY(mutex_){1024};
};

// What a stage asks of the device, at most.
struct Demands {
  size_t statements = 0;
  size_t parameter_bytes = 0;
  uint64_t private_bytes = 0;
  uint64_t shared_bytes = 0;       // Static ones.
  uint64_t overlayable_bytes = 0;  // Of those. See overlay.h.
  int nested_loops = 0;            // Loops within loops.
  // These count members.
  int with_shared_memory = 0;
  int with_dynamic_memory = 0;
  int with_loops = 0;
  int with_barriers = 0;

  Demands& operator+=(const Demands& other);
};

// Where a stage's parameter gets its value: from a member's, unless there is a formula.
struct Argument {
  // In place of an index: the counter that has the member's number. See View::counter().
  static constexpr uint32_t kCounter = ~uint32_t{0};

  uint32_t member = 0;
  uint32_t index = 0;
  std::shared_ptr<const ir::affine::Formula> formula = nullptr;

  bool is_from(const Argument& other) const {
    return !formula && !other.formula && member == other.member && index == other.index;
  }
};

// Two members' arguments that are equal wherever a verdict holds.
struct EqualPair {
  Argument later;
  Argument earlier;
};
using EqualArguments = std::vector<EqualPair>;

struct Stage;
using StagePtr = std::shared_ptr<const Stage>;
using GroupCounts = std::array<ir::affine::Formula, 3>;

// What wrote a stage's kernel. It also tells the writers apart in keys.
enum class Writing : uint8_t {
  kSource,
  kEpilogue,
  kSharing,
  kForwarding,
  kFlattening,
  kRecomputing,
  kGroupPrologue,
  kStencilPrologue,
  kLastGroup,
  kFission,
  kUnrolling,
  kSplitting,
  kLinearising,
  kResolving,
  kRanges,
  kDropping,
  kPruning,
  kMerging,
  kHoisting,
  kStored
};

// What a rule made a stage from, in the order of the launches. Only the rules whose stages are
// taken apart again leave one, since it keeps the operands' kernels alive.
struct Derivation {
  Writing writing = Writing::kSource;
  std::vector<StagePtr> operands = {};
};

struct Stage {
  std::shared_ptr<const LazyKernel> lazy_kernel;
  std::vector<Argument> arguments;
  GroupCounts groups;
  ir::Extents threads;
  uint64_t members;  // A bit for each.
  Demands demands;
  Derivation derivation = {};
  // It is slower than its members, unless the stores of its derivation's first operand are dead.
  bool needs_dead_stores = false;

  const Kernel& kernel() const { return *lazy_kernel->kernel(); }
  const View& view(Members launches, ir::VarId parameter) const;
};

StagePtr stage_of(Members members, uint32_t member);

// Its operands if that is how it was derived, and otherwise itself.
inline std::vector<StagePtr> taken_apart(const StagePtr& stage, Writing writing) {
  return stage->derivation.writing == writing ? stage->derivation.operands : std::vector{stage};
}

enum class Rule : uint8_t {
  kEpilogue,
  kThread,
  kGroup,
  kPrologue,
  kBoundary,
  kHorizontal,
  kLastGroup
};

// Two accesses, of an earlier member and of the next launch, that may touch the same bytes.
struct Conflict {
  Argument earlier;
  std::string summary;                // A clause with both kernels, buffers and lines.
  std::string detail;                 // Also the kind of dependence, and two threads that have it.
  std::array<std::string, 2> places;  // As "file:line", the earlier first.
};

// What a rule makes of an earlier stage and the next launch.
struct Joint {
  StagePtr stage;  // Null for a refusal.
  Rule rule;
  std::string reason;
  // The earlier member's parameter through which they are linked, if they are.
  std::optional<Argument> link = std::nullopt;
  std::optional<Conflict> conflict = std::nullopt;  // That is all the reason for a refusal.
};

}  // namespace sarek::jit
