// Tiling across launches: what is tiled, and that a schedule for any number of threads keeps each
// dependence.
#include <cstring>

#include "backends/cpu/tile_runner.h"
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
// No rule fuses a producer into this loop.
#define SUM float sum = 0; for (int r = j - n / 256; r <= j + n / 256; ++r) sum += x[r * n + i]
__global__ void blur(const float* x, float* out, int n) { CELL; SUM; out[j * n + i] = sum; }
__global__ void blur_some(const float* x, float* out, int n) { CELL; SUM; if (sum > 0) out[j * n + i] = sum; }
__global__ void blur_all(const float* x, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  out[j * n + i] = x[j * n + min(i + 1, n - 1)] + x[j * n + i];
}
__global__ void blur_apart(const float* x, float* out, int n) { CELL; SUM; out[j * n + i] = x == out ? 0 : sum; }
__global__ void scale_if(const float* flag, float* x, int n) { CELL; for (int r = 0; r < n / 256; ++r) x[j * n + i] = x[j * n + i] * (flag ? 2 : 3); }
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

class LineBuffers : public Tiling {
 protected:
  static constexpr const char* kFolded = "temporaries that keep only a few rows: ";

  Buffer<float> fresh_field() { return device.alloc<float>(size_t{kSide} * kSide); }
};

// The first and last rows are never written, nor are some elements, so they must read as zeros.
TEST_F(LineBuffers, ATemporaryGetsNoMemory) {
  uint64_t added = 0;
  expect_fields(1, "temporaries that keep only a few rows: 2", [&](const auto& p, const auto& q) {
    queue.finish();
    const uint64_t before = device.statistics().allocated_bytes;
    {
      const Buffer<float> first = fresh_field();
      const Buffer<float> second = fresh_field();
      on_grid("blur_some", p, first);
      on_grid("blur", first, second);
      on_grid("blur", second, q);
      on_grid("scale_if", first, q);
      queue.discard(first);
    }
    queue.finish();
    added = device.statistics().allocated_bytes - before;
  });
  EXPECT_EQ(added, 0U);
}

TEST_F(LineBuffers, WhatIsReadLaterKeepsItsMemory) {
  expect_fields(1, "(tiling)", [&](const auto& p, const auto& q) {
    const Buffer<float> kept = fresh_field();
    on_grid("blur", p, kept);
    on_grid("blur", kept, q);
    queue.flush();
    queue.upload(p, queue.read(kept));
  });
  EXPECT_THAT(decisions, Not(HasSubstr(kFolded)));
}

TEST_F(LineBuffers, AKernelThatComparesAddressesNeedsRealOnes) {
  expect_fields(1, "(tiling)", [&](const auto& p, const auto& q) {
    const Buffer<float> between = fresh_field();
    on_grid("blur", p, between);
    on_grid("blur_apart", between, q);
    queue.discard(between);
  });
  EXPECT_THAT(decisions, Not(HasSubstr(kFolded)));
}

TEST_F(LineBuffers, OldContentsMustBeOverwritten) {
  for (const bool overwrites : {true, false}) {
    expect_fields(1, "(tiling)", [&](const auto& p, const auto& q) {
      const Buffer<float> used = device.upload(queue.read(q));
      on_grid(overwrites ? "blur_all" : "blur", p, used);
      on_grid("blur", used, q);
      queue.discard(used);
    });
    EXPECT_EQ(decisions.find(kFolded) != std::string::npos, overwrites) << decisions;
  }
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

// The tiles are run here, on numbers: each is the sum of three in the field before.
TEST_F(LineBuffers, SeamsCarryRowsBetweenAnyNumberOfThreads) {
  constexpr int kRows = 4096;
  constexpr int kColumns = 64;
  const auto kernel =
      std::make_shared<const jit::Kernel>(detail::Access::state(device)->engine, lower(R"(
      __global__ void k(const int* x, int* out) {
        const int i = (blockIdx.x + 1) * 64 + threadIdx.x;
        out[i] = x[i - 64] + x[i] + x[i + 64]; })"));
  const auto run_tile = [](const backends::Dispatch& launch,
                           const backends::TileSchedule::Tile& tile) {
    std::array<int*, 2> fields = {};
    std::memcpy(static_cast<void*>(fields.data()), launch.parameters.data(), sizeof fields);
    for (uint64_t i = (tile.first + 1) * kColumns; i < (tile.last + 1) * kColumns; ++i)
      fields[1][i] = fields[0][i - kColumns] + fields[0][i] + fields[0][i + kColumns];
  };
  constexpr size_t kCount = size_t{kRows + 2} * kColumns;
  std::vector<std::vector<int>> fields(4, std::vector<int>(kCount));
  fields[0] = random_values<int>(kCount, 0, 1000, 1);
  std::vector<std::array<int*, 2>> parameters;
  std::vector<jit::Launch> launches;
  jit::View input{std::make_shared<jit::Storage>(), {0, kCount * 4}};
  for (size_t i = 0; i < 3; ++i) {
    parameters.push_back({fields[i].data(), fields[i + 1].data()});
    const jit::View output{std::make_shared<jit::Storage>(), input.bytes};
    launches.push_back({kernel,
                        {{kRows, 1, 1}, {kColumns, 1, 1}},
                        {0, 0},
                        {std::exchange(input, output), output}});
  }
  std::vector<backends::Dispatch> dispatches;
  for (const std::array<int*, 2>& own : parameters) {
    dispatches.push_back({nullptr, {}, std::as_bytes(std::span(own)), {}});
    run_tile(dispatches.back(), {0, 0, kRows});
  }
  const std::vector<int> wanted = fields[3];

  for (const int threads : {1, 2, 3, 8}) {
    jit::Wavefront wavefront({threads, 64 << 10});
    for (const jit::Launch& launch : launches) ASSERT_TRUE(wavefront.add(launch));
    const backends::TileSchedule schedule = wavefront.schedule(3);
    const std::vector<backends::LineBuffer> buffers =
        wavefront.line_buffers({{&launches[0], &launches[1], &launches[2]}});
    std::vector<backends::UsedLineBuffer> used;
    for (const backends::LineBuffer& buffer : buffers) {
      if (buffer.pointers.size() == 2) used.push_back({&buffer, true});
    }
    ASSERT_EQ(used.size(), 2U);
    EXPECT_EQ(used[0].buffer->seam_bytes == 0, threads == 1);
    for (const size_t field : {1, 2}) std::ranges::fill(fields[field], -1);
    std::ranges::fill(fields[3], 0);
    const backends::cpu::TileRunner runner(dispatches, schedule, used);
    std::vector<std::byte> seams(runner.seam_bytes());
    for (size_t phase = 0; phase < schedule.phases.size(); ++phase) {
      for (size_t task = schedule.phases[phase].size(); task-- > 0;) {
        std::vector lines(runner.line_bytes(), std::byte{0x55});
        runner.run_task(phase, task, lines.data(), seams.data(), run_tile);
      }
    }
    EXPECT_TRUE(same_bytes(fields[3], wanted)) << threads << " threads";
    EXPECT_THAT(fields[1], Each(-1));
  }
}

}  // namespace
}  // namespace sarek::test
