#include "tests/support/random_accesses.h"

#include "absl/strings/str_cat.h"
#include "tests/support/dice.h"

namespace sarek::test {
namespace {

// Each throw of the dice is a statement of its own, which fixes their order.
class AccessWriter {
 public:
  explicit AccessWriter(unsigned seed) : dice_(seed), words_(dice_.pick({2, 3, 4, 8, 20})) {}

  std::string kernel() {
    const char* const slot =
        dice_.pick({"x", "x", "127 - x", "x * 37 % 128", "x % 8 * 16 + x / 8", "(x + n) % 128"});
    const char* const index = dice_.pick({"int", "int", "unsigned", "long"});
    std::string text = absl::StrCat(
        "__global__ void k(const unsigned* in, unsigned* out, unsigned* twin, int n) {\n"
        "const int x = blockIdx.x * blockDim.x + threadIdx.x, any = in[x] % 100;\n"
        "unsigned a = x, b = n;\n",
        index, " own = (", slot, ") * ", words_, ";\n");
    for (int count = dice_.between(1, 3); count > 0; --count) {
      absl::StrAppend(
          &text,
          dice_.pick({"", "", "if (x < n) ", "if (x % 5 != n % 7) ", "if (any < 90) ",
                      "for (int j = 0; j < n % 4; ++j) ", "for (int j = x % 32; j < n; j += 32) "}),
          "{\n");
      absl::StrAppend(&text, run(), "}\n");
    }
    return text + "out[2560 + x] = a ^ b; }";
  }

 private:
  // Of a thread's own words, `unit` bytes at a time.
  std::string own(const char* buffer, int unit, int at) const {
    return unit == 4 ? absl::StrCat(buffer, "[own + ", at % words_, "]")
                     : absl::StrCat("((", type_of(unit), "*)", buffer, ")[own * ", 4 / unit, " + ",
                                    at % (words_ * 4 / unit), "]");
  }
  static const char* type_of(int unit) {
    return unit == 1 ? "unsigned char" : unit == 2 ? "unsigned short" : "unsigned";
  }

  // The same few statements for some neighbouring elements, as an unrolled loop has them.
  std::string run() {
    const int unit = dice_.pick({4, 4, 4, 2, 1});
    const int first = dice_.between(0, 3);
    const int step = dice_.pick({1, 1, 1, 2, 3});
    const char* const record =
        dice_.pick({"x", "any", "any % 4", "(x + n) / 4", "(2 * x + 32 * n) / 32", "x / n",
                    "(x + 5) % n", "x / 3", "x * (n % 3)"});
    const int stride = dice_.pick({1, 2, 3, 4, 8, 9});
    std::vector<int> kinds(dice_.between(1, 4));
    for (int& kind : kinds) kind = dice_.between(0, 8);
    std::string text;
    for (int element = 0, count = dice_.pick({1, 2, 3, 4, 4, 8}); element < count; ++element) {
      const int at = first + element * step;
      const std::string input = absl::StrCat("((const ", type_of(unit), "*)in)[(", record, ") * ",
                                             stride, " + ", at, "]");
      for (const int kind : kinds) {
        const std::string statements[] = {
            own("out", unit, at) + " = " + input + " + a",
            own("out", unit, at) + " += " + input,
            own("out", unit, at + words_ / 2) + " = a * 3 + b",
            own("twin", unit, at) + " = " + own("out", unit, at + 1) + " + 1",
            own("out", 4, at) + " ^= " + own("twin", unit, at),
            "a = a * 5 + " + input,
            "b += " + own("out", unit, at + 1),
            "b ^= " + own("twin", 4, at),
            own("out", 4, 0) + " += a + " + input};
        absl::StrAppend(&text, statements[kind], ";\n");
      }
    }
    return text;
  }

  Dice dice_;
  const int words_;  // That each thread has.
};

}  // namespace

std::string random_accesses(unsigned seed) { return AccessWriter(seed).kernel(); }

}  // namespace sarek::test
