#include "runtime/schedule/window.h"

#include <utility>

#include "runtime/memory/allocation.h"

namespace sarek::detail {
namespace {

// Below this, looking through the window for an overwrite costs more than the store.
constexpr int64_t kBytesWorthASearch = 1 << 20;

bool reads(const jit::Launch& launch, const jit::View& view) {
  for (size_t id = 0; id < launch.views.size(); ++id) {
    if (launch.kernel->uses[id].reads && launch.views[id].overlaps(view)) return true;
  }
  return false;
}

}  // namespace

void Window::push(Discard discard) {
  ++discards_;
  steps_.push_back() = std::move(discard);
  remove_launches(0);
}

void Window::keep_place() {
  if (!empty()) return push(Discard{});
  ++removed_;
}

Window::Launches Window::first_launches(size_t count) const {
  Launches launches;
  for (size_t i = 0; i < steps_.size() && launches.size() < count; ++i) {
    if (const auto* launch = std::get_if<jit::Launch>(&steps_[i])) launches.push_back(launch);
  }
  return launches;
}

void Window::remove_launches(uint64_t places) {
  // A launch that has moved past others keeps its place until they have left.
  for (size_t i = 0; places != 0; ++i) {
    if (std::holds_alternative<Discard>(steps_[i])) continue;
    if ((places & 1) != 0) {
      steps_[i].emplace<Discard>();
      ++discards_;
    }
    places >>= 1;
  }
  for (; !steps_.empty() && std::holds_alternative<Discard>(steps_[0]); ++removed_) {
    --discards_;
    std::get<Discard>(steps_[0]).view = {};
    steps_.pop_front();
  }
}

// Another queue cannot have a reader pending: before it accepts one, it makes this queue issue.
bool Window::is_dead(const jit::Launch& writer, ir::VarId parameter, size_t member,
                     uint64_t places) const {
  const jit::View& view = writer.views[parameter];
  if (!view.storage || Allocation::of(view).is_exported()) return false;
  const bool released = Allocation::of(view).is_released();
  const bool is_large = view.bytes.end - view.bytes.begin >= kBytesWorthASearch;
  if (!released && discards_ == 0 && !is_large) return false;
  size_t members = 0;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (const auto* launch = std::get_if<jit::Launch>(&step)) {
      const bool is_member = (places & 1) != 0;
      places >>= 1;
      members += is_member ? 1 : 0;
      if (is_member) continue;
      if (reads(*launch, view)) return false;
      if (is_large && members > member &&
          writer.kernel->repeats.overwrites(*launch, writer, parameter))
        return true;
      continue;
    }
    const jit::View& discarded = std::get<Discard>(step).view;
    if (members > member && discarded.storage == view.storage &&
        discarded.bytes.contains(view.bytes))
      return true;
  }
  return released;
}

}  // namespace sarek::detail
