// Generated programs, fused on a device against unfused on the interpreter, which shuffles its
// threads and looks for races. A difference fails the current test. They use only the public API.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "sarek/device.h"

namespace sarek::test {

using OpenDevice = std::function<Device()>;  // It is called anew for each module of kernels.
using RuleCounts = std::map<std::string, unsigned>;  // In how many programs each rule has fired.

// Random kernels in random sequences, from SAREK_TEST_SEED on. With `stop_planning`, each sequence
// is first run until the background has done its part, and then that is called.
RuleCounts search_sequences(const OpenDevice& open, unsigned sequences,
                            const std::function<void(const Device&)>& stop_planning = nullptr);

// Random programs on grids. The CPU device is told that its cache is tiny, so that it tiles them.
RuleCounts search_grids(const OpenDevice& open, unsigned programs, bool is_gpu);

}  // namespace sarek::test
