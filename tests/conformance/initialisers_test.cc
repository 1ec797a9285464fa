// What static variables start as.
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

class Initialisers : public DeviceTest {
 protected:
  std::vector<int> results_of(const Kernel& kernel, size_t count) {
    const Buffer<int> out = device.alloc<int>(count);
    queue.launch(kernel, {1, 1}, out, 1);
    return queue.read(out);
  }
};

TEST_F(Initialisers, OfCudaAreAsInCpp) {
  const Module module = load(device, R"(
    struct Pair { int a = 3; int twice = a * 2; };
    struct Bits { unsigned low : 3; int : 2; int middle : 9; bool flag : 1; long wide : 40; };
    struct Made : Pair { short more; constexpr Made(int x) : Pair{x}, more(twice + 1) {} };
    union Word { struct { unsigned short a, b; } halves; unsigned whole; int top : 5; };
    __constant__ Pair pairs[3] = {{5}};
    __device__ Bits bits[2] = {{5, -200, true, -(3L << 35)}, {.middle = 7}};
    __device__ const Bits small = {6, -1};
    __constant__ Made made[] = {4, 10};
    __device__ Word words[] = {{{1, 2}}, {.top = -2}};
    __global__ void numbers(int* out, int one) {
      for (int value : {pairs[0].twice, pairs[2 * one].twice, (int)bits[0].low, bits[0].middle, (int)bits[0].flag, (int)(bits[0].wide >> 35),
                        bits[one].middle, small.low + small.middle, (int)made[one].more, (int)words[0].whole, words[one].top})
        *out++ = value;
    }

    struct Node { int value; const Node* next; const char* name; };
    __device__ const Node last = {30, nullptr, "last"};
    __device__ const Node nodes[2] = {{10, nodes + 1, "first"}, {20, &last, "second" + 1}};
    __device__ int counts[3] = {1, 2, 3};
    __device__ int* const picks[] = {&counts[2], nullptr, counts};
    __device__ int& middle = counts[1];
    __global__ void addresses(int* out, int one) {
      static const char* const kNames[] = {"zero", "one"};
      static const int& kept = 77;
      for (const Node* node = nodes; node != nullptr; node = node->next) *out++ = node->value + node->name[one];
      *picks[2 * one] += 100;
      middle += 200;
      for (int value : {(int)kNames[one][2], kept, int(nodes[one].next == &last), int(picks[one] == nullptr)}) *out++ = value;
    })");
  EXPECT_THAT(results_of(module["numbers"], 11),
              ElementsAre(10, 6, 5, -200, 1, -3, 7, 5, 21, 0x20001, -2));
  EXPECT_THAT(results_of(module["addresses"], 7),
              ElementsAre(10 + 'i', 20 + 'c', 30 + 'a', 'e', 77, 1, 1));
  EXPECT_THAT(queue.read(module.variable<int>("counts")), ElementsAre(101, 202, 3));
}

TEST_F(Initialisers, OfOpenClAreAsInC) {
  const Kernel kernel = opencl(R"(
    constant struct Leaf { int value; } leaf = {5};
    constant struct Link { constant struct Leaf* to; constant char* name; } link = {&leaf, "link"};
    constant int4 rows[] = {(int4)(1, 2, 3, 4), [2] = (int4)((int2)(5, 6), 7, 8)};
    constant int4* constant row = rows + 2;
    constant union { char text[4]; int whole; } word = {"ab"};
    constant struct Leaf literal = (struct Leaf){9};
    typedef struct { int a, b; } Two;
    kernel void k(global int* out, int one) {
      out[0] = link.to->value; out[1] = link.name[one]; out[2] = link.to == &leaf;
      out[3] = row->y + row[-one].w + row[-2].z; out[4] = word.whole; out[5] = literal.value;
      const Two given = {one, 2};
      struct { Two two; int last; } changed = {.two = given, .two.b = 3}, copy;
      __builtin_memcpy(&copy, &changed, sizeof copy);
      out[6] = copy.two.a * 10 + copy.two.b;
    })");
  EXPECT_THAT(results_of(kernel, 7), ElementsAre(5, 'i', 1, 9, 0x6261, 9, 13));
}

TEST_F(Initialisers, VariablesHaveTheirAlignments) {
  const Module module = load(device, R"(
    __device__ __align__(1024) int cells[3] = {1, 2, 3};
    struct alignas(512) Line { int value; };
    __device__ const Line kLines[] = {{7}, {8}};
    __global__ void k(int* out, int one) { out[0] = (size_t)(cells + one) % 1024; out[1] = (size_t)&kLines[one] % 512; out[2] = cells[one]++ + kLines[one].value; })");
  if (backend() == "opencl" && !is_described_as("Portable Computing Language"))
    GTEST_SKIP() << "this driver may move its buffers";
  EXPECT_THAT(results_of(module["k"], 3), ElementsAre(4, 0, 10));
  EXPECT_THAT(queue.read(module.variable<int>("cells")), ElementsAre(1, 3, 3));
}

TEST_F(Initialisers, APointerThatCanChangeStartsAsARealAddress) {
  const Module module = load(device, R"(
    __device__ int cells[4] = {1, 2, 3, 4};
    __device__ const int2 kSmall = {60, 70};
    __device__ struct __attribute__((packed)) { char tag; int* at; } cursor = {0, cells + 1};
    __device__ const int2* kept;
    __global__ void step(int* out, int one) { *cursor.at *= 10; cursor.at += one; *out = kept != nullptr ? kept->y : 0; kept = &kSmall; })");
  if (backend() == "opencl" && !is_described_as("Portable Computing Language"))
    GTEST_SKIP() << "this driver may move its buffers";
  EXPECT_THAT(results_of(module["step"], 1), ElementsAre(0));
  EXPECT_THAT(results_of(module["step"], 1), ElementsAre(70));
  EXPECT_THAT(queue.read(module.variable<int>("cells")), ElementsAre(1, 20, 30, 4));
}

}  // namespace
}  // namespace sarek::test
