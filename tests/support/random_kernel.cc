#include "tests/support/random_kernel.h"

#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "tests/support/dice.h"

namespace sarek::test {
namespace {

// A braced list fixes the order in which the dice are thrown.
std::string cat(std::initializer_list<std::string> pieces) {
  std::string text;
  for (const std::string& piece : pieces) text += piece;
  return text;
}

class Writer {
 public:
  explicit Writer(unsigned seed) : dice_(seed) {}

  std::string kernel() {
    const bool has_barriers = dice_.one_in(2);
    return cat({R"(
      __device__ int search(const int* in, int from, int step) {
        for (int i = from & 255; i < 400; i += (step & 15) + 9) {
          if (in[i] % 5 == 0) return i;
        }
        return -1;
      }
      __global__ void k(const int* in, int* out, int n) {
        __shared__ int tile[1024];
        const int size = blockDim.x * blockDim.y * blockDim.z;
        const int tid = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
        const int group = blockIdx.y * gridDim.x + blockIdx.x;
        const int total = size * gridDim.x * gridDim.y, me = group * size + tid;
        const int gx = blockIdx.x * blockDim.x + threadIdx.x;
        int a = gx, b = n, u = 1, own[4] = {1, tid}; unsigned c = threadIdx.x; long d = in[me & 511];
        )",
                has_barriers ? "tile[tid] = gx; __syncthreads();\n" : "",
                statements(2, has_barriers, false),
                R"(
        out[me] = a; out[total + me] = b ^ c; out[2 * total + me] = d + (d >> 32);
        out[3 * total + me] = own[0] + own[1] + own[2] * 3 + own[3] * 5 + u;
      })"});
  }

 private:
  std::string number() {
    return absl::StrCat(
        dice_.pick({0, 1, 1, 2, 3, 5, 7, 16, 31, 32, 64, 100, 250, -1, -20, 2147483640}));
  }
  std::string variable() { return dice_.pick({"a", "a", "b", "c", "d"}); }

  std::string expression(int depth) {
    if (depth == 0 || dice_.one_in(5)) {
      if (dice_.one_in(4)) return "(" + number() + ")";
      return dice_.pick(
          {"a", "b", "c", "d", "u", "n", "gx", "gx", "tid", "group", "threadIdx.x", "threadIdx.y"});
    }
    const auto operand = [&] { return expression(depth - 1); };
    switch (dice_.between(0, 9)) {
      case 0: return cat({"in[", index(depth - 1), "]"});
      case 1:
        return cat(
            {"((", dice_.pick({"int", "unsigned", "long", "short", "unsigned char", "signed char"}),
             ")", operand(), ")"});
      case 2:
        return cat({dice_.pick({"min", "max"}), "((int)", operand(), ", (int)", operand(), ")"});
      case 3: return cat({"(", condition(depth - 1), " ? ", operand(), " : ", operand(), ")"});
      case 4: return cat({"own[", operand(), " & 3]"});
      case 5:
      case 6:
        return cat({"(", operand(), dice_.pick({" / ", " % ", " & ", " >> ", " * ", " << "}),
                    dice_.pick({"n", "2", "4", "15", "16", "31", "32", "48"}), ")"});
      default:
        return cat({"(", operand(),
                    dice_.pick({" + ", " + ", " - ", " - ", " * ", " ^ ", " / ", " % "}), operand(),
                    ")"});
    }
  }

  // Into `in`. Most keep a stride, which the CPU device then has to test for.
  std::string index(int depth) {
    const std::string inner = expression(depth);
    switch (dice_.between(0, 3)) {
      case 0: return "min(max((int)" + inner + ", 0), 511)";
      case 1: return "(unsigned char)" + inner;
      case 2: return "(unsigned)" + inner + " % (n + 1u)";
      default: return inner + " & 511";
    }
  }

  std::string condition(int depth) {
    if (dice_.one_in(4))
      return dice_.pick({"gx < n", "gx >= n", "tid < 32", "gx - 3 > n / 2", "2u * gx - 5 < n"});
    if (depth > 0 && dice_.one_in(4)) {
      return cat(
          {"(", condition(depth - 1), dice_.pick({" && ", " || "}), condition(depth - 1), ")"});
    }
    return cat({expression(depth), dice_.pick({" < ", " <= ", " > ", " != ", " % 3 == "}),
                expression(depth)});
  }

  // The last is the same in a whole group, although the compiler cannot know that.
  std::string group_condition() {
    return dice_.pick({"group % 2", "n > 50", "u < 4", "in[group + tid / size] % 3"});
  }

  std::string loop(int depth, bool converged) {
    const std::string i = absl::StrCat("i", depth);
    const std::string limit = converged ? dice_.pick({"3", "n % 4", "(in[group + tid / size] & 3)"})
                                        : dice_.pick({"4", "n", "(a & 63)", "gx % 50"});
    const std::string first =
        converged ? "0" : dice_.pick({"0", "tid", "threadIdx.x % 32", "b & 7"});
    return cat({"for (int ", i, " = ", first, "; ", i, " < ", limit, "; ", i,
                " += ", converged ? "1" : dice_.pick({"3", "32"}), ") {\n", variable(), " += in[",
                i, "];\n", statements(depth - 1, converged, true), "}\n"});
  }

  // `converged` says that all threads that have not returned get here together.
  std::string statement(int depth, bool converged, bool in_loop) {
    switch (dice_.between(0, depth > 0 ? 11 : 6)) {
      case 0: return cat({"own[", expression(1), " & 3] += ", expression(1), ";\n"});
      case 1:
        return cat({"out[", dice_.pick({"4 * total + me", "5 * total + (total - 1 - me)"}),
                    "] += ", expression(2), ";\n"});
      case 2:
        if (dice_.one_in(4)) return cat({"if (", condition(1), ") { out[me] = a; return; }\n"});
        if (!in_loop)
          return cat({variable(), " += search(in, ", expression(1), ", ", expression(1), ");\n"});
        return cat({"if (", converged ? group_condition() : condition(1), ") ",
                    dice_.pick({"break", "continue"}), ";\n"});
      case 3:
        if (!converged) break;
        // Every thread has written its cell before any can return.
        return cat({"u += 2; __syncthreads(); tile[tid] += ", expression(1), "; __syncthreads(); ",
                    variable(), " += tile[(tid + ", dice_.pick({"1", "16", "u"}), ") % size];\n"});
      case 7:
      case 8:
        return cat({"if (", condition(2), ") {\n",
                    statements(depth - 1, false, in_loop && !converged), "} else {\n",
                    dice_.one_in(2) ? statements(depth - 1, false, in_loop && !converged) : "",
                    "}\n"});
      case 9:
        return cat(
            {"if (", group_condition(), ") {\n", statements(depth - 1, converged, in_loop), "}\n"});
      case 10: return loop(depth, converged);
      case 11: return loop(depth, false);
      default: break;
    }
    return cat({variable(), dice_.pick({" = ", " += ", " ^= "}), expression(3), ";\n"});
  }

  std::string statements(int depth, bool converged, bool in_loop) {
    std::string text;
    for (int count = dice_.between(1, 3) + depth; count > 0; --count)
      text += statement(depth, converged, in_loop);
    return text;
  }

  Dice dice_;
};

}  // namespace

std::string random_kernel(unsigned seed) { return Writer(seed).kernel(); }

}  // namespace sarek::test
