#include "tests/support/random_grids.h"
#include "tests/support/rule_tally.h"
#include "tests/support/searches.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

constexpr size_t kGridKernelsPerModule = 12;
constexpr unsigned kGridProgramsPerModule = 25;

class GridRunner {
 public:
  GridRunner(Device opened, const std::vector<GridKernel>& kernels) : device(std::move(opened)) {
    std::string source;
    for (const GridKernel& kernel : kernels) source += kernel.source;
    const Module module = device.load_source(source, Language::kCuda);
    for (const GridKernel& kernel : kernels) kernels_.push_back(module[kernel.name]);
  }

  // The first field is discarded at the end. Throws at a race.
  std::vector<uint32_t> run(const GridProgram& program, size_t window) const {
    std::vector<Buffer<uint32_t>> fields;
    fields.reserve(kGridFields);
    for (unsigned seed = 0; seed < kGridFields; ++seed)
      fields.push_back(device.upload(random_values<uint32_t>(program.words(), 0, ~0U, seed + 1)));
    if (program.has_fresh_field) fields[0] = device.alloc<uint32_t>(program.words());
    Queue queue(device, {window, std::chrono::hours(1)});
    for (const auto& [kernel, geometry, own] : program.steps) {
      queue.launch(kernels_[kernel], geometry, fields[own[0]], fields[own[1]], fields[own[2]],
                   program.w, program.h, program.d);
    }
    queue.discard(fields[0]);
    queue.finish();
    EXPECT_EQ(queue.statistics().fallbacks, 0U);
    std::vector<uint32_t> words;
    for (const Buffer<uint32_t>& field : std::span(fields).subspan(1))
      std::ranges::copy(queue.read(field), std::back_inserter(words));
    return words;
  }

  const Device device;

 private:
  std::vector<Kernel> kernels_;
};

void drop_racing_steps(GridProgram& program, const GridRunner& reference) {
  GridProgram alone = program;
  std::erase_if(program.steps, [&](const GridProgram::Step& step) {
    alone.steps = {step};
    try {
      reference.run(alone, 0);
      return false;
    } catch (const Error&) {
      return true;
    }
  });
}

}  // namespace

RuleCounts search_grids(const OpenDevice& open, unsigned programs, bool is_gpu) {
  setenv("SAREK_RACES", "1", 1);
  setenv("SAREK_SHUFFLE", "3", 1);
  setenv("SAREK_CACHE_MIB", "0", 1);
  setenv("SAREK_CPU_CACHE_KIB", "1", 1);
  const char* first = std::getenv("SAREK_TEST_SEED");
  unsigned seed = first != nullptr ? static_cast<unsigned>(std::stoul(first)) : 1;
  RuleTally tally;
  for (unsigned done = 0; done < programs && !::testing::Test::HasFailure(); ++seed) {
    Dice dice(seed);
    std::vector<GridKernel> kernels;
    while (kernels.size() < kGridKernelsPerModule)
      kernels.push_back(random_grid_kernel("k" + std::to_string(kernels.size()), dice));
    const GridRunner reference(Device::open("interpreter"), kernels);
    const GridRunner tested(open(), kernels);
    for (unsigned own = 0; own < kGridProgramsPerModule && done < programs; ++own, ++done) {
      GridProgram program(kernels, dice, is_gpu);
      drop_racing_steps(program, reference);
      tally.begin_program();
      std::string decisions;
      tested.device.on_decision([&](const Decision& made) {
        tally.hear(made);
        if (made.fused) decisions += made.to_string() + "\n";
      });
      SCOPED_TRACE("SAREK_TEST_SEED=" + std::to_string(seed) + ": " + program.to_string(kernels));
      EXPECT_TRUE(same_bytes(reference.run(program, 0), tested.run(program, 256))) << decisions;
      tested.device.on_decision(nullptr);
      tally.count_program();
    }
  }
  tally.print();
  return tally.fired;
}

}  // namespace sarek::test
