// CUDA's integer and SIMD intrinsics, against their definitions on the host.
#include <bit>
#include <functional>

#include "absl/strings/str_cat.h"
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

using Whole = int64_t;

struct Intrinsic {
  std::string call;  // Of the unsigned a, b and c. It may assign to the bools p and q.
  std::function<Whole(uint32_t a, uint32_t b, uint32_t c)> exact;
};

#define SAREK_WHOLE(value)                                                                     \
  [=]([[maybe_unused]] Whole a, [[maybe_unused]] Whole b, [[maybe_unused]] Whole c) -> Whole { \
    return value;                                                                              \
  }

struct Lanes {
  int bits;
  bool is_signed;

  Whole of(Whole word, int index = 0) const {
    const Whole size = Whole{1} << bits;
    const Whole value = word >> (bits * index) & (size - 1);
    return is_signed && value >= size / 2 ? value - size : value;
  }
  Whole saturated(Whole value) const {
    const Whole low = is_signed ? -(Whole{1} << (bits - 1)) : 0;
    return std::clamp(value, low, low + (Whole{1} << bits) - 1);
  }
  template <typename Function>
  Intrinsic each(std::string call, Function function, bool sums = false) const {
    return {std::move(call), [*this, function, sums](Whole a, Whole b, Whole c) {
              Whole word = 0;
              for (int i = 0; i < 32 / bits; ++i) {
                const Whole part = function(of(a, i), of(b, i), of(c, i));
                word += sums ? part : Lanes{bits, false}.of(part) << (bits * i);
              }
              return word;
            }};
  }
};

void add_video_functions(Lanes lanes, std::vector<Intrinsic>& all) {
  const std::string count = std::to_string(32 / lanes.bits);
  const std::string sign = lanes.is_signed ? "s" : "u";
  const auto add = [&](const std::string& name, auto function, const char* arguments = "(a, b)") {
    all.push_back(
        lanes.each(absl::StrCat("__v", name, count, arguments), function, name.starts_with("sad")));
  };
  const auto compare = [&](const std::string& name, auto holds) {
    add("set" + name, SAREK_WHOLE(holds(a, b)));
    add("cmp" + name, SAREK_WHOLE(holds(a, b) ? -1 : 0));
  };
  add("add" + sign + "s", SAREK_WHOLE(lanes.saturated(a + b)));
  add("sub" + sign + "s", SAREK_WHOLE(lanes.saturated(a - b)));
  add("max" + sign, SAREK_WHOLE(std::max(a, b)));
  add("min" + sign, SAREK_WHOLE(std::min(a, b)));
  add("absdiff" + sign, SAREK_WHOLE(std::abs(a - b)));
  add("sad" + sign, SAREK_WHOLE(std::abs(a - b)));
  add("avg" + sign, SAREK_WHOLE((a + b) / 2 + (a + b) % 2));
  compare("lt" + sign, std::less());
  compare("le" + sign, std::less_equal());
  compare("gt" + sign, std::greater());
  compare("ge" + sign, std::greater_equal());
  if (lanes.is_signed) {
    add("abs", SAREK_WHOLE(std::abs(a)), "(a)");
    add("neg", SAREK_WHOLE(-a), "(a)");
    add("absss", SAREK_WHOLE(lanes.saturated(std::abs(a))), "(a)");
    add("negss", SAREK_WHOLE(lanes.saturated(-a)), "(a)");
    return;
  }
  add("add", SAREK_WHOLE(a + b));
  add("sub", SAREK_WHOLE(a - b));
  add("haddu", SAREK_WHOLE((a + b) / 2));
  compare("eq", std::equal_to());
  compare("ne", std::not_equal_to());
}

void add_extremes(Lanes lanes, bool is_max, std::vector<Intrinsic>& all) {
  const std::string name = is_max ? "max" : "min";
  const std::string type =
      absl::StrCat(lanes.is_signed ? "_s" : "_u", lanes.bits == 16 ? "16x2" : "32");
  const auto best = [=](Whole a, Whole b) { return is_max ? std::max(a, b) : std::min(a, b); };
  const auto add = [&](const std::string& stem, const char* arguments, auto function) {
    if (stem != name)
      all.push_back(lanes.each(absl::StrCat("__vi", stem, type, arguments), function));
    if (!lanes.is_signed) return;
    all.push_back(lanes.each(absl::StrCat("__vi", stem, type, "_relu", arguments),
                             SAREK_WHOLE(std::max<Whole>(function(a, b, c), 0))));
  };
  add(name, "(a, b)", SAREK_WHOLE(best(a, b)));
  add(name + "3", "(a, b, c)", SAREK_WHOLE(best(best(a, b), c)));
  add("add" + name, "(a, b, c)", SAREK_WHOLE(best(lanes.of(a + b), c)));
  const std::string call =
      absl::StrCat("__vib", name, type, lanes.bits == 16 ? "(a, b, &q, &p)" : "(a, b, &p)");
  all.push_back(lanes.each(call, SAREK_WHOLE(best(a, b))));
  all.push_back(lanes.each("q = false, " + call + ", q << 16 | p", SAREK_WHOLE(best(a, b) == a)));
}

Whole nth_set_bit(Whole mask, Whole base, Whole count) {
  std::vector<Whole> set;
  for (Whole at = 0; at < 32; ++at) {
    if ((mask >> at & 1) != 0 && (at == base || (at - base) * count > 0)) set.push_back(at);
  }
  const Whole index = count < 0 ? std::ssize(set) + count : std::max<Whole>(count - 1, 0);
  return index >= 0 && index < std::ssize(set) ? set[index] : -1;
}

class Packed : public DeviceTest {};

TEST_F(Packed, IntrinsicsFollowTheirDefinitions) {
  const Lanes word{32, true};
  const auto dot = [](bool is_signed, int first) {
    const Lanes wide{16, is_signed};
    const Lanes narrow{8, is_signed};
    return SAREK_WHOLE(c + wide.of(a) * narrow.of(b, first) +
                       wide.of(a, 1) * narrow.of(b, first + 1));
  };
  std::vector<Intrinsic> all = {
      {"__uhadd(a, b)", SAREK_WHOLE((a + b) >> 1)},
      {"__urhadd(a, b)", SAREK_WHOLE((a + b + 1) >> 1)},
      {"__hadd((int)a, (int)b)", SAREK_WHOLE((word.of(a) + word.of(b)) >> 1)},
      {"__rhadd(a, b)", SAREK_WHOLE((word.of(a) + word.of(b) + 1) >> 1)},
      {"__sad(a, b, c)", SAREK_WHOLE(std::abs(word.of(a) - word.of(b)) + c)},
      {"__mul24(a, b)", SAREK_WHOLE((Lanes{24, true}).of(a) * (Lanes{24, true}).of(b))},
      {"__ffs(a)", SAREK_WHOLE(a == 0 ? 0 : std::countr_zero(static_cast<uint32_t>(a)) + 1)},
      {"__clz(a)", SAREK_WHOLE(std::countl_zero(static_cast<uint32_t>(a)))},
      {"__fns(a, b % 32, (int)(c % 9) - 4)", SAREK_WHOLE(nth_set_bit(a, b % 32, c % 9 - 4))},
      {"__nv_bswap16(a)", SAREK_WHOLE(__builtin_bswap16(a))},
      {"__nv_bswap64(a * 0x100000000UL + b) >> 16",
       SAREK_WHOLE(__builtin_bswap64(a << 32 | b) >> 16)},
      {"__dp2a_lo((int)a, (int)b, (int)c)", dot(true, 0)},
      {"__dp2a_hi(a, b, c)", dot(false, 2)},
      {"__dp2a_hi(make_short2(a, a >> 16), make_char4(0, 0, b >> 16, b >> 24), c)", dot(true, 2)}};
  for (const bool is_signed : {false, true}) {
    for (const int bits : {8, 16}) {
      add_video_functions({bits, is_signed}, all);
      for (const bool is_max : {false, true}) add_extremes({2 * bits, is_signed}, is_max, all);
    }
  }
  std::string source = absl::StrCat(R"(__global__ void k(const uint3* in, unsigned* out) {
    const unsigned i = blockIdx.x * 32 + threadIdx.x, a = in[i].x, b = in[i].y, c = in[i].z;
    bool p, q;
    out += i * )",
                                    all.size(), ";\n");
  for (const Intrinsic& one : all) absl::StrAppend(&source, "*out++ = (", one.call, ");\n");

  constexpr size_t kThreads = 256;
  std::vector<uint32_t> in = random_values<uint32_t>(3 * kThreads, 0, ~0U);
  const std::array<uint32_t, 10> edges = {0,          1,          ~0U,        0x7fffffff,
                                          0x80000000, 0x7fff8000, 0x80007fff, 0x7f80ff01,
                                          0x807f0180, 0xfe0081ff};
  for (size_t i = 0; i < edges.size() * edges.size(); ++i) {
    in[3 * i] = edges[i / edges.size()];
    in[3 * i + 1] = edges[i % edges.size()];
  }
  const Buffer<uint32_t> out = device.alloc<uint32_t>(kThreads * all.size());
  queue.launch(cuda(source + "}"), {kThreads / 32, 32}, device.upload(in), out);
  const std::vector<uint32_t> got = queue.read(out);
  for (size_t i = 0; i < got.size() && !HasFailure(); ++i) {
    const Intrinsic& one = all[i % all.size()];
    const uint32_t* given = &in[i / all.size() * 3];
    EXPECT_EQ(got[i], static_cast<uint32_t>(one.exact(given[0], given[1], given[2])))
        << one.call << std::hex << " of " << given[0] << ", " << given[1] << ", " << given[2];
  }
}

}  // namespace
}  // namespace sarek::test
