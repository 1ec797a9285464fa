#include "policy/policy.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace sarek::policy {

Policy& Policy::of_process() {
  static auto* const policy = new Policy(Environment::of_process());
  return *policy;
}

absl::Status Policy::grant(uint64_t scope, Deviation deviation, absl::string_view reason) {
  if (absl::StripAsciiWhitespace(reason).empty()) {
    return absl::InvalidArgumentError("a grant needs a reason, which explanations will quote");
  }
  const MutexLock lock(mutex_);
  if (grants_.try_emplace({scope, deviation}, reason).second) forget_pairs();
  return absl::OkStatus();
}

void Policy::set_backend_enabled(const std::string& backend, bool enabled) {
  const MutexLock lock(mutex_);
  if (enabled ? switched_off_.erase(backend) != 0 : switched_off_.insert(backend).second) {
    forget_pairs();
  }
}

void Policy::keep_unfused(uint64_t kernel) {
  const MutexLock lock(mutex_);
  if (kept_unfused_.insert(kernel).second) forget_pairs();
}

void Policy::forget_pairs() {
  pairs_.clear();
  ++generation_;
}

Permission Policy::decide(const Backend& backend, KernelRef producer, KernelRef consumer) const {
  if (environment_.disables(Item::kWindow))
    return {false, "SAREK_OPT_DISABLE lists 'window'", false};
  if (switched_off_.contains(backend.name)) {
    return {false, absl::StrCat("the program switched fusion off for '", backend.name, "'"), false};
  }
  for (const KernelRef& kernel : {producer, consumer}) {
    if (kept_unfused_.contains(kernel.id))
      return {false, absl::StrCat("the program keeps '", kernel.name, "' from fusing"), false};
  }
  if (environment_.disables(Item::kEpilogue)) return {false, "SAREK_OPT_DISABLE lists 'epilogue'"};
  if (backend.inexact) {
    return {false, absl::StrCat("'", backend.name, "' does not obey its floating-point mode")};
  }
  if (!backend.contracts) return {};

  const std::string need =
      absl::StrCat("'", backend.name, "' contracts as it pleases, which needs the ",
                   "cross-kernel-contraction grant");
  if (environment_.disables(Item::kCrossKernelContraction)) {
    return {false, absl::StrCat(need, ", and SAREK_OPT_DISABLE revokes it")};
  }
  const auto grant_of = [&](uint64_t scope) -> const std::string* {
    mutex_.assert_held();
    const auto found = grants_.find({scope, Deviation::kCrossKernelContraction});
    return found == grants_.end() ? nullptr : &found->second;
  };
  if (const std::string* reason = grant_of(kWholeProcess)) {
    return {true, absl::StrCat("cross-kernel contraction is granted: ", *reason)};
  }
  for (const KernelRef& kernel : {producer, consumer}) {
    if (grant_of(kernel.id) == nullptr) {
      return {false, absl::StrCat(need, ", and '", kernel.name, "' does not hold it")};
    }
  }
  return {true, absl::StrCat("cross-kernel contraction is granted: ", *grant_of(producer.id), "; ",
                             *grant_of(consumer.id))};
}

Permission Policy::decide_pair(const Backend& backend, KernelRef producer, KernelRef consumer) {
  const PairKey key{backend.name, backend.contracts, backend.inexact, producer.id, consumer.id};
  const MutexLock lock(mutex_);
  if (const Permission* known = pairs_.find(key)) return *known;
  ++pairs_decided_;
  return pairs_.insert(key, decide(backend, producer, consumer));
}

bool Policy::available(const Backend& backend) const {
  const MutexLock lock(mutex_);
  const KernelRef any{kWholeProcess, ""};
  return decide(backend, any, any).allowed;
}

uint64_t Policy::pairs_decided() const {
  const MutexLock lock(mutex_);
  return pairs_decided_;
}

}  // namespace sarek::policy
