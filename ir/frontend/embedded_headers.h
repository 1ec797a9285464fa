// Headers that kernels see. The build embeds them, so that the library needs no files of its own.
#pragma once

#include <span>
#include <string>

namespace sarek::ir::frontend {

struct EmbeddedHeader {
  const char* name;
  const char* text;
};

// The files of headers/, and Clang's opencl-c-base.h.
std::span<const EmbeddedHeader> embedded_files();
// Further names under which sources include those, or find nothing that the prelude lacks.
std::span<const EmbeddedHeader> header_aliases();

// Whether it is one of C's, or of NVIDIA's toolkit.
bool is_well_known_header(const std::string& name);
// Whether it is one of the toolkit's, and has code for kernels.
bool is_device_library(const std::string& name);

}  // namespace sarek::ir::frontend
