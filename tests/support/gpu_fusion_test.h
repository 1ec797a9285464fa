// For tests of what a GPU's fused kernels look like. The interpreter stands in, and looks for
// races.
#pragma once

#include "ir/text/text.h"
#include "runtime/tooling.h"
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {

class GpuFusion : public Fusion {
 protected:
  void open(const char* kernels, Faults faults = {.is_gpu = true, .orders_groups = true},
            const char* backend = "interpreter") {
    setenv("SAREK_RACES", "1", 1);
    setenv("SAREK_SHUFFLE", "1", 1);
    use(open_faulty(backend, std::make_shared<Faults>(std::move(faults)),
                    policy::Policy::of_process(), {.compilation = Compilation::kSynchronous}));
    module.emplace(load(device, std::string(kFusionKernels) + kernels));
    tooling::on_fused_kernel(device, [this](std::string text) { last_ = std::move(text); });
  }

  // The last new one.
  ir::Kernel fused() const { return ir::parse(last_, "").value().at(0); }

 private:
  std::string last_;
};

}  // namespace sarek::test
