// The image: a translation unit's device code, as the compiler driver embeds it in an object file.
// Users keep their objects and programs, so every later release must read what this one writes.
//
// It starts with "SAREKCU1" and the length of the rest, in 8 bytes. The rest is one CBOR map, whose
// keys are the members of tooling::DeviceCode. A reader ignores keys that it does not know.
#pragma once

#include <optional>
#include <string>

#include "runtime/tooling.h"

namespace sarek::cuda {

// The compute capability of every device but "cuda".
inline constexpr int kNominalCapability = 80;

std::string write_image(const tooling::DeviceCode& code);

// Nothing if another compiler made it, or it is damaged.
std::optional<tooling::DeviceCode> read_image(const char* image);

}  // namespace sarek::cuda
