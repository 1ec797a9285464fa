// How the harnesses take times.
#pragma once

#include <functional>
#include <vector>

#include "sarek/device.h"

namespace sarek::benchmarks {

using Pass = std::function<void()>;  // Its work is done when it returns.

double median(std::vector<double> values);

double seconds_of_one(const Pass& pass);

// The median of the later half of the passes that fill `turn` seconds, of which there are at least
// two. A large cache takes several to win back from whatever ran before.
double seconds_for(const Pass& pass, double turn = 0.12);

// After its compilation a fusion stands trial for up to 30 launches, which may be one a pass.
inline constexpr int kQuietPasses = 32;

// Repeats the pass until the device has had nothing to prove or compile for so many in a row.
// Returns false if it gave up.
bool warm_up(const Device& device, const Pass& pass, int quiet_passes = kQuietPasses);

}  // namespace sarek::benchmarks
