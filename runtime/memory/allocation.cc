#include "runtime/memory/allocation.h"

#include <utility>

namespace sarek::detail {

void Allocation::offer_storage(Backing made) {
  auto* const own = new Backing(std::move(made));
  if (const Backing* none = nullptr; backing_.compare_exchange_strong(none, own)) {
    engine_->allocated_bytes += bytes_;
  } else {
    delete own;
  }
}

}  // namespace sarek::detail
