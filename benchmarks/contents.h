// A program's buffers on the host, and how far two ways of running it are apart.
#pragma once

#include <map>
#include <string>

#include "runtime/cli/program_run.h"

namespace sarek::benchmarks {

using Contents = std::map<std::string, cli::Bytes>;  // By buffer. Temporaries have none.

Contents read_all(const cli::ProgramRun& run, Queue& queue);

// Throws if the program has no such buffer.
const cli::Program::BufferSpec& spec_of(const cli::Program& program, const std::string& name);

// The largest difference between elements, over the largest magnitude that is wanted. It is
// infinite if the sizes differ, or if either side has a float that is not finite.
double relative_error(cli::ElementType type, const cli::Bytes& got, const cli::Bytes& wanted);

}  // namespace sarek::benchmarks
