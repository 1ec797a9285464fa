#include "backends/target.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ir/analysis/convergence.h"
#include "ir/analysis/requirements.h"

namespace sarek::backends {
namespace {

// Null if the kernel does not need it.
const char* name_if_needed(const ir::Kernel& kernel, Capability capability) {
  const auto width = [&](ir::Width which) {
    return ir::uses(kernel, which) ? ir::name_of(which) : nullptr;
  };
  switch (capability) {
    case Capability::kFloat64: return width(ir::Width::kFloat64);
    case Capability::kFloat16: return width(ir::Width::kFloat16);
    case Capability::kInt64: return width(ir::Width::kInt64);
    case Capability::kInt64Atomics:
      return ir::uses_64_bit_atomics(kernel) ? "64-bit atomics" : nullptr;
    case Capability::kByteAccess:
      return ir::accesses_buffers_by(kernel, 1) ? "8-bit access to buffers" : nullptr;
    case Capability::kShortAccess:
      return ir::accesses_buffers_by(kernel, 2) ? "16-bit access to buffers" : nullptr;
    case Capability::kAddresses:
      return ir::Features(kernel).unknown_pointer ? "pointers in memory" : nullptr;
  }
  return nullptr;
}

}  // namespace

absl::Status check_capabilities(const ir::Kernel& kernel, const TargetInfo& info) {
  for (const MissingFeature& missing : info.missing_features) {
    if (const char* name = name_if_needed(kernel, missing.capability)) {
      return absl::UnimplementedError(absl::StrCat("it needs ", name, ", and this '", info.backend,
                                                   "' device lacks ", missing.driver_name));
    }
  }
  for (const ir::MatrixConfiguration& needed : ir::matrix_configurations(kernel)) {
    if (std::ranges::count(info.matrices, needed) != 0) continue;
    return absl::UnimplementedError(absl::StrCat(
        "it multiplies matrices of ", needed.describe(), ", and this '", info.backend,
        "' device lacks ", info.matrices.empty() ? "cooperative matrices" : "that configuration"));
  }
  if (info.is_nvidia) return absl::OkStatus();
  if (ir::uses_assembly(kernel)) {
    ir::Location place;
    // The innermost statement comes last.
    ir::for_each<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
      if (ir::uses_assembly(stmt)) place = stmt.location;
    });
    return absl::UnimplementedError(absl::StrCat("it has inline PTX, which needs 'cuda' and not '",
                                                 info.backend, "', at ", kernel.place(place)));
  }
  if (const auto split = ir::contains<ir::Warp>(kernel)
                             ? ir::Convergence(kernel, {ir::kWarpSize, 1, 1}).split
                             : std::nullopt) {
    return absl::UnimplementedError(absl::StrCat(
        "the lanes of a warp may take both arms of a branch, and wait for each other there (",
        kernel.place(*split), "), which '", info.backend, "' cannot emulate"));
  }
  return absl::OkStatus();
}

absl::Status compile_error(bool is_native, const absl::Status& failure, absl::string_view log) {
  const bool is_malformed = is_native && absl::IsInternal(failure);
  return {is_malformed ? absl::StatusCode::kDataLoss : failure.code(),
          absl::StrCat(failure.message(), "\n", absl::StripAsciiWhitespace(log))};
}

absl::Status refuse_waiting_loop(const ir::Kernel& kernel, const ir::Features& features,
                                 const TargetInfo& info) {
  if (!features.waiting_loop) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat(kernel.place(*features.waiting_loop), ": kernel '", kernel.name,
                   "' spins until another thread acts. This ", info.backend,
                   " device runs threads in lockstep or in turn, so that could hang; the ",
                   "interpreter can run it"));
}

}  // namespace sarek::backends
