// A real device behind a wrapper that fails on request.
#pragma once

#include <functional>
#include <memory>

#include "backends/backend.h"
#include "policy/policy.h"
#include "sarek/device.h"

namespace sarek::test {

enum class Failure : uint8_t { kNone, kCompile, kLoad, kSubmit, kFault };

struct Faults {
  Failure of_fused_kernels = Failure::kNone;
  bool allocations_fail = false;
  bool has_driver = false;        // Claims to, and so gets probed.
  bool is_gpu = false;            // Claims to be, for the cost model.
  bool orders_groups = false;     // Claims to, as CUDA and HIP do.
  bool is_synchronous = false;    // Admits that its streams finish their work within the call.
  bool contracts_anyway = false;  // Makes an fma of each sum of a product.
  std::vector<backends::MissingFeature> missing_features = {};
  backends::Multiprocessor multiprocessor = {};
  uint64_t static_shared_bytes = UINT64_MAX;
  // Both are called for each fused kernel, and may take their time.
  std::function<void()> on_compile = nullptr;
  std::function<void(const std::string& name)> on_submit = nullptr;
  std::function<void(const backends::Dispatch&)> on_dispatch = nullptr;  // For any kernel.
  std::function<void(backends::LaunchFacts)> on_facts = nullptr;         // The same.
  // Asked before each call that can fail, by its name. At "end_epoch" an error is the epoch's
  // fault.
  std::function<absl::Status(const char*)> on_call = nullptr;
  bool miscompiles = false;  // A fused kernel's products of floats become sums.
  int injected = 0;
  // Each object of that kind holds a copy.
  std::shared_ptr<void> code_mark = std::make_shared<char>();
  std::shared_ptr<void> memory_mark = std::make_shared<char>();

  absl::Status ask(const char* call) const { return on_call ? on_call(call) : absl::OkStatus(); }
};

// `policy` must outlive the device's use.
Device open_faulty(const char* backend, std::shared_ptr<Faults> faults, policy::Policy& policy,
                   const DeviceOptions& options = {});

// With no faults, and with the rules and the cost model of a CUDA device.
Device open_as_gpu(const char* backend, policy::Policy& policy = policy::Policy::of_process());

}  // namespace sarek::test
