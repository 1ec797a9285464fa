// Tiling across launches: what is tiled, and that a schedule for any number of threads keeps each
// dependence.
#include "jit/fusion/tiling/wavefront.h"
#include "runtime/api/checks.h"
#include "tests/support/fusion_test.h"
#include "tests/support/lower.h"

namespace sarek::test {
namespace {

constexpr int kSide = 256;

constexpr const char* kSweeps = R"(
#define CELL int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y; if (j < 1 || j >= n - 1) return
__global__ void sweep(const float* x, float* out, int n) {
  CELL; out[j * n + i] = 0.3f * (x[(j - 1) * n + i] + x[j * n + min(i + 1, n - 1)] + x[(j + 1) * n + i]);
}
__global__ void red_black(float* x, int colour, int n) {
  CELL; if (j % 2 == colour) x[j * n + i] = 0.5f * (x[(j - 1) * n + i] - x[(j + 1) * n + i]);
}
__global__ void flip(const float* x, float* out, int n) { CELL; out[j * n + i] = x[(n - 1 - j) * n + i] + x[j * n + i]; }
__global__ void look_up(const float* x, float* out, int n) { CELL; out[j * n + i] = x[(int)(fabsf(x[j * n + i]) * 999) % (n * n)]; }
)";

class Tiling : public Fusion {
 protected:
  void SetUp() override {
    setenv("SAREK_CPU_CACHE_KIB", "16", 1);
    use(Device::open("cpu"));
    module.emplace(load(device, kSweeps));
  }

  void on_grid(const char* name, const auto& first, const auto& second) {
    launch(name, {{kSide / 32, kSide / 2}, {32, 2}}, first, second, kSide);
  }

  // `program` gets two fields.
  void expect_fields(uint64_t launches, const char* because,
                     const std::function<void(Buffer<float>, Buffer<float>)>& program) {
    std::vector<std::vector<float>> results;
    expect(launches, because, [&] {
      const Buffer<float> p = device.upload(random_values(size_t{kSide} * kSide, -1.0F, 1.0F, 1));
      const Buffer<float> q = device.upload(random_values(size_t{kSide} * kSide, -1.0F, 1.0F, 2));
      program(p, q);
      queue.finish();
      for (const Buffer<float>& field : {p, q}) results.push_back(queue.read(field));
    });
    for (const int field : {0, 1}) EXPECT_TRUE(same_bytes(results[field], results[2 + field]));
  }

  void ping_pong(const Buffer<float>& p, const Buffer<float>& q) {
    on_grid("sweep", p, q);
    on_grid("sweep", q, p);
  }
};

TEST_F(Tiling, SweepsRunTileByTile) {
  expect_fields(1, "sweep + sweep (tiling)",
                [&](const auto& p, const auto& q) { ping_pong(p, q); });
  expect_fields(2, "(tiling)", [&](const auto& p, const auto& q) {
    ping_pong(p, q);
    queue.flush();
    on_grid("sweep", p, q);
    on_grid("red_black", q, 1);
  });
}

TEST_F(Tiling, ALaunchThatNeedsAllOfAnotherStartsANewBand) {
  for (const char* name : {"flip", "look_up"}) {
    expect_fields(3, "(tiling)", [&](const auto& p, const auto& q) {
      ping_pong(p, q);
      on_grid(name, p, q);
      on_grid(name, q, p);
    });
  }
}

TEST_F(Tiling, WhatFitsTheCacheRunsWhole) {
  setenv("SAREK_CPU_CACHE_KIB", "1024", 1);
  use(Device::open("cpu"));
  module.emplace(load(device, kSweeps));
  expect_fields(2, "not fused sweep + sweep",
                [&](const auto& p, const auto& q) { ping_pong(p, q); });
}

TEST_F(Tiling, ItCanBeSwitchedOff) {
  set_fusion_enabled("cpu", false);
  expect_fields(2, "switched fusion off", [&](const auto& p, const auto& q) { ping_pong(p, q); });
}

TEST_F(Tiling, ASubmissionIsTiledToo) {
  expect_fields(1, "(tiling)", [&, is_first = true](const auto& p, const auto& q) mutable {
    if (std::exchange(is_first, false)) return ping_pong(p, q);
    SubmissionBuilder builder(device);
    builder.capture(queue, [&] { ping_pong(p, q); });
    queue.submit(RunGuard(builder.finish()));
  });
}

// Row j of each launch reads rows j - 1 to j + 1 of the one before.
TEST_F(Tiling, AScheduleKeepsEachDependenceForAnyNumberOfThreads) {
  constexpr int kRows = 1024;
  const auto kernel =
      std::make_shared<const jit::Kernel>(detail::Access::state(device)->engine,
                                          lower(R"(__global__ void k(const float* x, float* out) {
        const int i = (blockIdx.x + 1) * 64 + threadIdx.x;
        out[i] = x[i - 64] + x[i] + x[i + 64]; })"));
  const std::array<jit::View, 2> fields = {
      {{std::make_shared<jit::Storage>(), {0, int64_t{kRows + 2} * 256}},
       {std::make_shared<jit::Storage>(), {0, int64_t{kRows + 2} * 256}}}};
  for (const int threads : {1, 2, 3, 8}) {
    jit::Wavefront wavefront({threads, 16 << 10});
    size_t count = 0;
    while (count < 12 && wavefront.add({kernel,
                                        {{kRows, 1, 1}, {64, 1, 1}},
                                        {0, 0},
                                        {fields[count % 2], fields[1 - count % 2]}}))
      ++count;
    ASSERT_GT(count, 2U);
    const backends::TileSchedule schedule = wavefront.schedule(count);
    EXPECT_EQ(schedule.phases.size(), threads == 1 ? 1U : 2U);
    EXPECT_EQ(std::ssize(schedule.phases[0]), threads);

    using Turn = std::pair<const void*, const void*>;  // The phase and the task.
    std::vector<std::vector<std::optional<Turn>>> ran(count,
                                                      std::vector<std::optional<Turn>>(kRows));
    for (const backends::TileSchedule::Phase& phase : schedule.phases) {
      for (const backends::TileSchedule::Task& task : phase) {
        for (const auto& [launch, first, last] : task) {
          for (uint64_t row = first; row < last; ++row) {
            ASSERT_FALSE(std::exchange(ran[launch][row], Turn{&phase, &task}));
            for (uint64_t other = std::max<uint64_t>(row, 1) - 1;
                 launch > 0 && other < std::min<uint64_t>(row + 2, kRows); ++other) {
              const std::optional<Turn>& needed = ran[launch - 1][other];
              ASSERT_TRUE(needed && (needed->first != &phase || needed->second == &task))
                  << threads << " threads, row " << row;
            }
          }
        }
      }
    }
    EXPECT_THAT(ran, Each(Each(::testing::Ne(std::nullopt))));
  }
}

}  // namespace
}  // namespace sarek::test
