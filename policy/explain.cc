#include "policy/explain.h"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sarek::policy {
namespace {

constexpr size_t kMaxRemembered = 1 << 14;

bool is_new(absl::flat_hash_set<std::string>& seen, const std::string& text) {
  if (seen.size() >= kMaxRemembered) seen.clear();
  return seen.insert(text).second;
}

}  // namespace

std::string Decision::to_string() const {
  return absl::StrCat(fused ? "fused " : "not fused ", absl::StrJoin(kernels, " + "), " (", rule,
                      "): ", reason);
}

void Explainer::set_callback(Callback callback) {
  const std::scoped_lock lock(mutex_);
  has_callback_ = static_cast<bool>(callback);
  callback_ = callback ? std::make_shared<const Callback>(std::move(callback)) : nullptr;
  called_back_.clear();
  ++generation_;
}

void Explainer::publish(const Decision& decision) {
  const std::string text = decision.to_string();
  std::shared_ptr<const Callback> callback;
  {
    const std::scoped_lock lock(mutex_);
    if (prints_ && is_new(printed_, text)) std::fprintf(stderr, "sarek: %s\n", text.c_str());
    if (callback_ && is_new(called_back_, text)) callback = callback_;
  }
  if (callback) (*callback)(decision);
}

}  // namespace sarek::policy
