// A real device behind a wrapper that fails on request.
#pragma once

#include <functional>
#include <memory>

#include "backends/target.h"
#include "policy/policy.h"
#include "sarek/device.h"

namespace sarek::test {

enum class Failure : uint8_t { kNone, kCompile, kLoad, kSubmit, kFault };

struct Faults {
  Failure of_fused_kernels = Failure::kNone;
  bool allocations_fail = false;
  bool has_driver = false;        // Claims to, and so gets probed.
  bool is_gpu = false;            // Claims to be, for the cost model.
  bool contracts_anyway = false;  // Makes an fma of each sum of a product.
  std::vector<backends::Gap> gaps = {};
  // Both are called for each fused kernel, and may take their time.
  std::function<void()> on_compile = nullptr;
  std::function<void()> on_submit = nullptr;
  int injected = 0;
};

// `policy` must outlive the device's use.
Device open_faulty(const char* backend, std::shared_ptr<Faults> faults, policy::Policy& policy,
                   const DeviceOptions& options = {});

}  // namespace sarek::test
