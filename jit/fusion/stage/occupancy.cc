#include "jit/fusion/stage/occupancy.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "jit/fusion/stage/cost.h"
#include "jit/fusion/stage/registers.h"

namespace sarek::jit {
namespace {

// NVIDIA's, since 2014. AMD's are no smaller.
constexpr size_t kRegistersPerThread = 255;
constexpr size_t kRegistersPerMultiprocessor = 65536;
constexpr size_t kRegistersWhenFull = 32;
// What a compiler may well save of the estimate. A trial can drop a fusion that loses, but nothing
// brings back one that was refused.
constexpr size_t kDoubtfulRegisters = 16;

// A group that is alone is always resident, as far as it runs at all.
uint64_t resident_threads(const backends::TargetInfo& target, const ir::Extents& group,
                          uint64_t shared_bytes, size_t registers) {
  const auto threads = static_cast<uint64_t>(ir::product(group));
  const uint64_t lanes = (threads + ir::kWarpSize - 1) / ir::kWarpSize * ir::kWarpSize;
  const uint64_t groups =
      std::min({target.multiprocessor.threads / lanes,
                target.multiprocessor.shared_bytes / std::max<uint64_t>(shared_bytes, 1),
                kRegistersPerMultiprocessor / (lanes * std::max<size_t>(registers, 1))});
  return std::max<uint64_t>(groups, 1) * threads;
}

// Of the members alone.
struct MemberNeeds {
  MemberNeeds(const backends::TargetInfo& target, Members members, uint64_t which) {
    for (; which != 0; which &= which - 1) {
      const Launch& member = *members[std::countr_zero(which)];
      const size_t own = estimate_registers(member.kernel->ir);
      heaviest = std::max(heaviest, own);
      at_worst += own + 2 * member.kernel->accesses.size();
      // One group fills no multiprocessor either way, so it sets no standard.
      if (ir::product(member.geometry.groups) == 1) continue;
      const uint64_t threads = resident_threads(target, member.geometry.threads,
                                                member.kernel->static_shared_bytes, own);
      resident = resident == 0 ? threads : std::min(resident, threads);
    }
  }

  size_t heaviest = 0;    // In registers.
  size_t at_worst = 0;    // All are live at once, and each access keeps its value.
  uint64_t resident = 0;  // The fewest threads.
};

}  // namespace

std::string object_to_occupancy(ProofContext& proof, const Stage& stage) {
  const backends::TargetInfo& target = proof.lazy_kernels.engine->info();
  if (!target.is_gpu || std::has_single_bit(stage.members)) return "";
  const MemberNeeds members(target, proof.members, stage.members);
  const auto resident = [&](uint64_t shared_bytes, size_t registers) {
    return resident_threads(target, stage.threads, shared_bytes,
                            registers - std::min(registers, kDoubtfulRegisters));
  };
  // The size comes last, since asking for it narrows the verdict's guard.
  const auto crowds = [&](uint64_t threads) {
    return 3 * threads <= 2 * std::min(members.resident, resident(0, 0)) && !is_small(proof, stage);
  };
  const auto objection = [&](const char* what, uint64_t threads) {
    return absl::StrCat("its ", what, " would cost parallelism: a multiprocessor would hold ",
                        threads, " threads in place of ", members.resident);
  };
  if (const uint64_t threads = resident(stage.demands.shared_bytes, 0); crowds(threads))
    return objection("shared memory", threads);

  // A member that spills by itself loses nothing more, and most kernels need not be written.
  const size_t available = std::min<size_t>(
      kRegistersPerThread, kRegistersPerMultiprocessor / ir::product(stage.threads));
  const auto spills = [&](size_t needed) {
    return members.heaviest <= available && needed > available;
  };
  if (!spills(members.at_worst) && !crowds(resident(0, members.at_worst))) return "";
  const size_t needed = estimate_registers(stage.kernel().ir);
  if (spills(needed))
    return absl::StrCat("a thread would need about ", needed, " registers, and spill all but ",
                        available);
  return crowds(resident(0, needed)) ? objection("registers", resident(0, needed)) : "";
}

bool leaves_room_for_all(const backends::TargetInfo& target, const ir::Extents& threads,
                         uint64_t shared_bytes) {
  return shared_bytes <= target.multiprocessor.shared_bytes &&
         resident_threads(target, threads, shared_bytes, 0) ==
             resident_threads(target, threads, 0, 0);
}

bool affords_registers(const ir::Kernel& original, const ir::Kernel& rewritten) {
  return estimate_registers(rewritten) <=
         std::max(estimate_registers(original), kRegistersWhenFull + kDoubtfulRegisters);
}

}  // namespace sarek::jit
