// wmma, for all types of a byte or more. The manual does not say which lane holds which element, so
// this deals them out in turn, as no GPU does. A sum of products is rounded once.
#include <algorithm>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

struct Shape {
  unsigned m, n, k;
};

Shape take_shape(Decoder& in) {
  static constexpr Shape kShapes[] = {
      {16, 16, 16}, {32, 8, 16}, {8, 32, 16}, {16, 16, 8}, {8, 8, 4}};
  return kShapes[in.take_one({"m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4"})];
}

bool take_is_column_major(Decoder& in) { return in.take_one({"row", "col"}) == 1; }

struct Fragment {
  // A factor's elements are numbered as they lay in memory, so a layout that is misstated shows.
  Fragment(char role, Shape shape, const Type& element, bool is_column_major)
      : type(element),
        rows(role == 'b' ? shape.k : shape.m),
        columns(role == 'a' ? shape.k : shape.n),
        is_by_columns(role < 'c' && is_column_major),
        // Factors of halves always take eight registers, and so repeat their elements.
        count(role < 'c' && type.name == "f16" ? 16 : rows * columns / kLanes),
        per_register(std::max(1U, 32 / type.bits)) {}

  unsigned registers() const { return count / per_register; }
  const Type& register_type() const { return type.bits == 64 ? kU64 : kU32; }

  // The row and the column of a lane's element.
  std::pair<unsigned, unsigned> place(unsigned lane, unsigned index) const {
    const unsigned number = (index * kLanes + lane) % (rows * columns);
    return is_by_columns ? std::pair(number % rows, number / rows)
                         : std::pair(number / columns, number % columns);
  }

  Bits element(const Bits* all, unsigned index) const {
    return all[index / per_register] >> index % per_register * type.bits & low_bits(type.bits);
  }

  // From the lanes' offers, where its registers start at `first`.
  double value(Party party, size_t first, unsigned row, unsigned column) const {
    const unsigned number = is_by_columns ? column * rows + row : row * columns + column;
    const Bits bits = element(&party[number % kLanes]->stack.offers[first], number / kLanes);
    return type.is_float() ? FloatMode{type}.read(bits)
                           : static_cast<double>(extend(bits, type.bits, type.is_signed()));
  }

  // Sets a thread's registers to element_at(row, column).
  template <typename Element>
  void fill(Thread& thread, const std::vector<Slot>& to, const Element& element_at) const {
    for (unsigned i = 0; i < to.size(); ++i) {
      Bits packed = 0;
      for (unsigned part = 0; part < per_register; ++part) {
        const auto [row, column] = place(thread.lane(), i * per_register + part);
        packed |= element_at(row, column) << part * type.bits;
      }
      thread.set(to[i], packed);
    }
  }

  Type type;
  unsigned rows, columns;
  bool is_by_columns;
  unsigned count;  // Of a lane's elements.
  unsigned per_register;
};

Action decode_matrix_access(Decoder& in, bool stores) {
  const char role = stores ? "d"[in.take_one({"d"})] : "abc"[in.take_one({"a", "b", "c"})];
  const bool is_column_major = take_is_column_major(in);
  const Shape shape = take_shape(in);
  const Space space = in.take_space();
  const Type type = in.take_type(role < 'c' ? "f16 bf16 tf32 f64 s8 u8" : "f16 f32 f64 s32");
  const Fragment fragment(role, shape, type, is_column_major);
  const std::vector<Slot> to = stores ? std::vector<Slot>() : in.results(fragment.registers());
  const Address address = in.address(space);
  std::vector<Operand> offers;
  if (stores) offers = in.sources(fragment.registers(), fragment.register_type());
  const size_t first = offers.size();
  offers.push_back(address.operand);
  offers.push_back(in.has_operand()
                       ? in.source(kU32)
                       : Operand{.constant = is_column_major ? fragment.rows : fragment.columns});

  return meet_whole_warp(offers, [=](Thread& thread, Party party) {
    const std::vector<Bits>& own = thread.stack.offers;
    if (!std::equal(own.begin() + first, own.end(), party[0]->stack.offers.begin() + first))
      throw Violation("the lanes differ in the address or the stride");
    const Bits start = own[first] + address.window;
    const Bits stride = own[first + 1] * type.bytes();
    // Lines are moved in pieces of a lane's share, up to 16 bytes.
    if ((start | stride) % std::min(16U, fragment.count * type.bytes()) != 0)
      throw Violation("the matrix or its stride is misaligned");
    const auto cell = [&](Bits row, Bits column) {
      if (is_column_major) std::swap(row, column);
      return thread.memory->locate(thread, space, start + row * stride + column * type.bytes(),
                                   type.bytes(), stores ? Use::kWrite : Use::kRead);
    };
    fragment.fill(thread, to, [&](unsigned row, unsigned column) {
      return load_bits(cell(row, column), type.bytes());
    });
    for (unsigned i = 0; stores && i < fragment.count; ++i) {
      const auto [row, column] = fragment.place(thread.lane(), i);
      store_bits(cell(row, column), type.bytes(), fragment.element(own.data(), i));
    }
  });
}

Action decode_matrix_product(Decoder& in) {
  const bool is_a_by_columns = take_is_column_major(in);
  const bool is_b_by_columns = take_is_column_major(in);
  const Shape shape = take_shape(in);
  const Type result = in.take_type("f16 f32 f64 s32");
  // Factors of halves are not named.
  const Type second = in.take_type("f16 f32 bf16 tf32 f64 s8 u8");
  const bool has_halves = second.name == "f16" || second.name == "f32";
  const Type half = *Type::named("f16");
  const Fragment a('a', shape, has_halves ? half : second, is_a_by_columns);
  const Fragment b('b', shape, has_halves ? half : in.take_type(second.name), is_b_by_columns);
  const Fragment c('c', shape, has_halves ? second : in.take_type(result.name), false);
  const Fragment d('d', shape, result, false);
  const bool saturates = !result.is_float() && in.take("satfinite");
  if (result.bits == 64) in.take("rn");

  const std::vector<Slot> to = in.results(d.registers());
  std::vector<Operand> offers;
  for (const Fragment& each : {a, b, c})
    std::ranges::copy(in.sources(each.registers(), each.register_type()), back_inserter(offers));
  return meet_whole_warp(offers, [=](Thread& thread, Party party) {
    d.fill(thread, to, [&](unsigned row, unsigned column) {
      double sum = c.value(party, a.registers() + b.registers(), row, column);
      for (unsigned i = 0; i < shape.k; ++i)
        sum = std::fma(a.value(party, 0, row, i), b.value(party, a.registers(), i, column), sum);
      if (result.is_float()) return FloatMode{result}.write(sum);
      const auto exact = static_cast<int64_t>(sum);
      return (saturates ? saturate(exact, 32, true) : exact) & low_bits(32);
    });
  });
}

}  // namespace

Action meet_whole_warp(std::vector<Operand> offers, std::function<void(Thread&, Party)> finish) {
  const auto checked = [finish = std::move(finish)](Thread& thread, Party party) {
    if (std::ranges::count(party, nullptr) != 0) throw Violation("a lane of the warp is missing");
    finish(thread, party);
  };
  return Decoder::meet(
      {Meeting::Kind::kMasked, {.constant = low_bits(kLanes)}, std::move(offers), checked, true});
}

Action decode_matrix(Decoder& in) {
  if (!in.is({"wmma"})) return {};
  in.take_one({"sync"});
  in.take_one({"aligned"});
  const size_t operation = in.take_one({"load", "store", "mma"});
  return operation == 2 ? decode_matrix_product(in) : decode_matrix_access(in, operation == 1);
}

}  // namespace sarek::doubles::ptx
