#include "runtime/profile/traffic.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace sarek::detail {

std::vector<int64_t> bytes_through(const jit::Launch& launch) {
  const jit::Kernel& kernel = *launch.kernel;
  std::vector<jit::ByteRange> ranges(launch.views.size());
  kernel.ranges.find(launch, ranges);
  std::vector<int64_t> bytes;
  bytes.reserve(ranges.size());
  for (const jit::ByteRange& range : ranges)
    bytes.push_back(std::max<int64_t>(0, range.touched.end - range.touched.begin));
  if (kernel.features.loop || kernel.ir.native) return bytes;
  // Then an index that comes from memory still picks only one element.
  std::vector<ir::Wide> most(ranges.size());
  for (const ir::Access& access : kernel.accesses)
    most[access.parameter] += launch.geometry.thread_count() * access.type.size();
  for (size_t id = 0; id < bytes.size(); ++id)
    bytes[id] = static_cast<int64_t>(std::min<ir::Wide>(bytes[id], most[id]));
  return bytes;
}

int64_t bytes_moved(const jit::Launch& launch) {
  const std::vector<int64_t> bytes = bytes_through(launch);
  int64_t all = 0;
  for (size_t id = 0; id < bytes.size(); ++id) {
    const jit::Kernel::ParameterUse& use = launch.kernel->uses[id];
    bool is_read_already = false;
    for (size_t earlier = 0; earlier < id; ++earlier)
      is_read_already |= launch.kernel->uses[earlier].reads && bytes[earlier] >= bytes[id] &&
                         launch.views[earlier].contains(launch.views[id]);
    all += (use.reads && !is_read_already ? bytes[id] : 0) + (use.writes ? bytes[id] : 0);
  }
  return all;
}

uint64_t likeness_hash(const jit::Launch& launch) {
  uint64_t hash = absl::HashOf(launch.kernel->id, launch.geometry.groups, launch.geometry.threads);
  for (const jit::View& view : launch.views)
    hash = absl::HashOf(hash, view.bytes.end - view.bytes.begin);
  return hash;
}

}  // namespace sarek::detail
