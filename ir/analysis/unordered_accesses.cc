#include "ir/analysis/unordered_accesses.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "ir/analysis/provenance.h"
#include "ir/fold.h"

namespace sarek::ir {
namespace {

// Some accesses to one array: their kinds, and the range of their numbers in program order.
struct AccessSpan {
  enum Kind : uint8_t { kLoads = 1, kAtomics = 2, kStores = 4 };

  int kinds = 0;
  size_t first = SIZE_MAX;
  size_t last = 0;

  void add(const AccessSpan& other) {
    *this = {kinds | other.kinds, std::min(first, other.first), std::max(last, other.last)};
  }
  bool conflicts_with(int kind) const { return kinds != 0 && (kind == kStores || kinds != kind); }
};

// By array. The dynamic ones start at one address, so they count as one, as do buffers.
using AccessSpans = std::map<ArrayId, AccessSpan>;
constexpr ArrayId kDynamicMemory = ~ArrayId{0};
constexpr ArrayId kVolatileBuffers = kDynamicMemory - 1;

void add_all(AccessSpans& to, const AccessSpans& more) {
  for (const auto& [array, span] : more) to[array].add(span);
}

// Follows the accesses that have run since the lanes last met.
class PendingAccesses {
 public:
  PendingAccesses(const Kernel& kernel, UnorderedAccesses& result) : result_(result) {
    const ProvenanceAnalysis provenance(kernel);
    std::vector<const Stmt*> in_order;
    for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
      if (parts_of(stmt).address == nullptr || orders_lanes(stmt)) return;
      const int kind = stmt.is<Load>()    ? AccessSpan::kLoads
                       : stmt.is<Store>() ? AccessSpan::kStores
                                          : AccessSpan::kAtomics;
      for (const Base base : provenance.of(*parts_of(stmt).address).bases) {
        if (base.is_array ? kernel.arrays[base.id].space != AddressSpace::kShared
                          : !is_volatile(stmt))
          continue;
        const ArrayId array = !base.is_array                        ? kVolatileBuffers
                              : kernel.arrays[base.id].is_dynamic() ? kDynamicMemory
                                                                    : base.id;
        accesses_[&stmt][array] = {kind, in_order.size(), in_order.size()};
      }
      if (accesses_.contains(&stmt)) in_order.push_back(&stmt);
    });
    if (in_order.empty()) return;
    walk(kernel.body, {});
    const auto is_involved = [&](const AccessSpans::value_type& own) {
      const AccessSpan& span = involved_[own.first];
      return span.first <= own.second.first && own.second.first <= span.last;
    };
    std::ranges::copy_if(in_order, std::back_inserter(result.all), [&](const Stmt* stmt) {
      return std::ranges::any_of(accesses_[stmt], is_involved);
    });
  }

 private:
  void access(const Stmt& stmt, const AccessSpans& own, AccessSpans& pending) {
    for (const auto& [array, span] : own) {
      const bool conflicts = pending[array].conflicts_with(span.kinds);
      pending[array].add(span);
      if (!conflicts) continue;
      result_.later.insert(&stmt);
      involved_[array].add(pending[array]);
    }
  }

  // What one round of a loop leaves to the next. Remembering it keeps nested loops polynomial.
  AccessSpans left_by(const While& loop) {
    if (const auto known = rounds_.find(&loop); known != rounds_.end()) return known->second;
    AccessSpans left = walk(loop.body, {});
    return rounds_[&loop] = std::move(left);
  }

  AccessSpans walk(const Body& body, AccessSpans pending) {
    for (const Stmt& stmt : body) {
      if (orders_lanes(stmt)) {
        pending.clear();
      } else if (const auto own = accesses_.find(&stmt); own != accesses_.end()) {
        access(stmt, own->second, pending);
      } else if (const auto* branch = stmt.as<If>()) {
        // A warp that parts runs one arm, and then the other.
        const AccessSpans after_then = walk(branch->then_body, pending);
        add_all(pending, after_then);
        pending = walk(branch->else_body, std::move(pending));
        add_all(pending, after_then);
      } else if (const auto* loop = stmt.as<While>()) {
        add_all(pending, left_by(*loop));
        add_all(pending, walk(loop->body, pending));
      } else if (const auto* block = stmt.as<Block>()) {
        pending = walk(block->body, std::move(pending));
        add_all(pending, exits_[block->label]);
        exits_.erase(block->label);
      } else if (const auto* exit = stmt.as<Exit>()) {
        add_all(exits_[exit->label], pending);
      }
    }
    return pending;
  }

  UnorderedAccesses& result_;
  absl::flat_hash_map<const Stmt*, AccessSpans> accesses_;
  absl::flat_hash_map<const While*, AccessSpans> rounds_;
  absl::flat_hash_map<Label, AccessSpans> exits_;
  AccessSpans involved_;
};

}  // namespace

bool orders_lanes(const Stmt& stmt) { return stmt.is<Barrier>() || meets_warp(stmt); }

UnorderedAccesses::UnorderedAccesses(const Kernel& kernel) {
  const PendingAccesses analysis(kernel, *this);
}

}  // namespace sarek::ir
