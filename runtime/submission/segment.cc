#include "runtime/submission/segment.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "policy/trace.h"

namespace sarek::detail {
namespace {

// A recording that has failed may work later, but trying is dear.
constexpr int kSubmitsBetweenRecordings = 64;

}  // namespace

Segment::Segment(const BoundCommands& sequence, size_t first, size_t end, jit::Log log,
                 Patience patience)
    : sequence_(sequence),
      fuser_(sequence.command_list.device->fuser),
      first_(first),
      end_(end),
      planned_at_(fuser_.progress()),
      // A driver's recording pays only for a plan that comes back.
      submits_until_recording_(sequence.command_list.device->engine->device->is_synchronous() ? 0
                                                                                              : 1) {
  for (size_t block = first; block < end; ++block) {
    if (kernels_.emplace_back(sequence[block].kernel) == nullptr) continue;
    blocks_.push_back(block);
    necessities_->push_back(sequence[block].launch.kernel);
  }
  for (std::deque<uint32_t> rest(blocks_.begin(), blocks_.end()); !rest.empty();) {
    const auto seen = static_cast<ptrdiff_t>(std::min(jit::Group::kLookahead, rest.size()));
    Part& part = parts_.emplace_back(make_part({rest.begin(), rest.begin() + seen}, log, patience));
    for (const uint32_t block : part.members()) rest.erase(std::ranges::find(rest, block));
    add_steps(part);
    if (const auto& on_group = sequence.command_list.device->on_group)
      on_group(part.group, part.fusion != nullptr);
  }
  for (Step& step : steps_) {
    step.parameters.resize(step.launch->kernel->layout.size);
    step.bindings.resize(step.launch->views.size());
    dispatches_.push_back({nullptr, {}, step.parameters, step.bindings});
  }
  list_uses();
}

Segment::Part Segment::make_part(Blocks offered, jit::Log log, Patience patience) {
  Window::Launches launches(offered.size());
  std::ranges::transform(offered, launches.begin(),
                         [&](uint32_t block) { return &sequence_[block].launch; });
  Part part{std::move(offered), {}, fuser_.next_group(launches, log != nullptr, patience)};
  const auto watch = [&](const jit::Launch* launch) {
    part.watched.push_back(part.offered[std::ranges::find(launches, launch) - launches.begin()]);
  };
  std::ranges::for_each(part.group.members, watch);
  std::ranges::for_each(part.group.outsiders, watch, &jit::Group::Outsider::launch);
  is_pending_ |= part.group.is_pending;
  if (part.group.can_fuse()) {
    const auto is_dead = [&](size_t member, ir::VarId parameter) {
      return sequence_.is_dead(part.watched[member], parameter, part.members(), part.repeats);
    };
    const jit::Fuser::Offer offer = fuser_.fuse(part.group, is_dead, scratch_, log, patience);
    part.fusion = offer.fusion;
    if (part.has_lost()) part.fusion = nullptr;
    is_pending_ |= offer.is_pending;
    is_on_trial_ |= part.is_on_trial();
    failures_ += offer.has_just_failed ? 1 : 0;
  }
  if (part.group.refusal) log->push_back(*part.group.refusal);
  return part;
}

void Segment::add_steps(Part& part) {
  part.first_step = steps_.size();
  const auto needs_storage = [&](size_t member, size_t parameter) {
    const uint32_t slot = sequence_.command_list.steps[part.watched[member]].uses[parameter].slot;
    if (slot != CommandList::kNoSlot) stored_slots_.push_back(slot);
  };
  if (part.fusion) {
    part.fused_launch = std::make_unique<jit::Launch>();
    part.fusion->bind(part.group.members, *part.fused_launch);
    steps_.push_back({part.fused_launch.get(), parts_.size() - 1});
    necessities_->push_back(part.fusion->kernel);
    ++fused_count_;
    const std::vector<jit::Argument>& arguments = part.fusion->stage->arguments;
    for (size_t id = 0; id < arguments.size(); ++id) {
      if (!arguments[id].formula && part.fusion->kernel->uses[id].mentioned)
        needs_storage(arguments[id].member, arguments[id].index);
    }
    return;
  }
  for (size_t member = 0; member < part.group.members.size(); ++member) {
    const jit::Launch* launch = part.group.members[member];
    steps_.push_back({launch, parts_.size() - 1});
    for (size_t id = 0; id < launch->views.size(); ++id) {
      if (launch->kernel->uses[id].mentioned) needs_storage(member, id);
    }
  }
}

// All the members' uses count, since the members may yet run in place of a fused kernel.
void Segment::list_uses() {
  const std::set<uint32_t> stored(stored_slots_.begin(), stored_slots_.end());
  stored_slots_.assign(stored.begin(), stored.end());
  std::map<uint32_t, bool> written;
  for (const uint32_t block : blocks_) {
    for (const auto& [slot, reads, writes] : sequence_.command_list.steps[block].uses) {
      if (slot != CommandList::kNoSlot) written[slot] |= writes;
    }
  }
  for (const auto& [slot, writes] : written) {
    const bool is_bound = slot < sequence_.command_list.declared_slots;
    uses_.push_back({is_bound ? jit::View() : sequence_.slot(slot), writes});
    if (is_bound) bound_slots_.push_back(slot);
    if (!is_bound) necessities_->push_back(sequence_.slot(slot).storage);
  }
}

bool Segment::keeps_its_kernels() const {
  for (size_t block = first_; block < end_; ++block) {
    if (sequence_[block].kernel != kernels_[block - first_]) return false;
  }
  return true;
}

bool Segment::has_changed(const Part& part, uint64_t BoundCommands::Step::* stamp) const {
  return std::ranges::any_of(
      part.watched, [&](uint32_t block) { return sequence_[block].*stamp > compiled_at_; });
}

bool Segment::is_outdated(Patience patience) const {
  return is_spoilt_ ||
         (is_pending_ && (fuser_.waits(patience) || fuser_.progress() != planned_at_));
}

bool Segment::holds(const Part& part) const {
  const auto still_holds = [&](const BoundCommands::Repeat& repeat) {
    return sequence_.holds(repeat);
  };
  return std::ranges::all_of(part.repeats, still_holds) &&
         (!has_changed(part) ||
          part.group.holds(has_changed(part, &BoundCommands::Step::views_changed_at)));
}

bool Segment::holds(Patience patience) const {
  if (is_outdated(patience)) return false;
  return compiled_at_ == sequence_.clock() ||
         (keeps_its_kernels() &&
          std::ranges::all_of(parts_, [&](const Part& part) { return holds(part); }));
}

bool Segment::mend(jit::Log log, Patience patience) {
  if (is_outdated(patience) || !keeps_its_kernels()) return false;
  for (Part& part : parts_) {
    if (holds(part)) continue;
    Part fresh = make_part(part.offered, log, patience);
    const bool is_like = fresh.fusion && part.fusion ? fresh.fusion->is_like(*part.fusion)
                                                     : fresh.fusion == part.fusion;
    if (fresh.group.members != part.group.members || !is_like) return false;
    part.watched = std::move(fresh.watched);
    part.group = std::move(fresh.group);
    part.fusion = std::move(fresh.fusion);
    part.repeats = std::move(fresh.repeats);
  }
  return true;
}

bool Segment::compile(Patience patience) {
  if (compiled_at_ == sequence_.clock()) return true;
  for (const Part& part : parts_) {
    if (!has_changed(part)) continue;
    if (part.fusion) part.fusion->bind(part.group.members, *part.fused_launch);
    for (size_t i = part.first_step; i < part.first_step + part.step_count(); ++i) {
      const jit::Launch& launch = *steps_[i].launch;
      const backends::Variant variant = jit::variant_of(launch);
      is_spoilt_ = part.fusion && !fuser_.waits(patience) && !launch.kernel->has_code_for(variant);
      if (is_spoilt_) return false;
      const absl::StatusOr<const backends::Code*> code =
          launch.kernel->code_for(launch.geometry, variant);
      if (!code.ok() && part.fusion) {
        failures_ += fuser_.record_failure(part.group, code.status(), nullptr) ? 1 : 0;
        is_spoilt_ = true;
        return false;
      }
      if (!code.ok()) {
        fail(code_of(code.status()), "cannot submit '", launch.kernel->ir.name,
             "': ", code.status().message());
      }
      dispatches_[i].code = *code;
      dispatches_[i].geometry = launch.geometry;
      is_packed_ = steps_[i].is_packed = false;
    }
  }
  compiled_at_ = sequence_.clock();
  return true;
}

void Segment::compile_members() const {
  for (const uint32_t block : blocks_) {
    const jit::Launch& launch = sequence_[block].launch;
    launch.kernel->code_for(launch.geometry, jit::variant_of(launch)).IgnoreError();
  }
}

absl::Status Segment::make_ready(Executor& executor) {
  for (const uint32_t slot : stored_slots_) {
    if (absl::Status status = executor.provide(sequence_.slot(slot)); !status.ok()) return status;
  }
  if (std::exchange(is_packed_, true)) return absl::OkStatus();
  for (Step& step : steps_) {
    if (!std::exchange(step.is_packed, true)) pack(*step.launch, step.parameters, step.bindings);
  }
  return absl::OkStatus();
}

void Segment::record(Executor& executor) {
  submits_until_recording_ = kSubmitsBetweenRecordings;
  recording_ = nullptr;
  if (std::unique_ptr<backends::Recording> made = executor.stream().record(dispatches_)) {
    // Its code and its device must outlive it.
    recording_ = {made.release(), [kept = necessities_](backends::Recording* old) { delete old; }};
  }
}

absl::Status Segment::prepare(QueueState& queue) {
  is_on_trial_ = false;  // Its caller wants steady latency.
  if (steps_.empty()) return absl::OkStatus();
  return queue.take_turn({}, [&](QueueState::Turn& turn) {
    absl::Status status = make_ready(turn.executor());
    if (status.ok() && !recording_) record(turn.executor());
    return status;
  });
}

absl::Status Segment::submit(QueueState& queue) {
  if (steps_.empty()) return absl::OkStatus();
  for (size_t i = 0; i < bound_slots_.size(); ++i)
    uses_[i].view = sequence_.slot(bound_slots_[i]).unowned();
  return queue.take_turn(uses_, [&](QueueState::Turn& turn) {
    Executor& executor = turn.executor();
    if (absl::Status status = make_ready(executor); !status.ok()) return status;
    if (fuser_.verifies()) is_on_trial_ |= std::ranges::any_of(parts_, &Part::awaits_verification);
    if (!is_on_trial_ && (recording_ ? recording_->is_worn_out() : submits_until_recording_-- == 0))
      record(executor);
    issue(turn);
    // Only now, because making storage can end a batch.
    executor.hold(necessities_);
    for (size_t i = 0; !executor.is_synchronous() && i < steps_.size(); ++i)
      executor.suspect(steps_[i].launch->kernel->ir.name);
    for (const uint32_t slot : bound_slots_) executor.hold(sequence_.slot(slot).storage);
    executor.count_step(steps_.size() - 1);
    return absl::OkStatus();
  });
}

void Segment::issue(QueueState::Turn& turn) {
  QueueStatistics& counts = turn.statistics();
  counts.submitted += blocks_.size();
  if (is_on_trial_) return issue_on_trial(turn);
  const policy::Span span("submit", "submission");
  counts.issued += steps_.size();
  counts.fused += fused_count_;
  size_t done = 0;
  if (recording_) {
    const absl::StatusOr<size_t> accepted =
        turn.executor().stream().replay(*recording_, dispatches_);
    turn.executor().hold(recording_);
    if (!accepted.ok()) turn.report("a submission may not have run", accepted.status());
    done = accepted.value_or(steps_.size());
    if (!accepted.ok() || done < steps_.size()) recording_ = nullptr;
  }
  for (; done < steps_.size(); ++done) issue_alone(done, turn);
}

void Segment::issue_on_trial(QueueState::Turn& turn) {
  is_on_trial_ = false;
  for (const Part& part : parts_) {
    if (part.fusion) {
      is_spoilt_ |= !turn.issue(part.group, *part.fusion, *part.fused_launch);
      // In this order, so that a verdict that another queue has just brought in is not missed.
      is_on_trial_ |= part.is_on_trial();
      is_spoilt_ |= part.has_lost();
      continue;
    }
    turn.statistics().issued += part.step_count();
    for (size_t i = 0; i < part.step_count(); ++i) issue_alone(part.first_step + i, turn);
  }
}

void Segment::issue_alone(size_t step, QueueState::Turn& turn) {
  const absl::Status status = turn.executor().stream().submit(dispatches_[step]);
  if (status.ok()) return;
  QueueStatistics& counts = turn.statistics();
  --counts.issued;
  const Part& part = parts_[steps_[step].part];
  if (!part.fusion) return turn.report_refusal(*steps_[step].launch, status);
  --counts.fused;
  ++counts.fallbacks;
  is_spoilt_ = true;
  fuser_.record_failure(part.group, status, turn.log());
  for (const jit::Launch* member : part.group.members) turn.issue(*member);
}

}  // namespace sarek::detail
