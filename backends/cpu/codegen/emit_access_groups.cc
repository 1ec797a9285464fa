// Finds the groups of accesses, and emits those of stores.
#include <algorithm>

#include "backends/cpu/codegen/emitter.h"
#include "backends/cpu/codegen/shuffles.h"
#include "ir/fold.h"
#include "llvm/Analysis/VectorUtils.h"

namespace sarek::backends::cpu {

// Where each lane has a record of its own, anywhere. 0 if gathers would serve as well.
int64_t Emitter::record_stride(const ir::Stmt& access) const {
  return program_->is_hot && ir::accessed_type(access).size() == 4 && lanes_ >= 8
             ? std::min<int64_t>(grouper_->record_bytes(*ir::parts_of(access).address), 32)
             : 0;
}

void Emitter::find_access_groups(const ir::Body& body) {
  std::vector<const ir::Stmt*> waiting;
  for (const ir::Stmt& stmt : body) {
    std::erase_if(waiting,
                  [&](const ir::Stmt* store) { return groups_[store]->back().stmt < &stmt; });
    if (!shapes_->liveness().needed(stmt)) continue;
    ir::for_each_body(stmt, [&](const ir::Body& inner) { find_access_groups(inner); });
    if (ir::attributes_of(stmt) == nullptr || ir::is_volatile(stmt) || groups_.contains(&stmt) ||
        ir::accessed_type(stmt).is_pointer())
      continue;
    const Shape shape = shapes_->of(*ir::parts_of(stmt).address);
    int64_t stride = shape.is_varying() ? record_stride(stmt) : shape.stride;
    for (int lane = 1; stride <= 0 && lane < std::ssize(shape.pattern); ++lane)
      stride = shape.pattern[lane];
    if (stride <= ir::accessed_type(stmt).size()) continue;
    const std::span rest(&stmt, body.data() + body.size());
    AccessGroup group = stmt.is<ir::Load>() ? grouper_->find_loads(rest, stride, waiting)
                                            : grouper_->find_stores(rest, stride);
    const auto differs = [&](const GroupedAccess& member) {
      const Shape own = shapes_->of(member.address);
      return own.is_varying() != shape.is_varying() || own.stride != shape.stride ||
             own.pattern != shape.pattern || !shapes_->liveness().needed(*member.stmt) ||
             groups_.contains(member.stmt);
    };
    if (std::erase_if(group, differs) > 0 && stmt.is<ir::Store>()) continue;
    if (group.size() < 2) continue;
    const auto shared = std::make_shared<const AccessGroup>(std::move(group));
    for (const GroupedAccess& member : *shared) {
      groups_[member.stmt] = shared;
      if (stmt.is<ir::Store>()) waiting.push_back(member.stmt);
    }
  }
}

llvm::Value* Emitter::lies_at(const Lanes& address, const Lanes& first, int64_t distance) {
  if (first.shape.is_varying()) {
    return all_lanes(
        b_.CreateICmpEQ(address.vector, b_.CreatePtrAdd(first.vector, b_.getInt64(distance))));
  }
  Value* is_there =
      b_.CreateICmpEQ(address.first, b_.CreatePtrAdd(first.first, b_.getInt64(distance)));
  return address.holds != nullptr ? b_.CreateAnd(address.holds, is_there) : is_there;
}

// Each lane's values lie side by side, in the order given.
void Emitter::store_interleaved(std::span<const HeldStore> stores, Mask mask) {
  const HeldStore& first = stores.front();
  const ir::Type bits = ir::integer_type(first.store->value->type.size(), false);
  const int count = static_cast<int>(stores.size());
  const bool is_dense = first.address.shape.steps_by(int64_t{count} * bits.size());
  std::vector<Value*> vectors;
  for (const HeldStore& held : stores)
    vectors.push_back(b_.CreateBitCast(vector_of(held.value), vector_type(bits)));
  vectors = interleave(b_, std::move(vectors));
  const auto at = [&](int64_t offset) {
    return b_.CreatePtrAdd(first.address.first, b_.getInt64(offset));
  };
  if (is_dense) {
    if (mask == nullptr) prefetch(first.store->address, first.address, true);
    const llvm::SmallVector<int, 16> owners = llvm::createReplicatedMask(count, lanes_);
    for (int i = 0; i < count; ++i) {
      Value* place = at(int64_t{i} * lanes_ * bits.size());
      if (mask == nullptr) {
        b_.CreateAlignedStore(vectors[i], place, llvm::Align());
        continue;
      }
      b_.CreateMaskedStore(vectors[i], place, llvm::Align(),
                           b_.CreateShuffleVector(
                               mask, llvm::ArrayRef(owners).slice(size_t{1} * i * lanes_, lanes_)));
    }
    return;
  }
  const auto address_of = first.address.shape.is_varying() ? by_lane(first.address) : nullptr;
  for (int lane = 0; lane < lanes_; ++lane) {
    const int start = lane * count;
    const int pieces = (start + count - 1) / lanes_ - start / lanes_ + 1;
    Value* own = b_.CreateShuffleVector(
        concatenate(b_, llvm::ArrayRef(vectors).slice(start / lanes_, pieces)),
        llvm::createSequentialMask(start % lanes_, count, 0));
    b_.CreateAlignedStore(
        own, address_of ? address_of(b_.getInt32(lane)) : at(first.address.shape.offset(lane)),
        llvm::Align());
  }
}

void Emitter::store_together(std::vector<HeldStore> stores, Mask mask) {
  const auto one_by_one = [&] {
    for (const HeldStore& held : stores) store_by_lane(*held.store, held.address, held.value, mask);
  };
  std::vector<HeldStore> sorted = stores;
  std::ranges::sort(sorted, {}, &HeldStore::distance);
  const HeldStore& first = sorted.front();
  Value* holds = b_.getTrue();
  for (const HeldStore& held : sorted)
    holds =
        b_.CreateAnd(lies_at(held.address, first.address, held.distance - first.distance), holds);
  const ir::Type type = first.store->value->type;
  const bool can_mask =
      has_masked_access(type) && first.address.shape.steps_by(std::ssize(sorted) * type.size());
  if (mask != nullptr && !can_mask) holds = b_.CreateAnd(all_lanes(mask), holds);
  const auto interleaved = [&] {
    if_else(
        can_mask ? all_lanes(mask) : b_.getTrue(), [&] { store_interleaved(sorted, nullptr); },
        [&] { store_interleaved(sorted, mask); }, true);
  };
  if_else(holds, interleaved, one_by_one, true);
}

bool Emitter::hold_store(const ir::Stmt& stmt, Mask mask) {
  const auto found = groups_.find(&stmt);
  if (found == groups_.end() || !found->first->is<ir::Store>()) return false;
  const AccessGroup& group = *found->second;
  const ir::Store& store = *stmt.as<ir::Store>();
  std::vector<HeldStore>& held = held_[{&group, copy_}];
  held.push_back({&store, evaluate_address(store.address, mask), evaluate(store.value),
                  group[held.size()].distance});
  if (held.size() == group.size()) store_together(std::exchange(held, {}), mask);
  return true;
}

// A tile is often stored transposed. Then each thread's neighbour below stores right beside it.
bool Emitter::store_transposed(const ir::Stmt& stmt) {
  const auto* store = stmt.as<ir::Store>();
  if (store == nullptr || store->attributes.is_volatile || groups_.contains(&stmt) ||
      store->value->type.is_pointer() || !can_stack(chunks_.size()) ||
      std::cmp_greater(chunks_.size(), lanes_))
    return false;
  const int size = store->value->type.size();
  if (shapes_->of(store->address).stride < std::ssize(chunks_) * size ||
      grouper_->distance_between(store->address, store->address, 1) != size)
    return false;
  std::vector<HeldStore> stores;
  for_each_chunk([&] {
    stores.push_back({store, evaluate_address(store->address, nullptr), evaluate(store->value),
                      std::ssize(stores) * size});
  });
  store_together(std::move(stores), nullptr);
  return true;
}

}  // namespace sarek::backends::cpu
