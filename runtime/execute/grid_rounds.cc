// Launches a kernel that has a grid barrier, as ir/passes/grid_barriers.h describes.
#include "runtime/execute/epoch_stream.h"
#include "runtime/memory/allocation.h"

namespace sarek::detail {

absl::Status EpochStream::issue_in_rounds(const jit::Launch& launch) {
  const auto& [form, rounds] = launch.kernel->grid_form.value();
  // The form numbers its threads' cells in 32 bits.
  const uint64_t bytes =
      launch.geometry.thread_count() >> 31 == 0 ? rounds.state_bytes(launch.geometry) : UINT64_MAX;
  if (bytes >> 31 != 0)
    return absl::ResourceExhaustedError(
        "its threads would keep over 2 GiB from one side of a grid-wide sync to the other");
  const jit::View state{std::make_shared<Allocation>(form->engine, bytes),
                        {0, static_cast<int64_t>(bytes)}};
  jit::Launch step = launch;
  step.kernel = form;
  step.member_needs_lockstep = jit::variant_of(launch).in_lockstep;
  step.views.insert(step.views.end(), {state, {}, {}});
  step.geometry.shared_bytes = ir::GridRounds::dynamic_bytes(launch.geometry);
  step.scalars.insert(step.scalars.end(), {0, 0, step.geometry.shared_bytes});
  // An idle round costs a device less than a wait.
  const uint32_t between_looks = is_synchronous_ ? 1 : 16;
  for (uint32_t round = 0; round != rounds.count;) {
    step.scalars[launch.scalars.size() + 1] = round;
    absl::Status status = issue(step);
    if (!status.ok() && round == 0) return status;
    uint32_t mark = ++round;
    if (status.ok() && !rounds.count && round % between_looks == 0) {
      const auto at = static_cast<int64_t>(ir::GridRounds::offset_of_mark(round));
      status = read({state.storage, {at, at + 4}}, {std::as_writable_bytes(std::span(&mark, 1))});
      if (!is_synchronous_) drain();
    }
    // A part of it has run, so it must not run again.
    if (!status.ok()) faults_.push_back({status, complete_position_ + 1});
    if (!status.ok() || mark != round) break;
  }
  return absl::OkStatus();
}

}  // namespace sarek::detail
