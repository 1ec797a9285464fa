#pragma once

#include <functional>
#include <span>

#include "runtime/execute/queue_state.h"

namespace sarek::detail {

// The buffers that an external step declared, and the views that they stand for this time.
struct ExternalViews {
  const ExternalUses& declared;
  std::span<const ViewUse> uses;  // Its reads, and then its writes.
};

// Throws.
void run_external(QueueState& queue, const ExternalViews& views,
                  const std::function<void(const ExternalStep&)>& callback);

}  // namespace sarek::detail
