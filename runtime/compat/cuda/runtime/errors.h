// Inside the library, a failure is an exception. Each call turns it into CUDA's code, and keeps
// that as the thread's last error.
#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"
#include "runtime/compat/environment.h"

namespace sarek::cuda {

using compat::is_switched_on;

struct Failure : std::runtime_error {
  Failure(cudaError_t its_code, const std::string& cause)
      : std::runtime_error(cause), code(its_code) {}

  cudaError_t code;
};

template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(cudaError_t code, const Pieces&... pieces) {
  throw Failure(code, absl::StrCat(pieces...));
}

// What a pointer argument points to.
template <typename T>
T& given(T* pointer) {
  if (pointer == nullptr) fail(cudaErrorInvalidValue, "a pointer argument is null");
  return *pointer;
}

inline void check_flags(unsigned long long flags, unsigned long long known) {
  if ((flags & ~known) != 0)
    fail(cudaErrorInvalidValue, "Sarek does not know the flags ", flags & ~known);
}

// For the exception that is being handled.
cudaError_t note_exception(const char* call) noexcept;

// The body of each call.
template <typename Body>
cudaError_t serve(const Body& body, const char* call = __builtin_FUNCTION()) noexcept {
  try {
    body();
    return cudaSuccess;
  } catch (...) {
    return note_exception(call);
  }
}

// The error kept a launch from running where CUDA would have run it. Unless the thread asks for its
// last error first, its next wait throws the same.
void note_lost_launch(const std::exception& error);
void report_lost_launch();

}  // namespace sarek::cuda
