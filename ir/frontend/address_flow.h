// A points-to analysis that follows addresses through integers and memory. It ignores the order of
// statements, and all of an array counts as one variable.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "ir/analysis/invariants.h"
#include "ir/analysis/provenance.h"

namespace sarek::ir::frontend {

// A relocation of a constant, with its target as a parameter.
struct Slot {
  int64_t offset;
  VarId target;
  int64_t addend;
};
// By parameter. Nothing for one that is no constant.
using Slots = std::vector<std::optional<std::vector<Slot>>>;

class AddressFlow {
 public:
  // The bases whose addresses a pointer or an integer may hold.
  struct Origins {
    std::set<Base> bases;
    // It may come from a buffer, or from an argument that is wide enough for an address.
    bool is_foreign = false;

    bool add(const Origins& more);  // Returns whether it grew.
  };

  // Both must outlive this.
  AddressFlow(const Kernel& kernel, const Slots& slots);

  Origins of(const Expr& value) const;
  // Those that a load of a pointer from `address` may read in a constant.
  std::vector<Slot> slots_at(const Expr& address, VarId constant) const;

 private:
  bool is_address(const Expr& value) const;
  Origins& contents_of(ArrayId id);
  bool store(const Origins& place, Origins given);
  Origins load(const Origins& place, const Stmt& stmt);
  bool visit(const Stmt& stmt);

  const Kernel& kernel_;
  const Slots& slots_;
  const Invariants invariants_;
  std::vector<Origins> variables_;
  std::vector<Origins> arrays_;
  Origins dynamic_arrays_;
  Origins buffers_{{}, true};  // Its bases are arrays; a foreign address covers the others.
};

}  // namespace sarek::ir::frontend
