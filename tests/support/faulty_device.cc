#include "tests/support/faulty_device.h"

#include <utility>
#include <vector>

#include "backends/signalled_fence.h"
#include "ir/rewrite.h"
#include "runtime/api/checks.h"

namespace sarek::backends {
namespace {

using test::Failure;
using test::Faults;

bool injects(Faults& faults, Failure at, bool is_fused) {
  const bool fails = is_fused && faults.of_fused_kernels == at;
  faults.injected += fails ? 1 : 0;
  return fails;
}

ir::Kernel contracted(ir::Kernel kernel) {
  ir::rewrite_expressions(kernel.body, [](const ir::Expr& sum) {
    if (!sum->is(ir::Op::kAdd) || !sum->type.is_float() || !sum->operands[0]->is(ir::Op::kMul))
      return sum;
    const ir::Operands& factors = sum->operands[0]->operands;
    return ir::operation(ir::Op::kFma, {factors[0], factors[1], sum->operands[1]});
  });
  return kernel;
}

ir::Kernel miscompiled(ir::Kernel kernel) {
  ir::rewrite_expressions(kernel.body, [](const ir::Expr& product) {
    return product->is(ir::Op::kMul) && product->type.is_float()
               ? ir::operation(ir::Op::kAdd, product->operands)
               : product;
  });
  return kernel;
}

struct MarkedCode : Code {
  std::shared_ptr<void> mark;
  std::unique_ptr<Code> real;
  std::string name;
  bool is_fused = false;
};

class FaultyStream final : public Stream {
 public:
  FaultyStream(std::unique_ptr<Stream> real, Faults& faults)
      : real_(std::move(real)), faults_(faults) {}

  absl::Status submit(const Dispatch& dispatch) override {
    const auto& code = static_cast<const MarkedCode&>(*dispatch.code);
    if (absl::Status status = faults_.ask("submit"); !status.ok()) return status;
    if (faults_.on_dispatch) faults_.on_dispatch(dispatch);
    if (code.is_fused && faults_.on_submit) faults_.on_submit(code.name);
    if (injects(faults_, Failure::kSubmit, code.is_fused))
      return absl::ResourceExhaustedError("injected");
    if (injects(faults_, Failure::kFault, code.is_fused)) fault_ = absl::AbortedError("injected");
    return real_->submit(
        {code.real.get(), dispatch.geometry, dispatch.parameters, dispatch.bindings});
  }
  absl::Status clear(Memory& memory, uint64_t bytes) override {
    if (absl::Status status = faults_.ask("clear"); !status.ok()) return status;
    return real_->clear(memory, bytes);
  }
  absl::Status write(Memory& to, uint64_t offset, HostRange from) override {
    if (absl::Status status = faults_.ask("write"); !status.ok()) return status;
    return real_->write(to, offset, from);
  }
  absl::Status read(Memory& from, uint64_t offset, HostRange to) override {
    if (absl::Status status = faults_.ask("read"); !status.ok()) return status;
    return real_->read(from, offset, to);
  }
  absl::Status wait(Fence& fence) override { return real_->wait(fence); }
  std::shared_ptr<Fence> end_epoch(bool timed) override {
    fault_.Update(faults_.ask("end_epoch"));
    if (fault_.ok()) return real_->end_epoch(timed);
    return std::make_shared<SignalledFence>(std::exchange(fault_, absl::OkStatus()));
  }

 private:
  std::unique_ptr<Stream> real_;
  Faults& faults_;
  absl::Status fault_;
};

// The last byte of its binaries says whether the kernel is a fused one.
class FaultyDevice final : public backends::Device, Target {
 public:
  FaultyDevice(std::unique_ptr<backends::Device> real, std::shared_ptr<Faults> faults)
      : real_(std::move(real)), faults_(std::move(faults)), info_(real_->target().info()) {
    info_.fingerprint.clear();  // Or the cache would stand in for a compiler that is to fail.
    info_.has_driver = faults_->has_driver;
    info_.is_gpu = faults_->is_gpu;
    info_.runs_regions &= !faults_->is_gpu;
    info_.orders_groups = faults_->orders_groups;
    info_.missing_features = faults_->missing_features;
    info_.multiprocessor = faults_->multiprocessor;
    info_.limits.static_shared_bytes = faults_->static_shared_bytes;
  }

  const TargetInfo& info() const override { return info_; }
  absl::Status admit(const ir::Kernel& kernel, const ir::Features& features) const override {
    return real_->target().admit(kernel, features);
  }
  Variant variant_for(const ir::Geometry& geometry, LaunchFacts facts) const override {
    if (faults_->on_facts) faults_->on_facts(facts);
    return real_->target().variant_for(geometry, facts);
  }
  absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                 const CompileOptions& options) const override {
    const bool is_fused = kernel.name.find('+') != std::string::npos;
    if (absl::Status status = faults_->ask("compile"); !status.ok()) return status;
    if (is_fused && faults_->on_compile) faults_->on_compile();
    if (injects(*faults_, Failure::kCompile, is_fused)) return absl::InternalError("injected");
    return real_->target()
               .compile(faults_->contracts_anyway          ? contracted(kernel)
                        : faults_->miscompiles && is_fused ? miscompiled(kernel)
                                                           : kernel,
                        options)
               .value() +
           (is_fused ? 'F' : 'S');
  }

  const Target& target() const override { return *this; }
  bool is_synchronous() const override { return faults_->is_synchronous; }
  absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary,
                                             const ir::Kernel& kernel) override {
    if (absl::Status status = faults_->ask("load"); !status.ok()) return status;
    auto code = std::make_unique<MarkedCode>();
    code->name = kernel.name;
    code->mark = faults_->code_mark;
    code->is_fused = binary.back() == 'F';
    if (injects(*faults_, Failure::kLoad, code->is_fused)) return absl::InternalError("injected");
    code->real = real_->load(binary.substr(0, binary.size() - 1), kernel).value();
    return code;
  }
  absl::StatusOr<std::unique_ptr<PinnedMemory>> allocate_pinned(uint64_t bytes) override {
    return real_->allocate_pinned(bytes);
  }
  absl::StatusOr<std::shared_ptr<Memory>> allocate(uint64_t bytes) override {
    if (faults_->allocations_fail) return absl::ResourceExhaustedError("injected");
    if (absl::Status status = faults_->ask("allocate"); !status.ok()) return status;
    const auto marked = std::make_shared<std::pair<std::shared_ptr<Memory>, std::shared_ptr<void>>>(
        real_->allocate(bytes).value(), faults_->memory_mark);
    return std::shared_ptr<Memory>(marked, marked->first.get());
  }
  absl::StatusOr<std::unique_ptr<Stream>> create_stream() override {
    return std::make_unique<FaultyStream>(real_->create_stream().value(), *faults_);
  }

 private:
  std::unique_ptr<backends::Device> real_;
  std::shared_ptr<Faults> faults_;
  TargetInfo info_;
};

}  // namespace
}  // namespace sarek::backends

namespace sarek::test {

Device open_faulty(const char* backend, std::shared_ptr<Faults> faults, policy::Policy& policy,
                   const DeviceOptions& options) {
  auto device = std::make_unique<backends::FaultyDevice>(
      detail::find_backend(backend).open(0).value(), std::move(faults));
  return detail::make_device(backend, std::move(device), options, policy);
}

Device open_as_gpu(const char* backend, policy::Policy& policy) {
  return open_faulty(backend,
                     std::make_shared<Faults>(Faults{.is_gpu = true, .orders_groups = true}),
                     policy, {.compilation = Compilation::kSynchronous});
}

}  // namespace sarek::test
