#include "jit/fusion/fuser.h"

#include <utility>

#include "policy/trace.h"

namespace sarek::jit {
namespace {

void log_unfused(const Group& group, absl::string_view problem, absl::string_view cause, Log log) {
  if (log == nullptr) return;
  policy::Decision& decision = log->emplace_back(
      policy::Decision{{}, false, name_of(group.verdicts.back()->rule), std::string(problem)});
  decision.reason.append(cause.data(), cause.size());
  for (const Launch* member : group.members) decision.kernels.push_back(member->kernel->ir.name);
}

constexpr const char* kFailed = "the fused kernel failed, so its members run as submitted: ";

// A fusion's key is its verdict, and then this for each parameter whose stores are dead.
uint64_t dead_word(size_t member, ir::VarId parameter) { return member << 32 | parameter; }

}  // namespace

// Under a grant the results depend on what is fused, so timing must decide nothing.
Fuser::Fuser(std::shared_ptr<Engine> engine, policy::Policy& policy, policy::Backend backend,
             policy::Compilation compilation)
    : is_frozen_(compilation == policy::Compilation::kFrozen),
      is_in_background_(compilation == policy::Compilation::kBackground && !backend.contracts),
      keeps_stores_(policy.environment().disables(policy::Item::kTemporaries)),
      verifies_(policy.environment().verifies()),
      lazy_kernels_(std::move(engine)),
      grouper_(lazy_kernels_, policy, std::move(backend)) {}

std::optional<Fuser::Offer> Fuser::earlier_failure(const Group& group, Log log) {
  const std::scoped_lock lock(mutex_);
  Failure* failure = failures_.empty() ? nullptr : failures_.find(kernel_ids(group.members));
  if (failure == nullptr) return std::nullopt;
  log_unfused(group, kFailed, failure->cause, log);
  return Offer{.has_just_failed = !std::exchange(failure->is_known, true)};
}

std::shared_ptr<const Fusion> Fuser::find(const CacheKey& key) {
  const std::scoped_lock lock(mutex_);
  const auto* fusion = fusions_.find(key);
  return fusion != nullptr ? *fusion : nullptr;
}

std::shared_ptr<const Fusion> Fuser::make(const CacheKey& key, const Verdict& verdict,
                                          Members members) {
  const policy::Span span("fuse", members.front()->kernel->ir.name);
  Fusion fusion =
      make_fusion(lazy_kernels_, verdict, members, [&](size_t member, ir::VarId parameter) {
        return std::find(key.begin() + 1, key.end(), dead_word(member, parameter)) != key.end();
      });
  if (is_in_background_) fusion.trial = std::make_shared<Trial>();
  if (verifies_) {
    fusion.verification = std::make_shared<Fusion::Verification>();
    for (const uint64_t word : std::span(key).subspan(1))
      fusion.verification->unseen.push_back(
          {static_cast<uint32_t>(word >> 32), static_cast<uint32_t>(word)});
  }
  return std::make_shared<const Fusion>(std::move(fusion));
}

Fuser::Offer Fuser::fuse(const Group& group, IsDead is_dead, Launch& launch, Log log,
                         Patience patience) {
  const Members members = group.members;
  CacheKey key = {group.verdicts.back()->id};
  for (size_t member = 0; !keeps_stores_ && member < members.size(); ++member) {
    const std::vector<Kernel::ParameterUse>& uses = members[member]->kernel->uses;
    for (ir::VarId id = 0; id < uses.size(); ++id) {
      if (uses[id].writes && is_dead(member, id)) key.push_back(dead_word(member, id));
    }
  }

  const uint64_t failures = failure_count_;
  GroupMemo::Entry* const memo = group.memo;
  if (memo != nullptr && memo->fusion && memo->failures == failures &&
      std::ranges::equal(memo->fusion_key, key)) {
    memo->fusion->refresh(members, memo->fused);
    return {memo->fusion, &memo->fused};
  }

  if (const std::optional<Offer> failure = earlier_failure(group, log)) return *failure;
  std::shared_ptr<const Fusion> fusion = find(key);
  const bool is_new = !fusion && waits(patience);
  if (is_new) fusion = make(key, *group.verdicts.back(), members);
  if (fusion) fusion->bind(members, launch, Fusion::Storage::kBorrowed);
  if (!waits(patience) && (!fusion || !fusion->kernel->has_code_for(variant_of(launch)))) {
    compile_in_background(key, group);
    return {.is_pending = true};
  }
  const absl::Status status =
      waits(patience) ? fusion->kernel->code_for(launch.geometry, variant_of(launch)).status()
                      : absl::OkStatus();
  if (is_new) keep(key, fusion);
  if (!status.ok()) return {.has_just_failed = record_failure(group, status, log)};
  if (log != nullptr && fusion->trial && fusion->trial->has_lost()) {
    log_unfused(group, "the fused kernel was timed, and is slower than its members", "", log);
  } else if (log != nullptr) {
    fusion->explain(group, *log);
  }
  if (memo != nullptr) {
    memo->fusion = fusion;
    memo->fused = launch;
    memo->fusion_key.assign(key.begin(), key.end());
    memo->failures = failures;
  }
  return {std::move(fusion), &launch};
}

// A fusion is kept only once it has code, since a driver may need more than a variant for a launch.
void Fuser::keep(const CacheKey& key, const std::shared_ptr<const Fusion>& fusion) {
  const std::scoped_lock lock(mutex_);
  if (observer_) observer_(*fusion->kernel);
  fusions_.insert(key, fusion);
}

void Fuser::compile_in_background(const CacheKey& key, const Group& group) {
  worker_.post(key, [&] {
    return [this, key, verdict = group.verdicts.back(), snapshot = Snapshot(group.members)] {
      const std::vector<const Launch*> members = snapshot.launches();
      const std::shared_ptr<const Fusion> known = find(key);
      const std::shared_ptr<const Fusion> fusion = known ? known : make(key, *verdict, members);
      Launch launch;
      fusion->bind(members, launch);
      const absl::Status status =
          fusion->kernel->code_for(launch.geometry, variant_of(launch)).status();
      if (status.ok()) return known ? void() : keep(key, fusion);
      const std::scoped_lock lock(mutex_);
      failures_.insert(kernel_ids(members), {std::string(status.message()), false});
      ++failure_count_;
    };
  });
}

void Fuser::observe(std::function<void(const Kernel&)> observer) {
  const std::scoped_lock lock(mutex_);
  observer_ = std::move(observer);
}

bool Fuser::record_failure(const Group& group, const absl::Status& cause, Log log) {
  if (is_frozen_ && absl::IsNotFound(cause)) {
    log_unfused(group, "they could be fused, but ", cause.message(), log);
    return false;
  }
  log_unfused(group, kFailed, cause.message(), log);
  const std::scoped_lock lock(mutex_);
  failures_.insert(kernel_ids(group.members), {std::string(cause.message()), true});
  ++failure_count_;
  return true;
}

}  // namespace sarek::jit
