// Several elements for each thread, on either side of an epilogue or a prologue.
#include "ir/fold.h"
#include "ir/text/text.h"
#include "runtime/tooling.h"
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

// Each works on h rows of w elements.
constexpr const char* kCoarseKernels = R"(
#include <cuda_bf16.h>
#define KERNEL(name) extern "C" __global__ void name(const float* x, float* p, int w, int h)
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define TILE const int left = blockIdx.x * 16 + threadIdx.x % 4 * 4, top = blockIdx.y * 8 + threadIdx.x / 4 * 2
#define SUMS float sum[2][4] = {}; for (int k = 0; k < 3; ++k) for (int e = 0; e < 8; ++e) sum[e / 4][e % 4] += x[k + top % 9] * x[e + left % 7]
#define PUT(i, j) if (top + i < h && left + j < w) p[(top + i) * w + left + j] = sum[i][j];
#define LOOPS for (int i = 0; i < 2; ++i) for (int j = 0; j < 4; ++j)
KERNEL(looped) { TILE; SUMS; LOOPS PUT(i, j) }
KERNEL(written_out) { TILE; SUMS; PUT(0, 0) PUT(0, 1) PUT(0, 2) PUT(0, 3) PUT(1, 0) PUT(1, 1) PUT(1, 2) PUT(1, 3) }
KERNEL(vectors) {
  TILE; SUMS;
  for (int i = 0; i < 2; ++i)
    if (top + i < h && left < w) *(float4*)&p[(top + i) * w + left] = make_float4(sum[i][0], sum[i][1], sum[i][2], sum[i][3]);
}
KERNEL(accumulating) { TILE; SUMS; LOOPS if (top + i < h && left + j < w) p[(top + i) * w + left + j] += sum[i][j]; }
KERNEL(by_row) { for (int i = threadIdx.x; i < w; i += blockDim.x) p[blockIdx.x * w + i] = x[i] + x[blockIdx.x]; }
KERNEL(gappy) { TILE; SUMS; PUT(0, 0) PUT(0, 1) PUT(0, 2) PUT(1, 0) PUT(1, 1) PUT(1, 2) }
KERNEL(twice) { TILE; SUMS; for (int k = 0; k < 2; ++k) LOOPS PUT(i, j) }
KERNEL(leaving) { TILE; SUMS; LOOPS { if (sum[i][j] > 0.5f) break; PUT(i, j) } }
KERNEL(rereading) { TILE; SUMS; LOOPS { sum[i][j] += j > 0 && top + i < h && left + j < w ? p[(top + i) * w + left + j - 1] : 0; PUT(i, j) } }

#define WORK(i) if ((i) < w * h) p[i] = fmaxf(x[i], 0.1f) + (i) % w + threadIdx.x * blockDim.x;
KERNEL(single) { WORK(ID) }
KERNEL(adjacent) { for (int k = 0; k < 4; ++k) { const int i = ID * 4 + k; WORK(i) } }
KERNEL(blocked) { for (int k = 0; k < 4; ++k) { const int i = blockIdx.x * blockDim.x * 4 + k * blockDim.x + threadIdx.x; WORK(i) } }
KERNEL(by_warp) { for (int k = 0; k < 4; ++k) { const int i = ID / 32 * 128 + k * 32 + threadIdx.x % 32; WORK(i) } }
KERNEL(spelt_out) { const int i = 4 * ID, j = i + 1; WORK(i) WORK(j) WORK(j + 1) WORK(i + 3) }
struct alignas(16) Packed { float own[4]; };
KERNEL(packed) {
  if (ID * 4 >= w * h) return;
  Packed in, result;
  *(int4*)&in = *(const int4*)(x + ID * 4);
  for (int k = 0; k < 4; ++k) result.own[k] = in.own[k] > 0 ? in.own[k] * in.own[k] : k;
  *(int4*)(p + ID * 4) = *(int4*)&result;
}
__global__ void halves_by_row(const float* x, __nv_bfloat16* p, int w) {
  for (int i = threadIdx.x; i < w; i += blockDim.x) p[blockIdx.x * w + i] = x[i] + x[blockIdx.x];
}
struct alignas(16) Eight { __nv_bfloat16 own[8]; };
__global__ void packed_halves(const __nv_bfloat16* x, __nv_bfloat16* p, int n) {
  if (ID * 8 >= n) return;
  Eight in, result;
  const int4 loaded = *(const int4*)(x + ID * 8);
  memcpy(&in, &loaded, 16);
  for (int k = 0; k < 8; ++k) result.own[k] = tanhf(in.own[k]) + k;
  int4 stored;
  memcpy(&stored, &result, 16);
  *(int4*)(p + ID * 8) = stored;
}
__global__ void biased(const float* x, const float* bias, float* p, int w, int n) { if (ID < n) p[ID] = x[ID] + bias[ID % w] * bias[ID / w]; }
__global__ void biased_blocks(const float* x, const float* bias, float* p, int w, int n) {
  for (int k = 0; k < 4; ++k) { const int i = blockIdx.x * 256 + k * 64 + threadIdx.x; if (i < n) p[i] = x[i] + bias[i % w]; }
}
KERNEL(rows) { for (int k = 0; k < 4; ++k) if (ID < w && blockIdx.y * 4 + k < h) { const int i = (blockIdx.y * 4 + k) * w + ID; p[i] = x[i] * k; } }
KERNEL(unlike) { const int i = 4 * ID; if (i + 3 < w * h) p[i] = x[i], p[i + 1] = -x[i + 1], p[i + 2] = x[i + 2], p[i + 3] = x[i + 3]; }
KERNEL(uneven) { for (int k = 0; k < 4; ++k) { const int i = ID * 4 + k; if (i < w * h) p[i] = x[i] * (k * k + ID); } }
KERNEL(chained) { for (int k = 0; k < 4; ++k) { const int i = ID * 4 + k; if (i < w * h) p[i] = x[i] + p[ID * 4]; } }
KERNEL(costly) {
  const float scale = sinf(cosf(expf(tanhf(sinf(cosf(h))))));
  for (int k = 0; k < 4; ++k) { const int i = ID * 4 + k; if (i < w * h) p[i] = x[i] * scale; }
}

KERNEL(light) { for (int k = 0; k < 4; ++k) { const int i = blockIdx.x * 256 + k * 64 + threadIdx.x; if (i < w * h) p[i] = x[i] * 3 + k; } }
KERNEL(heavy) { for (int k = 0; k < 4; ++k) { const int i = ID * 4 + k; if (i < w * h) p[i] = sinf(x[i]) / 3 + k; } }
KERNEL(slope) { if (ID < w * h - 1) p[ID] = x[ID + 1] - x[ID]; }
)";

class Coarsening : public Fusion {
 protected:
  void SetUp() override {
    setenv("SAREK_RACES", "1", 1);
    setenv("SAREK_SHUFFLE", "7", 1);
    open(Device::open("interpreter"));
  }
  void open(const Device& opened) {
    use(opened);
    module.emplace(load(device, kCoarseKernels));
  }

  void produce(const std::string& name, const Buffer<float>& to, int w, int h) {
    const Geometry tiles{{(w + 15) / 16, (h + 7) / 8}, 16};
    launch(name.c_str(), name == "by_row" ? Geometry{h, 16} : tiles, a, to, w, h);
  }
  void consume(const std::string& name, const Buffer<float>& from, const Buffer<float>& to, int w,
               int h) {
    const Geometry line = cover(name == "single" || name == "slope" ? w * h : (w * h + 3) / 4, 64);
    launch(name.c_str(), name == "rows" ? Geometry{{(w + 15) / 16, (h + 3) / 4}, 16} : line, from,
           to, w, h);
  }

  void expect_pair(uint64_t launches, const char* because, const char* first, const char* second,
                   int w = 44, int h = 21) {
    SCOPED_TRACE(std::string(first) + " + " + second);
    expect(launches, because, [&] {
      produce(first, t, w, h);
      consume(second, t, out, w, h);
    });
  }
};

constexpr const char* kIsSplit = "split into one for each element";

// Only the digit prover can answer at this size.
TEST_F(Coarsening, ALargeProducerMayStoreInLoopsOrWrittenOut) {
  open(Device::open("cpu"));
  for (const char* name : {"looped", "written_out", "vectors", "accumulating", "by_row"}) {
    SCOPED_TRACE(name);
    expect(1, "(epilogue)", [&] {
      constexpr int kColumns = 1500;
      constexpr int kRows = 1500;
      out = device.upload(random_values(size_t{kColumns} * kRows, -1.0F, 1.0F));
      produce(name, out, kColumns, kRows);
      consume("single", out, out, kColumns, kRows);
    });
  }
}

TEST_F(Coarsening, TheProducerStoresEachElementOnceAndIsThenDoneWithIt) {
  for (const char* name : {"looped", "written_out", "vectors", "accumulating"})
    expect_pair(1, "(epilogue)", name, "single");
  expect_pair(2, "does not cover", "gappy", "single");
  expect_pair(2, "stores an element more than once", "twice", "single");
  expect_pair(2, "depends on data", "leaving", "single");
  expect(2, "it comes after the store", [&] {
    produce("rereading", t, 44, 21);
    consume("single", t, t, 44, 21);
  });
}

TEST_F(Coarsening, AConsumerIsSplitHoweverItIsWritten) {
  for (const char* backend : {"interpreter", "cpu"}) {
    open(Device::open(backend));
    for (const char* name : {"adjacent", "blocked", "by_warp", "spelt_out", "packed", "rows"})
      expect_pair(1, kIsSplit, "looped", name);
    expect_pair(1, kIsSplit, "by_row", "adjacent", 37, 19);
  }
}

TEST_F(Coarsening, ATileFindsItsBiasWithoutDividingOrLooping) {
  const auto fused_body = [&](const char* consumer, int period) {
    std::string text;
    tooling::on_fused_kernel(device, [&](std::string made) { text = std::move(made); });
    expect(1, "(epilogue)", [&] {
      produce("looped", t, 44, 21);
      launch(consumer, {15, 64}, t, b, out, period, 44 * 21);
    });
    tooling::on_fused_kernel(device, nullptr);
    return ir::parse(text, "").value().front().body;
  };
  const auto divides = [](const ir::ExprNode& node) {
    return (node.is(ir::Op::kDiv) || node.is(ir::Op::kRem)) && !node.operands[1]->is_constant();
  };
  for (const char* consumer : {"biased", "biased_blocks"}) {
    const ir::Body body = fused_body(consumer, 44);
    EXPECT_FALSE(ir::any_of<ir::ExprNode>(body, divides));
    EXPECT_EQ(std::ranges::count_if(body, &ir::Stmt::is<ir::While>), 1) << "for the sums";
    // The guards cannot tell where such a period ends.
    EXPECT_TRUE(ir::any_of<ir::ExprNode>(fused_body(consumer, 43), divides));
  }
}

TEST_F(Coarsening, WordsOfSmallElementsAreTakenApart) {
  expect(1, kIsSplit, [&] {
    launch("halves_by_row", {21, 16}, a, t.as<uint16_t>(), 40);
    launch("packed_halves", {2, 64}, t.as<uint16_t>(), out.as<uint16_t>(), 21 * 40);
  });
}

TEST_F(Coarsening, ASplitConsumerWorksInPlaceAndHasFollowers) {
  expect(1, "that store is removed", [&] {
    produce("vectors", temporary, 44, 21);
    consume("blocked", temporary, temporary, 44, 21);
    consume("packed", temporary, out, 44, 21);
    queue.discard(temporary);
  });
  EXPECT_FALSE(temporary.has_storage());
}

TEST_F(Coarsening, ElementsAreSplitOnlyIfTheyAreAlikeIndependentAndShareLittleWork) {
  for (const char* name : {"unlike", "uneven", "chained", "costly"})
    expect_pair(2, "as an epilogue", "looped", name);
}

TEST_F(Coarsening, ASplitProducerIsRecomputed) {
  const auto pair = [&](const char* because, const char* name) {
    SCOPED_TRACE(name);
    expect(1, because, [&] {
      consume(name, a, temporary, 44, 21);
      consume("slope", temporary, out, 44, 21);
      queue.discard(temporary);
    });
    EXPECT_FALSE(temporary.has_storage());
  };
  for (const char* name : {"light", "packed"}) pair("(prologue)", name);
  open(open_as_gpu("interpreter"));
  pair("in shared memory", "heavy");
}

}  // namespace
}  // namespace sarek::test
