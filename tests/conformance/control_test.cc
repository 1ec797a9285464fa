// Jumps, destructors, calls through pointers, recursion and wide integers, against the host's
// compiler.
#include "tests/support/same_as_host.h"

namespace sarek::test {
namespace {

// NOLINTBEGIN: the constructs are the point.
// clang-format off
SAREK_SAME_AS_HOST(JumpsForwardAndBack,
  DEVICE long f(int x) {
    long sum = 0;
    int tries = 0;
    if (x % 5 == 0) goto middle;
  again:
    for (int i = 0; i < 6; ++i) {
      for (int j = 0; j < 6; ++j) {
        sum += i * j + x;
        if ((sum & 15) == 3) goto next;
        if ((sum & 63) == 20) goto done;
        switch (sum & 31) { case 7: goto middle; case 9: continue; case 11: break; default: ++sum; }
      }
      sum ^= 5;
    next:;
    }
  middle:
    sum *= 3;
    if (++tries < 3) goto again;
    sum -= 1000;
  done:
    return sum * 4 + tries;
  })

SAREK_SAME_AS_HOST(DestructorsRunInOrderOnEveryWayOut,
  struct Note {
    unsigned long* log; int digit;
    DEVICE Note(unsigned long* to, int mark) : log(to), digit(mark) {}
    DEVICE ~Note() { *log = *log * 11 + digit; }
    DEVICE int get() const { return digit; }
  };
  struct Two : Note {
    Note inner[2];
    DEVICE Two(unsigned long* to) : Note(to, 1), inner{{to, 2}, {to, 3}} {}
    DEVICE ~Two() { *log += 7; }
  };
  DEVICE Note make(unsigned long* log) { return Note(log, 9); }
  DEVICE int work(unsigned long* log, int x) {
    Two two(log);
    const Note& kept = make(log);
    for (int i = 0; i < 4; ++i) {
      Note each(log, 4 + i);
      if ((x + i) % 3 == 0) continue;
      if ((x + i) % 7 == 0) break;
      if ((x + i) % 11 == 0) return static_cast<int>(*log % 100);
      if ((x + i) % 13 == 0) goto out;
      const int got = x > 0 ? Note(log, 8).get() : 0;
      *log += got;
    }
    *log += kept.get();
  out:
    return 1;
  }
  DEVICE long f(int x) { unsigned long log = 0; const int result = work(&log, x); return log + result; })

SAREK_SAME_AS_HOST(PointersToFunctions,
  DEVICE int plus(int a, int b) { return a + b; }
  DEVICE int times(int a, int b) { return a * b; }
  DEVICE int least(int a, int b) { return a < b ? a : b; }
  typedef int (*Operation)(int, int);
  struct Step { Operation operation; int with; };
  DEVICE Operation pick(int x) { return x % 3 == 0 ? plus : x % 3 == 1 ? times : nullptr; }
  DEVICE long f(int x) {
    const Step steps[] = {{plus, 3}, {times, -2}, {least, 10}};
    int value = x;
    for (int i = 0; i < 4; ++i) value = steps[(x + 51 + i) % 3].operation(value, steps[i % 3].with);
    const Operation chosen = pick(x);
    return chosen ? (*chosen)(value, 7) + (chosen == times) : value;
  })

SAREK_SAME_AS_HOST(BoundedRecursion,
  DEVICE long power(long x, int n) { return n == 0 ? 1 : n % 2 ? x * power(x, n - 1) : power(x * x, n / 2); }
  DEVICE long halves(const int* v, int from, int to) {
    if (to - from == 1) return v[from];
    const int middle = (from + to) / 2;
    return 3 * halves(v, from, middle) - halves(v, middle, to);
  }
  DEVICE long f(int x) { const int v[] = {x, 1, x * x, -x, 5}; return power(x, 7) + halves(v, 0, 5); })

SAREK_SAME_AS_HOST(IntegersOf128Bits,
  typedef __uint128_t Wide;
  DEVICE unsigned long mix(Wide v) { return static_cast<unsigned long>(v >> 64) * 31 + static_cast<unsigned long>(v); }
  DEVICE long f(int x) {
    const unsigned long a = 0x9e3779b97f4a7c15UL * static_cast<unsigned long>(x + 77);
    Wide product = static_cast<Wide>(a) * (a ^ 0xfedcba9876543210UL);
    const __int128_t negative = -static_cast<__int128_t>(product >> 3) + x;
    unsigned long all = mix(product % (a | 1)) + mix(product / ((static_cast<Wide>(x + 51) << 70) + 3));
    all = all * 7 + mix(product << (x + 50) % 128) + mix(negative >> (x + 50) % 128);
    all = all * 7 + mix(negative / (x | 1)) + mix(negative % 1000003) + (negative < x) + 2 * (product > a);
    product -= ~product & a;
    ++product;
    return all * 7 + mix(product * product);
  })
// clang-format on
// NOLINTEND

TEST_F(Kernels, PrintsChosenStringsAndWidths) {
  const Kernel kernel = cuda(R"(
    __device__ void say(const char* what, int width, int x) { printf("%s|%*d|%.*f\n", what, width, x, 2, .125f); }
    __global__ void k(int x) {
      const char* names[] = {"zero", "one"};
      char made[] = {'a', char('a' + x), 0};
      say(names[x], -4, x);
      say(made, 3, x);
      say(x == 1 ? nullptr : made, 1, x);
    })");
  ::testing::internal::CaptureStdout();
  queue.launch(kernel, {1, 1}, 1);
  queue.finish();
  EXPECT_EQ(::testing::internal::GetCapturedStdout(),
            "one|1   |0.12\nab|  1|0.12\n(null)|1|0.12\n");
}

TEST_F(Kernels, AWaitForTheClockEnds) {
  if (!has_64_bit_atomics()) GTEST_SKIP() << "the device has no 64-bit atomics";
  const Buffer<long> waited = device.alloc<long>(2);
  queue.launch(cuda(R"(__global__ void k(long* waited) {
      const long long start = clock64();
      while (clock64() - start < 1000) {}
      waited[threadIdx.x] = clock64() - start;
    })"),
               {1, 2}, waited);
  EXPECT_THAT(queue.read(waited), Each(::testing::Ge(1000)));
}

TEST_F(Kernels, TheWholeGridMeetsAtItsBarrier) {
  const Kernel kernel = cuda(R"(#include <cooperative_groups.h>
    __global__ void k(int* x, int rounds) {
      __shared__ int first;
      const auto grid = cooperative_groups::this_grid();
      const int own = grid.thread_rank();
      int seen[2] = {};
      if (threadIdx.x == 0) first = x[own];
      for (int round = 0; round < rounds; ++round) {
        const int other = x[(own + 37) % grid.size()];
        seen[round % 2] += other;
        grid.sync();
        x[own] = 3 * other + round;
        grid.sync();
      }
      x[own] += first + seen[0] - seen[1];
    })");
  std::vector<int> expected = random_values(96, 0, 99);
  const std::vector<int> start = expected;
  const Buffer<int> x = device.upload(start);
  queue.launch(kernel, {3, 32}, x, 3);
  std::vector<int> seen(96);
  for (int round = 0; round < 3; ++round) {
    std::ranges::rotate(expected, expected.begin() + 37);
    for (size_t i = 0; i < 96; ++i) {
      seen[i] += round % 2 == 0 ? expected[i] : -expected[i];
      expected[i] = 3 * expected[i] + round;
    }
  }
  for (size_t i = 0; i < 96; ++i) expected[i] += start[i / 32 * 32] + seen[i];
  EXPECT_EQ(queue.read(x), expected);
}

TEST_F(Kernels, EachGroupGoesOnFromItsOwnGridBarrier) {
  if (backend() == "cuda")
    GTEST_SKIP() << "its groups count arrivals, and wait for one that has left";
  const Kernel kernel = cuda(R"(#include <cooperative_groups.h>
    __global__ void k(int* x) {
      const auto grid = cooperative_groups::this_grid();
      if (blockIdx.x == 3 || threadIdx.x == 1) return;
      if (blockIdx.x == 0) { grid.sync(); x[2 * blockIdx.x + threadIdx.x] += 10; }
      else { grid.sync(); x[2 * blockIdx.x + threadIdx.x] += 20; }
    })");
  const Buffer<int> x = device.upload(std::vector(8, 1));
  queue.launch(kernel, {4, 2}, x);
  EXPECT_THAT(queue.read(x), ElementsAre(11, 1, 21, 1, 21, 1, 1, 1));
}

TEST_F(Kernels, AddressesAndAllOfSharedMemoryOutlastAGridBarrier) {
  const Kernel kernel = cuda(R"(#include <cooperative_groups.h>
    __global__ void k(const int* one, int* out) {
      extern __shared__ long long wide[];
      __shared__ int a[4], b[4];
      float* const last = (float*)(wide + 2);
      int own[4];
      for (int i = 0; i < 4; ++i) own[i] = i + 1, a[i] = 10 * i, b[i] = 20 * i;
      wide[*one] = 100, *last = 1000 + blockIdx.x;
      const int* either = blockIdx.x == *one ? a : b;
      const unsigned low = __cvta_generic_to_shared(either + *one);
      const size_t whole = (size_t)&own[*one];
      cooperative_groups::this_grid().sync();
      int seen;
      asm volatile("ld.shared.u32 %0, [%1];" : "=r"(seen) : "r"(low));
      out[blockIdx.x] = *last + wide[*one] + seen + *(int*)whole + 1000 * either[2];
    })");
  const Buffer<int> out = device.alloc<int>(2);
  queue.launch(kernel, {2, 1, 20}, device.upload(std::array{1}), out);
  EXPECT_THAT(queue.read(out), ElementsAre(41122, 21113));
}

TEST_F(Kernels, JumpsDestroyEachObjectOnce) {
  const Kernel kernel = cuda(R"(
    struct Counted {
      int* counts;
      __device__ Counted(int* to) : counts(to) { ++counts[0]; }
      __device__ ~Counted() { ++counts[1]; }
    };
    __device__ void round_and_out(int* counts, int turns) {
      again: Counted one(counts);
      if (--turns == 0) goto out;
      goto again;
      out: counts[2] = counts[1];
    }
    template <int kKey> __device__ void unreached(int* counts) { switch (kKey) { case 1: Counted one(counts); } }
    __global__ void k(int* x, int two) {
      round_and_out(x, two);
      unreached<5>(x + 3);
      for (int key = 0; key < 3; ++key) {
        switch (key + two) {
          case 2: x[5] += 1; goto common;
          case 3: x[5] += 10;
          common: x[5] += 100; break;
          default: x[5] += 1000;
        }
      }
    })");
  const Buffer<int> x = device.upload(std::vector(6, 0));
  queue.launch(kernel, {1, 1}, x, 2);
  EXPECT_THAT(queue.read(x), ElementsAre(2, 2, 1, 0, 0, 1211));
}

TEST_F(Kernels, AGotoMayLeadIntoBlocksAndBranches) {
  const Kernel kernel = cuda(R"(
    __device__ int path(int x) {
      int seen = 0;
      if (x == 0) goto deep;
      if (x == 1) goto other;
      seen += 1;
      if (seen += 10, x == 2) {
        seen += 100;
        { seen += 1000; deep: seen += 10000; }
        if (x == 0) goto other;
      } else {
        if (x == 3) goto deep;
        seen += 100000;
        other: seen += 1000000;
      }
      if (x == 4) { x = 2; goto deep; }
      return seen;
    }
    __global__ void k(int* x) { x[threadIdx.x] = path(threadIdx.x) + path(5); })");
  const Buffer<int> x = device.alloc<int>(5);
  queue.launch(kernel, {1, 5}, x);
  constexpr int kPlain = 1100011;
  EXPECT_THAT(queue.read(x), ElementsAre(kPlain + 1010000, kPlain + 1000000, kPlain + 11111,
                                         kPlain + 10011, kPlain + 1110011));
}

TEST_F(Kernels, APointerMayLeadToAMathFunctionAndItsArgumentIsEvaluatedOnce) {
  const Kernel kernel = cuda(R"(
    __device__ float twice(float x) { return 2 * x; }
    __device__ float (*table[3])(float) = {floorf, twice, fabsf};
    __global__ void k(const int* picks, float* x) {
      int next = 0;
      x[0] = table[picks[0]](table[picks[1]](table[picks[2]](table[picks[3]](
          table[picks[4]](table[picks[5]](table[picks[6]](table[picks[7]](x[next++]))))))));
      x[1] = next;
    })");
  const Buffer<float> x = device.upload(std::array{-1.25F, 0.F});
  queue.launch(kernel, {1, 1}, device.upload(std::array{1, 0, 1, 2, 1, 0, 0, 1}), x);
  EXPECT_THAT(queue.read(x), ElementsAre(24, 1));
}

TEST_F(Kernels, ThreadsMayPassAFenceUnequallyOften) {
  const Kernel kernel = cuda(R"(__global__ void k(int* x) {
      for (int i = 0; i < threadIdx.x; ++i) x[threadIdx.x] += 2, __threadfence();
      x[threadIdx.x] += 1;
    })");
  const Buffer<int> x = device.upload(std::vector(64, 0));
  queue.launch(kernel, {1, 64}, x);
  const std::vector<int> got = queue.read(x);
  for (int t = 0; t < 64; ++t) ASSERT_EQ(got[t], 2 * t + 1) << t;
}

TEST_F(Kernels, ATileOfTwoWarpsShufflesWithinItself) {
  const Kernel kernel = cuda(R"(#include <cooperative_groups.h>
    __global__ void k(int* x) {
      const auto tile = cooperative_groups::tiled_partition<64>(cooperative_groups::this_thread_block());
      x[threadIdx.x] = tile.shfl((int)threadIdx.x, 96) + 1000 * tile.any(threadIdx.x == 100);
    })");
  const Buffer<int> x = device.alloc<int>(128);
  queue.launch(kernel, {1, 128}, x);
  const std::vector<int> got = queue.read(x);
  for (int t = 0; t < 128; ++t) ASSERT_EQ(got[t], t < 64 ? 32 : 1096) << t;
}

TEST_F(Kernels, GccsBitFunctions) {
  const Kernel kernel = cuda(R"(__global__ void k(unsigned* x) {
      const unsigned a = x[0];
      const unsigned long wide = (unsigned long)a << 32;
      x[0] = __builtin_ctz(a), x[1] = __builtin_ctzl(wide), x[2] = __builtin_ffs(a);
      x[3] = __builtin_clzl(wide), x[4] = __builtin_popcountll(wide), x[5] = __builtin_parity(a);
      x[6] = __builtin_bswap32(a), x[7] = __builtin_constant_p(a);
    })");
  const Buffer<unsigned> x = device.upload(std::vector(8, 0x00340100U));
  queue.launch(kernel, {1, 1}, x);
  EXPECT_THAT(queue.read(x), ElementsAre(8, 40, 9, 10, 4, 0, 0x00013400, 0));
}

}  // namespace
}  // namespace sarek::test
