#include "runtime/submission/segment.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backends/host/host_device.h"

namespace sarek::detail {
namespace {

// A recording that has failed may work later, but trying is dear.
constexpr int kSubmitsBetweenRecordings = 64;

}  // namespace

Segment::Segment(const Sequence& sequence, size_t first, size_t end, jit::Log log)
    : sequence_(sequence),
      fuser_(sequence.blueprint.device->fuser),
      first_(first),
      end_(end),
      // A driver's recording pays only for a plan that comes back.
      submits_until_recording_(sequence.blueprint.device->engine->device->is_synchronous() ? 0
                                                                                           : 1) {
  for (size_t block = first; block < end; ++block) {
    if (kernels_.emplace_back(sequence[block].kernel) == nullptr) continue;
    launches_.push_back(&sequence[block].launch);
    blocks_.push_back(block);
    necessities_->push_back(sequence[block].launch.kernel);
  }
  for (size_t next = 0; next < launches_.size(); next += parts_.back().group.members.size())
    add_steps(parts_.emplace_back(group_from(next, log)));
  for (Step& step : steps_) {
    step.parameters.resize(step.launch->kernel->layout.size);
    step.bindings.resize(step.launch->views.size());
    dispatches_.push_back({nullptr, {}, step.parameters, step.bindings});
  }
  list_uses();
}

jit::Members Segment::launches_from(size_t first) const {
  return jit::Members(launches_).subspan(
      first, std::min(jit::Fuser::kLookahead, launches_.size() - first));
}

Segment::Part Segment::group_from(size_t first, jit::Log log) const {
  Part part{first, fuser_.next_group(launches_from(first), log != nullptr), nullptr};
  if (const size_t count = part.group.members.size(); count > 1) {
    const auto is_dead = [&](size_t member, ir::VarId parameter) {
      return sequence_.is_dead(blocks_[first + member], parameter, blocks_[first + count - 1] + 1);
    };
    const backends::DefaultFloatMode mode;  // For folding constants.
    part.fused = fuser_.fuse(part.group, is_dead, log);
  }
  if (part.group.refusal) log->push_back(*part.group.refusal);
  return part;
}

void Segment::add_steps(Part& part) {
  part.first_step = steps_.size();
  const auto needs_storage = [&](size_t member, size_t parameter) {
    const uint32_t slot =
        sequence_.blueprint.steps[blocks_[part.first + member]].uses[parameter].slot;
    if (slot != Blueprint::kNoSlot) stored_slots_.push_back(slot);
  };
  if (part.fused) {
    part.fused_launch = std::make_unique<jit::Launch>();
    part.fused->bind(part.group, *part.fused_launch);
    steps_.push_back({part.fused_launch.get(), parts_.size() - 1});
    necessities_->push_back(part.fused->kernel);
    ++fused_count_;
    for (size_t id = 0; id < part.fused->sources.size(); ++id) {
      const auto [kind, member, index] = part.fused->sources[id];
      if (kind == jit::ParameterSource::Kind::kArgument && part.fused->kernel->uses[id].mentioned)
        needs_storage(member, index);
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
    for (const auto& [slot, reads, writes] : sequence_.blueprint.steps[block].uses) {
      if (slot != Blueprint::kNoSlot) written[slot] |= writes;
    }
  }
  for (const auto& [slot, writes] : written) {
    const bool is_bound = slot < sequence_.blueprint.declared_slots;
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

bool Segment::has_changed(const Part& part, size_t count, uint64_t Sequence::Step::* stamp) const {
  return std::ranges::any_of(std::span(blocks_).subspan(part.first, count), [&](uint32_t block) {
    return sequence_[block].*stamp > compiled_at_;
  });
}

bool Segment::holds(const Part& part) const {
  const size_t count = part.group.members.size() + (part.group.boundary ? 1 : 0);
  return !has_changed(part, count) ||
         part.group.holds(launches_from(part.first),
                          has_changed(part, count, &Sequence::Step::views_changed_at));
}

bool Segment::holds() const {
  if (is_spoilt_) return false;
  return compiled_at_ == sequence_.clock() ||
         (keeps_its_kernels() &&
          std::ranges::all_of(parts_, [&](const Part& part) { return holds(part); }));
}

bool Segment::mend(jit::Log log) {
  if (is_spoilt_ || !keeps_its_kernels()) return false;
  for (Part& part : parts_) {
    if (holds(part)) continue;
    Part fresh = group_from(part.first, log);
    if (fresh.group.members != part.group.members || fresh.fused != part.fused) return false;
    part.group = std::move(fresh.group);
  }
  return true;
}

bool Segment::compile(jit::Log log) {
  if (compiled_at_ == sequence_.clock()) return true;
  for (const Part& part : parts_) {
    const size_t count = part.group.members.size();
    if (!has_changed(part, count)) continue;
    if (part.fused) part.fused->bind(part.group, *part.fused_launch);
    for (size_t i = part.first_step; i < part.first_step + (part.fused ? 1 : count); ++i) {
      const jit::Launch& launch = *steps_[i].launch;
      const absl::StatusOr<const backends::Code*> code =
          launch.kernel->code_for(launch.geometry, jit::facts_of(launch));
      if (!code.ok() && part.fused) {
        fuser_.record_failure(part.group, code.status(), log);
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
  for (const jit::Launch* launch : launches_)
    launch->kernel->code_for(launch->geometry, jit::facts_of(*launch)).IgnoreError();
}

absl::Status Segment::make_ready(Issuer& issuer) {
  for (const uint32_t slot : stored_slots_) {
    if (absl::Status status = issuer.provide(sequence_.slot(slot)); !status.ok()) return status;
  }
  if (std::exchange(is_packed_, true)) return absl::OkStatus();
  for (Step& step : steps_) {
    if (!std::exchange(step.is_packed, true)) pack(*step.launch, step.parameters, step.bindings);
  }
  return absl::OkStatus();
}

void Segment::record(Issuer& issuer) {
  submits_until_recording_ = kSubmitsBetweenRecordings;
  recording_ = nullptr;
  if (std::unique_ptr<backends::Recording> made = issuer.stream().record(dispatches_)) {
    // Its code and its device must outlive it.
    recording_ = {made.release(), [kept = necessities_](backends::Recording* old) { delete old; }};
  }
}

absl::Status Segment::prepare(QueueState& queue) {
  if (steps_.empty()) return absl::OkStatus();
  return queue.take_turn({}, [&](QueueState::Turn& turn) {
    absl::Status status = make_ready(turn.issuer());
    if (status.ok() && !recording_) record(turn.issuer());
    return status;
  });
}

absl::Status Segment::submit(QueueState& queue) {
  if (steps_.empty()) return absl::OkStatus();
  for (size_t i = 0; i < bound_slots_.size(); ++i)
    uses_[i].view = sequence_.slot(bound_slots_[i]).unowned();
  return queue.take_turn(uses_, [&](QueueState::Turn& turn) {
    Issuer& issuer = turn.issuer();
    if (absl::Status status = make_ready(issuer); !status.ok()) return status;
    if (recording_ ? recording_->is_worn_out() : submits_until_recording_-- == 0) record(issuer);
    issue(turn);
    // Only now, because making storage can end a batch.
    issuer.hold(necessities_);
    for (const uint32_t slot : bound_slots_) issuer.hold(sequence_.slot(slot).storage);
    issuer.count_step(steps_.size() - 1);
    return absl::OkStatus();
  });
}

void Segment::issue(QueueState::Turn& turn) {
  QueueStatistics& counts = turn.statistics();
  counts.submitted += launches_.size();
  counts.issued += steps_.size();
  counts.fused += fused_count_;
  size_t done = 0;
  if (recording_) {
    const absl::StatusOr<size_t> accepted = turn.issuer().stream().replay(*recording_, dispatches_);
    turn.issuer().hold(recording_);
    if (!accepted.ok()) turn.report("a submission may not have run", accepted.status());
    done = accepted.value_or(steps_.size());
    if (!accepted.ok() || done < steps_.size()) recording_ = nullptr;
  }
  for (; done < steps_.size(); ++done) issue_alone(done, turn);
}

void Segment::issue_alone(size_t step, QueueState::Turn& turn) {
  const absl::Status status = turn.issuer().stream().submit(dispatches_[step]);
  if (status.ok()) return;
  QueueStatistics& counts = turn.statistics();
  --counts.issued;
  const Part& part = parts_[steps_[step].part];
  if (!part.fused) return turn.report_refusal(*steps_[step].launch, status);
  --counts.fused;
  ++counts.fallbacks;
  is_spoilt_ = true;
  fuser_.record_failure(part.group, status, turn.log());
  for (const jit::Launch* member : part.group.members) turn.issue(*member);
}

}  // namespace sarek::detail
