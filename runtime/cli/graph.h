#pragma once

#include <string>
#include <vector>

#include "runtime/tooling.h"

namespace sarek::cli {

// For Graphviz: a node for each launch, a box for each fused group, and an edge from the last
// launch that wrote a view, or read it since, to the next that conflicts with it.
std::string draw_graph(const std::vector<tooling::IssuedGroup>& groups);

}  // namespace sarek::cli
