#include "jit/fusion/fuser.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/fusion/stored_formulas.h"
#include "policy/trace.h"

namespace sarek::jit {
namespace {

using Offer = Fuser::Offer;

constexpr const char* kFailed = "the fused kernel failed, so its members run as submitted: ";

CacheKey fusion_key(const Verdict& verdict, const DeadStores& dead) {
  CacheKey key = {verdict.id};
  for (const Argument& store : dead) key.push_back(uint64_t{store.member} << 32 | store.index);
  return key;
}

std::string disk_key(const Engine& engine, const Verdict& verdict, const DeadStores& dead) {
  return verdict.digest.empty() ? ""
                                : engine.key_for({"fusion", verdict.digest, write_entry(dead)});
}

// Stops at the first for which `function` gives false.
bool all_fused_launches(const Fusion& fusion, Members members,
                        absl::FunctionRef<bool(const Launch&)> function) {
  return std::ranges::all_of(fusion.parts, [&](const Fusion::Part& part) {
    if (!part.kernel) return true;
    Launch launch;
    part.bind(members, launch);
    return function(launch);
  });
}

Offer offer_of(std::shared_ptr<const Fusion> fusion) {
  if (!fusion->parts.empty()) return {Offer::Kind::kReady, std::move(fusion)};
  return {Offer::Kind::kRefused, nullptr,
          "recomputing many elements for each thread pays only if they need not be stored too",
          false,
          "If nothing else reads the buffer between them, free or discard it before the next wait"};
}

bool has_code(const Fusion& fusion, Members members, bool on_disk) {
  return all_fused_launches(fusion, members, [&](const Launch& launch) {
    return on_disk ? launch.kernel->load_code_for(variant_of(launch))
                   : launch.kernel->has_code_for(variant_of(launch));
  });
}

}  // namespace

// Under a grant the results depend on what is fused, so timing must decide nothing.
Fuser::Fuser(std::shared_ptr<Engine> engine, policy::Policy& policy, policy::Backend chosen,
             policy::Compilation compilation)
    : backend(std::move(chosen)),
      is_in_background(compilation == policy::Compilation::kBackground && !backend.contracts),
      keeps_stores(policy.environment().disables(policy::Item::kTemporaries)),
      may_tile(engine->info().tiling && !policy.environment().disables(policy::Item::kTiling)),
      policy_(policy),
      kernels_(std::move(engine)),
      verdicts(*kernels_.engine, policy.environment().disabled_items()),
      trials(*kernels_.engine),
      tiler(kernels_.engine->info(), is_in_background ? &trials : nullptr),
      remedies(*this, kernels_.engine, policy.environment()) {}

policy::Permission Fuser::permission(const Kernel& first, const Kernel& second) const {
  return policy_.decide_pair(backend, {first.policy_id, first.ir.name},
                             {second.policy_id, second.ir.name});
}

VerdictPtr Fuser::prove(std::optional<RuleSelection>& rules,
                        const VerdictCache::Question& question) {
  const auto& [chain, members, may_share] = question;
  const policy::Span span("prove", members.back()->kernel->ir.name);
  const auto start = std::chrono::steady_clock::now();
  if (!rules) rules.emplace(kernels_, policy_.environment());
  ++kernels_.engine->proofs;
  auto [finding, guard] =
      rules->join(chain.empty() ? nullptr : chain.back().get(), members, may_share);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  budget.charge_proof(members, time.count());
  return verdicts.insert(question, std::move(finding), std::move(guard));
}

void Fuser::post_moving_proof(const FusionGroup& group, Worker::Priority priority) {
  CacheKey key = kernel_ids(group.members);
  key.insert(key.begin(), {0, 0});  // No verdict's id.
  worker.post(key, priority, [&] {
    return [this, snapshot = GroupSnapshot(group)] {
      using Kind = GroupBuilder::Outcome::Kind;
      const FusionGroup wanted = snapshot.group();
      for (Kind last = Kind::kRestart; last == Kind::kRestart;) {
        GroupBuilder builder(*this, *wanted.members.front());
        last = Kind::kJoined;
        for (size_t i = 1; i < wanted.members.size() && last == Kind::kJoined; ++i) {
          const Launch& next = *wanted.members[i];
          std::optional<GroupBuilder::Outcome> outcome = builder.look_up(next);
          if (outcome->is_miss()) outcome = builder.load(next);
          last = outcome ? outcome->kind : builder.prove(next).kind;
        }
      }
    };
  });
}

bool Fuser::restore_clusters(FusionGroup& group) {
  auto& chain = group.verdicts;
  if (chain.empty() || !chain.back()->lacks_clusters()) return false;
  std::optional<RuleSelection> rules;
  for (size_t link = 0; link < chain.size(); ++link) {
    if (!chain[link]->lacks_clusters()) continue;
    chain[link] = prove(rules, {std::span(chain).first(link),
                                Members(group.members).first(link + 2), chain[link]->may_share()});
    if (chain[link]->joins) continue;
    chain.resize(link);
    group.members.resize(link + 1);
  }
  return true;
}

std::optional<Offer> Fuser::earlier_failure(Members members) {
  const MutexLock lock(mutex_);
  Failure* failure = failures_.empty() ? nullptr : failures_.find(kernel_ids(members));
  if (failure == nullptr) return std::nullopt;
  return Offer{Offer::Kind::kRefused, nullptr, kFailed + failure->cause,
               !std::exchange(failure->is_known, true)};
}

std::shared_ptr<const Fusion> Fuser::find(const FusionGroup& group, const DeadStores& dead,
                                          bool on_disk) {
  const Verdict& verdict = *group.verdicts.back();
  if (const MutexLock lock(mutex_); const auto* known = fusions_.find(fusion_key(verdict, dead)))
    return *known;
  if (!on_disk) return nullptr;
  const std::optional<std::string> entry =
      kernels_.engine->recall(disk_key(*kernels_.engine, verdict, dead));
  std::shared_ptr<const Fusion> fusion = entry ? restore_fusion(kernels_, *entry) : nullptr;
  if (fusion) keep(group, dead, fusion);
  return fusion;
}

void Fuser::keep(const FusionGroup& group, const DeadStores& dead,
                 const std::shared_ptr<const Fusion>& fusion) {
  MutexLock lock(mutex_);
  fusions_.insert(fusion_key(*group.verdicts.back(), dead), fusion);
  const std::function<void(const Launch&)> observer = observer_;
  lock.unlock();
  if (!observer) return;
  all_fused_launches(*fusion, group.members, [&](const Launch& launch) {
    observer(launch);
    return true;
  });
}

// A new fusion is kept only after its build, so that nobody takes it while that is under way: a
// driver may need more than the variant's code for a launch.
absl::StatusOr<std::shared_ptr<const Fusion>> Fuser::build(const FusionGroup& group,
                                                           const DeadStores& dead,
                                                           std::shared_ptr<const Fusion> known) {
  const Verdict& verdict = *group.verdicts.back();
  std::shared_ptr<const Fusion> fusion = known;
  if (!known) {
    const policy::Span span("fuse", group.members.front()->kernel->ir.name);
    fusion = make_fusion(kernels_, verdict, group.members, dead);
  }
  absl::Status status;
  all_fused_launches(*fusion, group.members, [&](const Launch& launch) {
    status = launch.kernel->code_for(launch.geometry, variant_of(launch)).status();
    return status.ok();
  });
  if (!known) keep(group, dead, fusion);
  if (!status.ok()) return status;
  if (!known && !verdict.digest.empty())
    kernels_.engine->keep(disk_key(*kernels_.engine, verdict, dead), store_fusion(*fusion));
  return fusion;
}

void Fuser::build_in_background(FusionGroup group, const DeadStores& dead) {
  const size_t count = group.members.size();
  std::shared_ptr<const Fusion> known = find(group, dead, true);
  if (!known && restore_clusters(group) && group.members.size() != count) return;
  const absl::Status status = build(group, dead, std::move(known)).status();
  if (status.ok()) return;
  const MutexLock lock(mutex_);
  failures_.insert(kernel_ids(group.members), {std::string(status.message()), false});
  ++failure_count_;
}

Offer Fuser::fuse(const FusionGroup& group, const DeadStores& dead, Effort effort, double share) {
  if (std::optional<Offer> failure = earlier_failure(group.members)) return *std::move(failure);
  const Verdict& verdict = *group.verdicts.back();
  const bool looks_on_disk = effort == Effort::kWait ||
                             (effort != Effort::kRecall && !worker.has(fusion_key(verdict, dead)));
  std::shared_ptr<const Fusion> fusion = find(group, dead, looks_on_disk);
  if (effort == Effort::kWait) {
    if (FusionGroup copy = group; !fusion && restore_clusters(copy)) return {Offer::Kind::kRestart};
    absl::StatusOr<std::shared_ptr<const Fusion>> built = build(group, dead, std::move(fusion));
    return built.ok() ? offer_of(*std::move(built)) : record_failure(group.members, built.status());
  }
  if (fusion && has_code(*fusion, group.members, looks_on_disk)) return offer_of(std::move(fusion));
  if (effort == Effort::kPost) post_build(group, dead, share);
  return {Offer::Kind::kPending};
}

void Fuser::post_build(const FusionGroup& group, const DeadStores& dead, double share) {
  if (const MutexLock lock(mutex_); failures_.find(kernel_ids(group.members)) != nullptr) return;
  const std::shared_ptr<const Fusion> known = find(group, dead, false);
  if (known && has_code(*known, group.members, false)) return;
  const CacheKey key = fusion_key(*group.verdicts.back(), dead);
  worker.post(key, budget.for_compilation(key, group.members, share), [&] {
    return [this, dead, snapshot = GroupSnapshot(group)] {
      build_in_background(snapshot.group(), dead);
    };
  });
}

// A frozen cache may hold the kernel for other launches.
Offer Fuser::record_failure(Members members, const absl::Status& cause) {
  if (kernels_.engine->is_frozen() && absl::IsNotFound(cause))
    return {Offer::Kind::kRefused, nullptr,
            absl::StrCat("they could be fused, but ", cause.message())};
  const MutexLock lock(mutex_);
  failures_.insert(kernel_ids(members), {std::string(cause.message()), true});
  ++failure_count_;
  return {Offer::Kind::kRefused, nullptr, absl::StrCat(kFailed, cause.message()), true};
}

void Fuser::observe(std::function<void(const Launch&)> observer) {
  const MutexLock lock(mutex_);
  observer_ = std::move(observer);
}

}  // namespace sarek::jit
