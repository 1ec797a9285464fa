#include "tests/support/faulty_device.h"

#include <utility>
#include <vector>

#include "runtime/state.h"

namespace sarek::test {
namespace {

using namespace backends;  // NOLINT(google-build-using-namespace): this file is a back end.

bool injects(Faults& faults, Failure at, bool is_fused) {
  const bool fails = is_fused && faults.of_fused_kernels == at;
  faults.injected += fails ? 1 : 0;
  return fails;
}

struct MarkedCode : Code {
  std::unique_ptr<Code> real;
  bool is_fused = false;
};

class FaultyStream final : public Stream {
 public:
  FaultyStream(std::unique_ptr<Stream> real, Faults& faults)
      : real_(std::move(real)), faults_(faults) {}

  absl::StatusOr<Token> submit(std::span<const Dispatch> batch) override {
    std::vector<Dispatch> unwrapped(batch.begin(), batch.end());
    for (Dispatch& dispatch : unwrapped) {
      const auto& code = static_cast<const MarkedCode&>(*dispatch.code);
      if (injects(faults_, Failure::kSubmit, code.is_fused))
        return absl::ResourceExhaustedError("injected");
      if (injects(faults_, Failure::kFault, code.is_fused)) fault_ = absl::AbortedError("injected");
      dispatch.code = code.real.get();
    }
    return real_->submit(unwrapped);
  }
  absl::StatusOr<Token> write(Memory& to, uint64_t offset,
                              std::span<const std::byte> bytes) override {
    return real_->write(to, offset, bytes);
  }
  absl::Status read(Memory& from, uint64_t offset, std::span<std::byte> bytes) override {
    return real_->read(from, offset, bytes);
  }
  bool is_complete(Token token) override { return real_->is_complete(token); }
  absl::Status wait(Token token) override {
    return fault_.ok() ? real_->wait(token) : std::exchange(fault_, absl::OkStatus());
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
    info_.contracts_in_driver_mode = faults_->contracts;
  }

  const TargetInfo& info() const override { return info_; }
  absl::Status admit(const ir::Kernel& kernel, const ir::Features& features) const override {
    return real_->target().admit(kernel, features);
  }
  Variant variant_for(const ir::Geometry& geometry) const override {
    return real_->target().variant_for(geometry);
  }
  absl::StatusOr<Binary> compile(const ir::Kernel& kernel, const Variant& variant) const override {
    const bool is_fused = kernel.name.find('+') != std::string::npos;
    if (injects(*faults_, Failure::kCompile, is_fused)) return absl::InternalError("injected");
    return real_->target().compile(kernel, variant).value() + (is_fused ? 'F' : 'S');
  }

  const Target& target() const override { return *this; }
  absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary) override {
    auto code = std::make_unique<MarkedCode>();
    code->is_fused = binary.back() == 'F';
    if (injects(*faults_, Failure::kLoad, code->is_fused)) return absl::InternalError("injected");
    code->real = real_->load(binary.substr(0, binary.size() - 1)).value();
    return code;
  }
  absl::StatusOr<std::unique_ptr<Memory>> allocate(uint64_t bytes) override {
    if (faults_->allocations_fail) return absl::ResourceExhaustedError("injected");
    return real_->allocate(bytes);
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

sarek::Device open_faulty(const char* backend, std::shared_ptr<Faults> faults,
                          policy::Policy& policy) {
  const DeviceOptions options{faults->contracts ? Contraction::kDriver : Contraction::kSource};
  auto device = std::make_unique<FaultyDevice>(detail::find_backend(backend).open(0).value(),
                                               std::move(faults));
  return detail::Access::make<sarek::Device>(
      std::make_shared<detail::DeviceState>(backend, std::move(device), options, policy));
}

}  // namespace sarek::test
