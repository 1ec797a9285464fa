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
  kOutOfMemory,
  kFault,  // A kernel went wrong while it ran.
  kInternal,
};

// Every failure is reported as one of these, and leaves all objects usable.
class SAREK_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace sarek
