// mma.sync, ldmatrix and cp.async, with the lanes' shares that the manual gives.
#include <algorithm>
#include <cstring>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

// Each register of a quad holds a row of a tile of eight rows. Tiles go down first, then along.
struct Tiles {
  unsigned per_register() const { return 32 / type.bits; }
  unsigned registers() const { return rows * columns / kLanes / per_register(); }

  double value(Party party, size_t first, unsigned row, unsigned column) const {
    const unsigned word = column / per_register();
    const Bits bits = party[row % 8 * 4 + word % 4]
                              ->stack.offers[first + size_t{word / 4} * (rows / 8) + row / 8] >>
                          column % per_register() * type.bits &
                      low_bits(type.bits);
    return type.is_float() ? FloatMode{type}.read(bits)
                           : static_cast<double>(extend(bits, type.bits, type.is_signed()));
  }

  Type type;
  unsigned rows, columns;
};

Action decode_tile_product(Decoder& in) {
  in.take_one({"row"});
  in.take_one({"col"});
  const unsigned k = 8 << in.take_one({"m16n8k8", "m16n8k16", "m16n8k32"});
  const Type sum = in.take_type("f32 s32");
  const Tiles a = {in.take_type("f16 bf16 tf32 s8 u8"), 16, k};
  const Tiles b = {in.take_type("f16 bf16 tf32 s8 u8"), 8, k};
  in.take_type(sum.name);
  const std::vector<Slot> to = in.results(4);
  std::vector<Operand> offers;
  for (const unsigned count : {a.registers(), b.registers(), 4U})
    std::ranges::copy(in.sources(count, kU32), back_inserter(offers));
  return meet_whole_warp(offers, [=](Thread& thread, Party party) {
    for (unsigned i = 0; i < 4; ++i) {
      const unsigned row = thread.lane() / 4 + i / 2 * 8;
      const unsigned column = thread.lane() % 4 * 2 + i % 2;
      const Bits start = thread.stack.offers[a.registers() + b.registers() + i];
      double total = sum.is_float() ? FloatMode{sum}.read(start) : static_cast<int32_t>(start);
      for (unsigned at = 0; at < k; ++at)
        total += a.value(party, 0, row, at) * b.value(party, a.registers(), column, at);
      thread.set(to[i], sum.is_float() ? FloatMode{sum}.write(total) : static_cast<int64_t>(total));
    }
  });
}

Action decode_tile_load(Decoder& in) {
  in.take_one({"m8n8"});
  const unsigned count = 1 << in.take_one({"x1", "x2", "x4"});
  const bool transposes = in.take("trans");
  const Space space = in.take_space();
  in.take_type("b16");
  const std::vector<Slot> to = in.results(count);
  const Address address = in.address(space);
  return meet_whole_warp({address.operand}, [=](Thread& thread, Party party) {
    for (unsigned tile = 0; tile < count; ++tile) {
      Bits pair = 0;
      for (unsigned half = 0; half < 2; ++half) {
        unsigned row = thread.lane() / 4;
        unsigned column = thread.lane() % 4 * 2 + half;
        if (transposes) std::swap(row, column);
        const Bits start = party[8 * tile + row]->stack.offers[0] + address.window;
        pair |=
            load_bits(
                thread.memory->locate(thread, space, start, 16, Use::kRead) + size_t{2} * column, 2)
            << 16 * half;
      }
      thread.set(to[tile], pair);
    }
  });
}

// The copy is done at once, which is one of the orders that are allowed.
Action decode_async_copy(Decoder& in) {
  in.take_one({"async"});
  if (in.take_any({"commit_group", "wait_group", "wait_all"})) {
    if (in.has_operand()) in.source(kU32);
    return [](Thread&) {};
  }
  in.take_one({"ca", "cg"});
  in.take_one({"shared"});
  in.take_one({"global"});
  const Address to = in.address(Space::kShared);
  const Address from = in.address(Space::kGlobal);
  return [to, from, bytes = in.source(kU32).constant](Thread& thread) {
    std::memcpy(locate(thread, to, bytes, Use::kWrite), locate(thread, from, bytes, Use::kRead),
                bytes);
  };
}

}  // namespace

Action decode_tensor(Decoder& in) {
  if (in.is({"cp"})) return decode_async_copy(in);
  if (!in.is({"mma", "ldmatrix"})) return {};
  in.take_one({"sync"});
  in.take_one({"aligned"});
  return in.is({"mma"}) ? decode_tile_product(in) : decode_tile_load(in);
}

}  // namespace sarek::doubles::ptx
