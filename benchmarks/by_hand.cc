#include "benchmarks/by_hand.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>

namespace sarek::by_hand {
namespace {

struct Memory {
  template <typename T>
  operator T*() const {
    return static_cast<T*>(start);
  }
  void* start;
};
using Find = const std::function<Memory(const std::string&)>&;

float limited(float x, float low, float high) { return std::fmin(std::fmax(x, low), high); }

void chain(Find find) {
  const float *a = find("a"), *b = find("b"), *c = find("c");
  float* out = find("out");
#pragma omp parallel for simd
  for (int i = 0; i < 1 << 24; ++i) {
    const float sum = a[i] * b[i] + c[i];
    out[i] = limited(a[i] + 0.1666667F * sum * limited(3 + 4 * sum, 0, 6), -1, 1);
  }
}

void adam(Find find) {
  float *p = find("p"), *g = find("g"), *m = find("m"), *v = find("v");
#pragma omp parallel for simd
  for (int i = 0; i < 1 << 23; ++i) {
    const float slope = limited(g[i], -0.9F, 0.9F);
    const float mean = 0.1F * slope + 0.9F * m[i];
    const float spread = 0.001F * slope * slope + 0.999F * v[i];
    g[i] = slope, m[i] = mean, v[i] = spread;
    p[i] = 0.99F * p[i] - 0.001F * mean / (1e-8F + std::sqrt(spread));
  }
}

void cg(Find find) {
  constexpr int kSide = 2048;
  constexpr int kAll = kSide * kSide;
  static const float kOutside[kSide] = {};
  const float* b = find("b");
  float *x = find("x"), *r = find("r"), *p = find("p"), *q = find("q");
  float residual = 0;
#pragma omp parallel for simd reduction(+ : residual)
  for (int i = 0; i < kAll; ++i) x[i] = 0, p[i] = r[i] = b[i], residual += b[i] * b[i];
  for (int iteration = 0; iteration < 4; ++iteration) {
    float curvature = 0;
#pragma omp parallel for reduction(+ : curvature)
    for (int start = 0; start < kAll; start += kSide) {
      const float* own = p + start;
      const float* above = start > 0 ? own - kSide : kOutside;
      const float* below = start < kAll - kSide ? own + kSide : kOutside;
      const auto cell = [&](int i, float sides) {
        return own[i] * (q[start + i] = 4 * own[i] - sides - above[i] - below[i]);
      };
      curvature += cell(0, own[1]) + cell(kSide - 1, own[kSide - 2]);
#pragma omp simd reduction(+ : curvature)
      for (int i = 1; i < kSide - 1; ++i) curvature += cell(i, own[i - 1] + own[i + 1]);
    }
    const float step = residual / curvature;
    float left = 0;
#pragma omp parallel for simd reduction(+ : left)
    for (int i = 0; i < kAll; ++i) x[i] += step * p[i], r[i] -= step * q[i], left += r[i] * r[i];
    const float kept = left / residual;
    residual = left;
#pragma omp parallel for simd
    for (int i = 0; i < kAll; ++i) p[i] = kept * p[i] + r[i];
  }
}

// Only its matrix products, which carry nearly all of the bytes, and as if none needed another.
void decode(Find find) {
  const float* x = find("u");
  float* y = find("g");
  for (const char* layer : {"0", "1"}) {
    for (const std::string matrix : {"wq", "wk", "wv", "wo", "wg", "wu", "wd"}) {
      const float* weights = find(matrix + layer);
      const int rows = matrix == "wg" || matrix == "wu" || matrix == "wd" ? 2816 : 1024;
#pragma omp parallel for
      for (int64_t row = 0; row < rows; ++row) {
        float sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(32)
        for (int j = 0; j < 1024; ++j) sum += x[j] * weights[1024 * row + j];
        y[row] = sum;
      }
    }
  }
}

void image(Find find) {
  constexpr int64_t kWidth = 3840;
  constexpr int kHeight = 2160;
  const uint8_t* in = find("in");
  uint8_t* out = find("out");
#pragma omp parallel for
  for (int y = 0; y < kHeight; ++y) {
    const uint8_t* above = in + std::max(y - 1, 0) * kWidth;
    const uint8_t* own = in + y * kWidth;
    const uint8_t* below = in + std::min(y + 1, kHeight - 1) * kWidth;
    uint8_t* line = out + y * kWidth;
    const auto sharpen = [=](int left, int x, int right) {
      const auto strong = [](uint8_t level) { return 1.2F * (level / 255.F - 0.5F) + 0.5F; };
      const auto three = [=](const uint8_t* row) {
        return strong(row[left]) + strong(row[x]) + strong(row[right]);
      };
      const float soft = (three(above) + three(own) + three(below)) / 9;
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is the kernel's rounding.
      line[x] = static_cast<int>(0.5F + 255 * limited(1.8F * strong(own[x]) - 0.8F * soft, 0, 1));
    };
    sharpen(0, 0, 1);
#pragma omp simd
    for (int x = 1; x < kWidth - 1; ++x) sharpen(x - 1, x, x + 1);
    sharpen(kWidth - 2, kWidth - 1, kWidth - 1);
  }
}

void dense(Find find) {
  constexpr int kColumns = 768;
  constexpr int kDepth = 64;
  constexpr int kStrip = 64;
  const float *a = find("a"), *b = find("b"), *bias = find("bias");
  float* c = find("c");
#pragma omp parallel for
  for (int row = 0; row < 4096; ++row) {
    for (int first = 0; first < kColumns; first += kStrip) {
      float sums[kStrip] = {};
      for (int k = 0; k < kDepth; ++k) {
#pragma omp simd
        for (int j = 0; j < kStrip; ++j)
          sums[j] += b[k * kColumns + first + j] * a[row * kDepth + k];
      }
      for (int j = 0; j < kStrip; ++j)
        c[row * kColumns + first + j] = std::fmax(bias[first + j] + sums[j], 0.F);
    }
  }
}

void norms(Find find) {
  constexpr int kWidth = 1024;
  const float *x = find("x"), *skip = find("skip"), *gain = find("gain");
  float* out = find("out");
#pragma omp parallel for
  for (int start = 0; start < 4096 * kWidth; start += kWidth) {
    float row[kWidth];
    float mean = 0, squares = 0, top = -1e30F, total = 0;
    for (int j = 0; j < kWidth; ++j) mean += (row[j] = x[start + j] + skip[start + j]) / kWidth;
    for (const float one : row) squares += (one - mean) * (one - mean);
    const float scale = 1 / std::sqrt(squares / kWidth + 1e-5F);
    for (int j = 0; j < kWidth; ++j)
      top = std::fmax(top, row[j] = (row[j] - mean) * scale * gain[j]);
    for (float& one : row) total += one = std::exp(one - top);
    for (int j = 0; j < kWidth; ++j) out[start + j] = row[j] / total;
  }
}

void heat(Find find) {
  constexpr int kSide = 192;
  constexpr int64_t kRow = kSide + 2;
  constexpr int64_t kPlane = kRow * kRow;
  float *u = find("u"), *next = find("v");
  for (int step = 0; step < 2; ++step, std::swap(u, next)) {
#pragma omp parallel for
    for (int a = 1; a <= kSide; ++a) {
      for (int b = 1; b <= kSide; ++b) {
        const auto wrap = [](float* line, int64_t along) {
          line[0] = line[kSide * along], line[(kSide + 1) * along] = line[along];
        };
        wrap(u + a * kPlane + b * kRow, 1), wrap(u + a * kPlane + b, kRow),
            wrap(u + a * kRow + b, kPlane);
      }
    }
#pragma omp parallel for collapse(2)
    for (int z = 1; z <= kSide; ++z) {
      for (int y = 1; y <= kSide; ++y) {
#pragma omp simd
        for (int64_t i = z * kPlane + y * kRow + 1; i <= z * kPlane + y * kRow + kSide; ++i)
          next[i] = 0.4F * u[i] + 0.1F * (u[i - 1] + u[i + 1] + u[i - kRow] + u[i + kRow] +
                                          u[i - kPlane] + u[i + kPlane]);
      }
    }
  }
}

void paged(Find find) {
  constexpr int kHeads = 32;
  constexpr int kHead = 64;
  constexpr int kWidth = kHeads * kHead;
  const _Float16 *q = find("q"), *keys = find("keys"), *values = find("values"),
                 *scales = find("scales");
  const int* pages = find("pages");
  const int8_t* weights = find("weights");
  float* mixed = find("mixed");
  _Float16* out = find("out");
#pragma omp parallel for
  for (int head = 0; head < kHeads; ++head) {
    float own[kHead], sums[kHead] = {}, total = 0;
    for (int j = 0; j < kHead; ++j) own[j] = static_cast<float>(q[head * kHead + j]);
    for (int token = 0; token < 1024; ++token) {
      const int start = ((pages[token / 16] * kHeads + head) * 16 + token % 16) * kHead;
      float score = 0;
      for (int j = 0; j < kHead; ++j) score += own[j] * static_cast<float>(keys[start + j]);
      const float weight = std::exp(score / 8);
      total += weight;
      for (int j = 0; j < kHead; ++j) sums[j] += weight * static_cast<float>(values[start + j]);
    }
    for (int j = 0; j < kHead; ++j) mixed[head * kHead + j] = sums[j] / total;
  }
#pragma omp parallel for
  for (int row = 0; row < 8192; ++row) {
    float sums[32] = {}, sum = 0;
    for (int first = 0; first < kWidth; first += 32) {
      const float scale = static_cast<float>(scales[(row * kWidth + first) / 32]);
#pragma omp simd
      for (int j = 0; j < 32; ++j)
        sums[j] += scale * weights[row * kWidth + first + j] * mixed[first + j];
    }
    for (const float part : sums) sum += part;
    out[row] = static_cast<_Float16>(sum / (1 + std::exp(-sum)));
  }
}

// Reads a buffer that no cache holds.
void bandwidth(Find find) {
  float* all = find("all");
  float sum = 0;
#pragma omp parallel for simd reduction(+ : sum) simdlen(32)
  for (int i = 0; i < 1 << 27; ++i) sum += all[i];
  all[0] = sum;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] bool sarek_pass_by_hand(const std::string& workload,
                                                                  const Buffers& buffers) {
  static const std::map<std::string, void (*)(Find)> loops = {
      {"adam", adam},     {"bandwidth", bandwidth}, {"cg", cg},     {"chain", chain},
      {"decode", decode}, {"dense", dense},         {"heat", heat}, {"image", image},
      {"norms", norms},   {"paged", paged}};
  if (!loops.contains(workload)) return false;
  loops.at(workload)([&](const std::string& name) { return Memory{buffers(name)}; });
  return true;
}

extern "C" [[gnu::visibility("default")]] void sarek_rest_by_hand() {
  omp_pause_resource_all(omp_pause_soft);
}

}  // namespace sarek::by_hand
