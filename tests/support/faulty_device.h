// A real device behind a wrapper that fails on request.
#pragma once

#include <memory>

#include "policy/policy.h"
#include "sarek/device.h"

namespace sarek::test {

enum class Failure : uint8_t { kNone, kCompile, kLoad, kSubmit, kFault };

struct Faults {
  Failure of_fused_kernels = Failure::kNone;
  bool allocations_fail = false;
  bool contracts = false;  // Claims to, in driver mode, which the device is then opened in.
  int injected = 0;
};

// `policy` must outlive the device's use.
Device open_faulty(const char* backend, std::shared_ptr<Faults> faults, policy::Policy& policy);

}  // namespace sarek::test
