#pragma once

#include <stdexcept>
#include <string>

#define SAREK_API __attribute__((visibility("default")))

namespace sarek {

enum class ErrorCode {
  kInvalidArgument,  // A call's arguments are wrong. The call did nothing.
  kNotFound,         // No such device, file or kernel.
  kCompile,          // A source or IR text is malformed.
  kUnsupported,      // Valid, but beyond Sarek or the device.
  kOutOfMemory,      // An allocation failed.
  kFault,            // A kernel went wrong while it ran, or a host event failed.
  kInternal,  // A bug in Sarek, another error from a driver, or an exception from a callback.
};

// Every failure is thrown as an Error, and leaves all objects usable. Only the host's own heap may
// throw std::bad_alloc instead. Besides the codes that its comment names, a call throws
// kInvalidArgument for a handle that was moved from or that belongs to another device, and may
// throw kOutOfMemory or kInternal.
class SAREK_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace sarek
