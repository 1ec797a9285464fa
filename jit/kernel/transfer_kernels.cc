#include "jit/kernel/transfer_kernels.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sarek::jit {
namespace {

constexpr uint32_t kGroupSize = 256;
constexpr int kWideBytes = 16;
// Less takes a GPU no longer than its launch, and is not worth another kernel's compilation.
constexpr int64_t kFewestWideBytes = 64 << 10;

// Its parameters are the source or the value, the destination, and the count.
class TransferWriter {
 public:
  TransferWriter(bool copies, int width)
      : copies_(copies), width_(width), element_(ir::integer_type(width, false)) {
    const ir::Type pointer = ir::pointer_to(ir::AddressSpace::kGlobal);
    kernel_.name = copies ? "copy" : "fill";
    source_ = kernel_.read(copies ? kernel_.add_parameter("from", pointer, {element_})
                                  : kernel_.add_parameter("value", element_));
    to_ = kernel_.read(kernel_.add_parameter("to", pointer, {element_}));
    count_ = kernel_.read(kernel_.add_parameter("count", ir::kU64));
  }

  ir::Kernel by_elements(bool has_rows) && {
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
    kernel_.body.push_back({ir::If{ir::binary(ir::Op::kLt, index, count_), move_one(index), {}}});
    return std::move(kernel_);
  }

  // The first threads also move the few elements before the first whole vector and after the last.
  ir::Kernel by_vectors() && {
    using ir::Op;
    const ir::Expr id = ir::position(ir::Position::kGlobalId, 0);
    const ir::Expr each = number(kWideBytes / width_);
    const ir::Expr gap =
        ir::binary(Op::kAnd, ir::binary(Op::kSub, number(0), ir::bitcast(ir::kU64, to_)),
                   number(kWideBytes - 1));
    const ir::Expr head = hold("head", ir::binary(Op::kDiv, gap, number(width_)));
    const ir::Expr vectors =
        hold("vectors", ir::binary(Op::kDiv, ir::binary(Op::kSub, count_, head), each));
    const ir::Expr covered = hold("covered", ir::binary(Op::kMul, vectors, each));
    const ir::Expr odd =
        ir::select(ir::binary(Op::kLt, id, head), id, ir::binary(Op::kAdd, id, covered));
    ir::Body whole = move_vector(ir::binary(Op::kAdd, head, ir::binary(Op::kMul, id, each)));
    ir::append(kernel_.body, {{ir::If{ir::binary(Op::kLt, id, vectors), std::move(whole), {}}},
                              {ir::If{ir::binary(Op::kLt, odd, count_), move_one(odd), {}}}});
    return std::move(kernel_);
  }

 private:
  static ir::Expr number(uint64_t value) { return ir::constant(ir::kU64, value); }

  ir::Expr hold(const char* name, ir::Expr value) {
    const ir::VarId id = kernel_.add_variable(name, value->type);
    kernel_.body.push_back({ir::Assign{id, std::move(value)}});
    return kernel_.read(id);
  }

  ir::Expr load(ir::Type type, ir::Expr address, uint32_t alignment, ir::Body& out) {
    const ir::VarId id = kernel_.add_variable("value", type);
    out.push_back({ir::Load{id, type, std::move(address), {alignment}}});
    return kernel_.read(id);
  }

  ir::Body move_one(const ir::Expr& index) {
    const auto alignment = static_cast<uint32_t>(width_);
    ir::Body body;
    const ir::Expr value =
        copies_ ? load(element_, ir::offset(source_, index, width_), alignment, body) : source_;
    body.push_back({ir::Store{ir::offset(to_, index, width_), value, {alignment}}});
    return body;
  }

  // As the front end has a vector: in parts, of which the first has the alignment of the whole.
  ir::Body move_vector(const ir::Expr& index) {
    const auto part = [&](const ir::Expr& pointer, int which) {
      const ir::Expr start = ir::offset(pointer, index, width_);
      return which == 0 ? start : ir::offset(start, ir::constant(ir::kI32, 1), 8);
    };
    const auto alignment = [](int which) -> uint32_t { return which == 0 ? kWideBytes : 8; };
    const ir::Expr ones = number(UINT64_MAX / static_cast<uint64_t>(element_.max()));
    ir::Body body;
    std::array<ir::Expr, 2> values;
    for (const int which : {0, 1}) {
      values[which] = copies_ ? load(ir::kU64, part(source_, which), alignment(which), body)
                              : ir::binary(ir::Op::kMul, ir::convert(ir::kU64, source_), ones);
    }
    for (const int which : {0, 1})
      body.push_back({ir::Store{part(to_, which), values[which], {alignment(which)}}});
    return body;
  }

  const bool copies_;
  const int width_;
  const ir::Type element_;
  ir::Kernel kernel_;
  ir::Expr source_;
  ir::Expr to_;
  ir::Expr count_;
};

uint32_t group_size(const backends::Limits& limits) {
  return std::min({kGroupSize, limits.group_threads, limits.threads[0]});
}

uint32_t longest_row(const backends::Limits& limits) {
  return std::min(limits.groups[0], UINT32_MAX / group_size(limits));
}

int index_of(int width) { return std::countr_zero(static_cast<unsigned>(width)); }

}  // namespace

TransferKernels::TransferKernels(const std::shared_ptr<Engine>& engine) {
  for (const int width : {1, 2, 4, 8}) {
    for (const bool copies : {false, true}) {
      std::shared_ptr<const Kernel> wide;
      if (engine->info().is_gpu)
        wide = std::make_shared<Kernel>(engine, TransferWriter(copies, width).by_vectors());
      const auto make = [&](bool has_rows) {
        auto kernel =
            std::make_shared<Kernel>(engine, TransferWriter(copies, width).by_elements(has_rows));
        kernel->wide_form = wide;
        return kernel;
      };
      (copies ? copies_ : fills_)[index_of(width)] = {make(false), make(true)};
    }
  }
}

Launch TransferKernels::Forms::launch(const View& from, ir::Bits value, const View& to,
                                      int width) const {
  const auto count = static_cast<uint64_t>(to.bytes.end - to.bytes.begin) / width;
  const backends::Limits& limits = flat->engine->info().limits;
  const uint32_t threads = group_size(limits);
  const uint64_t groups = (count + threads - 1) / threads;
  const auto rows = static_cast<uint32_t>((groups - 1) / longest_row(limits) + 1);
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

std::optional<ir::Geometry> wide_geometry(const Launch& launch) {
  const View& from = launch.views[0];
  const ir::affine::Interval to = launch.views[1].bytes;
  const backends::Limits& limits = launch.kernel->engine->info().limits;
  const uint32_t threads = group_size(limits);
  const int64_t groups = ((to.end - to.begin) / kWideBytes + threads - 1) / threads;
  if (to.end - to.begin < kFewestWideBytes || groups > longest_row(limits) ||
      (from.storage && (from.bytes.begin - to.begin) % kWideBytes != 0))
    return std::nullopt;
  return ir::Geometry{{static_cast<uint32_t>(groups), 1, 1}, {threads, 1, 1}};
}

}  // namespace sarek::jit
