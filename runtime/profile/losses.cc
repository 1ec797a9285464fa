#include "runtime/profile/losses.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "runtime/profile/traffic.h"
#include "runtime/schedule/liveness.h"

namespace sarek::detail {
namespace {

constexpr size_t kMaxLosses = 4096;

std::string place_of_access(const jit::Kernel& kernel, ir::VarId parameter, bool writes) {
  const auto found = std::ranges::find_if(kernel.accesses, [&](const ir::Access& access) {
    return access.parameter == parameter && access.writes == writes;
  });
  return found != kernel.accesses.end() ? kernel.ir.place(found->stmt->location) : kernel.ir.name;
}

// The member's parameter that has last written what `next` reads, and the one that reads it.
std::optional<std::pair<jit::Argument, ir::VarId>> find_flow(jit::Members members,
                                                             const jit::Launch& next) {
  for (uint32_t member = members.size(); member-- > 0;) {
    const jit::Launch& writer = *members[member];
    for (ir::VarId to = 0; to < writer.views.size(); ++to) {
      for (ir::VarId from = 0; writer.kernel->uses[to].writes && from < next.views.size(); ++from) {
        if (next.kernel->uses[from].reads && next.views[from].overlaps(writer.views[to]))
          return std::pair{jit::Argument{member, to}, from};
      }
    }
  }
  return std::nullopt;
}

// The reason, and the remedy.
std::pair<const char*, const char*> describe_gap(Losses::Gap gap) {
  if (gap == Losses::Gap::kTransfer)
    return {
        "a copy to or from the host, or a library's call, comes between them and ends the window",
        "If it can come after both, move it there, and they fuse"};
  if (gap == Losses::Gap::kVisibleWait)
    return {"a wait for memory that the host or another library sees ends the window between them",
            "If nothing touches that memory between them, leave out the wait, which in Python "
            "takes sarek.fuse()"};
  return {"the program waits between them, which ends the window",
          "If the host does not need that wait, remove it, and they fuse"};
}

}  // namespace

void Losses::add(policy::Decision decision, std::vector<Line> lines, uint64_t launches,
                 int64_t bytes) {
  std::string remedy =
      std::exchange(decision.remedy, "");  // It may name a size, or be found only at first.
  const std::string key = decision.to_string();
  if (losses_.size() == kMaxLosses && !losses_.contains(key)) return;
  Loss& loss = losses_.try_emplace(key, Loss{std::move(decision), std::move(lines)}).first->second;
  if (loss.decision.remedy.empty()) loss.decision.remedy = std::move(remedy);
  ++loss.count;
  loss.launches += launches;
  loss.bytes += static_cast<double>(bytes);
}

void Losses::note_refusal(const PlanNode& node) {
  const auto& [decision, next, verdict, members] = node.refusal.value();
  std::vector<Line> lines;
  int64_t bytes = 0;
  if (verdict && verdict->link && members <= node.group.members.size()) {
    const jit::Launch& culprit = *node.group.members[verdict->link->member];
    if (!verdict->places[0].empty())
      lines = {{culprit.kernel, verdict->places[0]}, {next->kernel, verdict->places[1]}};
    bytes = bytes_through(culprit)[verdict->link->index];
  }
  // A trial that was lost has cost nothing.
  add(node.refusal_with_remedy(fuser_.remedies), std::move(lines), next != nullptr ? 1 : 0, bytes);
}

// Only where the fused kernel never loads the bytes, and no pending command does.
void Losses::note_kept_stores(const PlanNode& node, const DependenceGraph& graph) {
  const jit::Members members = node.group.members;
  const auto view_of = [&](const jit::Argument& one) -> const jit::View& {
    return members[one.member]->views[one.index];
  };
  find_releasable_stores(graph, node.commands, [&](uint32_t member, ir::VarId parameter) {
    const jit::Argument store{member, parameter};
    const auto is_it = [&](const jit::Argument& other) { return other.is_from(store); };
    const auto forwards_it = [&](const jit::Argument& load) {
      return load.member > member && view_of(load).overlaps(view_of(store)) &&
             !members[load.member]->kernel->uses[load.index].writes;
    };
    const auto load = std::ranges::find_if(node.fusion->saved_loads, forwards_it);
    if (load == node.fusion->saved_loads.end() ||
        std::ranges::any_of(node.fusion->saved_stores, is_it) ||
        std::ranges::any_of(node.dead, is_it))
      return;
    const std::shared_ptr<const jit::Kernel>& writer = members[member]->kernel;
    const std::shared_ptr<const jit::Kernel>& reader = members[load->member]->kernel;
    const std::string& name = writer->ir.variables[parameter].name;
    add({{writer->ir.name, reader->ir.name},
         true,
         name_of(node.group.verdicts[load->member - 1]->rule),
         absl::StrCat("they fuse, but ", writer->ir.name, " still stores to its argument '", name,
                      "', which something could read later"),
         "If nothing does, free or discard that buffer before the next wait, and the store goes"},
        {{writer, place_of_access(*writer, parameter, true)},
         {reader, place_of_access(*reader, load->index, false)}},
        0, bytes_through(*members[member])[parameter]);
  });
}

void Losses::note_node(const PlanNode& node, const DependenceGraph& graph) {
  if (node.refusal) note_refusal(node);
  if (node.unfused) {
    add(*node.unfused, {}, node.unfused->remedy.empty() ? 0 : node.group.members.size() - 1, 0);
  } else if (node.fusion && !fuser_.keeps_stores) {
    note_kept_stores(node, graph);
  }
}

void Losses::note_launches(const jit::FusionGroup& group) {
  const jit::Launch& next = *group.members.front();
  const Gap gap = gap_.exchange(Gap::kOther);
  jit::FusionGroup before = last_ && gap != Gap::kOther ? last_->group() : jit::FusionGroup{};
  if (const auto flow = find_flow(before.members, next)) {
    const auto& [store, load] = *flow;
    const jit::Launch& writer = *before.members[store.member];
    before.members.push_back(&next);
    if (fuser_.remedies.would_fuse(before.members)) {
      const auto [reason, remedy] = describe_gap(gap);
      add({{writer.kernel->ir.name, next.kernel->ir.name}, false, "window", reason, remedy},
          {{writer.kernel, place_of_access(*writer.kernel, store.index, true)},
           {next.kernel, place_of_access(*next.kernel, load, false)}},
          1, bytes_through(writer)[store.index]);
    }
  }
  last_.emplace(group);
}

nlohmann::json Losses::to_json() const {
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [key, loss] : losses_) {
    nlohmann::json lines = nlohmann::json::array();
    for (const auto& [kernel, place] : loss.lines) lines.push_back(sources_.at(*kernel, place));
    list.push_back({{"kernels", loss.decision.kernels},
                    {"reason", loss.decision.reason},
                    {"remedy", loss.decision.remedy},
                    {"detail", loss.decision.detail},
                    {"quotes", std::move(lines)},
                    {"count", loss.count},
                    {"launches", loss.launches},
                    {"bytes", loss.bytes}});
  }
  return list;
}

}  // namespace sarek::detail
