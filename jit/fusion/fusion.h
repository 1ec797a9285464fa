// What replaces the members of a fusion group.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "jit/fusion/rule_selection.h"

namespace sarek::jit {

// The members' parameters whose stores nobody can see, in order. They have no formulas.
using DeadStores = std::vector<Argument>;

struct Fusion {
  // One launch. No dependence joins two of them.
  struct Part {
    uint64_t members = 0;                            // A bit for each.
    std::shared_ptr<const Kernel> kernel = nullptr;  // Null for one member that runs as it is.
    std::vector<Argument> arguments = {};
    GroupCounts groups = {};
    ir::Extents threads = {};

    // Makes `launch` the one that replaces its members, with views that own nothing. A second
    // time, that allocates nothing.
    void bind(Members all, Launch& launch) const;
  };

  // Only a device that runs regions gets more than one. None if it would pay only with more stores
  // dead.
  std::vector<Part> parts;
  // The members' parameters through which nothing is loaded or stored any more.
  std::vector<Argument> saved_loads;
  std::vector<Argument> saved_stores;
  // Set once SAREK_VERIFY has compared it with its members.
  mutable std::atomic<bool> is_verified = false;

  bool has_new_code() const;
};

// Leaves out the dead stores, and puts the clusters side by side.
std::shared_ptr<const Fusion> make_fusion(LazyKernels& kernels, const Finding& finding,
                                          Members members, const DeadStores& dead);

// For the disk cache. The second gives null for an entry that it cannot use.
std::string store_fusion(const Fusion& fusion);
std::shared_ptr<const Fusion> restore_fusion(LazyKernels& kernels, const std::string& entry);

}  // namespace sarek::jit
