// Random kernels, in random sequences, fused against unfused. The interpreter shuffles its threads
// and looks for races, so a fusion that is wrong shows even where the order happens to hide it.
#include <map>
#include <string_view>

#include "runtime/api/checks.h"
#include "runtime/tooling.h"
#include "tests/support/faulty_device.h"
#include "tests/support/random_launches.h"
#include "tests/support/rule_tally.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

using Steps = std::vector<RandomStep>;
constexpr size_t kKernelsPerModule = 24;
constexpr unsigned kSequencesPerModule = 100;
// In front of a back end's name, it gives that a GPU's rules.
constexpr std::string_view kLikeAGpu = "like a GPU: ";

Device open_for_search(std::string_view name, Compilation mode) {
  if (!name.starts_with(kLikeAGpu)) return Device::open(std::string(name), {.compilation = mode});
  const std::string backend(name.substr(kLikeAGpu.size()));
  // So little shared memory that even these kernels' arrays are overlaid.
  const Faults gpu{
      .is_gpu = true, .orders_groups = backend == "interpreter", .multiprocessor = {2048, 256}};
  return open_faulty(backend.c_str(), std::make_shared<Faults>(gpu), policy::Policy::of_process(),
                     {.compilation = mode});
}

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
  Runner(const char* name, const std::vector<LaunchableKernel>& kernels, Compilation mode)
      : device(open_for_search(name, mode)) {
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
  Search(const char* device, unsigned seed, Compilation mode)
      : dice_(seed),
        kernels_(make_kernels()),
        reference_("interpreter", kernels_, Compilation::kSynchronous),
        tested_(device, kernels_, mode),
        is_in_background_(mode == Compilation::kBackground),
        may_flush_denormals_(std::string_view(device).ends_with("opencl") ||
                             std::string_view(device).ends_with("vulkan")) {}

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
      if (is_in_background_) warm_up_and_stop_planning(steps, setting);
      for (int variant = dice_.between(1, 3); variant > 0 && sequences > 0;
           --variant, maker.disturb(steps)) {
        tally.begin_program();
        tested_.device.on_decision([&](const Decision& made) { tally.hear(made); });
        if (!is_in_background_)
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
    detail::Access::state(tested_.device)
        ->fuser.planning.charge(jit::PlanningBudget::Clock::now() - std::chrono::hours(1));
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
  const bool is_in_background_;
  const bool may_flush_denormals_;
};

// Returns in how many of the sequences each rule fired.
std::map<std::string, unsigned> search(const char* device, unsigned sequences,
                                       Compilation mode = Compilation::kSynchronous) {
  setenv("SAREK_RACES", "1", 1);
  setenv("SAREK_CACHE_MIB", "0", 1);
  const char* first = std::getenv("SAREK_TEST_SEED");
  unsigned seed = first != nullptr ? static_cast<unsigned>(std::stoul(first)) : 1;
  RuleTally tally;
  for (unsigned done = 0; done < sequences && !::testing::Test::HasFailure();
       done += kSequencesPerModule, ++seed) {
    SCOPED_TRACE("SAREK_TEST_SEED=" + std::to_string(seed));
    setenv("SAREK_SHUFFLE", std::to_string(seed).c_str(), 1);
    Search(device, seed, mode).run(std::min(kSequencesPerModule, sequences - done), tally);
  }
  tally.print();
  return tally.fired;
}

TEST(FusionSearch, FusedKernelsKeepTheBytesAndHaveNoRace) {
  const unsigned sequences = rounds(1000);
  std::map<std::string, unsigned> fired = search("interpreter", sequences);
  for (const char* rule : {"epilogue", "thread", "group", "horizontal", "prologue"})
    EXPECT_GE(fired[rule], sequences / 100) << rule;
  for (const char* form : {"epilogue in rows", "split"})
    EXPECT_GE(fired[form], sequences / 250) << form;
}

TEST(FusionSearch, FusedKernelsOfAGpuKeepTheBytesAndHaveNoRace) {
  const unsigned sequences = rounds(1000);
  std::map<std::string, unsigned> fired = search("like a GPU: interpreter", sequences);
  for (const char* rule :
       {"last-group", "one-group prologue", "stencil prologue", "overlay", "early loads"})
    EXPECT_GE(fired[rule], sequences / 250) << rule;
}

TEST(FusionSearch, OldPlansKeepTheBytesWhileThereIsNoTimeToPlan) {
  EXPECT_GE(search("interpreter", rounds(500), Compilation::kBackground).size(), 4U);
}

TEST(FusionSearch, TheCpuAgrees) {
  const char* other = std::getenv("SAREK_TEST_SEARCH_DEVICE");
  EXPECT_GE(search(other != nullptr ? other : "cpu", rounds(100)).size(), 4U);
}

#if SAREK_HAS_CUDA
TEST(CudaDouble, RandomSequencesKeepTheirBytes) {
  EXPECT_GE(search("cuda", rounds(100)).size(), 4U);
}
#endif

#if SAREK_HAS_OPENCL
TEST(FusionSearch, PoclAgrees) {
  setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
  EXPECT_GE(search("opencl", rounds(30)).size(), 3U);
}

// Its compiler gets `restrict` from the bytes that are touched, and arrays that are overlaid.
TEST(FusionSearch, PoclAgreesUnderAGpusRules) {
  setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
  EXPECT_GE(search("like a GPU: opencl", rounds(30)).size(), 3U);
}

TEST(FusionSearch, RusticlAgrees) {
  setenv("OCL_ICD_VENDORS", "rusticl.icd", 1);
  setenv("RUSTICL_ENABLE", "llvmpipe", 1);
  setenv("LP_CL", "1", 1);
  EXPECT_GE(search("opencl", rounds(50)).size(), 3U);
}
#endif

#if SAREK_HAS_VULKAN
TEST(FusionSearch, VulkanAgrees) { EXPECT_GE(search("vulkan", rounds(100)).size(), 4U); }
#endif

}  // namespace
}  // namespace sarek::test
