// Inside the platform, a failure is an exception. Each call turns it into OpenCL's code.
#pragma once

#include <CL/cl_icd.h>

#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"

namespace sarek::opencl {

struct Failure : std::runtime_error {
  Failure(cl_int its_code, const std::string& cause) : std::runtime_error(cause), code(its_code) {}

  cl_int code;
};

template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(cl_int code, const Pieces&... pieces) {
  throw Failure(code, absl::StrCat(pieces...));
}

inline void require(bool holds, cl_int code, const char* otherwise) {
  if (!holds) fail(code, otherwise);
}

// A list and its length are given together, or not at all.
template <typename T>
void check_list(size_t count, const T* list, cl_int code = CL_INVALID_VALUE) {
  require((count == 0) == (list == nullptr), code,
          "a list is null but has a length, or the reverse");
}

// For the exception that is being handled. SAREK_EXPLAIN prints its cause.
cl_int code_of_exception(const char* call) noexcept;

// The body of each call that returns a code.
template <typename Body>
cl_int serve(const Body& body, const char* call = __builtin_FUNCTION()) noexcept {
  try {
    body();
    return CL_SUCCESS;
  } catch (...) {
    return code_of_exception(call);
  }
}

// The same for one that returns a handle or a pointer. `code` may be null.
template <typename Body>
auto serve(cl_int* code, const Body& body, const char* call = __builtin_FUNCTION()) noexcept {
  decltype(body()) result = nullptr;
  const cl_int outcome = serve([&] { result = body(); }, call);
  if (code != nullptr) *code = outcome;
  return result;
}

}  // namespace sarek::opencl
