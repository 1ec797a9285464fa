#include "jit/fuser.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace sarek::jit {
namespace {

constexpr const char* kRule = "epilogue";
// The other members are copied after each anchor.
constexpr size_t kMaxCopiedStatements = 4000;

policy::KernelRef reference_to(const Launch& launch) {
  return {launch.kernel->id, launch.kernel->ir.name};
}

CacheKey kernel_ids(Members members) {
  CacheKey ids;
  for (const Launch* member : members) ids.push_back(member->kernel->id);
  return ids;
}

policy::Decision pair_decision(const Launch& producer, const Launch& consumer, bool fused,
                               std::string reason) {
  return {{producer.kernel->ir.name, consumer.kernel->ir.name}, fused, kRule, std::move(reason)};
}

void log_failure(Members members, const std::string& cause, Log log) {
  if (log == nullptr) return;
  policy::Decision& decision = log->emplace_back(policy::Decision{
      {}, false, kRule, "the fused kernel failed, so its members run as submitted: " + cause});
  for (const Launch* member : members) decision.kernels.push_back(member->kernel->ir.name);
}

const EpiloguePlan& plan_of(const Verdict& verdict) {
  return *verdict.plan;  // A group holds no refusals.
}

void log_fusion(const Group& group, const RemovedStores& removed, Log log) {
  for (size_t i = 0; log != nullptr && i < group.verdicts.size(); ++i) {
    const AccessRef source = plan_of(*group.verdicts[i]).source;
    log->push_back(pair_decision(
        *group.members[source.member], *group.members[i + 1], true,
        absl::StrCat(group.verdicts[i]->reason,
                     removed[source.member][source.access] ? "; that store is removed" : "",
                     group.grants[i].empty() ? "" : "; ", group.grants[i])));
  }
}

ir::Bits scalar_of(const ParameterSource& source, const Group& group) {
  const Launch& member = *group.members[source.member];
  switch (source.kind) {
    case ParameterSource::Kind::kArgument: return member.scalars[source.index];
    case ParameterSource::Kind::kShift:
      return static_cast<ir::Bits>(plan_of(*group.verdicts.back())
                                       .anchors[source.index]
                                       .shift.evaluate(InputsOf{group.members}));
    case ParameterSource::Kind::kGroupSize: return member.geometry.threads[0];
    case ParameterSource::Kind::kGroupCount: return member.geometry.groups[0];
    case ParameterSource::Kind::kThreadCount: return member.geometry.global_size(0);
  }
  return 0;
}

}  // namespace

bool Group::holds(Members launches, bool have_views_changed) const {
  for (size_t i = 0; i < verdicts.size(); ++i) {
    if (!verdicts[i]->holds(launches.first(i + 2), have_views_changed)) return false;
  }
  return !boundary || boundary->holds(launches.first(members.size() + 1), have_views_changed);
}

void FusedKernel::bind(const Group& group, Launch& launch) const {
  if (launch.kernel != kernel) launch.kernel = kernel;
  launch.geometry = group.members.front()->geometry;
  if (launch.views.size() != sources.size()) {
    launch.scalars.resize(sources.size());
    launch.views.resize(sources.size());
  }
  for (size_t id = 0; id < sources.size(); ++id) {
    const ParameterSource& source = sources[id];
    launch.scalars[id] = scalar_of(source, group);
    if (source.kind == ParameterSource::Kind::kArgument)
      launch.views[id] = group.members[source.member]->views[source.index];
  }
}

Fuser::Fuser(std::shared_ptr<Engine> engine, policy::Policy& policy, policy::Backend backend)
    : engine_(std::move(engine)), policy_(policy), backend_(std::move(backend)) {}

std::string Fuser::obstacle(const Kernel& previous, const Kernel& next) const {
  for (const Kernel* kernel : {&previous, &next}) {
    if (kernel->ir.native) return absl::StrCat(kernel->ir.name, " is passed through untouched");
  }
  if (!engine_->defects().cuts_loops || !next.features.loop) return "";
  return absl::StrCat(next.ir.name, " has a loop (", next.ir.place(*next.features.loop),
                      "), and this driver limits the iterations of all loops in a kernel together");
}

bool Fuser::fits(Members members, const EpiloguePlan& plan) const {
  constexpr size_t kAddedBytes = 24;  // A member's own geometry, and padding.
  size_t parameter_bytes = 8 * plan.anchors.size();
  size_t statements = 0;
  uint64_t private_bytes = 0;
  for (const Launch* member : members) {
    parameter_bytes += member->kernel->parameter_bytes + kAddedBytes;
    private_bytes += member->kernel->ir.static_bytes(ir::AddressSpace::kPrivate);
    if (member != members.front())
      statements += member->kernel->statement_count * plan.anchors.size();
  }
  const backends::Limits& limits = engine_->info().limits;
  return members.size() <= kMaxMembers && statements <= kMaxCopiedStatements &&
         parameter_bytes <= limits.parameter_bytes && private_bytes <= limits.private_bytes;
}

Group Fuser::next_group(Members launches, bool explains) {
  Group group{{launches.front()}, {}, {}, nullptr, std::nullopt};
  // Both are kept while the chain grows, for what they remember.
  std::optional<ir::affine::Tracker> tracker;
  std::vector<ir::affine::Prover> provers;
  for (size_t count = 2; count <= launches.size(); ++count) {
    const Members members = launches.first(count);
    const Launch& previous = *members[count - 2];
    const Launch& next = *members.back();
    const auto refuse = [&](const std::string& reason) {
      if (explains) group.refusal = pair_decision(previous, next, false, reason);
      return std::move(group);
    };

    // A chain holds a grant if all its neighbouring pairs do.
    policy::Permission permission =
        policy_.decide_pair(backend_, reference_to(previous), reference_to(next));
    if (!permission.allowed) return refuse(permission.reason);
    if (const std::string why = obstacle(*previous.kernel, *next.kernel); !why.empty())
      return refuse(why);

    std::shared_ptr<const Verdict> verdict = verdicts_.find(group.verdicts, members);
    if (!verdict) {
      if (!tracker) tracker.emplace();
      for (const Launch* member : members.subspan(provers.size())) {
        provers.emplace_back(
            member->kernel->ir,
            ir::affine::Launch(member->geometry, member->scalars, &*tracker, provers.size()));
      }
      ++engine_->proofs;
      EpilogueVerdict proved = prove_epilogue(members, provers, *tracker);
      if (proved.plan && !fits(members, *proved.plan)) {
        proved = {std::nullopt,
                  "the fused kernel would have too many members, statements or parameters"};
      }
      verdict = verdicts_.insert(group.verdicts, members, std::move(proved), tracker->condition());
    }
    if (!verdict->plan) {
      group.boundary = std::move(verdict);
      return refuse(group.boundary->reason);
    }
    group.members.push_back(&next);
    group.verdicts.push_back(std::move(verdict));
    group.grants.push_back(std::move(permission.reason));
  }
  return group;
}

std::shared_ptr<const FusedKernel> Fuser::fused_kernel(Members members, const EpiloguePlan& plan,
                                                       const RemovedStores& removed) {
  const CacheKey key = epilogue_key(members, plan, removed);
  const std::scoped_lock lock(mutex_);
  if (const auto* cached = kernels_.find(key)) return *cached;
  FusedIr fused = fuse_epilogue(members, plan, removed);
  if (observer_) observer_(fused.kernel);
  return kernels_.insert(key, std::make_shared<const FusedKernel>(FusedKernel{
                                  std::make_shared<Kernel>(engine_, std::move(fused.kernel)),
                                  std::move(fused.sources)}));
}

std::shared_ptr<const FusedKernel> Fuser::fuse(const Group& group,
                                               absl::FunctionRef<bool(size_t, ir::VarId)> is_dead,
                                               Log log) {
  const Members members = group.members;
  {
    const std::scoped_lock lock(mutex_);
    if (const std::string* cause =
            failures_.empty() ? nullptr : failures_.find(kernel_ids(members))) {
      log_failure(members, *cause, log);
      return nullptr;
    }
  }

  const EpiloguePlan& plan = plan_of(*group.verdicts.back());
  const bool may_remove = !policy_.environment().disables(policy::Item::kTemporaries);
  RemovedStores removed(members.size());
  for (size_t member = 0; member < members.size(); ++member) {
    const std::vector<ir::Access>& accesses = members[member]->kernel->accesses;
    for (size_t i = 0; i < accesses.size(); ++i) {
      const EpiloguePlan::Access& access = plan.members[member].accesses[i];
      removed[member].push_back(
          may_remove &&
          (access.overwritten || (access.unread && is_dead(member, accesses[i].parameter))));
    }
  }

  log_fusion(group, removed, log);
  return fused_kernel(members, plan, removed);
}

void Fuser::observe(std::function<void(const ir::Kernel&)> observer) {
  const std::scoped_lock lock(mutex_);
  observer_ = std::move(observer);
}

void Fuser::record_failure(const Group& group, const absl::Status& cause, Log log) {
  const std::scoped_lock lock(mutex_);
  log_failure(group.members,
              failures_.insert(kernel_ids(group.members), std::string(cause.message())), log);
}

}  // namespace sarek::jit
