#include "jit/kernel/transfer_kernels.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sarek::jit {
namespace {

constexpr uint32_t kGroupSize = 256;

// Its parameters are the source or the value, the destination, and the count.
ir::Kernel make_kernel(bool copies, int width, bool has_rows) {
  const ir::Type element = ir::integer_type(width, false);
  const ir::Type pointer = ir::pointer_to(ir::AddressSpace::kGlobal);
  const ir::MemoryAttributes aligned{static_cast<uint32_t>(width)};
  ir::Kernel kernel;
  kernel.name = copies ? "copy" : "fill";
  const ir::Expr source = kernel.read(copies ? kernel.add_parameter("from", pointer, {element})
                                             : kernel.add_parameter("value", element));
  const ir::Expr to = kernel.read(kernel.add_parameter("to", pointer, {element}));
  const ir::Expr count = kernel.read(kernel.add_parameter("count", ir::kU64));
  const auto position = [](ir::Position which, int axis) {
    return ir::convert(ir::kU64, ir::position(which, axis));
  };
  ir::Expr index = ir::position(ir::Position::kGlobalId, 0);
  if (has_rows) {
    const ir::Expr row = ir::binary(ir::Op::kMul, position(ir::Position::kGroupCount, 0),
                                    position(ir::Position::kGroupSize, 0));
    index = ir::binary(ir::Op::kAdd, index,
                       ir::binary(ir::Op::kMul, row, position(ir::Position::kGroupId, 1)));
  }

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

}  // namespace

TransferKernels::TransferKernels(const std::shared_ptr<Engine>& engine) {
  for (const int width : {1, 2, 4, 8}) {
    for (const bool copies : {false, true}) {
      (copies ? copies_ : fills_)[index_of(width)] = {
          std::make_shared<Kernel>(engine, make_kernel(copies, width, false)),
          std::make_shared<Kernel>(engine, make_kernel(copies, width, true))};
    }
  }
}

Launch TransferKernels::Forms::launch(const View& from, ir::Bits value, const View& to,
                                      int width) const {
  const auto count = static_cast<uint64_t>(to.bytes.end - to.bytes.begin) / width;
  const backends::Limits& limits = flat->engine->info().limits;
  const uint32_t threads = std::min({kGroupSize, limits.group_threads, limits.threads[0]});
  const uint64_t groups = (count + threads - 1) / threads;
  const uint32_t longest_row = std::min(limits.groups[0], UINT32_MAX / threads);
  const auto rows = static_cast<uint32_t>((groups + longest_row - 1) / longest_row);
  return {rows == 1 ? flat : in_rows,
          {{static_cast<uint32_t>((groups + rows - 1) / rows), rows, 1}, {threads, 1, 1}},
          {value, 0, count},
          {from, to, {}}};
}

Launch TransferKernels::fill(const View& to, ir::Bits pattern, int width) const {
  return fills_[index_of(width)].launch({}, pattern, to, width);
}

// One thread per element where that can be, so that the copy fuses with its neighbours.
Launch TransferKernels::copy(const View& from, const View& to, uint64_t element_bytes) const {
  const uint64_t multiples = element_bytes | from.bytes.begin | to.bytes.begin | 8;
  const auto width = static_cast<int>(multiples & -multiples);
  return copies_[index_of(width)].launch(from, 0, to, width);
}

}  // namespace sarek::jit
