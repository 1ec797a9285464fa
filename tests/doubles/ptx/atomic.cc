// atom and red. Threads take turns, so every instruction is atomic.
#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

// From the old value, the operand, and for cas the replacement.
using Update = std::function<Bits(Bits, Bits, Bits)>;

Update float_sum(const FloatMode& mode) {
  return [mode](Bits old, Bits value, Bits) {
    Bits sums = 0;
    for (unsigned at = 0; at < mode.type.width(); at += mode.type.bits)
      sums |= mode.write(mode.read(old >> at) + mode.read(value >> at)) << at;
    return sums;
  };
}

Update integer_update(std::string_view operation, bool is_signed) {
  if (operation == "add") return [](Bits old, Bits value, Bits) { return old + value; };
  if (operation == "and") return [](Bits old, Bits value, Bits) { return old & value; };
  if (operation == "or") return [](Bits old, Bits value, Bits) { return old | value; };
  if (operation == "xor") return [](Bits old, Bits value, Bits) { return old ^ value; };
  if (operation == "exch") return [](Bits, Bits value, Bits) { return value; };
  if (operation == "cas")
    return [](Bits old, Bits value, Bits other) { return old == value ? other : old; };
  if (operation == "inc")
    return [](Bits old, Bits most, Bits) { return old >= most ? 0 : old + 1; };
  if (operation == "dec")
    return [](Bits old, Bits most, Bits) { return old == 0 || old > most ? most : old - 1; };
  return [is_min = operation == "min", bias = Bits{is_signed} << 63](Bits old, Bits value, Bits) {
    return (value + bias < old + bias) == is_min ? value : old;
  };
}

}  // namespace

Action decode_atomic(Decoder& in) {
  if (!in.is({"atom", "red"})) return {};
  in.take_any({"relaxed", "acquire", "release", "acq_rel"});
  in.take_any({"cta", "cluster", "gpu", "sys"});
  const Space space = in.take_space();
  const Words operations = {"add", "and", "or", "xor", "exch", "cas", "inc", "dec", "min", "max"};
  const std::string_view operation = operations.begin()[in.take_one(operations)];
  const Type type = in.take_type(operation == "add" ? "u32 s32 u64 f16 f16x2 bf16 bf16x2 f32 f64"
                                                    : "b16 b32 b64 u32 s32 u64 s64");
  if (type.is_float() && type.bits == 16) in.take_one({"noftz"});
  const std::optional<size_t> vector =
      type.is_float() ? in.take_any({"v2", "v4", "v8"}) : std::nullopt;
  const unsigned count = vector ? 2 << *vector : 1;
  const Update in_shared =
      type.is_float() ? float_sum({type}) : integer_update(operation, type.is_signed());
  // Only there does a sum of floats flush subnormal numbers.
  const Update in_global =
      type.name == "f32" ? float_sum({.type = type, .flushes = true}) : in_shared;

  const std::vector<Slot> to =
      in.is({"atom"}) ? in.results(count) : std::vector<Slot>(count, kSinkSlot);
  const Address address = in.address(space);
  const std::vector<Operand> values = in.sources(count, type);
  const Operand other = operation == "cas" ? in.source(type) : Operand{};
  return [=](Thread& thread) {
    const Space actual = space_of(address.generic(thread));
    if (actual != Space::kGlobal && actual != Space::kShared)
      throw Violation("an atomic's address is neither global nor shared");
    char* cell = locate(thread, address, count * type.bytes(), Use::kWrite);
    std::array<Bits, 8> old = {};
    for (unsigned i = 0; i < count; ++i, cell += type.bytes()) {
      old[i] = extend(load_bits(cell, type.bytes()), type.width(), type.is_signed());
      const Update& update = actual == Space::kGlobal ? in_global : in_shared;
      store_bits(cell, type.bytes(), update(old[i], thread.get(values[i]), thread.get(other)));
    }
    for (unsigned i = 0; i < count; ++i) thread.set(to[i], old[i]);
  };
}

}  // namespace sarek::doubles::ptx
