#include "runtime/cli/graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace sarek::cli {
namespace {

using Use = tooling::IssuedGroup::Use;

std::string quoted(const std::string& text) {
  return absl::StrCat(
      "\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}), "\"");
}

class Edges {
 public:
  void add(size_t node, const std::vector<Use>& uses, std::string& out) {
    std::map<size_t, std::set<std::string>> labels;
    for (const Use& use : uses) {
      for (const auto& [earlier, known] : live_) {
        if (known.allocation != use.allocation || known.end <= use.begin || use.end <= known.begin)
          continue;
        if (known.writes) labels[earlier].insert(use.parameter + (use.reads ? "" : " (output)"));
        if (!known.writes && use.writes) labels[earlier].insert(use.parameter + " (anti)");
      }
    }
    for (const auto& [earlier, names] : labels)
      absl::StrAppend(&out, "  n", earlier, " -> n", node,
                      " [label=", quoted(absl::StrJoin(names, ", ")), "];\n");
    std::erase_if(live_, [&](const std::pair<size_t, Use>& entry) {
      const Use& known = entry.second;
      return std::ranges::any_of(uses, [&](const Use& use) {
        return use.writes && use.allocation == known.allocation && use.begin <= known.begin &&
               known.end <= use.end;
      });
    });
    for (const Use& use : uses) live_.emplace_back(node, use);
  }

 private:
  std::vector<std::pair<size_t, Use>> live_;
};

}  // namespace

std::string draw_graph(const std::vector<tooling::IssuedGroup>& groups) {
  std::string nodes;
  std::string arrows;
  Edges edges;
  size_t count = 0;
  for (const tooling::IssuedGroup& group : groups) {
    const bool is_fused = !group.rules.empty();
    if (is_fused)
      absl::StrAppend(&nodes, "  subgraph cluster_", count,
                      " {\n    label=", quoted(absl::StrJoin(group.rules, ", ")), ";\n");
    for (const auto& [kernel, uses] : group.launches) {
      absl::StrAppend(&nodes, is_fused ? "    n" : "  n", count, " [label=", quoted(kernel),
                      "];\n");
      edges.add(count++, uses, arrows);
    }
    if (is_fused) nodes += "  }\n";
  }
  return absl::StrCat("digraph launches {\n", nodes, arrows, "}\n");
}

}  // namespace sarek::cli
