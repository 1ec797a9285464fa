#include "backends/cpu/plan/windows.h"

#include <algorithm>
#include <bit>
#include <set>

namespace sarek::backends::cpu {
namespace {

// For each vector of results.
constexpr size_t kWindowsWorthAGather = 8;
constexpr int kWord = 4;

// Several loads cut the span at the same places, so that they share their windows.
Windows::Slice cover(std::vector<int64_t> places, int64_t count, int longest, bool is_shared) {
  const std::set<int64_t> sorted(places.begin(), places.end());
  const auto span = static_cast<uint64_t>(*sorted.rbegin() + 1 - *sorted.begin());
  const auto length = static_cast<int>(
      std::min({std::bit_ceil(span), std::bit_floor<uint64_t>(count), uint64_t{1} * longest}));
  Windows::Slice slice{length, {}, std::move(places)};
  for (const int64_t place : sorted) {
    if (!slice.starts.empty() && place < slice.starts.back() + length) continue;
    const bool is_cut = is_shared && span > sorted.size();
    slice.starts.push_back(std::min(is_cut ? place / length * length : place, count - length));
  }
  return slice;
}

}  // namespace

std::optional<Windows> find_windows(const WindowRequest& request) {
  const auto& [address, size, distances, lanes, running, vector_bytes] = request;
  if (address.is_varying() || running == 0) return std::nullopt;
  std::vector<int64_t> offsets;  // An idle lane takes those of one that runs.
  offsets.reserve(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    offsets.push_back(
        address.offset((running >> lane & 1) != 0 ? lane : std::countr_zero(running)));
  const auto [least, most] = std::ranges::minmax(offsets);
  const auto are_multiples = [&, base = least](int unit) {
    return std::ranges::all_of(offsets, [&](int64_t at) { return (at - base) % unit == 0; });
  };
  if (!are_multiples(size)) return std::nullopt;
  const auto [first, last] = std::ranges::minmax(distances);
  const int64_t extent = last + size - first;
  const int word = size < kWord && extent % kWord == 0 && are_multiples(kWord) ? kWord : size;

  Windows windows{word, least + first, (most - least + extent) / word, extent / word, {}};
  const int width = std::min(lanes, vector_bytes / std::max(word, kWord));
  std::set<int64_t> starts;
  for (const int64_t distance : distances) {
    Windows::Member& member = windows.members.emplace_back();
    member.shift = static_cast<int>(8 * ((distance - first) % word));
    for (int lane = 0; lane < lanes; lane += width) {
      std::vector<int64_t> places;
      for (const int64_t offset : std::span(offsets).subspan(lane, width))
        places.push_back((offset + distance - windows.start) / word);
      member.slices.push_back(
          cover(std::move(places), windows.count, vector_bytes / word, distances.size() > 1));
      starts.insert(member.slices.back().starts.begin(), member.slices.back().starts.end());
    }
  }
  const size_t results = distances.size() * (lanes / width);
  if (starts.size() > results * std::min<size_t>(kWindowsWorthAGather, width)) return std::nullopt;
  return windows;
}

}  // namespace sarek::backends::cpu
