#include "ir/passes/expand_instructions.h"

#include "ir/rewrite.h"
#include "ir/warp_opcode.h"

namespace sarek::ir {
namespace {

// Four neighbouring lanes, a quad, share a row of a matrix, or a column of the right factor.
class InstructionExpander {
 public:
  InstructionExpander(Kernel& kernel, const Stmt& stmt)
      : kernel_(kernel),
        out_(kernel, stmt.location),
        instruction_(*stmt.as<WarpInstruction>()),
        opcode_(WarpOpcode::parse(instruction_.opcode).value()) {
    const Expr lane = fresh(kU32);
    out_.emit(Warp{WarpOp::kLane, lane->variable(), {}});
    quad_ = out_.hold(binary(Op::kShr, lane, word(2)));
    in_quad_ = out_.hold(binary(Op::kAnd, lane, word(3)));
  }

  Body run() {
    switch (opcode_.kind) {
      case WarpOpcode::Kind::kMultiply: multiply(); break;
      case WarpOpcode::Kind::kLoad: load_rows(); break;
      case WarpOpcode::Kind::kTranspose: transpose(); break;
    }
    return std::move(out_.body);
  }

 private:
  static Expr affine(uint32_t factor, const Expr& x, const Expr& addend) {
    return binary(Op::kAdd, binary(Op::kMul, x, word(factor)), addend);
  }
  static Expr joined(const Expr& low, const Expr& high) {
    return binary(Op::kOr, convert(kU32, low), binary(Op::kShl, convert(kU32, high), word(16)));
  }

  Expr fresh(Type type) { return kernel_.read(kernel_.add_variable("", type)); }
  Expr load(Type type, const Expr& address) {
    Expr loaded = fresh(type);
    out_.emit(Load{loaded->variable(), type, address, {static_cast<uint32_t>(type.size())}});
    return loaded;
  }
  Expr get(int index) { return load(kU32, offset(instruction_.registers, word(index), 4)); }
  void set(int index, const Expr& value) {
    out_.emit(Store{offset(instruction_.registers, word(index), 4), value, {4}});
  }
  Expr shuffled(const Expr& value, const Expr& lane) {
    Expr got = fresh(kU32);
    out_.emit(Warp{WarpOp::kShuffle, got->variable(), {word(~0U), value, lane, word(kWarpSize)}});
    return got;
  }

  // Lane 8 m + r has the address of row r of matrix m.
  void load_rows() {
    const Expr& address = instruction_.address;
    const bool is_in_array = root_of(address)->kind == ExprKind::kArray;
    const Expr own = out_.hold(
        convert(kU32, is_in_array ? distance_from_root(address, 1) : bitcast(kU64, address)));
    const auto row = [&](const Expr& lane) {
      const Expr other = shuffled(own, lane);
      return is_in_array ? offset(root_of(address), binary(Op::kShr, other, word(4)), 16)
                         : offset(address, convert(kI32, binary(Op::kSub, other, own)), 1);
    };
    out_.emit(Warp{WarpOp::kSync, 0, {word(~0U)}});
    for (int m = 0; m < opcode_.matrices; ++m) {
      if (!opcode_.transposes) {
        set(m, load(kU32, offset(row(binary(Op::kAdd, quad_, word(8 * m))), in_quad_, 4)));
        continue;
      }
      const Expr low = load(kU16, offset(row(affine(2, in_quad_, word(8 * m))), quad_, 2));
      set(m, joined(low, load(kU16, offset(row(affine(2, in_quad_, word(8 * m + 1))), quad_, 2))));
    }
    out_.emit(Warp{WarpOp::kSync, 0, {word(~0U)}});
  }

  void transpose() {
    const Expr own = get(1);
    const auto element = [&](uint32_t which) {
      const Expr lane =
          affine(4, affine(2, in_quad_, word(which)), binary(Op::kShr, quad_, word(1)));
      return convert(kU16, binary(Op::kShr, shuffled(own, lane),
                                  binary(Op::kShl, binary(Op::kAnd, quad_, word(1)), word(4))));
    };
    const Expr low = element(0);
    set(0, joined(low, element(1)));
  }

  // The numbers in one register, which is two words for an f64.
  Operands numbers_in(const Operands& words, const std::string& type) {
    if (type == "f64")
      return {bitcast(kF64, binary(Op::kOr, convert(kU64, words[0]),
                                   binary(Op::kShl, convert(kU64, words[1]), constant(kU64, 32))))};
    if (type == "tf32") return {bitcast(kF32, binary(Op::kAnd, words[0], word(0xffffe000)))};
    if (type == "f32" || type == "s32") return {bitcast(type == "f32" ? kF32 : kI32, words[0])};
    Operands all;
    for (int shift = 0; shift < 32; shift += bits_of_element(type)) {
      const Expr bits = binary(Op::kShr, words[0], word(shift));
      Expr number;
      if (type == "s8" || type == "u8") {
        number = convert(kI32, convert(type == "s8" ? kI8 : kU8, bits));
      } else if (type == "bf16") {
        number = bitcast(kF32, binary(Op::kShl, bits, word(16)));
      } else {
        const Packed widen{PackedOp::kWiden, type == "e4m3" ? Packing::kE4M3 : Packing::kE5M2};
        const Expr half = type == "f16" ? bits : packed(widen, {convert(kU16, bits)});
        number = convert(kF32, bitcast(kF16, convert(kU16, half)));
      }
      all.push_back(out_.hold(number));
    }
    return all;
  }

  // Those of the register at `index`, of the lane or else of this one.
  Operands fetch(int index, const std::string& type, const Expr& lane) {
    Operands words;
    for (int i = 0; i < (type == "f64" ? 2 : 1); ++i)
      words.push_back(lane ? shuffled(get(index + i), lane) : get(index + i));
    return numbers_in(words, type);
  }

  // Sum i is of row quad + 8 (i / 2), and of column 2 seat + i % 2.
  void multiply() {
    const auto& [d, a, b, c] = opcode_.types;
    const std::array words = opcode_.words();
    const int unit = a == "f64" ? 2 : 1;
    const int halves = opcode_.shape.m / 8;
    const int first_of_b = words[0] + words[1];
    Operands sums;
    for (int i = 0; i < words[3]; i += unit) {
      for (const Expr& number : fetch(first_of_b + words[2] + i, c, nullptr)) {
        sums.push_back(fresh(opcode_.saturates ? kI64 : number->type));
        out_.emit(Assign{sums.back()->variable(), convert(sums.back()->type, number)});
      }
    }
    for (int part = 0; part < words[2] / unit; ++part) {
      const Expr turn = fresh(kU32);
      out_.emit(Assign{turn->variable(), word(0)});
      Body outer = std::exchange(out_.body, {});
      std::vector<Operands> rows(halves);
      for (int half = 0; half < halves; ++half)
        rows[half] = fetch(words[0] + (part * halves + half) * unit, a, affine(4, quad_, turn));
      for (int side = 0; side < 2; ++side) {
        const Operands column =
            fetch(first_of_b + part * unit, b, affine(4, affine(2, in_quad_, word(side)), turn));
        for (int half = 0; half < halves; ++half)
          accumulate(sums[2 * half + side], rows[half], column);
      }
      out_.emit(Assign{turn->variable(), binary(Op::kAdd, turn, word(1))});
      Body step = std::exchange(out_.body, std::move(outer));
      out_.emit(While{binary(Op::kLt, turn, word(4)), std::move(step), 1});
    }
    for (int i = 0; i < words[0]; ++i) set(i, result_word(sums, i));
  }

  void accumulate(const Expr& sum, const Operands& row, const Operands& column) {
    Expr total = sum;
    for (size_t k = 0; k < row.size(); ++k)
      total =
          sum->type.is_float()
              ? operation(Op::kFma, {row[k], column[k], total})
              : binary(Op::kAdd, total, convert(sum->type, binary(Op::kMul, row[k], column[k])));
    out_.emit(Assign{sum->variable(), total});
  }

  Expr result_word(const Operands& sums, size_t i) const {
    if (opcode_.types[0] == "f16")
      return packed({PackedOp::kNarrow, Packing::kHalves}, {sums[2 * i], sums[2 * i + 1]});
    if (opcode_.types[0] == "f64")
      return convert(kU32,
                     binary(Op::kShr, bitcast(kU64, sums[i / 2]), constant(kU64, i % 2 * 32)));
    if (!opcode_.saturates) return bitcast(kU32, sums[i]);
    return convert(kU32, binary(Op::kMax, binary(Op::kMin, sums[i], constant(kI64, kI32.max())),
                                constant(kI64, static_cast<Bits>(kI32.min()))));
  }

  Kernel& kernel_;
  Prelude out_;
  const WarpInstruction& instruction_;
  const WarpOpcode opcode_;
  Expr quad_;
  Expr in_quad_;  // In the quad.
};

}  // namespace

Body expand_instruction(Kernel& kernel, const Stmt& stmt) {
  return InstructionExpander(kernel, stmt).run();
}

}  // namespace sarek::ir
