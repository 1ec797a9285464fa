// A profile's list of what fusion has not gained: refusals, stores that had to stay, and waits.
#pragma once

#include <atomic>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "runtime/profile/source_lines.h"
#include "runtime/schedule/dependence_graph.h"
#include "runtime/schedule/plan_node.h"

namespace sarek::detail {

// For one queue. Not thread-safe. It may prove things, so no call belongs in a timed stretch.
class Losses {
 public:
  Losses(jit::Fuser& fuser, SourceLines& sources) : fuser_(fuser), sources_(sources) {}

  // All in the order in which the queue issues them. The second is for any launches, after the
  // first if they are a node's.
  void note_node(const PlanNode& node, const DependenceGraph& graph);
  void note_launches(const jit::FusionGroup& group);
  // What comes between the last launches and the next. Any thread may call it.
  enum class Gap : uint8_t {
    kOther,
    kWait,         // The host could see nothing of the work that it waited for.
    kVisibleWait,  // It could.
    kTransfer,     // Or an external step.
  };
  void note_gap(Gap gap) { gap_ = gap; }

  nlohmann::json to_json() const;

 private:
  struct Line {
    std::shared_ptr<const jit::Kernel> kernel;
    std::string place;
  };
  struct Loss {
    policy::Decision decision;
    std::vector<Line> lines;
    uint64_t count = 0;
    // What it has cost in all.
    uint64_t launches = 0;
    double bytes = 0;
  };

  void add(policy::Decision decision, std::vector<Line> lines, uint64_t launches, int64_t bytes);
  void note_refusal(const PlanNode& node);
  void note_kept_stores(const PlanNode& node, const DependenceGraph& graph);

  jit::Fuser& fuser_;
  SourceLines& sources_;
  std::map<std::string, Loss> losses_;
  std::optional<jit::GroupSnapshot> last_;
  std::atomic<Gap> gap_ = Gap::kOther;
};

}  // namespace sarek::detail
