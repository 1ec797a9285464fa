// Headers that a loaded source sees. The build embeds them, so that the library needs no files of
// its own.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sarek::ir::frontend {

// These exist only in the file system that Clang is given.
inline constexpr const char* kEmbeddedRoot = "/sarek-headers/";
// The headers of the compiler driver's toolkit.
inline constexpr const char* kBuiltInFolder = "/sarek-headers/built-in/";
// They precede those where the machine's headers are not used. OpenCL's are here, too.
inline constexpr const char* kStandInFolder = "/sarek-headers/stand-ins/";
// For what neither Sarek nor the machine has.
inline constexpr const char* kLastResortFolder = "/sarek-headers/last-resort/";

struct EmbeddedHeader {
  const char* path;  // Below the root.
  const char* text;
};

// The files of headers/, and Clang's opencl-c-base.h.
std::span<const EmbeddedHeader> embedded_files();
// Further paths, with texts that only include those. With `for_any_of_std`, each header of C++'s
// library has what sarek_std.h has.
std::vector<std::pair<std::string, std::string>> header_aliases(bool for_any_of_std);

// Whether it is one of C's, or of NVIDIA's toolkit.
bool is_well_known_header(const std::string& name);
// Whether it is one of the toolkit's, and has code for kernels.
bool is_device_library(const std::string& name);

}  // namespace sarek::ir::frontend
