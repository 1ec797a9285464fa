#include "backends/interpreter/interpreter_device.h"

#include <utility>

#include "backends/host/host_device.h"
#include "backends/interpreter/group_runner.h"
#include "ir/text/text.h"

namespace sarek::backends::interpreter {
namespace {

// Its binaries are IR text.
class InterpreterTarget final : public Target {
 public:
  const TargetInfo& info() const override { return info_; }

  absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                 const CompileOptions& /*options*/) const override {
    return ir::print(kernel);
  }

 private:
  const TargetInfo info_ = {.backend = "interpreter",
                            .description = "checked reference, one thread at a time",
                            .limits = kHostLimits,
                            .matrices = ir::all_matrix_configurations()};
};

class InterpreterCode final : public HostCode {
 public:
  InterpreterCode(ir::Kernel kernel, const policy::InterpreterSettings& chosen)
      : program(std::move(kernel)), settings(chosen) {}

  absl::Status run(const Dispatch& dispatch) const override {
    return run_groups(program, dispatch, settings);
  }

  Program program;
  const policy::InterpreterSettings settings;
};

class InterpreterDevice final : public HostDevice {
 public:
  const Target& target() const override { return target_; }

  absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary,
                                             const ir::Kernel& /*kernel*/) override {
    return load_code(binary, settings_);
  }

 private:
  InterpreterTarget target_;
  const policy::InterpreterSettings settings_ = policy::InterpreterSettings::from_environment();
};

}  // namespace

absl::StatusOr<std::unique_ptr<Code>> load_code(const std::string& ir_text,
                                                const policy::InterpreterSettings& settings) {
  absl::StatusOr<std::vector<ir::Kernel>> kernels = ir::parse(ir_text, "interpreter binary");
  if (!kernels.ok()) return kernels.status();
  if (kernels->size() != 1) return absl::InvalidArgumentError("a binary holds one kernel");
  auto code = std::make_unique<InterpreterCode>(std::move(kernels->front()), settings);
  if (absl::Status status = code->program.link(); !status.ok()) return status;
  return code;
}

absl::StatusOr<std::unique_ptr<Device>> open_device() {
  return std::make_unique<InterpreterDevice>();
}

}  // namespace sarek::backends::interpreter
