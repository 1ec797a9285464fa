#include "backends/opencl/opencl_subgroups.h"

namespace sarek::backends::opencl {
namespace {

// The sum is a collective that all threads must meet, as a barrier is. Khronos's ballot would take
// whichever are active.
constexpr source::SubgroupSpelling kIntelSubgroups = {
    .helpers = "#pragma OPENCL EXTENSION cl_intel_subgroups : enable",
    .thread = "(get_sub_group_id() * 32u + get_sub_group_local_id())",
    .sync = "sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    .shuffle = "intel_sub_group_shuffle($0, $1)",
    .ballot = "sub_group_reduce_add((uint)($0) << get_sub_group_local_id())",
    .any = nullptr};

// PTX makes a warp of each 32 threads in the order of their ids.
constexpr source::SubgroupSpelling kPtxSubgroups = {
    .helpers = R"(static inline uint sarek_warp_shuffle(uint value, uint lane) {
  uint result;
  __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(result) : "r"(value), "r"(lane));
  return result;
}
static inline uint sarek_warp_ballot(uint vote) {
  uint result;
  __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }"
                   : "=r"(result) : "r"(vote));
  return result;
})",
    .thread = "(uint)get_local_id(0)",
    .sync = R"(__asm__ volatile("bar.warp.sync -1;" ::: "memory"))",
    .shuffle = "sarek_warp_shuffle($0, $1)",
    .ballot = "sarek_warp_ballot($0)",
    .any = nullptr};

}  // namespace

const source::SubgroupSpelling& spelling_of(SubgroupDialect dialect) {
  return dialect == SubgroupDialect::kIntel ? kIntelSubgroups : kPtxSubgroups;
}

std::string subgroup_attributes(SubgroupDialect dialect, uint32_t row) {
  return absl::StrCat(
      dialect == SubgroupDialect::kIntel ? "__attribute__((intel_reqd_sub_group_size(32)))\n" : "",
      "__attribute__((reqd_work_group_size(", row, ", 1, 1)))\n");
}

}  // namespace sarek::backends::opencl
