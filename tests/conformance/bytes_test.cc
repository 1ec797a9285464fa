// Bit-fields, padding and packed members, and the copies and fills that go over them.
#include <cstring>
#include <numeric>

#include "tests/support/same_as_host.h"

namespace sarek::test {
namespace {

// These exercise the corners of the language on purpose.
// NOLINTBEGIN
// clang-format off
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Waddress-of-packed-member"
SAREK_SAME_AS_HOST(BitFieldsInExpressions,
  enum Tone : unsigned char {};
  struct Bits { unsigned low : 3; int middle : 5; bool flag : 1; Tone tone : 4; unsigned : 0; long wide : 37; unsigned long full : 64; };
  union Both { struct { unsigned a : 12, b : 20; } parts; unsigned whole; int top : 7; };
  DEVICE long by_value(Bits b) { return (int)b.low-- + b.middle + b.flag + b.tone + b.wide + b.full; }
  DEVICE long f(int x) {
    Bits b = {7, 15, x > 0, Tone(x & 15), (1L << 36) - 1, 0};
    Bits v2 = b;
    volatile Bits v = {};
    unsigned long sum = ++b.low;
    const auto add = [&](long one) { sum = sum * 3 + one; };
    add(++b.middle); add(++b.wide); add(--b.low); add(b.middle--); add(b.low = x); add(b.middle += x); add(b.flag = x & 2);
    add(b.low - 8 < 0); add(b.low >>= 1); add(b.middle /= 3); add(--b.full >> 60); add(x & 1 ? +b.low : b.middle);
    v.middle = x; v.low = v.middle + 1; add(v.low); add(v.middle);
    add((x & 2 ? b.middle : v2.middle) += x); add((x & 4 ? b.low : v2.low)++); add(v2.middle + v2.low);
    Both u; u.whole = x * 0x01020304u; add(++u.parts.a); add(u.top -= x); add(u.whole);
    auto& [a, rest] = u.parts; a = x * 1000; add(a + rest);
    return sum + by_value(b);
  })

SAREK_SAME_AS_HOST(BytesCoverPadding,
  struct Gaps { char c; long l; short s; unsigned bits : 3; };
  struct Long { char c; int cells[140]; char d; unsigned id : 5; };
  struct Raw { unsigned char at[sizeof(Gaps)]; };
  DEVICE long hash(const void* from, int count) { unsigned sum = 0; for (int i = 0; i < count; ++i) sum = sum * 3 + ((const unsigned char*)from)[i]; return sum; }
  DEVICE long f(int x) {
    Gaps a, b[2];
    memset(&a, x, sizeof a); memset(b, 1, sizeof b); memcpy(&b[1], &a, sizeof a);
    const Raw raw = __builtin_bit_cast(Raw, a);
    memset(&a, 0, sizeof a);
    Long first, second;
    memset(&first, x, sizeof first); memset(&second, 2, sizeof second); memcpy(&second, &first, sizeof first); memset(&first, 0, sizeof first);
    char text[48];
    for (int i = 0; i < 48; ++i) text[i] = i + x;
    memmove(text + 1, text, 7); memmove(text + 3, text, 40); memmove(text, text + 2, x & 31);
    return hash(&a, sizeof a) + hash(b, sizeof b) + hash(&raw, sizeof raw) + hash(&first, sizeof first) + hash(&second, sizeof second) + hash(text, 48) +
           (memcmp(&b[0], &b[1], sizeof a) < 0) + 2 * (memcmp(b, b + 1, 0) == 0);
  })

SAREK_SAME_AS_HOST(PackedMembers,
  struct __attribute__((packed)) Record { char tag; int value; short grid[2][3]; const int* to; };
  template <typename T> DEVICE T unaligned(const T* from) { T x; memcpy(&x, from, sizeof x); return x; }
  DEVICE long f(int x) {
    const int a[2] = {x, 7}, b[2] = {8, 9};
    Record all[3] = {{1, x * 1000, {{1, 2, 3}, {4, 5, 6}}, a}, {2, -x, {}, a + 1}, {3, 77777, {}, b}};
    const unsigned i = x + 60;
    all[i % 3].grid[i % 2][i % 3] += 300;
    all[i % 2].to = b + 1;
    memcpy(&all[i % 2].value, &x, sizeof x);
    long sum = unaligned((const int*)((const char*)all + i % 8));
    for (unsigned k = 0; k < 3; ++k) sum = sum * 5 + unaligned(&all[(i + k) % 3].value) + all[k].grid[i % 2][k] + *all[k].to;
    return sum;
  })

SAREK_SAME_AS_HOST(PointersFollowTheirBytes,
  struct View { int n; const int* data; };
  union Either { const int* pointer; unsigned halves[2]; };
  DEVICE long f(int x) {
    const int a[3] = {x, 2, 3}, b[3] = {40, 50, x};
    const int* from[2] = {a + 1, b + 3};
    const int* to[2] = {a, a + 1};
    memcpy(to, from, (x & 1 ? 2 : 1) * sizeof from[0]);
    long sum = *to[0] + to[1][-1];
    memset(from, 0, (x & 1) * sizeof from[0]);
    View one = {2, b + 1}, other = {0, b};
    for (unsigned i = 0; i < sizeof(View); ++i) ((char*)&other)[i] = ((const char*)&one)[i];
    Either e = {x > 0 ? a : b}, copy = e;
    unsigned words[4];
    const int* back[2];
    memcpy(words, to, sizeof to); memcpy(back, words, sizeof back);
    return sum * 100 + (from[0] == nullptr) + *other.data * 7 + *copy.pointer * 11 + back[x & 1][-1] * 13;
  })

SAREK_SAME_AS_HOST(CopiesRunOnFromAFirstMember,
  struct One { int n; const int* p; };
  struct Two { int cells[2]; const int* p; };
  struct Three { short n; const int* p; };
  DEVICE long f(int x) {
    const int a[2] = {x, 7};
    const unsigned bytes = x > 1000 ? 1 : 16;
    One from = {3, a}, to = {0, a + 1};
    memcpy(&to.n, &from.n, bytes);
    Two wiped = {{1, 2}, a};
    memset(wiped.cells, 0, bytes);
    Three one = {5, a}, other = {0, a + 1};
    for (unsigned i = 0; i < bytes; ++i) ((char*)&other.n)[i] = ((const char*)&one.n)[i];
    return *to.p * 100 + (wiped.p == nullptr) + *other.p * 10000;
  })
#pragma GCC diagnostic pop
// clang-format on
// NOLINTEND

class Bytes : public DeviceTest {};

TEST_F(Bytes, InBuffersAndSharedMemoryStayWithinTheirObjects) {
  const Module module = load(device, R"(
    struct Row { int cells[130]; unsigned id : 24, tag : 8; };
    struct __attribute__((packed)) Record { char tag; int value; };
    struct Split { unsigned left : 4; unsigned char : 0; unsigned right : 4; char last; };
    struct Flags { unsigned low : 3; int middle : 9; bool flag : 1; long wide : 40; };
    __global__ void assign(Row* rows) { rows[0] = rows[2]; }
    __global__ void unpack(int* out, Split* split, Flags flags) {
      __shared__ Record all[4];
      const int t = threadIdx.x;
      all[t] = {1, 1000 + t};
      memcpy(out + t, &all[t].value, sizeof(int));
      if (t == 0) split->left = flags.low;
      if (t == 1) split->right = flags.middle;
      if (t == 2) split->last = flags.flag + (flags.wide >> 33);
    }
    __global__ void follow(int* out, const int* in, int count) {
      const int* from[2] = {in + 1, in + 2};
      const int* to[2] = {in, in};
      memcpy(to, from, count * sizeof from[0]);
      out[0] = *to[0] + *to[1];
    })");
  std::vector<int> rows(size_t{4} * 131);
  std::iota(rows.begin(), rows.end(), 0x01010101);
  const Buffer<int> memory = device.upload(rows);
  queue.launch(module["assign"], {1, 1}, memory);
  std::copy_n(rows.begin() + 262, 131, rows.begin());
  EXPECT_EQ(queue.read(memory), rows);

  struct Flags {
    unsigned low : 3;
    int middle : 9;
    bool flag : 1;
    int64_t wide : 40;
  };
  const Flags flags = {5, -3, true, -(int64_t{7} << 33)};
  const Buffer<int> out = device.alloc<int>(4);
  const Buffer<uint32_t> split = device.upload(std::array{0xaaaaaaaaU});
  queue.launch(module["unpack"], {1, 4}, out, split, ByValue(flags));
  EXPECT_THAT(queue.read(out), ElementsAre(1000, 1001, 1002, 1003));
  EXPECT_THAT(queue.read(split), ElementsAre(0xaafaada5));

  queue.launch(module["follow"], {1, 1}, out, device.upload(std::array{10, 20, 30}), 2);
  EXPECT_EQ(queue.read(out)[0], 50);
}

}  // namespace
}  // namespace sarek::test
