// The items of SAREK_OPT_DISABLE for the rules of grids and GPUs. The command's tests have the
// rest.
#include <list>

#include "runtime/api/checks.h"
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

constexpr const char* kSwitchedKernels = R"(
#define KERNEL(name) extern "C" __global__ void name(const float* x, float* out, int n)
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define CELL int i = ID, j = blockIdx.y * blockDim.y + threadIdx.y; if (j < 1 || j >= n - 1) return
KERNEL(sweep) { CELL; out[j * n + i] = x[(j - 1) * n + i] - x[(j + 1) * n + i]; }
KERNEL(wall) { out[ID] = -out[n + ID]; out[(n - 1) * n + ID] = out[(n - 2) * n + ID]; }
KERNEL(wave) { if (ID < n) out[ID] = sinf(x[ID]) / (2 + cosf(x[ID])); }
KERNEL(blur) { if (ID < n - 2) out[ID] = x[ID] + x[ID + 1] * x[ID + 2]; }
KERNEL(spread) { for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = x[i] + x[0]; }
KERNEL(gather) { float sum = 0; for (int i = 0; i < n; ++i) sum += x[i] * ID; out[ID] = sum; }
)";

class Switches : public Fusion {
 protected:
  // `program` takes one launch, for the reason given, and `apart` once the item is listed.
  void expect_switch(const char* item, bool is_gpu, const char* because, uint64_t apart,
                     const std::function<void()>& program) {
    for (const bool is_listed : {false, true}) {
      policy::Policy& policy =
          policies_.emplace_back(policy::Environment(is_listed ? item : "", ""));
      EXPECT_TRUE(policy.environment().warnings().empty());
      use(is_gpu ? open_as_gpu("interpreter", policy)
                 : detail::make_device("cpu", detail::find_backend("cpu").open(0).value(), {},
                                       policy));
      module.emplace(load(device, kSwitchedKernels));
      expect(is_listed ? apart : 1, is_listed ? "not fused" : because, program);
    }
  }

 private:
  static inline std::list<policy::Policy> policies_;  // They must outlive the devices.
};

TEST_F(Switches, Boundary) {
  expect_switch("boundary", false, "(boundary)", 2, [&] {
    launch("sweep", {{2, 8}, {16, 4}}, a, t, 32);
    launch("wall", {2, 16}, a, t, 32);
  });
}

TEST_F(Switches, Tiling) {
  setenv("SAREK_CPU_CACHE_KIB", "16", 1);
  expect_switch("tiling", false, "(tiling)", 4, [&] {
    constexpr int kCells = 256;
    std::array<Buffer<float>, 2> fields;
    for (Buffer<float>& field : fields)
      field = device.upload(random_values(size_t{kCells} * kCells, -1.0F, 1.0F, 1));
    for (const int from : {0, 1, 0, 1})
      launch("sweep", {{kCells / 32, kCells / 2}, {32, 2}}, fields[from], fields[1 - from], kCells);
    queue.finish();
    out = fields[0];
  });
}

TEST_F(Switches, LastGroup) {
  expect_switch("last-group", true, "(last-group)", 2, [&] {
    map("wave", a, t, kN);
    launch("gather", {1, 8}, t, out, kN);
  });
}

TEST_F(Switches, ScratchpadAndPrologue) {
  for (const char* item : {"scratchpad", "prologue"}) {
    expect_switch(item, true, "each group of gather recomputes", 2, [&] {
      launch("spread", {1, 64}, a, t, 100);
      launch("gather", {3, 64}, t, out, 100);
    });
    expect_switch(item, true, "in shared memory", 2, [&] {
      map("wave", a, t, kN);
      map("blur", t, out, kN);
    });
  }
}

}  // namespace
}  // namespace sarek::test
