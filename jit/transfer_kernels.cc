#include "jit/transfer_kernels.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sarek::jit {
namespace {

constexpr uint32_t kGroupSize = 256;

// Its parameters are the source or the value, the destination, and the count.
ir::Kernel make_kernel(bool copies, int width) {
  const ir::Type element = ir::integer_type(width, false);
  const ir::Type pointer = ir::pointer_to(ir::AddressSpace::kGlobal);
  const ir::MemoryAttributes aligned{static_cast<uint32_t>(width)};
  ir::Kernel kernel;
  kernel.name = copies ? "copy" : "fill";
  const ir::Expr source = kernel.read(copies ? kernel.add_parameter("from", pointer, {element})
                                             : kernel.add_parameter("value", element));
  const ir::Expr to = kernel.read(kernel.add_parameter("to", pointer, {element}));
  const ir::Expr count = kernel.read(kernel.add_parameter("count", ir::kU64));
  const ir::Expr index = ir::position(ir::Position::kGlobalId, 0);

  ir::Body body;
  ir::Expr value = source;
  if (copies) {
    value = kernel.read(kernel.add_variable("value", element));
    body.push_back(
        {ir::Load{value->variable(), element, ir::offset(source, index, width), aligned}});
  }
  body.push_back({ir::Store{ir::offset(to, index, width), value, aligned}});
  kernel.body.push_back({ir::If{ir::binary(ir::Op::kLt, index, count), std::move(body), {}}});
  return kernel;
}

int index_of(int width) { return std::countr_zero(static_cast<unsigned>(width)); }

Launch make_launch(std::shared_ptr<const Kernel> kernel, const View& from, ir::Bits value,
                   const View& to, int width) {
  const auto count = static_cast<uint64_t>(to.bytes.end - to.bytes.begin) / width;
  const backends::Limits& limits = kernel->engine->info().limits;
  const uint32_t threads = std::min({kGroupSize, limits.group_threads, limits.threads[0]});
  const auto groups = static_cast<uint32_t>((count + threads - 1) / threads);
  return {std::move(kernel), {{groups, 1, 1}, {threads, 1, 1}}, {value, 0, count}, {from, to, {}}};
}

}  // namespace

TransferKernels::TransferKernels(const std::shared_ptr<Engine>& engine) {
  for (const int width : {1, 2, 4, 8}) {
    fills_[index_of(width)] = std::make_shared<Kernel>(engine, make_kernel(false, width));
    copies_[index_of(width)] = std::make_shared<Kernel>(engine, make_kernel(true, width));
  }
}

Launch TransferKernels::fill(const View& to, ir::Bits pattern, int width) const {
  return make_launch(fills_[index_of(width)], {}, pattern, to, width);
}

// One thread per element where that can be, so that the copy fuses with its neighbours.
Launch TransferKernels::copy(const View& from, const View& to, uint64_t element_bytes) const {
  const uint64_t multiples = element_bytes | from.bytes.begin | to.bytes.begin | 8;
  const auto width = static_cast<int>(multiples & -multiples);
  return make_launch(copies_[index_of(width)], from, 0, to, width);
}

}  // namespace sarek::jit
