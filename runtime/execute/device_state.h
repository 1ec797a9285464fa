// What a Device handle refers to.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/strings/str_cat.h"
#include "ir/support/weak_set.h"
#include "jit/fusion/fuser.h"
#include "jit/kernel/transfer_kernels.h"
#include "policy/explain.h"
#include "runtime/execute/epoch_stream.h"
#include "runtime/launch/message_channel.h"
#include "runtime/memory/address_map.h"
#include "runtime/profile/source_lines.h"
#include "runtime/schedule/plan_node.h"
#include "sarek/device.h"

namespace sarek::detail {

class Transcriber;

// Thread-safe.
struct DeviceState {
  DeviceState(std::string name, std::shared_ptr<jit::Engine> started, const DeviceOptions& chosen,
              policy::Policy& governing, policy::Compilation compilation);

  // Fails if the launch certainly leaves a view, unless the program takes a warning for that.
  absl::Status check_bounds(const jit::Launch& launch) const {
    absl::Status status = launch.kernel->bounds.check(launch, options.read_slack);
    if (status.ok() || !options.on_overrun) return status;
    options.on_overrun(absl::StrCat("'", launch.kernel->ir.name, "': ", status.message()));
    launch.kernel->bounds.let_pass(launch);
    return absl::OkStatus();
  }

  // The source of an upload loses its const here, but is only read.
  HostSide host_side(std::span<const std::byte> bytes) {
    return {{const_cast<std::byte*>(bytes.data()), bytes.size()}, pinned.find(bytes)};
  }

  const std::shared_ptr<jit::Engine> engine;
  const DeviceInfo info;
  const DeviceOptions options;
  ir::DeviceTraits traits;  // Only the command changes them, before it loads anything.
  policy::Policy& policy;
  const jit::TransferKernels transfers;
  jit::Fuser fuser;
  policy::Explainer explainer;
  AddressMap addresses;
  PinnedRegistry pinned;
  SourceLines sources;
  // All output has one channel, which keeps it in order. Failures need no order, and so no
  // dependence.
  const std::shared_ptr<MessageChannel> output = std::make_shared<MessageChannel>(false);

  // These three are set while no queue has work, and are null unless somebody has asked for them.
  std::shared_ptr<Transcriber> transcriber;
  // Fails if a node's fused launches give other bytes than its members.
  std::function<absl::Status(EpochStream&, const PlanNode&)> verify;
  // Told of each group that is issued, and whether it is fused. It must not use the API.
  std::function<void(const jit::FusionGroup&, bool)> on_group;

  std::mutex schedule_mutex;
  std::condition_variable host_event_completed;
  WeakSet<QueueState> queues SAREK_SCHEDULED;
  WeakSet<QueueState> blocked_queues SAREK_SCHEDULED;  // By a host event.

  // For uploads that belong to no queue. Whoever needs one takes it out.
  Mutex uploaders_mutex;
  std::vector<std::unique_ptr<EpochStream>> uploaders ABSL_GUARDED_BY(uploaders_mutex);
};

}  // namespace sarek::detail
