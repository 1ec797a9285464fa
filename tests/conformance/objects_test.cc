// Structs, classes, pointers in memory, and variables outside functions.
#include <cstring>
#include <numeric>

#include "tests/support/same_as_host.h"

namespace sarek::test {
namespace {

// These exercise the corners of the language on purpose.
// NOLINTBEGIN
// clang-format off
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wsequence-point"
SAREK_SAME_AS_HOST(StructsAndUnions,
  struct Inner { char tag; double weight; short pair[2]; };
  struct Outer { int id = 7; Inner parts[2]; bool flag; };
  struct __attribute__((packed)) Tight { char first; int second; long third; };
  struct __attribute__((packed)) Bits { unsigned low : 3; int middle : 7; unsigned : 0; unsigned long wide : 40; };
  union Word { unsigned whole; unsigned char bytes[4]; struct { short a, b; }; };
  DEVICE Inner heavier(Inner a, const Inner& b) { a.tag++; return a.weight > b.weight ? a : b; }
  DEVICE long f(int x) {
    Outer o = {x, {{'a', x * 0.5, {1, 2}}, {'b', 3}}}, other{};
    other = o;
    other.parts[x & 1].pair[x >> 1 & 1] += 40;
    const Inner best = heavier(other.parts[0], other.parts[1]);
    Tight t = {1, x * 1000, -x}; t.second += t.first;
    Bits b = {(unsigned)x, x, 1ul << 39}; b.low += 5; b.middle *= 3; b.wide += b.wide + x;
    Word w = {x * 0x01020304u}; w.bytes[x & 3] ^= 0x55;
    float real = x; unsigned copied; memcpy(&copied, &real, 4);
    auto [tag, weight, pair] = best;
    return sizeof(Outer) + sizeof(Tight) + Outer().id + tag + pair[0] * 3 + pair[1] * 5 + (long)weight * 7 + o.parts[0].pair[0] +
           t.second + t.third + b.low * 11 + b.middle * 13 + b.wide + w.a + w.b * 17L + copied + o.flag;
  })

SAREK_SAME_AS_HOST(ClassesAndLambdas,
  namespace shapes {
  template <typename T, int N> struct Vec {
    T at[N];
    DEVICE explicit Vec(T all = T()) { for (T& one : at) one = all++; }
    DEVICE T& operator[](int i) { return at[i]; }
    DEVICE Vec& operator+=(const Vec& other) { for (int i = 0; i < N; ++i) at[i] += other.at[i]; return *this; }
    DEVICE friend Vec operator+(Vec a, const Vec& b) { return a += b; }
    DEVICE operator long() const { long sum = 0; for (T one : at) sum = sum * 10 + one; return sum; }
    static constexpr int size = N;
  };
  }
  struct Base { int count; DEVICE Base(int start) : count(start) {} DEVICE int next() { return ++count; } };
  struct Mixin { short extra = 9; };
  struct Derived : Mixin, Base { int& seen; DEVICE Derived(int x, int& r) : Base(2 * x), seen(r) { seen += extra; } };
  DEVICE constexpr int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
  DEVICE int which(int) { return 1; }
  DEVICE int which(float) { return 2; }
  template <typename F, typename... A> DEVICE auto twice(F f, A... a) { f(a...); return f(a...); }
  template <typename... A> DEVICE long total(A... a) { return (0 + ... + a); }
  DEVICE long f(int x) {
    shapes::Vec<int, 3> a(x), b;
    (a += b)[(x + 60) % 3] *= 2;
    int seen = 0, calls = 0;
    Derived d(x, seen);
    Base* base = &d;
    base->next();
    auto counter = [&calls, step = x](auto by) mutable { calls++; return step += by; };
    constexpr int kTable[] = {factorial(3), factorial(4), factorial(5)};
    const int stepped = twice(counter, 3);
    return total(a + shapes::Vec<int, 3>(1), d.next() * 3, seen, stepped * 5, calls, kTable[(x + 60) % 3], which(x), which(1.f) * b.size);
  })

SAREK_SAME_AS_HOST(FinePointsOfClasses,
  template <int N> DEVICE int entry(int i) { return [&] { static const int kTable[2] = {N, N + 1}; return kTable[i]; }(); }
  struct Cell { int v; DEVICE Cell(int x) : v(x) {} DEVICE Cell& operator=(const Cell& r) { v = r.v; return *this; } DEVICE static int one() { return 1; } };
  struct Flags { int a; unsigned char f : 4; DEVICE Flags() : a(0), f(1) {} };
  struct Both : Cell, Flags { using Cell::Cell; char tail = 0; };
  DEVICE long f(int x) {
    Cell cells[3] = {x, 2, 3};
    int i = 0, copied;
    cells[i++] = cells[i++];
    long sum = cells[i++].one();
    Both both(x);
    both.tail = x;
    static_cast<Flags&>(both) = Flags();
    Both* maybe = x > 0 ? &both : nullptr;
    const Flags* base = maybe;
    for (int one : {i, both.v, (int)both.tail, base == nullptr ? 7 : 8, *(int*)memcpy(&copied, &x, 4), (new (cells) Cell(9))->v}) sum = sum * 11 + one;
    return sum + cells[1].v + entry<1>(x & 1) + 100 * entry<10>(x & 1);
  })

SAREK_SAME_AS_HOST(PointersInObjects,
  struct Span { int* first; long size; DEVICE int* begin() const { return first; } DEVICE int* end() const { return first + size; } };
  DEVICE Span tail(Span s, unsigned by) { return {(int*)((char*)s.first + by * sizeof(int)), s.size - by}; }
  DEVICE void step(int** p) { ++*p; }
  DEVICE long f(int x) {
    int a[6] = {1, 2, 3, 4, 5, x}, b[3] = {x, 70, 80};
    int* rows[2] = {a, b};
    step(&rows[1]);
    long sum = *rows[x & 1];
    for (int& one : tail(x > 0 ? Span{a, 6} : Span{b, 3}, x & 1)) sum = sum * 3 + one++;
    return sum + a[5] + b[2] + (x ?: 1000);
  })
// clang-format on
// NOLINTEND

class Objects : public DeviceTest {};

TEST_F(Objects, HaveTheLayoutOfCInBuffersAndByValue) {
  if (!has_doubles()) GTEST_SKIP() << "the device has no doubles";
  struct Particle {
    char kind;
    double mass;
    std::array<float, 3> place;
  };
  struct Step {
    short repeats;
    std::array<float, 3> by;
    double growth;
  };
  const Kernel kernel = cuda(R"(
    struct Particle { char kind; double mass; float3 place; };
    struct Step { short repeats; float by[3]; double growth; };
    struct Out { unsigned count : 4; struct { float* x; const int* map; } to; };
    __global__ void k(Particle* all, Step step, Out out, int2 extra) {
      Particle p = all[threadIdx.x];
      p.place.x += step.by[p.kind] * step.repeats;
      p.mass *= step.growth;
      all[threadIdx.x] = p;
      if (threadIdx.x < out.count) out.to.x[out.to.map[threadIdx.x]] = p.place.x + extra.y;
    })");
  const Buffer<Particle> all =
      device.upload(std::array{Particle{2, 1, {10, 0, 7}}, Particle{0, 3, {20, 0, 8}}});
  const Buffer<float> x = device.alloc<float>(2);
  const Buffer<int> map = device.upload(std::array{1, 0});
  const Step step = {3, {1, 2, 4}, 0.5};
  queue.launch(kernel, {1, 2}, all, ByValue(step), Fields{{2, x, map}}, Fields{{0, 100}});
  EXPECT_THAT(queue.read(x), ElementsAre(123, 122));
  const Particle last = queue.read(all)[1];
  EXPECT_EQ(last.mass, 1.5);
  EXPECT_THAT(last.place, ElementsAre(23, 0, 8));

  const auto refusal = [&](const Argument& second, const Argument& third) {
    return error_of(ErrorCode::kInvalidArgument,
                    [&] { queue.launch(kernel, {1, 2}, all, second, third, Fields{{0, 0}}); });
  };
  EXPECT_THAT(refusal(ByValue(last), 0), HasSubstr("it has 24 bytes, but the object has 32"));
  EXPECT_THAT(refusal(ByValue(step), Fields{{2, x}}),
              HasSubstr("3 numbers and pointers, but got 2"));
}

TEST_F(Objects, APointerFromMemoryMayReachWhateverEscaped) {
  const Module module = load(device, R"(
    __global__ void link(int** table, int* to) { table[0] = to + 1; }
    __global__ void bump(int* x) { x[threadIdx.x] += 1; }
    __global__ void follow(int** table) { table[0][threadIdx.x] *= 10; }
    __global__ void either(int* a, int* b, int pick) { *(int*)((uintptr_t)a + pick * ((uintptr_t)b - (uintptr_t)a)) += 5; })");
  const Buffer<uint64_t> table = device.alloc<uint64_t>(1);
  const Buffer<int> x = device.upload(std::array{1, 2, 3});
  if (backend() == "opencl" && !is_described_as("Portable Computing Language"))
    GTEST_SKIP() << "this driver may move its buffers";
  queue.launch(module["link"], {1, 1}, table, x);
  queue.finish();
  const Batch batch = queue.batch();
  queue.launch(module["bump"], {1, 3}, x);
  queue.launch(module["follow"], {1, 2}, table);
  queue.launch(module["bump"], {1, 3}, x);
  EXPECT_THAT(queue.read(x), ElementsAre(3, 31, 41));
  EXPECT_EQ(queue.statistics().issued, 4U);
  const Buffer<int> y = device.alloc<int>(1);
  queue.launch(module["either"], {1, 1}, x, y, 1);
  EXPECT_THAT(queue.read(y), ElementsAre(5));
}

TEST_F(Objects, APointerFromMemoryReachesBytesAndShorts) {
  if (backend() == "opencl" && !is_described_as("Portable Computing Language"))
    GTEST_SKIP() << "this driver may move its buffers";
  const Module module = load(device, R"(
    __global__ void link(char** table, char* to) { *table = to; }
    __global__ void follow(char** table) { **table += ((short*)*table)[1]; })");
  const Buffer<uint64_t> table = device.alloc<uint64_t>(1);
  const Buffer<int16_t> x = device.upload(std::array<int16_t, 2>{1, 2});
  queue.launch(module["link"], {1, 1}, table, x);
  queue.launch(module["follow"], {1, 1}, table);
  EXPECT_THAT(queue.read(x), ElementsAre(3, 2));
}

TEST_F(Objects, VariablesOutsideFunctionsLastAndAreDependences) {
  if (!has_doubles()) GTEST_SKIP() << "the device has no doubles";
  const Module module = load(device, R"(
    __constant__ float weights[3] = {1, 2, 3};
    namespace state { __device__ float last[64]; }
    __device__ const struct { short from; double by; } kRules[] = {{-1, 100}, {1, 0.5}};
    __global__ void put(const float* x) {
      static const int kSigns[] = {1, -1};
      const int i = threadIdx.x;
      state::last[i] += x[i] * weights[i % 3] * kSigns[i / 32] + kRules[i & 1].from * kRules[i & 1].by;
    }
    __global__ void get(float* y) { y[blockIdx.x] = state::last[63 - blockIdx.x]; })");
  const Buffer<float> x = device.upload(std::vector<float>(64, 1));
  const Buffer<float> y = device.alloc<float>(3);
  queue.launch(module["put"], {1, 64}, x);
  queue.upload(module.variable<float>("weights"), std::array{10.F, 20.F, 30.F});
  queue.launch(module["put"], {1, 64}, x);
  queue.launch(module["get"], {3, 1}, y);
  EXPECT_THAT(queue.read(y), ElementsAre(-10, -233, -21));
  EXPECT_EQ(queue.read(module.variable<float>("state::last"))[0], -189);
  EXPECT_THAT(error_of(ErrorCode::kNotFound, [&] { module.variable<int>("last"); }),
              HasSubstr("has no variable 'last'"));
}

TEST_F(Objects, AVectorProducerFusesWithAScalarConsumer) {
  const Module module = load(device, R"(
    struct View { float* data; int size; };
    __global__ void wide(const float4* in, float4* out, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i >= n) return;
      const float4 v = __ldg(in + i);
      __stcs(out + i, make_float4(v.w, v.x + 1, v.y * v.z, -v.z));
    }
    __global__ void narrow(View in, View out) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < out.size) out.data[i] = 2 * in.data[i];
    })");
  const std::vector<float> in = random_values(400, -1.F, 1.F);
  std::vector<float> expected;
  for (size_t i = 0; i < in.size(); i += 4)
    expected.insert(expected.end(),
                    {2 * in[i + 3], 2 * (in[i] + 1), 2 * (in[i + 1] * in[i + 2]), -2 * in[i + 2]});
  const Buffer<float> between = device.alloc<float>(400);
  const Buffer<float> out = device.alloc<float>(400);
  const Batch batch = queue.batch();
  queue.launch(module["wide"], cover(100, 64), device.upload(in), between, 100);
  queue.launch(module["narrow"], cover(400, 64), Fields{{between, 400}}, Fields{{out, 400}});
  queue.discard(between);
  EXPECT_TRUE(same_bytes(queue.read(out), expected));
  EXPECT_EQ(queue.statistics().issued, 1U);
  EXPECT_FALSE(between.has_storage());
}

}  // namespace
}  // namespace sarek::test
