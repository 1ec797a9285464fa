#include "runtime/schedule/window.h"

#include <algorithm>
#include <utility>

namespace sarek::detail {
namespace {

// So that a small window gives up no more than it must.
constexpr size_t kLeastKept = 8;

uint64_t content_of(const Command& command) {
  if (command.kind != Command::Kind::kLaunch) return 0;
  return command.launch.kernel->statement_count;
}

}  // namespace

void Window::push(Command&& command) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Command>());
  command.content = content_of(command);
  *spare_.back() = std::move(command);
  pending_.push_back(std::move(spare_.back()));
  spare_.pop_back();
}

size_t Window::count_through(uint64_t position) const {
  if (empty() || pending_.back()->position <= position) return size();
  return std::ranges::upper_bound(pending_, position, {}, &Command::position) - pending_.begin();
}

bool Window::holds(uint64_t position) const {
  const size_t count = count_through(position);
  return count != 0 && pending_[count - 1]->position == position;
}

void Window::cancel(uint64_t position) {
  if (holds(position))
    *pending_[count_through(position) - 1] = {.kind = Command::Kind::kNothing,
                                              .position = position};
}

void Window::list(size_t count, std::vector<Command*>& commands) const {
  commands.clear();
  for (size_t index = 0; index < std::min(count, size()); ++index) {
    const bool is_submission = pending_[index]->kind == Command::Kind::kSubmission;
    if (index == 0 || !is_submission) commands.push_back(pending_[index].get());
    if (is_submission) break;
  }
}

void Window::remove_issued(size_t count, absl::FunctionRef<void(Command&)> on_removal) {
  size_t kept = 0;
  for (size_t index = 0; index < count; ++index) {
    if (!pending_[index]->is_issued) {
      std::swap(pending_[kept++], pending_[index]);
      continue;
    }
    if (pending_[index]->completion) on_removal(*pending_[index]);
    spare_.push_back(std::move(pending_[index]));
  }
  pending_.erase(pending_.begin() + kept, pending_.begin() + count);
}

uint64_t Window::overflow_through(size_t capacity) const {
  const size_t most = size() - std::max(capacity / 4, std::min<size_t>(capacity, kLeastKept));
  size_t best = most - 1;
  uint64_t best_hash = UINT64_MAX;
  for (size_t last = most - 1; last + 1 + capacity / 2 >= size() && last > 0; --last) {
    const uint64_t hash =
        (pending_[last - 1]->content * 65537 + pending_[last]->content) * 0x9e3779b97f4a7c15;
    if (hash < best_hash) std::tie(best, best_hash) = std::pair(last, hash);
  }
  return pending_[best]->position;
}

}  // namespace sarek::detail
