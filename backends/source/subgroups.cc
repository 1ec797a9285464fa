#include "backends/source/subgroups.h"

#include <utility>

#include "absl/strings/substitute.h"
#include "ir/fold.h"

namespace sarek::backends::source {

uint32_t row_of_subgroups(const ir::Kernel& kernel, const Variant& variant, Subgroups subgroups) {
  // A device's own matrices are multiplied by the whole group, in shared memory.
  if (subgroups.size == 0 || !variant.group_size ||
      !ir::any_of<ir::Stmt>(kernel.body, ir::meets_warp) ||
      ir::contains<ir::MatrixMultiply>(kernel.body))
    return 0;
  const ir::Wide row =
      (ir::product(*variant.group_size) + subgroups.size - 1) / subgroups.size * subgroups.size;
  return row <= subgroups.max_threads ? static_cast<uint32_t>(row) : 0;
}

ir::Kernel lower_warps(ir::Kernel kernel, const Variant& variant, Subgroups subgroups,
                       ir::Products products) {
  if (!variant.group_size || row_of_subgroups(kernel, variant, subgroups) == 0)
    return ir::emulate_warps(std::move(kernel), products);
  return ir::emulate_warps_on_subgroups(std::move(kernel), *variant.group_size, subgroups.size);
}

Text spell(const SubgroupSpelling& spelling, const ir::Warp& node,
           absl::FunctionRef<Text(const ir::Expr&)> print) {
  if (node.op == ir::WarpOp::kSync) return {spelling.sync};
  const std::string value = print(node.operands[1]).code;
  if (node.op == ir::WarpOp::kBallot)
    return {
        absl::Substitute(node.operands[0]->bits() != 0 ? spelling.ballot : spelling.any, value)};
  return {absl::Substitute(spelling.shuffle, value, print(node.operands[2]).within(Binds::kAtom))};
}

}  // namespace sarek::backends::source
