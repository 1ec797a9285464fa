#include "runtime/memory/allocation.h"

#include <utility>

namespace sarek::detail {

void Allocation::offer_storage(Backing made) {
  auto* const own = new Backing(std::move(made));
  if (const Backing* none = nullptr; backing_.compare_exchange_strong(none, own)) {
    engine_->allocated_bytes += bytes_;
    if (exported_) own->memory->is_exported = true;
  } else {
    delete own;
  }
}

void Allocation::mark_exported() {
  exported_ = true;
  if (const Backing* own = backing_.load()) own->memory->is_exported = true;
}

}  // namespace sarek::detail
