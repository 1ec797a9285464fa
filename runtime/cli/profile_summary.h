// Adds up the records that queues have written under SAREK_PROFILE.
#pragma once

#include <iosfwd>
#include <nlohmann/json.hpp>

namespace sarek::cli {

// What the page and the table show. Its lists "kernels", "fusions" and "losses" are sorted by time,
// and a figure that could not be measured is null or NaN. It measures the rates of the records'
// devices.
nlohmann::json summarise_profile(std::istream& records);

}  // namespace sarek::cli
