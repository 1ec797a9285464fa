// The rules' reach into grids, vectors and other spellings: what they take, and each condition.
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

// A grid has w x h cells, and one layer of ghosts.
constexpr const char* kGridKernels = R"(
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define ROW (int)(blockIdx.y * blockDim.y + threadIdx.y)
#define AT(i, j) ((j) * (w + 2) + (i))
#define CELL int i = ID + 1, j = ROW + 1; if (i > w || j > h) return
#define DENSE int i = ID, j = ROW; if (i >= w || j >= h) return
#define KERNEL(name) extern "C" __global__ void name(const float* x, float* p, int w, int h)
KERNEL(smooth) { CELL; p[AT(i, j)] = x[AT(i - 1, j)] + x[AT(i + 1, j)] - x[AT(i, j - 1)] * x[AT(i, j + 1)]; }
KERNEL(walls) {
  int k = ID + 1;
  if (k <= w) p[AT(k, 0)] = p[AT(k, 1)], p[AT(k, h + 1)] = -p[AT(k, h)];
  if (k <= h) p[AT(0, k)] = p[AT(1, k)], p[AT(w + 1, k)] += p[AT(w, k)] * blockIdx.x;
}
KERNEL(long_wall) { if (ID < h + 2) p[AT(w + 1, ID)] = p[AT(w, ID)] + threadIdx.x; }
KERNEL(corner) { if (ID == 3) p[AT(w + 1, h + 1)] = p[AT(w, h)], p[AT(0, 0)] = p[AT(1, 1)]; }
KERNEL(extrapolate) { int k = ID + 1; if (k <= h) p[AT(0, k)] = 2 * p[AT(1, k)] - p[AT(2, k)]; }
KERNEL(bridge) { int k = ID + 1; if (k <= h) p[AT(0, k)] = p[AT(1, k)] - p[AT(w, k)]; }
KERNEL(periodic) { int k = ID + 1; if (k <= h) p[AT(0, k)] = p[AT(w, k)], p[AT(w + 1, k)] = p[AT(1, k)]; }
KERNEL(swap_walls) {
  int k = ID + 1;
  if (k > h) return;
  float left = p[AT(1, k)], right = p[AT(w, k)];
  p[AT(1, k)] = right, p[AT(w, k)] = left;
}
KERNEL(diagonal) { int k = ID + 1; if (k <= h) p[AT(0, k)] = p[AT(1, k)], p[AT(k, k)] += x[k]; }
KERNEL(input_wall) { int k = ID + 1; if (k <= w) const_cast<float*>(x)[AT(k, 1)] = p[AT(k, 1)]; }
KERNEL(counted_wall) { int k = ID + 1; if (k <= h) p[AT(0, k)] = p[AT(w, k)], atomicAdd((int*)p, 1); }

KERNEL(square) { DENSE; p[j * w + i] = x[j * w + i] * x[j * w + i] + j; }
KERNEL(square_flat) { if (ID >= w * h) return; int i = ID % w, j = ID / w; p[j * w + i] = x[j * w + i] * 3; }
KERNEL(square_cells) { CELL; p[AT(i, j)] = x[AT(i, j)] * x[AT(i - 1, j)]; }
KERNEL(triangle) { DENSE; if (i <= j + 20) p[j * w + i] = x[j * w + i] + 1; }
KERNEL(slope) { DENSE; p[j * w + i] = x[j * w + min(i + 1, w - 1)] - x[max(j - 1, 0) * w + i]; }
KERNEL(pool) { DENSE; int at = (2 * j + 1) * (2 * w + 2) + 2 * i + 1; p[j * w + i] = x[at] + x[at + 1] - x[at + 2 * w + 2] * x[at + 2 * w + 3]; }

KERNEL(by_row) { for (int c = threadIdx.x; c < w; c += blockDim.x) p[blockIdx.x * w + c] = x[blockIdx.x * w + c] - x[c]; }
KERNEL(by_row4) {
  for (int c = threadIdx.x; c < w / 4; c += blockDim.x) {
    float4 v = ((const float4*)x)[blockIdx.x * w / 4 + c];
    ((float4*)p)[blockIdx.x * w / 4 + c] = make_float4(v.y, v.z, v.w, v.x + c);
  }
}
KERNEL(bias) { DENSE; p[j * w + i] = x[j * w + i] + i - 2 * j + blockIdx.y; }
KERNEL(bias_twice) { DENSE; p[j * w + i] = x[j * w + i]; p[w * h + j * (w + 8) + i] = 1; }
KERNEL(bias_wider) { int i = ID, j = ROW; if (j >= h) return; if (i < w) p[j * w + i] = x[j * w + i]; if (i == w) p[w * h + j] = 5; }
KERNEL(map4) { if (4 * ID >= w * h) return; float4 v = ((const float4*)x)[ID]; ((float4*)p)[ID] = make_float4(v.w, v.x * v.y, v.z, ID); }
KERNEL(overlapping2) { if (2 * ID + 2 < w * h) p[ID] = x[2 * ID] + x[2 * ID + 2]; }
KERNEL(optional) { const float* own = x ? x + ID : nullptr; if (ID < w * h) p[ID] = own ? *own : 7; }
KERNEL(sometimes) { const float* own = ID % 3 ? x + ID : nullptr; if (ID < w * h) p[ID] = own ? *own : 7; }

#define STEP (gridDim.x * blockDim.x)
KERNEL(spelt) { short lane = threadIdx.x; long first = blockDim.x * blockIdx.x; for (size_t i = lane + first; w * h > i; i = STEP + i) p[i] = x[i] + 1; }
KERNEL(from_argument) { for (int i = ID + h; i <= w * h - 1; i += STEP) p[i] = x[i] + 1; }
KERNEL(careful) { unsigned n = w * h; for (unsigned i = ID; i < n; i += STEP) { p[i] = x[i] + 1; if (n - i <= STEP) break; } }
KERNEL(hasty) { unsigned n = w * h; for (unsigned i = ID; i < n; i += STEP) { p[i] = x[i] + 1; if (n - i <= STEP + 1) break; } }
KERNEL(sparse) { for (int i = 65 * ID; i < w * h; i += 65 * STEP) p[i] = x[i] + 1; }
KERNEL(narrow) { for (unsigned char i = ID; i < 100; i += STEP) p[i] = x[i] + 1; }
)";

constexpr int kWidth = 40;
constexpr int kHeight = 24;

class Grids : public Fusion, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    setenv("SAREK_RACES", "1", 1);
    setenv("SAREK_SHUFFLE", "7", 1);
    use(Device::open(GetParam()));
    grids_.emplace(load(device, kGridKernels));
  }

  void run(const char* name, const Geometry& geometry, const Buffer<float>& from,
           const Buffer<float>& to, int w = kWidth, int h = kHeight) {
    queue.launch(grids_.value()[name], geometry, from, to, w, h);
  }
  void cells(const char* name, const Buffer<float>& from, const Buffer<float>& to, int w = kWidth,
             int h = kHeight) {
    run(name, {{(w + 15) / 16, (h + 3) / 4}, {16, 4}}, from, to, w, h);
  }

  void expect_boundary(const char* name, uint64_t launches, const char* because) {
    SCOPED_TRACE(name);
    expect(launches, because, [&] {
      cells("smooth", a, t);
      run(name, {2, 32}, a, t);
    });
  }

 private:
  std::optional<Module> grids_;
};

TEST_P(Grids, ABoundaryFoldsIntoTheThreadsAlongItsEdges) {
  for (const char* name : {"walls", "long_wall", "corner", "extrapolate", "periodic"})
    expect_boundary(name, 1, "(boundary)");
}

TEST_P(Grids, ABoundaryFoldsAtEverySize) {
  for (const auto& [w, h] : {std::pair{17, 5}, {16, 8}, {33, 64}, {2, 9}}) {
    expect(1, "", [&] {
      cells("smooth", a, t, w, h);
      run("walls", {2, 32}, a, t, w, h);
    });
  }
}

TEST_P(Grids, ABoundaryStaysApartUnlessEachStoreHasOneGroupToFollow) {
  expect_boundary("bridge", 2, "as a boundary, flow dependence");
  expect_boundary("swap_walls", 2, "its edges depend on each other");
  expect_boundary("diagonal", 2, "lies along no edge");
  expect_boundary("input_wall", 2, "as a boundary, anti dependence");
  expect_boundary("counted_wall", 2, "not fused");
}

TEST_P(Grids, AMapInRowsIsRecomputedByAStencil) {
  expect(1, "(prologue)", [&] {
    cells("square", a, temporary);
    cells("slope", temporary, out);
    queue.discard(temporary);
  });
  EXPECT_THAT(decisions, HasSubstr("that store is removed"));
  expect(1, "(prologue)", [&] {
    run("square_flat", cover(size_t{kWidth} * kHeight, 64), a, t);
    cells("slope", t, out);
  });
}

TEST_P(Grids, ManyCellsAreRecomputedForOne) {
  for (const bool is_kept : {true, false}) {
    expect(is_kept ? 2 : 1, is_kept ? "need not be stored too" : "(prologue)", [&] {
      cells("smooth", a, is_kept ? t : temporary, 32, 24);
      cells("pool", is_kept ? t : temporary, out, 16, 12);
      queue.discard(temporary);
    });
  }
}

TEST_P(Grids, RowsAreRecomputedOnlyWhereTheyWereStored) {
  // A row too many, a ghost, and a corner that a guard cuts off.
  expect(2, "has not put there", [&] {
    cells("square", a, t, kWidth, kHeight - 1);
    cells("slope", t, out);
  });
  expect(2, "has not put there", [&] {
    cells("square_cells", a, t);
    cells("smooth", t, out);
  });
  expect(2, "has not put there", [&] {
    cells("triangle", a, t);
    cells("slope", t, out);
  });
}

TEST_P(Grids, AnEpilogueMayHaveRows) {
  const auto after_rows = [&](const char* name, uint64_t launches, const char* because) {
    SCOPED_TRACE(name);
    expect(launches, because, [&] {
      run("by_row", {kHeight, 16}, a, t);
      cells(name, t, out);
    });
  };
  after_rows("bias", 1, "(epilogue)");
  after_rows("bias_twice", 1, "(epilogue)");
  after_rows("bias_wider", 2, "do not store one element each, row by row");
  after_rows("slope", 2, "not at the thread's own index");
}

TEST_P(Grids, AnEpilogueMayTakeVectors) {
  const auto pair = [&](const char* first, const char* second, int shift, uint64_t launches,
                        const char* because) {
    SCOPED_TRACE(second);
    expect(launches, because, [&] {
      run(first, {kHeight + 1, 8}, a, t);
      run(second, {8, 64}, t.view(shift), out);
    });
  };
  pair("by_row4", "map4", 0, 1, "(epilogue)");
  pair("by_row4", "map4", 8, 1, "(epilogue)");
  pair("by_row", "map4", 0, 2, "as an epilogue");
  pair("by_row4", "overlapping2", 0, 2, "as an epilogue");
}

TEST_P(Grids, AnOptionalPointerHidesNothing) {
  for (const char* name : {"optional", "sometimes"}) {
    expect(1, "(epilogue)", [&] {
      run("by_row", {kHeight, 16}, a, t);
      run(name, cover(size_t{kWidth} * kHeight, 64), t, out);
    });
  }
  queue.launch(load(device, kGridKernels)["optional"], {1, 2}, nullptr, out, 1, 2);
  EXPECT_THAT(queue.read(out.view(0, 2)), Each(7));
}

TEST_P(Grids, AGridStrideLoopIsKnownByItsValues) {
  const std::pair<const char*, uint64_t> launches[] = {{"spelt", 1},   {"from_argument", 1},
                                                       {"careful", 1}, {"hasty", 2},
                                                       {"narrow", 2},  {"sparse", 2}};
  for (const auto& each : launches) {
    SCOPED_TRACE(each.first);
    expect(each.second, "", [&] {
      run("by_row", {kHeight + 1, 16}, a, t);
      run(each.first, {2, 32}, t, out, each.second == 1 ? 40 : 31, each.second == 1 ? 24 : 31);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Grids, ::testing::Values("interpreter", "cpu"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace sarek::test
