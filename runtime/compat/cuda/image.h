// The image: device code, as the compiler driver embeds it in an object file. Users keep their
// objects and programs, so every later release must read what this one writes.
//
// It starts with "SAREKCU1" and the length of the rest, in 8 bytes. The rest is one CBOR map, with
// the members of Image that image.cc lists. A reader ignores keys that it does not know, and has a
// default for each that is newer than the format.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tooling.h"

namespace sarek::cuda {

// The compute capability of every device but "cuda".
inline constexpr int kNominalCapability = 80;

// A unit's own has that unit alone. Its source is there only if it is needed again: by the link, or
// by a device's own compiler for a kernel that could not be lowered.
struct Image {
  tooling::DeviceCode code;
  // For each unit that is relocatable: a name by which a linked image replaces the unit's own.
  std::vector<std::string> unit_ids;
};

std::string write_image(const Image& image);

// Nothing if another compiler made it, or it is damaged. It ends within `room` bytes.
std::optional<Image> read_image(const char* start, size_t room = SIZE_MAX);

// All that are in the bytes of an object file or an archive.
std::vector<Image> find_images(std::string_view file);

}  // namespace sarek::cuda
