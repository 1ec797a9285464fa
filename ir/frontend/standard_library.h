// The machine's libraries of C and C++, as far as a parser needs them.
#pragma once

#include <string>
#include <vector>

namespace sarek::ir::frontend {

// The folders that a compiler of C++ searches, in order. Empty unless the standard headers are
// there. It looks once in a process, from any thread.
const std::vector<std::string>& system_folders();

// Whether it is one of NVIDIA's that lies in such a folder. Those do not go with Sarek's.
bool is_installed_toolkit_header(const std::string& path);

}  // namespace sarek::ir::frontend
