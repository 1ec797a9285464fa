// Vectors, cache hints and constant memory, which GPUs reach by instructions of their own.
#include "tests/support/random_runs.h"

namespace sarek::test {
namespace {

class Vectors : public AgainstInterpreter {};

TEST_F(Vectors, PartsKeepTheirOrderAmongOtherAccesses) {
  const std::string source = R"(
    #include <cuda_fp16.h>
    struct __align__(16) Mixed { float f; short s; unsigned char a, b; int i, j; };
    __global__ void k(float4* x, const float* same, Mixed* mixed, uchar4* bytes, half2* pairs) {
      const int t = threadIdx.x;
      float4* own = x + 4 * t;
      own[1].x = 1;
      own[1].y = same[16 * t + 4] + 1;  // What was just stored.
      own[1].z = own[0].x + own[0].w;
      own[1].w = 4;
      const float first = own[2].x;
      own[2].y = first + 5;
      own[3] = {own[2].y, own[2].z, own[2].w, first};
      int at = 0;
      own[at].x = 7, own[at].y = 8;
      at = t % 3;
      own[at].z = 9, own[at].w = 10;
      const Mixed m = __ldg(mixed + t);
      __stcs(mixed + 32 + t, Mixed{m.f * 2, (short)(m.s + m.b), m.b, m.a, m.j, m.i});
      const uchar4 v = __ldcs(bytes + t);
      bytes[t] = {v.w, v.z, v.y, v.x};
      __stcg(pairs + t, __hfma2(__ldlu(pairs + t), __float2half2_rn(0.5f), __floats2half2_rn(t, 1)));
    })";
  // The views of the second round are not aligned for their vectors.
  for (const size_t skipped : {0, 1}) {
    const auto run = [&](const Device& on) {
      const Buffer<float> x = on.upload(random_values(513, 1.F, 2.F)).view(skipped, 512);
      const Buffer<uint32_t> mixed =
          on.upload(random_values<uint32_t>(256, 0x3f000000, 0x40000000));
      const Buffer<uint8_t> bytes =
          on.upload(random_values(33, 1.F, 2.F)).as<uint8_t>().view(skipped, 128);
      const Buffer<uint16_t> pairs =
          on.upload(random_values<uint16_t>(65, 0x3000, 0x5000)).view(skipped, 64);
      Queue own(on);
      own.launch(load(on, source)["k"], {1, 32}, x, x, mixed, bytes, pairs);
      return std::tuple(own.read(x), own.read(mixed), own.read(bytes), own.read(pairs));
    };
    EXPECT_EQ(run(device), run(reference)) << skipped;
  }
}

TEST_F(Vectors, AReadOnlyLoadSeesItsProducerWhenFused) {
  const Module module = load(device, R"(
    __global__ void make(float* x) { x[threadIdx.x] = threadIdx.x; }
    __global__ void reverse(const float* x, float* y) { y[threadIdx.x] = __ldg(x + 3 - threadIdx.x); })");
  const Buffer<float> x = device.alloc<float>(4);
  const Buffer<float> y = device.alloc<float>(4);
  const Batch batch = queue.batch();
  queue.launch(module["make"], {1, 4}, x);
  queue.launch(module["reverse"], {1, 4}, x, y);
  EXPECT_THAT(queue.read(y), ElementsAre(3, 2, 1, 0));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

TEST_F(Vectors, OnlyAModulesVariableCanBeInConstantMemory) {
  const Module module = device.load_source(
      R"(sarek_ir 2 kernel "k" { param %0 "p" global_ptr constant 4 })", Language::kIr);
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { module["k"]; }),
              HasSubstr("no variable of its module"));
}

TEST_F(Vectors, EveryKindOfWriteReachesConstantMemory) {
  const Module module = load(device, R"(
    __constant__ int table[4];
    __global__ void add(int* sum) { *sum = 10 * *sum + table[3]; __threadfence(); }
    __global__ void set(int* x, int value) { x[3] = value; })");
  const Buffer<int> table = module.variable<int>("table");
  const Buffer<int> sum = device.alloc<int>(1);
  Queue other(device);
  const auto add = [&](Queue& on) { on.launch(module["add"], {1, 1}, sum); };
  queue.upload(table, std::array{0, 0, 0, 1});
  add(queue);
  add(other);
  queue.fill(table, 2);
  add(other);
  add(queue);
  other.launch(module["set"], {1, 1}, table, 3);
  add(queue);
  queue.copy(device.upload(std::array{0, 0, 0, 4}), table);
  add(queue);
  EXPECT_THAT(queue.read(sum), ElementsAre(112234));

  // The first changes it between its replays, and the second within them.
  for (const bool writes : {false, true}) {
    SubmissionBuilder builder(device);
    builder.fill(sum, 0);
    for (int i = 0; i < 4; ++i) {
      if (writes && i == 2) builder.launch(module["set"], {1, 1}, table, 9);
      builder.launch(module["add"], {1, 1}, sum);
    }
    const RunGuard run(builder.finish());
    queue.prepare(run);
    for (int value = 1; value <= 3; ++value) {
      queue.fill(table, value);
      queue.submit(run);
      EXPECT_THAT(queue.read(sum), ElementsAre(1100 * value + 11 * (writes ? 9 : value)));
    }
  }
}

}  // namespace
}  // namespace sarek::test
