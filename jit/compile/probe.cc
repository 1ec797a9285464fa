#include "jit/compile/probe.h"

#include <array>
#include <bit>

#include "ir/text/text.h"

namespace sarek::jit {
namespace {

// Each product has operands of its own, since compilers tend to spare one that is used twice.
constexpr const char* kProbe = R"(sarek_ir 1
kernel "probe" {
  param %0 "data" global_ptr to f32
  var %1 "a" f32  var %2 "b" f32  var %3 "c" f32  var %4 "addend" f32  var %5 "product" f32
  var %6 "limit" u32  var %7 "i" u32  var %8 "hash" u32
  %1 = load.f32(offset(%0, i32(0), 4))
  %2 = load.f32(offset(%0, i32(1), 4))
  %3 = load.f32(offset(%0, i32(2), 4))
  %4 = load.f32(offset(%0, i32(3), 4))
  %6 = load.u32(offset(%0, i32(4), 4))
  store(offset(%0, i32(0), 4), add(mul(%1, %1), %4))
  %5 = mul(%2, %2)
  store(offset(%0, i32(1), 4), add(%5, %4))
  store(offset(%0, i32(2), 4), fma(%3, %3, %4))
  while lt(%7, %6) {
    %8 = add(mul(%8, u32(31)), %7)
    %7 = add(%7, u32(1))
  }
  store(offset(%0, i32(4), 4), %8)
})";

// Its square rounds, and only a fused multiply-add gives back the part that was lost.
constexpr float kNearOne = 1 + 0x1p-12F;
constexpr float kMinusRoundedSquare = -(1 + 0x1p-11F);
constexpr float kLost = 0x1p-24F;
constexpr uint32_t kIterations = 70'000;  // Debian's lavapipe stops at 65,535.

struct Data {
  float in_one_expression = kNearOne;
  float across_statements = kNearOne;
  float with_fma = kNearOne;
  float addend = kMinusRoundedSquare;
  uint32_t loop = kIterations;
};

absl::Status run(backends::Device& device, Data& data) {
  const absl::StatusOr<std::vector<ir::Kernel>> kernels = ir::parse(kProbe, "probe");
  if (!kernels.ok()) return kernels.status();
  const absl::StatusOr<backends::Binary> binary = device.target().compile(kernels->front(), {});
  if (!binary.ok()) return binary.status();
  const auto code = device.load(*binary, kernels->front());
  const auto memory = device.allocate(sizeof(data));
  const auto stream = device.create_stream();
  for (const absl::Status& status : {code.status(), memory.status(), stream.status()}) {
    if (!status.ok()) return status;
  }

  const backends::HostRange range{std::as_writable_bytes(std::span(&data, 1))};
  const std::array bindings = {backends::Binding{memory->get(), 0, sizeof(data)}};
  const auto parameters = std::bit_cast<std::array<std::byte, 8>>((*memory)->start.offset);
  absl::Status status = (*stream)->write(**memory, 0, range);
  if (status.ok()) status = (*stream)->submit({code->get(), {}, parameters, bindings});
  if (status.ok()) status = (*stream)->read(**memory, 0, range);
  status.Update((*stream)->end_epoch(false)->wait());
  return status;
}

}  // namespace

absl::StatusOr<backends::DriverDefects> probe_driver(backends::Device& device) {
  Data data;
  if (absl::Status status = run(device, data); !status.ok()) return status;
  uint32_t hash = 0;
  for (uint32_t i = 0; i < kIterations; ++i) hash = hash * 31 + i;
  return backends::DriverDefects{
      .contracts = data.in_one_expression != 0 || data.across_statements != 0,
      .splits_fma = data.with_fma != kLost,
      .cuts_loops = data.loop != hash};
}

}  // namespace sarek::jit
