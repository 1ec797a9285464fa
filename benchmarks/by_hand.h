// The workloads as an expert would fuse them: threaded loops, built with -ffast-math for this CPU.
#pragma once

#include <functional>
#include <string>

namespace sarek::by_hand {

// Gives the memory of a program's buffer.
using Buffers = std::function<void*(const std::string& name)>;
// Runs one pass. Returns false if there is no loop for that workload.
using Pass = bool (*)(const std::string& workload, const Buffers& buffers);
// Keeps OpenMP's threads from spinning while something else is timed.
using Rest = void (*)();

}  // namespace sarek::by_hand
