// The start of a .npy file of one dimension, for the capture and for the command.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/str_cat.h"

namespace sarek::tooling {

inline constexpr absl::string_view kNpyMagic = "\x93NUMPY";

// `kind` is NumPy's letter, such as 'f'.
inline std::string npy_header(char kind, size_t element_bytes, size_t count) {
  // The format wants the data to start at a multiple of 64 bytes.
  constexpr size_t kDictionaryBytes = 128 - kNpyMagic.size() - 4;
  std::string dictionary = absl::StrCat("{'descr': '", element_bytes == 1 ? "|" : "<",
                                        kind + std::to_string(element_bytes),
                                        "', 'fortran_order': False, 'shape': (", count, ",), }");
  dictionary.resize(kDictionaryBytes - 1, ' ');
  return absl::StrCat(kNpyMagic, std::string{1, 0, kDictionaryBytes, 0}, dictionary, "\n");
}

}  // namespace sarek::tooling
