// A fusion in the disk cache: its kernels as IR text, and the way from its members to its launches.
#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "ir/text/text.h"
#include "jit/cache/digest.h"
#include "jit/fusion/fusion.h"
#include "jit/fusion/stage/composition.h"
#include "jit/fusion/stored_formulas.h"

namespace sarek::jit {

struct StoredFusion {
  std::vector<Fusion::Part> parts;
  std::vector<std::string> kernels;  // Each text once.
  std::vector<uint32_t> kernel_of;   // By part, counted from 1.
  std::vector<Argument> saved_loads;
  std::vector<Argument> saved_stores;
};

auto members_of(Fusion::Part& part, EntryFormat /*tag*/) {
  auto& [a, kernel, b, c, d] = part;
  return std::tie(a, b, c, d);
}
auto members_of(StoredFusion& stored, EntryFormat /*tag*/) {
  auto& [a, b, c, d, e] = stored;
  return std::tie(a, b, c, d, e);
}

std::string store_fusion(const Fusion& fusion) {
  StoredFusion stored{fusion.parts, {}, {}, fusion.saved_loads, fusion.saved_stores};
  std::vector<const Kernel*> seen = {nullptr};
  for (const Fusion::Part& part : fusion.parts) {
    stored.kernel_of.push_back(std::ranges::find(seen, part.kernel.get()) - seen.begin());
    if (stored.kernel_of.back() < seen.size()) continue;
    seen.push_back(part.kernel.get());
    stored.kernels.push_back(ir::print(part.kernel->ir));
  }
  return write_entry(stored);
}

std::shared_ptr<const Fusion> restore_fusion(LazyKernels& kernels, const std::string& entry) {
  StoredFusion stored;
  if (!read_entry(entry, stored) || stored.kernel_of.size() != stored.parts.size()) return nullptr;
  std::vector<std::shared_ptr<const Kernel>> loaded = {nullptr};
  for (const std::string& text : stored.kernels) {
    // Fusions for other sizes and buffers often have the same kernel.
    const std::string digest = digest_of({text});
    CacheKey key(1 + digest.size() / sizeof(uint64_t), static_cast<uint64_t>(Writing::kStored));
    std::memcpy(&key[1], digest.data(), digest.size());
    // The text does not say whose variables those are, and code has room for one module's.
    if (absl::StrContains(text, " constant ")) key.push_back(next_id());
    const auto parse = [text] {
      absl::StatusOr<std::vector<ir::Kernel>> parsed = ir::parse(text, "");
      return parsed.ok() && parsed->size() == 1 ? std::move(parsed->front()) : ir::Kernel();
    };
    if (loaded.emplace_back(kernels.find(key, parse)->kernel())->ir.name.empty()) return nullptr;
  }
  auto fusion = std::make_shared<Fusion>();
  fusion->parts = std::move(stored.parts);
  for (size_t part = 0; part < fusion->parts.size(); ++part)
    fusion->parts[part].kernel = loaded.at(stored.kernel_of[part]);
  fusion->saved_loads = std::move(stored.saved_loads);
  fusion->saved_stores = std::move(stored.saved_stores);
  return fusion;
}

}  // namespace sarek::jit
