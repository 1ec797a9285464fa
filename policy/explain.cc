#include "policy/explain.h"

#include <cstdio>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sarek::policy {

std::string Decision::to_string() const {
  return absl::StrCat(fused ? "fused " : "not fused ", absl::StrJoin(kernels, " + "), " (", rule,
                      "): ", reason, remedy.empty() ? "" : ". ", remedy);
}

void Explainer::set_callback(Callback callback) {
  const MutexLock lock(mutex_);
  has_callback_ = static_cast<bool>(callback);
  callback_ = callback ? std::make_shared<const Callback>(std::move(callback)) : nullptr;
  called_back_.clear();
  ++generation_;
}

void Explainer::publish(const Decision& decision) {
  const std::string text = decision.to_string();
  std::shared_ptr<const Callback> callback;
  {
    const MutexLock lock(mutex_);
    if (prints_ && !std::exchange(printed_[text], true))
      std::fprintf(
          stderr, "sarek: %s%s\n", text.c_str(),
          prints_detail_ && !decision.detail.empty() ? ("\n  " + decision.detail).c_str() : "");
    if (callback_ && !std::exchange(called_back_[text], true)) callback = callback_;
  }
  if (callback) (*callback)(decision);
}

}  // namespace sarek::policy
