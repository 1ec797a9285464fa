// The prologue of a stencil on a GPU: which boxes it finds, and each condition.
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

// WAVE costs too much to be recomputed at each load.
constexpr const char* kHaloKernels = R"(
#define ID(a) (int)(blockIdx.a * blockDim.a + threadIdx.a)
#define KERNEL(name) extern "C" __global__ void name(const float* x, float* p, int w, int h)
#define WAVE(v) (sinf(v) / 3 + threadIdx.x - blockIdx.y)
#define LINE int i = ID(x); if (i >= w) return
#define DENSE int i = ID(x), j = ID(y); if (i >= w || j >= h) return
#define CELL int i = ID(x) + 1, j = ID(y) + 1; if (i > w || j > h) return
#define AT(i, j) ((j) * (w + 2) + (i))
#define CLAMPED(i, j) x[min(max(j, 0), h - 1) * w + min(max(i, 0), w - 1)]
KERNEL(wave) { LINE; p[i] = WAVE(x[i]); }
KERNEL(wave_some) { LINE; if (x[i] > 0) p[i] = WAVE(x[i]); }
KERNEL(wave_twice) { LINE; p[i] = WAVE(x[i]); if (x[i] > 0) p[i] = 2; }
KERNEL(wave_backwards) { LINE; p[w - 1 - i] = WAVE(x[i]); }
KERNEL(wave_heavy) { LINE; float v = x[i]; p[i] = WAVE(WAVE(WAVE(WAVE(WAVE(WAVE(v)))))); }
KERNEL(wave_rows) { DENSE; p[j * w + i] = WAVE(x[j * w + i]); }
KERNEL(wave_cells) { CELL; p[AT(i, j)] = WAVE(x[AT(i, j)] - x[AT(i - 1, j + 1)]); }
KERNEL(wave_block) { DENSE; const int at = (ID(z) * h + j) * w + i; p[at] = WAVE(x[at]); }

KERNEL(blur) { LINE; if (i > 0 && i < w - 1) p[i] = x[i - 1] - x[i] * x[i + 1]; }
KERNEL(taps) { LINE; if (i + h > w) return; float sum = 0; for (int k = 0; k < h; ++k) sum += x[i + k] * k; p[i] = sum; }
KERNEL(far) { LINE; if (i + h < w) p[i] = x[i] - x[i + 1] * x[i + h]; }
KERNEL(mirror) { LINE; p[i] = x[i] - x[w - 1 - i] * x[i / 2]; }
KERNEL(look_up) { LINE; p[i] = x[i] - x[(int)fabsf(x[i]) % w] * x[i / 2]; }
KERNEL(halves) { LINE; if (i > 0) p[i] = x[i] - x[i - 1] * ((const short*)x)[2 * i]; }
KERNEL(cross) { DENSE; p[j * w + i] = CLAMPED(i - 1, j) + CLAMPED(i + 1, j) - CLAMPED(i, j - 1) * CLAMPED(i, j + 1); }
KERNEL(window) { DENSE; float sum = 0; for (int b = -1; b <= 1; ++b) for (int a = -2; a <= 2; ++a) sum += CLAMPED(i + a, j + b) * a; p[j * w + i] = sum; }
KERNEL(behind) { DENSE; if (i > 0 && j > 0) p[j * w + i] = x[j * w + i - 1] * x[(j - 1) * w + i] - x[(j - 1) * w + i - 1]; }
KERNEL(relax) { CELL; p[AT(i, j)] = x[AT(i - 1, j)] + x[AT(i + 1, j)] - x[AT(i, j - 1)] * x[AT(i, j + 1)]; }
KERNEL(star) {
  DENSE;
  const int k = ID(z), at = (k * h + j) * w + i;
  if (i > 0 && j > 0 && k > 0 && k + 1 < gridDim.z * blockDim.z)
    p[at] = x[at - 1] + x[at - w] - x[at - w * h] * x[at + w * h];
}
KERNEL(tiled) {
  __shared__ float own[512];
  const int i = ID(x);
  own[threadIdx.x] = i + 2 < w ? x[i] * x[i + 1] - x[i + 2] : 0;
  __syncthreads();
  if (i < w) p[i] = own[63 - threadIdx.x];
}
__global__ void slopes(const float* x, const float* y, float* p, int w, int h) {
  CELL; p[AT(i, j)] = x[AT(i, j)] - x[AT(i - 1, j)] + y[AT(i, j)] * y[AT(i, j - 1)];
}
)";

class Halos : public Fusion {
 protected:
  void SetUp() override {
    setenv("SAREK_RACES", "1", 1);
    setenv("SAREK_SHUFFLE", "7", 1);
    open(open_as_gpu("interpreter"));
  }
  void open(const Device& opened) {
    use(opened);
    module.emplace(load(device, kHaloKernels));
  }

  void line(const char* name, const Buffer<float>& from, const Buffer<float>& to, int w = kN,
            int h = 0) {
    launch(name, cover(w, 64), from, to, w, h);
  }
  static Geometry tiles(int w, int h) { return {{(w + 15) / 16, (h + 7) / 8}, {16, 8}}; }
  void grid(const char* name, const Buffer<float>& from, const Buffer<float>& to, int w, int h) {
    launch(name, tiles(w, h), from, to, w, h);
  }

  void expect_line(uint64_t launches, const char* because, const char* first, const char* second,
                   int h = 0) {
    SCOPED_TRACE(std::string(first) + " + " + second);
    expect(launches, because, [&] {
      line(first, a, t);
      line(second, t, out, kN, h);
    });
  }
};

TEST_F(Halos, TheBoxComesFromTheConsumersLoads) {
  expect_line(1, "blur keeps 66 elements of wave's store", "wave", "blur");
  expect_line(1, "taps keeps 72 elements", "wave", "taps", 9);
  expect_line(1, "tiled keeps 66 elements", "wave", "tiled");
  for (const char* name : {"mirror", "look_up"}) {
    expect(2, "do not each read one small box", [&] {
      line("wave", a, t, 4 * kN);
      line(name, t, out, 4 * kN);
    });
  }
}

TEST_F(Halos, AProcessorHasNone) {
  open(Device::open("interpreter"));
  expect_line(2, "would cost more than its traffic", "wave", "blur");
}

TEST_F(Halos, AGridMayHaveAnySizeAndClampedIndices) {
  for (const auto& [w, h] : {std::pair{48, 24}, {37, 19}, {33, 9}, {16, 40}, {11, 50}, {70, 5}}) {
    SCOPED_TRACE(w);
    for (const char* consumer : {"cross", "window", "behind"}) {
      expect(1, w == 48 && consumer[0] == 'c' ? "keeps 18 x 10 elements" : "in shared memory", [&] {
        grid("wave_rows", a, t, w, h);
        grid(consumer, t, out, w, h);
      });
    }
  }
}

TEST_F(Halos, TheProducerMayHaveAnotherShapeAndNeedsNoStorage) {
  expect(1, "that store is removed", [&] {
    line("wave", a, temporary, 40 * 24);
    grid("cross", temporary, out, 40, 24);
    queue.discard(temporary);
  });
  EXPECT_THAT(decisions, HasSubstr("keeps 18 x 10 elements"));
  EXPECT_FALSE(temporary.has_storage());
}

TEST_F(Halos, ABlockHasThreeDimensions) {
  expect(1, "keeps 9 x 5 x 6 elements", [&] {
    launch("wave_block", {{2, 12, 12}, {12, 1, 1}}, a, t, 24, 12);
    launch("star", {{3, 3, 3}, {8, 4, 4}}, t, out, 24, 12);
  });
}

TEST_F(Halos, WhatTheProducerLeavesAloneComesFromMemory) {
  expect(1, "relax keeps 18 x 10 elements", [&] {
    grid("wave_cells", a, t, 40, 21);
    grid("relax", t, out, 40, 21);
  });
  expect_line(1, "in shared memory", "wave_some", "blur");
  expect(1, "in shared memory", [&] {
    line("wave", a, t.view(3), kN - 300);
    line("blur", t, out);
  });
}

TEST_F(Halos, EachOfTwoProducersGetsAScratchpad) {
  expect(1, "slopes keeps 17 x 9 elements", [&] {
    grid("wave_cells", a, t, 40, 21);
    grid("wave_cells", b, u, 40, 21);
    launch("slopes", tiles(40, 21), t, u, out, 40, 21);
  });
}

TEST_F(Halos, EveryStoreOfTheProducerIsStillMade) {
  const auto shorter = [&](uint64_t launches, const char* because, int by, int count) {
    expect(launches, because, [&] {
      line("wave", a, t);
      line("blur", t.view(by), out, count);
    });
  };
  shorter(1, "in shared memory", 5, 960);
  shorter(2, "too many of the producer's", 300, 384);
}

TEST_F(Halos, OneStoreAtTheThreadsOwnIndexSuppliesEachLoad) {
  expect_line(2, "in shared memory, blur's load of 'x'", "wave_twice", "blur");
  expect_line(2, "in shared memory, blur's load of 'x'", "wave_backwards", "blur");
  expect_line(2, "in shared memory, halves's load of 'x'", "wave", "halves");
}

TEST_F(Halos, NeitherOverwritesWhatAnotherGroupMayRecompute) {
  const std::array<std::array<const Buffer<float>*, 2>, 2> outputs = {{{&a, &out}, {&t, &a}}};
  for (const auto& written : outputs) {
    expect(2, "may overwrite the bytes of wave's load", [&] {
      line("wave", a, *written[0]);
      line("blur", *written[0], *written[1]);
    });
  }
}

TEST_F(Halos, TheHaloMustCostLessThanTheTraffic) {
  expect_line(1, "keeps 104 elements", "wave", "far", 40);
  expect_line(2, "the halo would cost more", "wave", "far", 180);
  expect_line(2, "the halo would cost more", "wave_heavy", "far", 40);
  expect_line(2, "too many of the producer's", "wave", "far", 200);
}

TEST_F(Halos, ALargeLaunchKeepsItsParallelism) {
  open(open_as_gpu("cpu"));
  const auto pair = [&](uint64_t launches, const char* because, const char* consumer, int count) {
    expect(launches, because, [&] {
      const Buffer<float> x = device.upload(random_values(count, -1.0F, 1.0F, 1));
      const Buffer<float> y = device.alloc<float>(count);
      out = device.alloc<float>(count);
      line("wave", x, y, count);
      line(consumer, y, out, count);
    });
  };
  pair(1, "in shared memory", "blur", 9 << 16);
  pair(1, "in shared memory", "tiled", 9 << 16);
  // It holds two groups of the consumer, but not with their scratchpads.
  open(open_faulty("cpu",
                   std::make_shared<Faults>(Faults{.is_gpu = true, .multiprocessor = {2048, 4096}}),
                   policy::Policy::of_process()));
  pair(1, "in shared memory", "tiled", 1 << 19);
  pair(2, "its shared memory would cost parallelism", "tiled", 9 << 16);
}

}  // namespace
}  // namespace sarek::test
