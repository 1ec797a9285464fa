// What AMD's compiler makes of a source.
#pragma once

#include <string>

namespace sarek::test {

bool has_newer_hiprtc();
inline constexpr const char* kWhyNoHiprtc =
    "hiprtc 6.3 is not installed; ./setup.sh takes it from conda-forge";

// What `tool` says of the code that it makes for gfx90a.
std::string inspect_for_amd(const std::string& source, const std::string& tool,
                            bool contracts = false);

}  // namespace sarek::test
