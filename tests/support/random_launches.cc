#include "tests/support/random_launches.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace sarek::test {
namespace {

using Role = LaunchableKernel::Role;

class KernelWriter {
 public:
  explicit KernelWriter(Dice& dice)
      : dice_(dice), is_plain_(dice.between(1, 5) <= 2), has_floats_(dice.one_in(3)) {}

  LaunchableKernel write(const std::string& name) {
    const Frame frame = pick_frame();
    std::string body = absl::StrReplaceAll(frame.text, {{"WORK", work()}});
    body = absl::StrReplaceAll(body,
                               {{"INDEX", dice_.pick({"int", "int", "int", "unsigned", "long"})}});
    const char* star = dice_.one_in(2) ? "* __restrict__ " : "* ";
    const std::string x = absl::StrCat(type(), star);
    const std::string y = absl::StrCat(type(), star);
    const std::string out = absl::StrCat(type(), star);
    return {name,
            absl::StrCat("extern \"C\" __global__ void ", name, "(const ", x, "x, const ", y, "y, ",
                         out,
                         "out, int n, int m) {\n"
                         "  int tid = threadIdx.x, size = blockDim.x, base = blockIdx.x * size;\n"
                         "  int id = blockIdx.x * blockDim.x + threadIdx.x;\n  ",
                         body, "\n}\n"),
            frame.has_rows,
            frame.strides,
            frame.role,
            has_floats_};
  }

 private:
  struct Frame {
    const char* text;
    bool has_rows = false;
    bool strides = false;
    Role role = Role::kAny;
  };

  const char* type() {
    return dice_.one_in(14) ? dice_.pick({"unsigned char", "unsigned short", "unsigned long"})
                            : "unsigned";
  }

  // A norm, or the last stage of a reduction.
  const char* work_of_one_group() {
    return dice_.pick(
        {"__shared__ unsigned part[64]; part[tid] = y[tid % n]; __syncthreads();"
         "for (int i = tid; i < n; i += size) out[i] = x[i] * part[(i + m) % size];",
         "unsigned sum = 0; for (int i = 0; i < m; ++i) sum += y[i];"
         "for (int i = tid; i < n; i += size) out[i] = x[i] + sum;",
         "for (int i = tid; i < n; i += size) { WORK }",
         "__shared__ unsigned part[64]; part[tid] = gridDim.x;"
         "for (int i = tid; i < n; i += size) part[tid] += x[i];"
         "__syncthreads(); if (tid >= m) return; out[tid] = part[size - 1 - tid % size];"});
  }

  const char* stencil() {
    return dice_.pick(
        {"if (id > 0 && id <= n) out[id] = x[id - 1] * 3 + x[id] + x[id + 1] * y[id];",
         "unsigned sum = 0; for (int j = 0; j < m; ++j) if (id + j < n) sum += x[id + j] * j; "
         "if (id < n) out[id] = sum;",
         "if (id >= n) return; unsigned sum = 0; for (int j = -m; j <= m; ++j) sum += "
         "x[min(max(id + j, 0), n - 1)] * j; out[id] = sum;"});
  }

  const char* several_elements() {
    return dice_.pick(
        {"for (int j = 0; j < 4; ++j) { INDEX i = 4 * id + j; if (i < n) { WORK } }",
         "for (int j = 0; j < 4; ++j) { INDEX i = 4 * base + j * size + tid; if (i < n) { WORK } }",
         "for (int j = 0; j < 4; ++j) { INDEX i = id / 4 * 16 + j * 4 + id % 4; if (i < n) { WORK "
         "} }",
         "for (int j = 3; j >= 0; --j) { INDEX i = 4 * id + j; if (i < n) { WORK } }",
         "if (4 * id + 3 >= n) return; INDEX first = 4 * id; { INDEX i = first; WORK } "
         "{ INDEX i = first + 1; WORK } { INDEX i = first + 2; WORK } { INDEX i = first + 3; WORK "
         "}"});
  }

  Frame pick_frame() {
    if (dice_.one_in(8)) return {work_of_one_group(), false, false, Role::kAlone};
    if (dice_.one_in(10))
      return {
          "if (id >= n) return; unsigned sum = 0; for (int j = 0; j < n; j += m) sum += x[j] * "
          "(id + j); out[id] = sum;",
          false, false, Role::kReader};
    if (dice_.one_in(8)) return {several_elements(), false, false, Role::kCoarse};
    if (dice_.one_in(12))
      return {
          "int row = blockIdx.y * blockDim.y + threadIdx.y; if (id >= m || row >= n / m) return; "
          "INDEX i = row * m + id; WORK",
          true, false, Role::kRows};
    if (dice_.one_in(10)) return {stencil(), false, false, Role::kStencil};
    if (is_plain_ || dice_.one_in(3))
      return {dice_.pick(
                  {"INDEX i = id; if (i < n) { WORK }", "INDEX i = id; if (i >= n) return; WORK"}),
              false, false, Role::kMap};
    return dice_.pick<Frame>({
        {"for (INDEX i = id; i < n; i += gridDim.x * blockDim.x) { WORK }", false, true},
        {"for (INDEX i = id; i < n; i += gridDim.x * blockDim.x) { WORK }", false, true},
        {"long step = blockDim.x * gridDim.x; for (INDEX i = tid + base + m; i <= n - 1; i += "
         "step) { WORK }",
         false, true},
        {"unsigned step = size * gridDim.x; for (unsigned i = id; i < n; i += step) { WORK if (n - "
         "i <= step + m / 9) break; }",
         false, true},
        {"INDEX i = id; if (2 * i + 1 >= n) return; uint2 v = ((const uint2*)x)[i]; "
         "((uint2*)out)[i] = make_uint2(v.y + 1, v.x * 3);"},
        {"for (int i = base + tid; i < n / 2 && i < base + size; i += size) ((uint2*)out)[i] = "
         "make_uint2(x[i], y[i]);"},
        {"int i = id; auto* own = m > 4 ? x + i : nullptr; if (i < n) { WORK if (own) out[i] ^= "
         "*own; }"},
        {"unsigned sum = 0; for (int i = id; i < n; i += gridDim.x * blockDim.x) { WORK sum += v; "
         "out[i] += sum; }",
         false, true},
        {"for (int i = id; i < n; i += gridDim.x * blockDim.x) { if (i % 7 == m) break; WORK }",
         false, true},
        {"for (int i = id; i < n; i += 2 * gridDim.x * blockDim.x) { WORK }", false, true},
        {"for (int i = id; i < n; i += gridDim.x * blockDim.x) { WORK if (v & 1) i += m; }", false,
         true},
        {"for (int j = 0; j < 2; ++j) { INDEX i = 2 * id + j; if (i < n) { WORK } }"},
        {"for (int j = size - 1 - tid; j >= 0; j -= size) { int i = base + j; if (i >= n) "
         "continue; WORK }"},
        {"for (int j = 1; j <= 4; j *= 2) { int i = id; if (i < n) { WORK } }"},
        {"INDEX i = id; WORK"},
        {"int i = id; unsigned w = __ballot_sync(~0u, i < n && x[i] & 1); if (i < n) { WORK out[i] "
         "+= w; }"},
        {"int i = id; if (i >= n) return; WORK out[i] += __shfl_sync(~0u, v, 0);"},
        {"int i = id; WORK __syncwarp(); unsigned w = out[i - tid % 32]; __syncwarp(); out[i] ^= w "
         "+ 1;"},
        {"INDEX i = id; if (i > m && i < n) { WORK }"},
        {"int row = blockIdx.y * blockDim.y + threadIdx.y; INDEX i = row * m + id; if (id < m && i "
         "< n) { WORK }",
         true},
        {"int row = blockIdx.y * blockDim.y + threadIdx.y; if (id >= m || row >= n / m) return; "
         "int i = id * (n / m) + row; WORK",
         true},
        {"int row = blockIdx.y * blockDim.y + threadIdx.y; if (id >= m || row >= n / m) return; "
         "int i = (id + row) * m + id; WORK",
         true},
        {"__shared__ unsigned char low[65]; __shared__ unsigned tile[64]; int i = id; "
         "low[tid] = i; tile[tid] = i < n ? x[i] : 0; __syncthreads();"
         "if (i < n) { WORK out[i] += tile[size - 1 - tid] + low[tid / 2]; }"},
        {"extern __shared__ unsigned pool[]; int i = id; pool[tid] = i + m; __syncthreads();"
         "if (i < n) { WORK out[i] ^= pool[(tid + 1) % size]; }"},
        {"__shared__ unsigned part[64]; part[tid] = id < n ? x[id] : 0;"
         "for (int s = 32; s > 0; s /= 2) { __syncthreads(); if (tid < s && tid + s < size) "
         "part[tid] += part[tid + s]; }"
         "if (tid == 0) out[blockIdx.x] = part[0];"},
        {"__shared__ unsigned tile[64]; int i = id; if (i >= n) return; tile[tid] = x[i]; "
         "__syncthreads(); WORK out[i] += tile[0];"},
        {"int i = id; for (int j = 0; j < 1 + tid % 3; ++j) { if (j == 0) __syncthreads(); "
         "if (i < n) { WORK } }"},
        {"int i = id; for (int j = 0; j < 4; ++j) { __syncthreads(); if (y[j] & 1) break; "
         "if (i < n) { WORK } }"},
        {"int i = id; if (base >= n) return; WORK __syncthreads(); unsigned w = out[base]; "
         "__syncthreads(); if (tid & 1) return; out[i] += w;"},
    });
  }

  std::string load_index() {
    if (dice_.one_in(5))
      return dice_.pick({"min((int)i + 1, n - 1)", "max((int)i - 1, 0)", "(i + 1) % n", "i / 2"});
    if (dice_.one_in(is_plain_ ? 6 : 2)) {
      return dice_.pick<std::string>({"i + 1",
                                      "i + m",
                                      "n - 1 - i",
                                      "2 * i + 1",
                                      "(i + 1) % n",
                                      "i / 2",
                                      "i / m",
                                      "0",
                                      "blockIdx.x",
                                      "base",
                                      "base + size - 1 - tid",
                                      "base + size - 1 - tid",
                                      "base + (tid + 1) % size",
                                      "i ^ 1",
                                      "i ^ 1",
                                      "i % m * (n / m) + i / m",
                                      "i / m * m + i % m",
                                      "y[i] % n",
                                      "(unsigned char)(i + 200)",
                                      "(signed char)(i * 4) / 4 + 32",
                                      "(int)((unsigned)i * 0x80000001u) & 255",
                                      "((int)i - 5) / 4 + 2",
                                      "((int)i - 9) % 4 + 4"});
    }
    return "i";
  }

  std::string store_index() {
    if (is_plain_ || !dice_.one_in(3)) return "i";
    return dice_.pick<std::string>({"i + 1", "i + m", "n - 1 - i", "2 * i", "2 * i + 1", "i ^ 1",
                                    "base + size - 1 - tid", "i % m * (n / m) + i / m",
                                    "(unsigned char)(i + 200)"});
  }

  // It reads and writes floats as integers, and makes zeros that only a compiler would derive.
  std::string float_work() {
    const char* first = dice_.pick({"((const float*)x)[@]", "((const float*)x)[@]",
                                    "__uint_as_float(x[@])", "(float)(x[@] % 3) - 1", "threadIdx.z",
                                    "(float)(tid >> 10)", "(float)(i - i)", "0"});
    const char* second =
        dice_.pick({"((const float*)y)[i]", "-(float)(y[i] & 1)", "-3", "-0.0f", "INFINITY"});
    const char* result = dice_.pick(
        {"f", "f", "f * g", "f * g", "f + g", "g - f", "g < f ? g : f", "g > f ? g : f"});
    const char* ending = dice_.pick(
        {"((float*)out)[@] = r;", "((float*)out)[@] = r;", "((float*)out)[@] = r;", "out[@] = v;",
         "atomicMin((int*)out + i % 4, (int)v);", "atomicMax((unsigned*)out + i % 4, v);"});
    const std::string from = load_index();
    const std::string to = store_index();
    // NaNs' payloads are outside the promise.
    return absl::StrCat("float f = ", absl::StrReplaceAll(first, {{"@", from}}), ", g = ", second,
                        ", r = ", result, "; ", result[1] != 0 ? "if (r != r) r = 1; " : "",
                        "unsigned v = __float_as_uint(r); ",
                        absl::StrReplaceAll(ending, {{"@", to}}));
  }

  std::string work() {
    if (has_floats_) return float_work();
    std::string text =
        absl::StrCat("unsigned v = x[", load_index(), "] * 3 + ", dice_.between(1, 99), ";");
    if (dice_.one_in(3))
      absl::StrAppend(&text, " v ^= ", dice_.pick({"x[", "y[", "y["}), load_index(), "];");
    if (dice_.one_in(8))
      absl::StrAppend(&text, " v += ",
                      dice_.pick({"tid", "blockIdx.x", "gridDim.x", "blockDim.x",
                                  "gridDim.y + blockIdx.y", "id"}),
                      " * 1000;");
    const std::string target = absl::StrCat("out[", store_index(), "]");
    const char* ending =
        is_plain_ || dice_.one_in(2)
            ? dice_.pick({"@ = v;", "@ = v;", "@ = v;", "@ += v;"})
            : dice_.pick(
                  {"if (v & 4) @ = v;", "if (i % 3 != 1) @ = v;", "if (i >= m) @ = v;",
                   "@ = 7; if (v & 2) @ = v;", "if (v & 1) @ = v; else @ = m;", "@ = v; @ += x[i];",
                   "@ = v; out[i + n] = ~v;", "atomicAdd((unsigned*)out + v % 8, v);",
                   "(v & 1 ? out : out + n)[i] = v;", "(v & 1 ? out : (decltype(out))y)[i] = v;"});
    return absl::StrCat(text, " ", absl::StrReplaceAll(ending, {{"@", target}}));
  }

  Dice& dice_;
  const bool is_plain_;
  const bool has_floats_;
};

// The pairs that some rules need would seldom meet by chance.
std::vector<Role> pick_opening(Dice& dice) {
  using enum Role;
  if (dice.one_in(2)) return {};
  return dice.pick<std::vector<Role>>({{kAlone, kReader},
                                       {kAlone, kReader},
                                       {kAlone, kRows},
                                       {kAlone, kCoarse},
                                       {kMap, kCoarse},
                                       {kMap, kStencil},
                                       {kCoarse, kStencil}});
}

int64_t covering(int count, int64_t size) {
  return std::max<int64_t>(1, (count + size - 1) / size);
}

}  // namespace

LaunchableKernel random_launchable_kernel(const std::string& name, Dice& dice) {
  return KernelWriter(dice).write(name);
}

std::string RandomStep::to_string() const {
  constexpr std::array kNames = {"k", "fill", "copy", "read", "upload"};
  std::string text =
      absl::StrCat(is_on_second_queue ? "second queue: " : "", kNames[static_cast<int>(kind)]);
  if (kind == Kind::kLaunch) absl::StrAppend(&text, kernel);
  absl::StrAppend(&text, " <<<(", geometry.groups.x, ", ", geometry.groups.y, "), (",
                  geometry.threads.x, ", ", geometry.threads.y, ")>>>");
  for (const auto& [arena, offset, count] : places)
    absl::StrAppend(&text, " a", arena, "[", offset, " +", count, "]");
  return absl::StrCat(text, " n=", n, " m=", m);
}

StepMaker::StepMaker(const std::vector<LaunchableKernel>& kernels, Dice& dice)
    : kernels_(kernels),
      dice_(dice),
      n_(dice.pick({96, 96, 64, 48, 90, 37, 16})),
      threads_(dice.pick({16, 16, 32, 8, 12, 13, 20})),
      width_(dice.pick({8, 8, 12, 5, 2})),
      opening_(pick_opening(dice)),
      chains_(!opening_.empty() ? 1 : dice.pick({1, 1, 2, 3})),
      has_two_queues_(dice.one_in(8)) {}

RandomStep::Place StepMaker::any_place() {
  return {dice_.between(0, kArenas - 1), dice_.one_in(5) ? dice_.pick({2, 2, 16, 96, 320}) : 0,
          dice_.pick({n_, 320, 320})};
}

RandomStep StepMaker::next(const std::vector<RandomStep>& earlier) {
  using enum RandomStep::Kind;
  RandomStep step{
      dice_.one_in(7) ? dice_.pick({kFill, kFill, kCopy, kCopy, kRead, kRead, kUpload}) : kLaunch,
      static_cast<size_t>(dice_.between(0, static_cast<int>(kernels_.size()) - 1)),
      {},
      {any_place(), any_place(), any_place()},
      dice_.one_in(6) ? dice_.pick({n_ - 1, n_ / 2, n_ + 16, 1}) : n_,
      dice_.one_in(4) ? dice_.between(1, 9) : width_};
  auto& [x, y, out] = step.places;
  if (!opening_.empty()) {
    const Role role = earlier.size() < opening_.size() ? opening_[earlier.size()]
                      : dice_.one_in(3)                ? opening_.back()
                                                       : Role::kAny;
    for (int tries = 0; tries < 32 && kernels_[step.kernel].role != role; ++tries)
      step.kernel = dice_.between(0, static_cast<int>(kernels_.size()) - 1);
    x.arena = y.arena = 0;
    out.arena = earlier.empty() ? 1 : dice_.between(2, kArenas - 1);
  }
  const auto recent = [&] {
    return earlier[dice_.one_in(3) ? dice_.between(0, static_cast<int>(earlier.size()) - 1)
                                   : earlier.size() - std::min(chains_, earlier.size())];
  };
  step.is_on_second_queue = has_two_queues_ && dice_.one_in(3);
  if (earlier.size() >= chains_ && !dice_.one_in(4)) x = recent().places[2];
  if (!earlier.empty() && dice_.one_in(4)) y = recent().places[2];
  if (!earlier.empty() && dice_.one_in(6)) out = recent().places[dice_.pick({0, 2})];
  if (dice_.one_in(8)) out = x;
  if (step.kind == RandomStep::Kind::kCopy) out.count = x.count;

  const LaunchableKernel& kernel = kernels_[step.kernel];
  const int threads = dice_.one_in(6) ? dice_.pick({8, 16, 20, 64, 1, 7, 33}) : threads_;
  if (kernel.has_rows) {
    const Dim3 shape = dice_.pick<Dim3>({{4, 4}, {4, 2}, {8, 1}, {3, 5}});
    step.geometry = {{covering(step.m, shape.x), covering(step.n / step.m, shape.y)}, shape};
  } else {
    const int64_t groups =
        kernel.role == Role::kAlone && !dice_.one_in(12) ? 1
        : kernel.strides && !dice_.one_in(4)
            ? dice_.between(1, 3)
            : covering(step.n, int64_t{threads} * (kernel.role == Role::kCoarse ? 4 : 1)) +
                  dice_.pick({0, 0, 0, 0, 0, 1});
    step.geometry = {groups, threads, 4 * static_cast<size_t>(threads)};
  }
  return step;
}

void StepMaker::disturb(std::vector<RandomStep>& steps) {
  const int change = dice_.pick({-17, -8, -1, 1, 3, 16});
  const bool affects_all = dice_.one_in(2);
  const int what = dice_.between(0, 4);
  for (RandomStep& step : steps) {
    if (!affects_all && !dice_.one_in(3)) continue;
    if (what <= 1) step.n = std::max(1, step.n + change);
    if (what == 2) step.m = std::max(1, step.m + change % 3);
    if (what == 1 || what == 3)
      step.geometry.groups.x = std::max<int64_t>(1, step.geometry.groups.x + (change < 0 ? -1 : 1));
    int& offset = step.places[dice_.pick({0, 2})].offset;
    if (what == 4) offset = std::clamp(offset + 2 * change, 0, 320);
  }
}

}  // namespace sarek::test
