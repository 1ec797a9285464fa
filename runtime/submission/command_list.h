// What was recorded. It never changes once its builder has finished.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/execute/device_state.h"
#include "runtime/launch/access.h"
#include "runtime/launch/kernel_state.h"
#include "sarek/submission.h"

namespace sarek::detail {

enum class BlockKind : uint8_t { kLaunch, kFill, kCopy, kExternal };

// A fill's parameters are `value`, `to` and `count`, and a copy's `from`, `to` and `count`.
enum TransferParameter : uint8_t { kTransferSource, kTransferDestination, kTransferCount };

// Where a block lies in a run. It keeps neither its submission nor any buffer alive.
struct BlockLayout {
  // A block's geometry lies just before its parameters.
  static constexpr size_t kGeometryBytes = 32;
  static_assert(sizeof(ir::Geometry) <= kGeometryBytes);

  struct Detail {
    ir::Type type;
    size_t element_bytes = 0;  // Of a buffer ref's buffer. 0 for a null pointer.
    int alignment = 1;         // That a buffer ref's address must have.
  };

  size_t padded_bytes() const { return (parameter_bytes + 7) / 8 * 8; }
  std::string describe() const;
  // Throws if there is none.
  size_t find(std::string_view parameter) const;

  uint64_t submission = 0;
  size_t start = 0;  // Of its parameters, among the run's bytes.
  size_t parameter_bytes = 0;
  uint32_t max_threads = 0;
  BlockKind kind;
  size_t index = 0;
  std::string name;
  std::shared_ptr<const jit::Kernel> kernel = nullptr;  // Of a launch.
  // Both by parameter.
  std::vector<Parameter> parameters = {};
  std::vector<Detail> details = {};
};

struct CommandList {
  static constexpr uint32_t kNoSlot = ~uint32_t{0};

  // Each view that was recorded lies in one: the declared one around it, or else one just like it.
  struct Slot {
    AnyBuffer buffer;  // Unless a submit binds another. Empty in a temporary.
    ir::affine::Interval bytes;
    std::optional<size_t> temporary = std::nullopt;  // Then `bytes` lie in the run's memory for it.
    std::vector<uint32_t> users = {};                // Blocks.
  };

  struct SlotUse {
    uint32_t slot = kNoSlot;  // For a number or a null pointer.
    bool reads = false;
    bool writes = false;
  };

  struct Step {
    std::shared_ptr<const BlockLayout> layout;
    std::vector<SlotUse> uses = {};       // By parameter.
    std::vector<uint32_t> discards = {};  // Slots, after it.
    std::vector<LogParameter> logs = {};
    ExternalUses declared = {};
    std::function<void(const ExternalStep&)> callback = nullptr;
  };

  struct EntryRef {
    size_t at;  // Among the run's bytes.
    uint64_t value;
    Kernel kernel;  // Keeps the handle valid.
  };

  // Numbers of many blocks that one call sets.
  struct SharedParameter {
    std::string name;
    std::vector<std::pair<ir::Type, std::vector<size_t>>> places;  // Among the run's bytes.
  };

  std::shared_ptr<DeviceState> device;
  uint64_t id;
  std::vector<Step> steps = {};
  std::vector<Slot> slots = {};  // The declared ones come first.
  size_t declared_slots = 0;
  std::vector<uint64_t> temporaries = {};  // Their sizes.
  std::vector<EntryRef> entries = {};
  std::vector<size_t> escaping_steps = {};  // They may store a buffer's address.
  bool may_reach_anywhere = false;
  bool may_fuse = true;
  std::vector<SharedParameter> shared = {};
  std::vector<std::byte> bytes = {};  // What a new run holds.
};

}  // namespace sarek::detail
