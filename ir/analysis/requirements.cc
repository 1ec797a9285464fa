#include "ir/analysis/requirements.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/analysis/provenance.h"

namespace sarek::ir {

const char* name_of(Width width) {
  switch (width) {
    case Width::kFloat64: return "float64";
    case Width::kFloat16: return "float16";
    case Width::kInt64: return "int64";
  }
  return "";
}

bool has_width(Type type, Width width) {
  switch (width) {
    case Width::kFloat64: return type == kF64;
    case Width::kFloat16: return type == kF16;
    case Width::kInt64: return type == kI64 || type == kU64;
  }
  return false;
}

const char* intrinsic_name(const ExprNode& node) {
  if (node.kind == ExprKind::kOperation) return name_of(node.op());
  return node.kind == ExprKind::kMath ? name_of(node.math()) : nullptr;
}

bool accesses_buffers_by(const Kernel& kernel, int size) {
  const ProvenanceAnalysis provenance(kernel);
  return any_of<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const Expr* address = parts_of(stmt).address;
    if (address == nullptr || (is_misaligned(stmt) ? 1 : accessed_type(stmt).size()) != size)
      return false;
    const Provenance origin = provenance.of(*address);
    return origin.may_be_unknown || !std::ranges::all_of(origin.bases, &Base::is_array);
  });
}

bool uses_64_bit_atomics(const Kernel& kernel) {
  return any_of<Stmt>(kernel, [](const Stmt& stmt) {
    return stmt.is<Atomic>() && accessed_type(stmt).size() == 8;
  });
}

uint32_t dynamic_memory_alignment(const Kernel& kernel) {
  uint32_t alignment = SharedOffset::kUnit;
  for (const Array& array : kernel.arrays) {
    if (array.is_dynamic()) alignment = std::max(alignment, array.alignment);
  }
  return alignment;
}

std::vector<MatrixConfiguration> matrix_configurations(const Kernel& kernel) {
  std::vector<MatrixConfiguration> all;
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const auto* multiply = stmt.as<MatrixMultiply>();
    if (multiply != nullptr && std::ranges::count(all, multiply->configuration) == 0)
      all.push_back(multiply->configuration);
  });
  return all;
}

std::string describe_requirements(const Kernel& kernel) {
  std::vector<std::string> needs;
  for (const Width width : kAllWidths) {
    if (uses(kernel, width)) needs.emplace_back(name_of(width));
  }
  if (uses_atomics(kernel)) needs.emplace_back("atomics");
  if (any_of<Stmt>(kernel.body, meets_warp)) needs.emplace_back("warps");
  for (const MatrixConfiguration& configuration : matrix_configurations(kernel))
    needs.push_back("matrices of " + configuration.describe());
  if (uses_remainder(kernel)) needs.emplace_back("integer remainder");
  if (uses_copysign(kernel)) needs.emplace_back("copysign");
  if (uses_nonfinite_float64(kernel)) needs.emplace_back("non-finite float64 constants");
  for (const Math function : float64_intrinsics(kernel))
    needs.push_back(absl::StrCat("float64 ", name_of(function)));
  return absl::StrJoin(needs, ", ");
}

}  // namespace sarek::ir
