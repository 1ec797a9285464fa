#pragma once

#include <string>

#include "sarek/sarek.h"

namespace sarek::test {

// Where SAREK_TEST_IR names a folder, each source's IR is kept there and read from there. That is
// how the suite runs on a build without Clang.
Module load(const Device& device, const std::string& source, Language language = Language::kCuda,
            Contraction mode = Contraction::kSource, const std::string& build_options = "");

}  // namespace sarek::test
