#include "runtime/cli/profile_summary.h"

#include <algorithm>
#include <cmath>
#include <istream>
#include <map>

#include "absl/strings/str_join.h"
#include "runtime/cli/device_rates.h"

namespace sarek::cli {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxShownRuns = 100'000;
constexpr size_t kMaxShownQueues = 64;

// Each record repeats its queue's totals, but has only the runs since the one before.
std::vector<Json> last_of_each_queue(std::istream& in) {
  std::vector<Json> queues;
  std::map<std::string, size_t> places;
  for (std::string line; std::getline(in, line);) {
    Json record = Json::parse(line, nullptr, false);
    if (!record.is_object()) continue;  // Its process was killed as it wrote.
    const auto [place, is_new] = places.try_emplace(record.at("queue"), queues.size());
    if (is_new) queues.push_back({{"runs", Json::array()}});
    Json& runs = queues[place->second]["runs"];
    runs.insert(runs.end(), record.at("runs").begin(), record.at("runs").end());
    record["runs"] = std::move(runs);
    queues[place->second] = std::move(record);
  }
  return queues;
}

// "a + 3 x b + c"
std::string joined(const Json& kernels) {
  std::vector<std::string> parts;
  for (auto first = kernels.begin(); first != kernels.end();) {
    const auto end =
        std::find_if(first, kernels.end(), [&](const Json& other) { return other != *first; });
    const auto count = end - first > 2 ? end - first : 1;
    parts.push_back(
        absl::StrCat(count > 1 ? absl::StrCat(count, " x ") : "", first->get<std::string>()));
    first += count;
  }
  return absl::StrJoin(parts, " + ");
}

void increase(Json& row, const char* key, double amount) {
  Json& total = row[key];
  total = (total.is_null() ? 0 : total.get<double>()) + amount;
}

Json sorted_by(const char* key, const std::map<std::string, Json>& rows) {
  std::vector<Json> list;
  list.reserve(rows.size());
  for (const auto& [name, row] : rows) list.push_back(row);
  const auto figure = [&](const Json& row) {
    return row.at(key).is_null() ? -HUGE_VAL : std::fmax(row.at(key).get<double>(), -HUGE_VAL);
  };
  std::ranges::sort(list, std::greater(), figure);
  return list;
}

class Summary {
 public:
  explicit Summary(size_t queues)
      : runs_per_queue_(kMaxShownRuns / std::clamp<size_t>(queues, 1, kMaxShownQueues)) {}

  void add_queue(const Json& record) {
    const std::string device = record.at("device");
    if (!rates_.contains(device))
      rates_.emplace(device, measure_rates(device, record.at("cpu_threads")));
    const DeviceRates& rates = rates_.at(device);
    for (const Json& step : record.at("steps")) add_step(step, record.at("quotes"), rates);
    for (const Json& loss : record.at("losses")) add_loss(loss, rates);
    add_graph_and_runs(record);
  }

  Json finish() && {
    double total = 0;
    for (auto& [name, row] : kernels_) {
      const double apart = row.value("seconds_apart", 0.0);
      total += row.at("seconds").get<double>();
      row["bandwidth_share"] =
          apart > 0 ? Json(row.at("seconds_of_traffic").get<double>() / apart) : Json();
    }
    Json devices = Json::array();
    for (const auto& [name, rates] : rates_)
      devices.push_back({{"description", rates.description},
                         {"bytes_per_second", rates.bytes_per_second},
                         {"launch_seconds", rates.launch_seconds}});
    Json edges = Json::array();
    for (const auto& [ends, count] : edges_) edges.push_back({ends.first, ends.second, count});
    return {{"devices", devices},
            {"seconds", total},
            {"kernels", sorted_by("seconds", kernels_)},
            {"fusions", sorted_by("saved", fusions_)},
            {"losses", sorted_by("seconds", losses_)},
            {"names", names_},
            {"edges", edges},
            {"queues", std::move(queues_)}};
  }

 private:
  // The members share a fused launch's time as they do when apart, or else equally.
  void add_step(const Json& step, const Json& quotes, const DeviceRates& rates) {
    const Json& apart = step.at("apart");
    const double calls = step.at("together").at("calls");
    const double seconds = step.at("together").at("seconds");
    const bool is_compared =
        std::ranges::all_of(apart, [](const Json& own) { return own.at("best") > 0; });
    double best_apart = 0;
    for (const Json& own : apart) best_apart += own.at("best").get<double>();
    for (size_t member = 0; member < apart.size(); ++member) {
      const Json& own = apart[member];
      const std::string name = step.at("kernels")[member];
      const double share = is_compared ? own.at("best").get<double>() / best_apart
                                       : 1.0 / static_cast<double>(apart.size());
      Json& row = kernels_.try_emplace(name, Json{{"name", name}, {"quote", quotes.at(name)}})
                      .first->second;
      const double all_calls = calls + own.at("calls").get<double>();
      increase(row, "calls", all_calls);
      increase(row, "seconds", seconds * share + own.at("seconds").get<double>());
      increase(row, "bytes",
               own.at("bytes").get<double>() + step.at("together_bytes")[member].get<double>());
      increase(row, "seconds_apart", own.at("seconds"));
      increase(row, "seconds_of_traffic", own.at("bytes").get<double>() / rates.bytes_per_second);
    }
    if (calls == 0) return;
    const std::string name = joined(step.at("kernels"));
    Json& row = fusions_.try_emplace(name, Json{{"name", name}, {"saved", nullptr}}).first->second;
    increase(row, "calls", calls);
    increase(row, "seconds", seconds);
    if (!is_compared) return;
    const double best = step.at("together").at("best");
    increase(row, "saved", calls * (best_apart - best));
    increase(row, "best_apart", calls * best_apart);
    increase(row, "best_together", calls * best);
  }

  void add_loss(const Json& loss, const DeviceRates& rates) {
    const std::string name = joined(loss.at("kernels"));
    const auto [entry, is_new] =
        losses_.try_emplace(name + loss.at("reason").dump() + loss.at("remedy").dump(), loss);
    Json& row = entry->second;
    row["name"] = name;
    if (!is_new) increase(row, "count", loss.at("count"));
    increase(row, "seconds",
             loss.at("launches").get<double>() * rates.launch_seconds +
                 loss.at("bytes").get<double>() / rates.bytes_per_second);
  }

  size_t index_of(const std::string& name) {
    const auto [entry, is_new] = indices_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    return entry->second;
  }

  void add_graph_and_runs(const Json& record) {
    const Json& steps = record.at("steps");
    std::vector<size_t> nodes;
    for (const Json& step : steps) nodes.push_back(index_of(joined(step.at("kernels"))));
    for (const Json& edge : record.at("edges"))
      edges_[{nodes.at(edge[0]), nodes.at(edge[1])}] += edge[2].get<uint64_t>();
    Json runs = Json::array();
    for (const Json& run : record.at("runs")) {
      if (runs.size() == runs_per_queue_ || queues_.size() == kMaxShownQueues) break;
      const size_t step = run[0];
      const int member = run[1];
      runs.push_back(
          {member < 0 ? nodes.at(step) : index_of(steps.at(step).at("kernels").at(member)), run[2],
           run[3], member < 0});
    }
    if (!runs.empty()) queues_.push_back(std::move(runs));
  }

  std::map<std::string, DeviceRates> rates_;
  std::map<std::string, Json> kernels_;
  std::map<std::string, Json> fusions_;
  std::map<std::string, Json> losses_;
  std::vector<std::string> names_;  // Of steps and kernels, for the graph and the timeline.
  std::map<std::string, size_t> indices_;
  std::map<std::pair<size_t, size_t>, uint64_t> edges_;
  Json queues_ = Json::array();
  const size_t runs_per_queue_;
};

}  // namespace

Json summarise_profile(std::istream& records) {
  const std::vector<Json> queues = last_of_each_queue(records);
  Summary summary(queues.size());
  for (const Json& queue : queues) summary.add_queue(queue);
  return std::move(summary).finish();
}

}  // namespace sarek::cli
