// The built-in headers' own functions. They are portable code, so one device stands for all.
#include <cmath>
#include <numbers>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

using Exact = long double;

struct Formula {
  const char* call;
  int ulps;  // OpenCL's bound, or CUDA's.
  Exact (*exact)(Exact x, Exact y);
};

constexpr Exact kPi = std::numbers::pi_v<Exact>;

Exact inverse_of_erf(Exact x, Exact /*y*/) {
  Exact low = -7;
  Exact high = 7;
  for (int i = 0; i < 120; ++i) (std::erf((low + high) / 2) < x ? low : high) = (low + high) / 2;
  return low;
}

class Library : public DeviceTest {
 protected:
  // x is within (-1, 1), and y of any size.
  template <typename T>
  void check(Language language, const char* type, std::initializer_list<Formula> formulas) {
    constexpr size_t kCount = 2000;
    const bool is_cuda = language == Language::kCuda;
    const char* global = is_cuda ? "" : "global ";
    std::string source =
        absl::StrCat(is_cuda ? "__global__" : "kernel", " void k(", global, type, "* in, ", global,
                     type, "* out) { int i = ", is_cuda ? "blockIdx.x" : "get_global_id(0)", "; ",
                     type, " x = in[2 * i], y = in[2 * i + 1]; out += i * ", formulas.size(), ";");
    for (const Formula& formula : formulas)
      absl::StrAppend(&source, "*out++ = ", formula.call, ";");
    std::vector<T> in = random_values<T>(2 * kCount, -1, 1);
    for (size_t i = 1; i < in.size(); i += 2)
      in[i] = std::ldexp(in[i], static_cast<int>(i % 61) - 30);
    const Buffer<T> out = device.alloc<T>(kCount * formulas.size());
    queue.launch(load(device, source + "}", language)["k"], {kCount, 1}, device.upload(in), out);
    const std::vector<T> got = queue.read(out);
    for (const Formula& formula : formulas) {
      Exact worst = 0;
      for (size_t i = 0; i < kCount; ++i) {
        const Exact wanted = formula.exact(in[2 * i], in[2 * i + 1]);
        const T size = std::fabs(static_cast<T>(wanted));
        const Exact error =
            std::fabs(got[i * formulas.size() + (&formula - formulas.begin())] - wanted);
        if (const Exact ulps = error / (std::nextafter(size, T{INFINITY}) - size); !(ulps <= worst))
          worst = std::isnan(ulps) ? INFINITY : ulps;
      }
      EXPECT_LE(worst, formula.ulps) << type << " " << formula.call;
    }
  }

  template <typename T>
  void check_opencl(const char* type) {
    check<T>(Language::kOpenCl, type,
             {{"acospi(x)", 5, [](Exact x, Exact) { return std::acos(x) / kPi; }},
              {"asinpi(x)", 5, [](Exact x, Exact) { return std::asin(x) / kPi; }},
              {"atanpi(y)", 5, [](Exact, Exact y) { return std::atan(y) / kPi; }},
              {"atan2pi(x, y)", 6, [](Exact x, Exact y) { return std::atan2(x, y) / kPi; }},
              {"tanpi(x / 4)", 6, [](Exact x, Exact) { return std::tan(x / 4 * kPi); }},
              {"rootn(y, 3)", 16, [](Exact, Exact y) { return std::cbrt(y); }},
              {"pown(x, 5)", 16, [](Exact x, Exact) { return std::pow(x, 5); }},
              {"powr(fabs(y), x)", 16, [](Exact x, Exact y) { return std::pow(std::fabs(y), x); }},
              {"remainder(y, x)", 0, [](Exact x, Exact y) { return std::remainder(y, x); }},
              {"logb(y)", 0, [](Exact, Exact y) { return std::logb(y); }},
              {"degrees(y)", 2, [](Exact, Exact y) { return y * 180 / kPi; }},
              {"radians(y)", 2, [](Exact, Exact y) { return y / 180 * kPi; }}});
  }

  template <typename T>
  void check_cuda(const char* type) {
    check<T>(Language::kCuda, type,
             {{"erfinv(x)", 5, inverse_of_erf},
              {"normcdf(8 * x)", 5,
               [](Exact x, Exact) { return std::erfc(-8 * x / std::sqrt(2.L)) / 2; }},
              {"rcbrt(y)", 2, [](Exact, Exact y) { return 1 / std::cbrt(y); }},
              {"rhypot(x, y)", 2, [](Exact x, Exact y) { return 1 / std::hypot(x, y); }},
              {"norm3d(x, y, x)", 3, [](Exact x, Exact y) { return std::hypot(x, y, x); }},
              {"scalbln(x, 9L)", 0, [](Exact x, Exact) { return x * 512; }}});
  }
};

TEST_F(Library, OpenClsFunctionsAreWithinTheirBounds) {
  check_opencl<float>("float");
  check_opencl<double>("double");
}

TEST_F(Library, CudasFunctionsAreWithinTheirBounds) {
  check_cuda<float>("float");
  check_cuda<double>("double");
}

TEST_F(Library, GroupsReduceAndScanInBothLanguages) {
  const Kernel from_cuda = cuda(R"(
    #include <cooperative_groups.h>
    #include <cub/cub.cuh>
    #include <limits>
    struct Carry { int sum; __device__ int operator()(int total) { return (sum += total) - total; } };
    __global__ void k(const int* in, int* out) {
      const int t = threadIdx.x;
      using Pair = cub::KeyValuePair<int, float>;
      __shared__ cub::BlockReduce<Pair, 70>::TempStorage storage;
      __shared__ float largest;
      const Pair best = cub::BlockReduce<Pair, 70>(storage).Reduce(Pair(t, in[t]), cub::ArgMax());
      if (t == 0) largest = best.value == in[best.key] ? best.value : std::numeric_limits<float>::lowest();
      __syncthreads();
      int items[2] = {0, in[t]};
      Carry carry{1000};
      cub::BlockScan<int, 70>().InclusiveSum(items, items, carry);
      out[t] = items[1] + largest - 1000;
      if (t % 3 == 0) {
        const auto group = cooperative_groups::coalesced_threads();
        out[t] += group.shfl(t, group.thread_rank()) - t + cooperative_groups::reduce(group, 1, cooperative_groups::plus<int>()) - group.size();
        const auto side = cooperative_groups::binary_partition(group, t % 2);
        out[t] += __popc(group.ballot(t % 2 == 0)) - (t % 2 ? group.size() - side.size() : side.size());
      }
    })");
  const Kernel from_opencl =
      device.load_source(R"(kernel void k(global int* in, global int* out) {
      const int t = get_local_linear_id();
      out[t] = work_group_scan_inclusive_add(in[t]) + work_group_reduce_max((float)in[t]) +
               work_group_broadcast(t, 69) - 69 * work_group_all(t < 70); })",
                         Language::kOpenCl, {.build_options = "-cl-std=CL2.0"})["k"];
  const std::vector<int> in = random_values(70, -99, 99);
  std::vector<int> expected(in.size());
  std::inclusive_scan(in.begin(), in.end(), expected.begin(), std::plus(), std::ranges::max(in));
  for (const Kernel& kernel : {from_cuda, from_opencl}) {
    const Buffer<int> out = device.alloc<int>(in.size());
    queue.launch(kernel, {1, in.size()}, device.upload(in), out);
    EXPECT_EQ(queue.read(out), expected);
  }
}

}  // namespace
}  // namespace sarek::test
