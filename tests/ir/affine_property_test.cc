// Holds the digit prover against enumeration, on random indices, guards and geometries.
#include "ir/affine/digit_prover.h"
#include "ir/affine/enumerator.h"
#include "ir/passes/passes.h"
#include "ir/text/text.h"
#include "tests/support/dice.h"
#include "tests/support/testing.h"

namespace sarek::ir::affine {
namespace {

// A kernel with two guarded stores, which often share their index.
class Sample {
 public:
  explicit Sample(unsigned seed)
      : dice_(seed), type_(dice_.pick({kI32, kI32, kI32, kU32, kI64, kU64, kI16})) {
    geometry.threads = {dice_.pick({1U, 4U, 6U, 8U, 16U, 32U}), dice_.pick({1U, 1U, 1U, 2U, 3U}),
                        1};
    geometry.groups = {dice_.pick({1U, 2U, 3U, 4U, 8U}), dice_.pick({1U, 1U, 1U, 2U}),
                       dice_.pick({1U, 1U, 1U, 1U, 1U, 2U})};
    out_ = kernel.read(kernel.add_parameter("out", pointer_to(AddressSpace::kGlobal)));
    n_ = convert(type_, kernel.read(kernel.add_parameter("n", kI32)));
    scalars = {0, wrap(kI32, dice_.one_in(10) ? dice_.pick({-3, INT32_MAX, 1 << 29})
                                              : dice_.between(0, 70))};
    if (dice_.one_in(3)) {
      const Op op =
          dice_.pick({Op::kMul, Op::kDiv, Op::kRem, Op::kShl, Op::kAnd, Op::kMin, Op::kSub});
      n_ = binary(op, n_, dice_.one_in(4) ? n_ : number(dice_.between(1, 7)));
    }
    kernel.body = guarded(dice_.one_in(4)   ? stores_in_loop()
                          : dice_.one_in(8) ? stores_written_out()
                                            : two_stores(integer(2)));
    if (dice_.one_in(2)) kernel = clean_up(std::move(kernel));
  }

  Kernel kernel;
  Geometry geometry;
  std::vector<Bits> scalars;

 private:
  Expr number(int64_t value) const { return constant(type_, value); }
  Expr id(Position which, int axis) const { return convert(type_, position(which, axis)); }

  // Numbers every thread once.
  Expr flat_id() const {
    Expr flat = number(0);
    for (const int axis : {2, 1, 0}) {
      const Expr size = number(static_cast<int64_t>(geometry.global_size(axis)));
      flat = binary(Op::kAdd, binary(Op::kMul, flat, size), id(Position::kGlobalId, axis));
    }
    return flat;
  }

  Expr integer(int depth) {
    if (depth == 0 || dice_.one_in(4)) {
      if (dice_.one_in(2)) return flat_id();
      const Position which =
          dice_.pick({Position::kGlobalId, Position::kLocalId, Position::kGroupId});
      return id(which, dice_.pick({0, 0, 0, 1}));
    }
    const Expr inner = integer(depth - 1);
    switch (dice_.between(0, 7)) {
      case 0:
        return binary(dice_.pick({Op::kDiv, Op::kRem}), inner,
                      number(dice_.pick({2, 3, 4, 8, 16})));
      case 1: return binary(dice_.pick({Op::kShr, Op::kShl}), inner, number(dice_.between(0, 3)));
      case 2: return binary(Op::kAnd, inner, number(dice_.pick({1, 3, 7, 6, 31})));
      case 3:
        return binary(Op::kMul, inner,
                      dice_.one_in(3) ? n_ : number(dice_.pick({-1, 2, 4, 1 << 28})));
      case 4: return binary(dice_.pick({Op::kAdd, Op::kSub, Op::kMin, Op::kMax}), n_, inner);
      case 5: return convert(type_, convert(dice_.pick({kU8, kI8, kU32, kI32}), inner));
      case 6: return binary(Op::kAdd, inner, number(dice_.between(-4, 4)));
      default: {
        const Expr scaled = binary(Op::kMul, inner, number(dice_.pick({1, 4, 8, 32})));
        return binary(Op::kAdd, scaled, integer(depth - 1));
      }
    }
  }

  Expr condition() {
    const Expr left = integer(1);
    const Expr right = dice_.one_in(2) ? n_ : number(dice_.between(0, 9));
    Expr test = binary(dice_.pick({Op::kLt, Op::kLt, Op::kLe, Op::kEq, Op::kNe}), left, right);
    if (dice_.one_in(6)) return unary(Op::kNot, test);
    if (!dice_.one_in(4)) return test;
    const Op op = dice_.pick({Op::kAnd, Op::kAnd, Op::kOr});
    return binary(op, test, condition());
  }

  Body guarded(Body body) {
    switch (dice_.between(0, 4)) {
      case 0: return {{If{condition(), std::move(body), {}}}};
      case 1:
        body.insert(body.begin(), {If{unary(Op::kNot, condition()), {{Return{}}}, {}}});
        break;
      default: break;
    }
    return body;
  }

  Body store(const Expr& index) {
    return guarded({{Store{offset(out_, index, 4), constant(kF32, 0), {4}}}});
  }

  Body two_stores(const Expr& index) {
    Body body = store(dice_.one_in(3) ? integer(2) : index);
    append(body, store(index));
    return body;
  }

  Body stores_in_loop() {
    const Expr counter = kernel.read(kernel.add_variable("k", type_));
    const bool strides = dice_.one_in(2);
    const int trips = dice_.between(1, 4);
    const Expr index = binary(Op::kAdd, counter,
                              binary(Op::kMul, strides ? id(Position::kGroupId, 0) : integer(1),
                                     strides ? n_ : number(trips + dice_.pick({0, 0, 0, 1, -1}))));
    Body body = two_stores(index);
    if (dice_.one_in(3)) body = {{If{binary(Op::kLt, index, n_), std::move(body), {}}}};
    body.push_back({Assign{counter->variable(),
                           binary(Op::kAdd, counter, number(strides ? geometry.threads[0] : 1))}});
    const Expr end = strides ? binary(Op::kMin, n_, number(90)) : number(trips);
    return {{Assign{counter->variable(), strides ? id(Position::kLocalId, 0) : number(0)}},
            {While{binary(Op::kLt, counter, end), std::move(body)}}};
  }

  Body stores_written_out() {
    const Expr first = binary(Op::kMul, integer(1), number(dice_.pick({2, 2, 3})));
    Body body;
    for (const int apart : {0, dice_.pick({1, 1, 1, 2})}) {
      const Expr index = binary(Op::kAdd, first, number(apart));
      body.push_back({If{binary(Op::kLt, dice_.one_in(6) ? first : index, n_), store(index), {}}});
    }
    return body;
  }

  test::Dice dice_;
  Type type_;
  Expr out_;
  Expr n_;
};

struct Tally {
  int asked = 0;
  int yes = 0;
  int no = 0;

  // A settled answer must be the oracle's. Returns whether both have values to compare.
  template <typename T>
  bool count(const Answer<T>& answer, const Answer<T>& oracle) {
    ++asked;
    if (answer.settled) ++(answer.value ? yes : no);
    if (answer.settled && oracle.reason != kIndexIsData) {  // Which is also said of huge offsets.
      EXPECT_EQ(answer.value.has_value(), oracle.value.has_value())
          << answer.reason << oracle.reason;
    }
    return answer.value && oracle.value;
  }
};

TEST(AffineProperty, DigitProverAgreesWithEnumeration) {
  DigitProver digits;

  Tally coverage;
  Tally reach;
  Tally threads;
  Tally origin;
  Tally precedence;
  for (unsigned seed = 0; seed < test::rounds(6000) && !HasFailure(); ++seed) {
    const Sample sample(seed);
    Enumerator oracle;
    const Launch launch{sample.geometry, sample.scalars};
    const std::vector<Access> accesses = accesses_of(sample.kernel);
    if (accesses.size() != 2) continue;
    const std::array<Target, 2> targets = {Target{&accesses[1]}, Target{&accesses[0]}};
    const Slice both(sample.kernel, targets);
    const Slice last(sample.kernel, std::span(targets).first(1));
    const Slice guards(sample.kernel, std::span(targets).first(1), Slice::Goal::kGuards);
    SCOPED_TRACE(::testing::Message() << "seed " << seed << print(sample.kernel));

    const auto check = [&](Tally& tally, auto question, const Slice& slice, const auto& compare) {
      const auto answer = (digits.*question)(slice, launch);
      const auto truth = (oracle.*question)(slice, launch);
      if (tally.count(answer, truth))
        compare(answer.value.value(), truth.value.value(), answer.settled);
    };
    for (const Slice* slice : {&last, &both}) {
      check(coverage, &Method::coverage, *slice,
            [](const Runs& a, const Runs& b, bool) { EXPECT_EQ(a, b); });
    }
    check(reach, &Method::reach, last, [](Reach a, Reach b, bool settled) {
      EXPECT_TRUE(settled || a.attained ? a.bytes == b.bytes : a.bytes.contains(b.bytes));
    });
    check(threads, &Method::threads, guards, [](Threads a, Threads b, bool settled) {
      EXPECT_TRUE(settled ? a.possible == b.possible : a.possible.contains(b.possible));
      EXPECT_TRUE(b.certain.contains(a.certain));
    });
    // An access that no thread reaches has any origin.
    if (!oracle.threads(guards, launch).value.value_or(Threads{}).possible.empty()) {
      check(origin, &Method::origin, last, [](Number a, Number b, bool) { EXPECT_EQ(a, b); });
    }
    if (oracle.coverage(last, launch).value) {
      precedence.count(digits.precedence(both, 1, launch), oracle.precedence(both, 1, launch));
    }
  }
  EXPECT_GT(coverage.yes, coverage.asked / 8);
  EXPECT_GT(coverage.no, coverage.asked / 8);
  EXPECT_GT(coverage.yes + coverage.no, coverage.asked / 2);
  EXPECT_GT(reach.yes, reach.asked / 2);
  EXPECT_GT(threads.yes, threads.asked / 2);
  EXPECT_GT(origin.yes, origin.asked / 20);
  EXPECT_GT(precedence.yes, precedence.asked / 10);
}

// What a prover says to every question: the words, and the numbers.
struct Answers {
  Answers(Method&& method, const Kernel& kernel, const Launch& launch) {
    const std::vector<Access> accesses = accesses_of(kernel);
    const std::array<Target, 2> targets = {Target{&accesses[1]}, Target{&accesses[0]}};
    const Slice both(kernel, targets);
    const Slice last(kernel, std::span(targets).first(1));
    for (const Stretch run : note(method.coverage(both, launch))) add(run);
    const Reach reach = note(method.reach(last, launch));
    add(reach.bytes);
    const Threads threads = note(method.threads(last, launch));
    add(threads.possible);
    add(threads.certain);
    const Number origin = note(method.origin(last, launch));
    add({origin, reach.attained ? 1 : 0});
    note(method.precedence(both, 1, launch));
  }

  template <typename T>
  T note(const Answer<T>& answer) {
    words +=
        (answer.settled ? "settled " : "open ") + (answer.value ? "yes" : answer.reason) + "\n";
    return answer.value.value_or(T{});
  }
  void add(Stretch stretch) {
    numbers.insert(numbers.end(), {stretch.begin.formula(), stretch.end.formula()});
  }

  std::string words;
  std::vector<Formula> numbers;
};

// Returns for how many other launches the condition held.
template <typename Prover>
int check_condition(unsigned seed) {
  const Sample sample(seed);
  if (accesses_of(sample.kernel).size() != 2) return 0;
  Tracker tracker;
  const Answers first(Prover(), sample.kernel, {sample.geometry, sample.scalars, &tracker});
  const Guard condition = tracker.guard();
  test::Dice dice(seed);
  int held = 0;
  for (int attempt = 0; attempt < 12; ++attempt) {
    Sample other = sample;
    const int step =
        dice.one_in(3) ? dice.pick({-64, 32, 1 << 27, INT32_MAX}) : dice.between(-9, 9);
    other.scalars[1] = wrap(kI32, other.scalars[1] + step);
    uint32_t& groups = other.geometry.groups[dice.between(0, 1)];
    if (groups > 1 && dice.one_in(2)) groups = dice.pick({2U, 3U, 5U, 8U, 16U, 1U << 26});
    const auto inputs = [&](Input input) {
      return static_cast<int64_t>(input.kind == Input::Kind::kGroups
                                      ? other.geometry.groups[input.index]
                                      : other.scalars[input.index]);
    };
    if (!check(condition, inputs)) continue;
    held += step != 0 ? 1 : 0;
    const Answers fresh(Prover(), sample.kernel, {other.geometry, other.scalars});
    const auto value = [&](const Formula& formula) { return formula.evaluate(inputs); };
    EXPECT_EQ(first.words, fresh.words) << "seed " << seed << print(sample.kernel);
    EXPECT_TRUE(std::ranges::equal(first.numbers, fresh.numbers, {}, value, value))
        << "seed " << seed << print(sample.kernel);
  }
  return held;
}

TEST(AffineProperty, WithinItsConditionAnAnswerIsWhatAFreshOneWouldBe) {
  const unsigned count = test::rounds(3000);
  unsigned held = 0;
  for (unsigned seed = 0; seed < count && !HasFailure(); ++seed) {
    held += check_condition<DigitProver>(seed);
    check_condition<Enumerator>(seed);
  }
  EXPECT_GT(held, 3 * count);
}

}  // namespace
}  // namespace sarek::ir::affine
