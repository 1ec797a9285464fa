#include "runtime/api/errors.h"

namespace sarek::detail {

ErrorCode code_of(const absl::Status& status) {
  if (absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status))
    return ErrorCode::kInvalidArgument;
  if (absl::IsDataLoss(status)) return ErrorCode::kCompile;
  if (absl::IsNotFound(status)) return ErrorCode::kNotFound;
  if (absl::IsUnimplemented(status) || absl::IsUnavailable(status) ||
      absl::IsPermissionDenied(status))
    return ErrorCode::kUnsupported;
  if (absl::IsResourceExhausted(status)) return ErrorCode::kOutOfMemory;
  return absl::IsAborted(status) ? ErrorCode::kFault : ErrorCode::kInternal;
}

void check(const absl::Status& status) {
  if (!status.ok()) fail(code_of(status), status.message());
}

}  // namespace sarek::detail
