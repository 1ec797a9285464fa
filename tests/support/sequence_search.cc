#include <map>

#include "runtime/tooling.h"
#include "tests/support/random_launches.h"
#include "tests/support/rule_tally.h"
#include "tests/support/searches.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

using Steps = std::vector<RandomStep>;
constexpr size_t kKernelsPerModule = 24;
constexpr unsigned kSequencesPerModule = 100;

struct Outcome {
  std::vector<uint32_t> words;
  std::string fault;
  uint64_t fallbacks = 0;
};

// What lies around a sequence.
struct Setting {
  int dropped = kArenas;  // So many of the last arenas are no part of the outcome.
  bool releases = false;  // In place of discarding them.
  int fresh = -1;         // The arena that has no storage yet.
  size_t window = 0;
  bool finishes_first = true;  // Otherwise each read issues its own ancestors.
};

std::span<const uint32_t> random_words() {
  static const std::vector<uint32_t> words = random_values<uint32_t>(kArenas + kArenaWords, 0, ~0U);
  return words;
}

class Runner {
 public:
  Runner(Device opened, const std::vector<LaunchableKernel>& kernels) : device(std::move(opened)) {
    std::string source;
    for (const LaunchableKernel& kernel : kernels) source += kernel.source;
    const Module module = device.load_source(source, Language::kCuda);
    for (const LaunchableKernel& kernel : kernels) kernels_.push_back(module[kernel.name]);
  }

  Outcome run(const Steps& steps, const Setting& setting, bool fuses) const {
    std::vector<Buffer<uint32_t>> arenas;
    arenas.reserve(kArenas);
    for (int i = 0; i < kArenas; ++i) {
      arenas.push_back(i == setting.fresh ? device.alloc<uint32_t>(kArenaWords)
                                          : device.upload(random_words().subspan(i, kArenaWords)));
    }
    const QueueOptions options{fuses ? setting.window : 0, std::chrono::hours(1)};
    if (!queues_.contains(options.window))
      queues_.try_emplace(options.window, Queue(device, options), Queue(device, options));
    auto& [queue, second] = queues_.at(options.window);
    Outcome outcome;
    try {
      for (const RandomStep& step : steps)
        issue(step, arenas, step.is_on_second_queue && fuses ? second : queue, outcome.words);
      for (int i = 0; i < setting.dropped; ++i, arenas.pop_back()) {
        if (!setting.releases) queue.discard(arenas.back());
      }
      if (setting.finishes_first) queue.finish();
      for (const Buffer<uint32_t>& arena : arenas)
        std::ranges::copy(queue.read(arena), std::back_inserter(outcome.words));
      for (Queue* each : {&queue, &second}) each->finish();
    } catch (const Error& error) {
      outcome.fault = error.what();
    }
    outcome.fallbacks = queue.statistics().fallbacks + second.statistics().fallbacks;
    if (!outcome.fault.empty()) queues_.erase(options.window);
    return outcome;
  }

  const Device device;

 private:
  void issue(const RandomStep& step, const std::vector<Buffer<uint32_t>>& arenas, Queue& queue,
             std::vector<uint32_t>& words_read) const {
    const auto view = [&](int which) {
      const auto [arena, offset, count] = step.places[which];
      return arenas[arena].view(offset, count);
    };
    if (step.kind == RandomStep::Kind::kFill) return queue.fill(view(2), step.m);
    if (step.kind == RandomStep::Kind::kCopy) return queue.copy(view(0), view(2));
    if (step.kind == RandomStep::Kind::kUpload)
      return queue.upload(view(2), random_words().subspan(step.m, view(2).size()));
    if (step.kind == RandomStep::Kind::kRead) {
      std::ranges::copy(queue.read(view(0)), std::back_inserter(words_read));
      return;
    }
    queue.launch(kernels_[step.kernel], step.geometry, view(0).as<std::byte>(),
                 view(1).as<std::byte>(), view(2).as<std::byte>(), step.n, step.m);
  }

  std::vector<Kernel> kernels_;
  // By window. They last, so that their plans meet other values and buffers.
  mutable std::map<size_t, std::pair<Queue, Queue>> queues_;
};

class Search {
 public:
  Search(const OpenDevice& open, unsigned seed, std::function<void(const Device&)> stop_planning)
      : dice_(seed),
        kernels_(make_kernels()),
        reference_(Device::open("interpreter", {.compilation = Compilation::kSynchronous}),
                   kernels_),
        tested_(open(), kernels_),
        stop_planning_(std::move(stop_planning)),
        may_flush_denormals_(tested_.device.info().name.starts_with("opencl") ||
                             tested_.device.info().name.starts_with("vulkan")) {}

  void run(unsigned sequences, RuleTally& tally) {
    while (sequences > 0 && !::testing::Test::HasFailure()) {
      StepMaker maker(kernels_, dice_);
      Steps steps;
      for (const size_t length = dice_.between(2, dice_.one_in(4) ? 14 : 7);
           steps.size() < length;) {
        const RandomStep step = maker.next(steps);
        if (reference_.run({step}, {}, false).fault.empty()) steps.push_back(step);
      }
      const Setting setting{dice_.between(0, 3), dice_.one_in(2),
                            dice_.between(-kArenas, kArenas - 1),
                            dice_.pick<size_t>({256, 256, 256, 4}), !dice_.one_in(3)};
      if (stop_planning_) warm_up_and_stop_planning(steps, setting);
      for (int variant = dice_.between(1, 3); variant > 0 && sequences > 0;
           --variant, maker.disturb(steps)) {
        tally.begin_program();
        tested_.device.on_decision([&](const Decision& made) { tally.hear(made); });
        if (!stop_planning_)
          tooling::on_fused_kernel(tested_.device, [&](const std::string& ir) { tally.see(ir); });
        const std::optional<std::string> problem = check(steps, setting);
        tested_.device.on_decision(nullptr);
        tooling::on_fused_kernel(tested_.device, nullptr);
        if (!problem) continue;
        --sequences;
        tally.count_program();
        if (!problem->empty()) return report(steps, setting);
      }
    }
  }

 private:
  std::vector<LaunchableKernel> make_kernels() {
    std::vector<LaunchableKernel> kernels;
    kernels.reserve(kKernelsPerModule);
    for (size_t i = 0; i < kKernelsPerModule; ++i)
      kernels.push_back(random_launchable_kernel("k" + std::to_string(i), dice_));
    return kernels;
  }

  void warm_up_and_stop_planning(const Steps& steps, const Setting& setting) const {
    if (!reference_.run(steps, setting, false).fault.empty()) return;
    for (int pass = 0; pass < 2; ++pass) {
      tested_.device.wait_for_background();
      tested_.run(steps, setting, true);
      tested_.device.wait_for_background();
    }
    stop_planning_(tested_.device);
  }

  // Nothing if the members themselves race or fault. Empty if all is well.
  std::optional<std::string> check(const Steps& steps, const Setting& setting) const {
    Outcome expected = reference_.run(steps, setting, false);
    if (!expected.fault.empty()) return std::nullopt;
    const auto has_floats = [&](const RandomStep& step) {
      return step.kind == RandomStep::Kind::kLaunch && kernels_[step.kernel].has_floats;
    };
    if (may_flush_denormals_ && std::ranges::any_of(steps, has_floats))
      expected = tested_.run(steps, setting, false);
    if (!expected.fault.empty()) return expected.fault;
    const Outcome fused = tested_.run(steps, setting, true);
    if (!fused.fault.empty()) return fused.fault;
    if (fused.fallbacks != 0) return "a fused kernel failed";
    return same_bytes(expected.words, fused.words).message();
  }

  void report(Steps steps, const Setting& setting) const {
    for (size_t i = steps.size(); i-- > 0;) {
      Steps fewer = steps;
      fewer.erase(fewer.begin() + i);
      if (!check(fewer, setting).value_or("").empty()) steps = std::move(fewer);
    }
    std::string text;
    tested_.device.on_decision([&](const Decision& made) { text += made.to_string() + "\n"; });
    const std::string problem = check(steps, setting).value_or("");
    for (const RandomStep& step : steps)
      text += (step.kind == RandomStep::Kind::kLaunch ? kernels_[step.kernel].source : "") +
              step.to_string() + "\n";
    tested_.device.on_decision(nullptr);
    ADD_FAILURE() << problem << ", with " << setting.dropped << " arenas dropped and a window of "
                  << setting.window << "\n"
                  << text;
  }

  Dice dice_;
  const std::vector<LaunchableKernel> kernels_;
  const Runner reference_;
  const Runner tested_;
  const std::function<void(const Device&)> stop_planning_;
  const bool may_flush_denormals_;
};

}  // namespace

RuleCounts search_sequences(const OpenDevice& open, unsigned sequences,
                            const std::function<void(const Device&)>& stop_planning) {
  setenv("SAREK_RACES", "1", 1);
  setenv("SAREK_CACHE_MIB", "0", 1);
  const char* first = std::getenv("SAREK_TEST_SEED");
  unsigned seed = first != nullptr ? static_cast<unsigned>(std::stoul(first)) : 1;
  RuleTally tally;
  for (unsigned done = 0; done < sequences && !::testing::Test::HasFailure();
       done += kSequencesPerModule, ++seed) {
    SCOPED_TRACE("SAREK_TEST_SEED=" + std::to_string(seed));
    setenv("SAREK_SHUFFLE", std::to_string(seed).c_str(), 1);
    Search(open, seed, stop_planning).run(std::min(kSequencesPerModule, sequences - done), tally);
  }
  tally.print();
  return tally.fired;
}

}  // namespace sarek::test
