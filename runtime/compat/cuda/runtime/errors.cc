#include "runtime/compat/cuda/runtime/errors.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

#include "runtime/compat/cuda/runtime/context.h"

namespace sarek::cuda {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
// They outlast cudaGetLastError(), after which a program asks for the text.
thread_local cudaError_t described_error = cudaSuccess;
thread_local const char* description = nullptr;

thread_local cudaError_t lost_launch = cudaSuccess;
thread_local const char* its_cause = nullptr;

const char* text_of(cudaError_t code) {
  switch (code) {
#define SAREK_CASE(name, number, text) \
  case name: return text;
    SAREK_CUDA_ERRORS(SAREK_CASE)
#undef SAREK_CASE
  }
  return "unrecognized error code";
}

// A program may keep the text for good. Null once there are too many.
const char* kept_for_good(std::string text) {
  constexpr size_t kMaxTexts = 1000;
  static auto* const texts = new std::set<std::string>;
  const std::lock_guard lock(table_mutex());
  return texts->size() < kMaxTexts || texts->contains(text)
             ? texts->insert(std::move(text)).first->c_str()
             : nullptr;
}

cudaError_t code_of(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return failure->code;
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return cudaErrorMemoryAllocation;
  const auto* own = dynamic_cast<const Error*>(&error);
  switch (own != nullptr ? own->code() : ErrorCode::kInternal) {
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kNotFound: return cudaErrorInvalidValue;
    case ErrorCode::kCompile: return cudaErrorInvalidKernelImage;
    case ErrorCode::kUnsupported: return cudaErrorNotSupported;
    case ErrorCode::kOutOfMemory: return cudaErrorMemoryAllocation;
    case ErrorCode::kFault: return cudaErrorLaunchFailure;
    case ErrorCode::kInternal: break;
  }
  return cudaErrorUnknown;
}

}  // namespace

void note_lost_launch(const std::exception& error) {
  if (lost_launch != cudaSuccess) return;
  lost_launch = code_of(error);
  its_cause = kept_for_good(error.what());
}

void report_lost_launch() {
  if (lost_launch != cudaSuccess)
    fail(std::exchange(lost_launch, cudaSuccess),
         "an earlier launch did not run: ", absl::NullSafeStringView(its_cause));
}

cudaError_t note_exception(const char* call) noexcept {
  description = nullptr;
  try {
    try {
      throw;
    } catch (const std::exception& error) {
      described_error = last_error = code_of(error);
      if (is_switched_on("SAREK_EXPLAIN"))
        std::fprintf(stderr, "sarek: %s fails: %s\n", call, error.what());
      description = kept_for_good(absl::StrCat(text_of(last_error), ": ", error.what()));
    }
  } catch (const std::bad_alloc&) {
    return last_error;  // It goes without its cause.
  }
  return last_error;
}

}  // namespace sarek::cuda

using sarek::cuda::last_error;

cudaError_t cudaPeekAtLastError() {
  sarek::cuda::lost_launch = cudaSuccess;
  return last_error != cudaSuccess ? last_error : sarek::cuda::sticky_error();
}

cudaError_t cudaGetLastError() {
  const cudaError_t code = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return code;
}

const char* cudaGetErrorName(cudaError_t code) {
  switch (code) {
#define SAREK_CASE(name, number, text) \
  case name: return #name;
    SAREK_CUDA_ERRORS(SAREK_CASE)
#undef SAREK_CASE
  }
  return sarek::cuda::text_of(code);
}

const char* cudaGetErrorString(cudaError_t code) {
  const bool has_cause =
      code == sarek::cuda::described_error && sarek::cuda::description != nullptr;
  return has_cause ? sarek::cuda::description : sarek::cuda::text_of(code);
}
