#include <cmath>

#include "ir/analysis/features.h"
#include "ir/analysis/provenance.h"
#include "ir/analysis/verify.h"
#include "ir/fold.h"
#include "ir/text/text.h"
#include "tests/support/lower.h"
#include "tests/support/random_kernel.h"
#include "tests/support/testing.h"

namespace sarek::ir {
namespace {

using test::HasSubstr;
using test::lower;
using test::Not;

// Users store text like this. Every later release must read it, so it is never edited.
constexpr const char* kVersion1 = R"(sarek_ir 1

kernel "every \"node\"" {
  file "dir/a b.cu"
  param %0 "out" global_ptr to f32 restrict
  param %1 "table" constant_ptr
  param %2 "n" i32
  var %3 "i" u64
  var %4 "" f32
  var %5 "old" u32
  var %6 "p" ptr
  shared @0 "tile" u32 64
  shared @1 "dynamic" f64 0
  private @2 "own" f16 4
  %3 = add(global_id.x, convert.u64(mul(group_id.y, group_size.z))) !0:3:7
  block ^2 !0:4:1 {
    while lt(convert.i32(%3), %2) !0:5:2 {
      %4 = load.f32(offset(%1, %3, 4)) align 16 volatile
      if eq(%4, f32(0x7fc00001)) {
        exit ^2 !0:6:3
      } else {
        return
      }
    }
  }
  %5 = atomic.compare_exchange(offset(@0, local_id.x, 4), u32(4294967295), group_count.x)
  %5 = atomic.add(@0, bitcast.u32(sin.approx(pow(%4, f32(-0)))))
  %6 = select(bool(1), convert.ptr(@1), ptr(0))
  barrier.shared
  barrier.global
  fence.group
  fence.device
  store(%6, fma(f64(0.1), f64(1e-320), convert.f64(i64(-9223372036854775808))))
  store(@2, f16(0.33325195)) align 1
}
)";

std::string parse_error(const std::string& body) {
  const auto parsed = parse(
      "sarek_ir 1\nkernel \"k\" {\nparam %0 \"p\" global_ptr\nvar %1 \"x\" i32\n" + body + "\n}",
      "t.sir");
  return std::string(parsed.status().message());
}

TEST(IrText, Version1RoundTrips) {
  const auto kernels = parse(kVersion1, "v1");
  ASSERT_TRUE(kernels.ok()) << kernels.status();
  EXPECT_EQ(print(kernels->at(0)), kVersion1);
}

TEST(IrText, EachPartOfVersion2RoundTripsAndNeedsThatVersion) {
  for (const char* line :
       {"%1 = packed.fma.bf16(%1, %1, u32(1))",
        "%1 = packed.widen.e4m3(packed.narrow.e4m3(%2, %2))",
        "%2 = div.relaxed(sqrt.approx(%2), %2)", "%2 = exp.flushing(%2)",
        "%2 = library \"rcbrt\"(%2) else div(f32(1), cbrt(%2))",
        "%2 = load.f32(%0) align 16 cache nc", "%1 = atomic.add_f16.system(%0, %1)",
        "%1 = warp.reduce_signed_min(%1, %1)"}) {
    const std::string text = std::string(
                                 "sarek_ir 2\n\nkernel \"k\" {\n  param %0 \"p\" global_ptr\n  var "
                                 "%1 \"\" u32\n  var %2 \"\" f32\n  ") +
                             line + "\n}\n";
    const auto kernels = parse(text, "v2");
    ASSERT_TRUE(kernels.ok()) << kernels.status();
    EXPECT_EQ(print(kernels->at(0)), text);
  }
}

TEST(IrText, LoweredKernelsRoundTrip) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const std::string text = print(lower(test::random_kernel(seed)));
    const auto kernels = parse(text, "text");
    ASSERT_TRUE(kernels.ok()) << kernels.status();
    ASSERT_EQ(print(kernels->at(0)), text);
  }
}

TEST(IrText, EveryTruncationIsAnError) {
  const std::string whole = kVersion1;
  for (size_t size = whole.find("kernel") + 1; size < whole.rfind('}'); ++size) {
    EXPECT_FALSE(parse(whole.substr(0, size), "cut").ok()) << size;
  }
}

TEST(IrText, ErrorsNameThePlace) {
  EXPECT_THAT(parse("sarek_ir 3", "t.sir").status().message(),
              HasSubstr("t.sir:1:10: expected IR version 1"));
  EXPECT_THAT(parse_error("%1 = frob(%1)"),
              HasSubstr("t.sir:5:6: expected an expression, found 'frob'"));
  EXPECT_THAT(parse_error("%1 = %7"), HasSubstr("variable %7 is not declared"));
  EXPECT_THAT(parse_error("%1 = i32(2147483648)"), HasSubstr("does not fit i32"));
  std::string deep;
  for (int i = 0; i < 5000; ++i) deep += "neg(";
  EXPECT_THAT(parse_error("%1 = " + deep), HasSubstr("nested too deeply"));
}

TEST(IrVerifier, RefusesEachKindOfMistake) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"%1 = add(%1, u32(1))", "operands differ in type"},
      {"%1 = div.approx(%1, %1)", "only div and sqrt of f32"},
      {"%1 = packed.add.f16(%1, %1)", "does not take this packing or this type"},
      {"store(%0, packed.mul.u8(u32(1), u32(1)))", "does not take this packing"},
      {"%1 = library \"exit\"(%1) else %1", "no function of the library"},
      {"%1 = library \"rcbrt\"(%1, %1) else %1", "this number of arguments"},
      {"%1 = f32(1)", "a value of another type"},
      {"%1 = sqrt(%1)", "sqrt does not take i32"},
      {"%0 = %0", "a parameter is assigned"},
      {"if %1 { }", "not a bool"},
      {"block ^0 { } exit ^0", "outside its block"},
      {"block ^0 { } block ^0 { }", "two blocks have one label"},
      {"store(%1, %1)", "not a pointer"},
      {"store(%0, %0)", "memory holds only numbers"},
      {"store(offset(%0, f32(1), 4), %1)", "a pointer and an integer"},
      {"store(convert.ptr(%1), %1)", "only a pointer does"},
      {"%1 = bitcast.i32(f64(1))", "its operand's width"},
      {"%1 = atomic.increment_wrap(%0, %1)", "does not take this type"},
      {"return !3:1:1", "undeclared file"},
  };
  for (const auto& [body, problem] : mistakes)
    EXPECT_THAT(parse_error(body), HasSubstr(problem)) << body;
  EXPECT_EQ(parse_error("store(%0, %1)"), "");
}

TEST(IrValues, WhatCLeavesOpenIsDefined) {
  const auto i32 = [](int64_t value) { return wrap(kI32, value); };
  const auto f32 = [](double value) { return from_double(kF32, value); };
  EXPECT_EQ(evaluate(Op::kAdd, kI32, i32(INT32_MAX), 1), i32(INT32_MIN));
  EXPECT_EQ(evaluate(Op::kDiv, kI32, i32(INT32_MIN), i32(-1)), i32(INT32_MIN));
  EXPECT_EQ(evaluate(Op::kDiv, kI32, 7, 0), 0U);
  EXPECT_EQ(evaluate(Op::kRem, kI32, 7, 0), 7U);
  EXPECT_EQ(evaluate(Op::kRem, kI32, i32(-7), 3), i32(-1));
  EXPECT_EQ(evaluate(Op::kShl, kI32, 1, 33), 2U);
  EXPECT_EQ(evaluate(Op::kMin, kF32, f32(0.0), f32(-0.0)), f32(-0.0));
  EXPECT_EQ(evaluate(Op::kMax, kF32, f32(-0.0), f32(0.0)), f32(0.0));
  EXPECT_EQ(evaluate(Op::kMin, kF32, f32(NAN), f32(2)), f32(2));
  EXPECT_EQ(evaluate_conversion(kF32, kI32, f32(1e20)), i32(INT32_MAX));
  EXPECT_EQ(evaluate_conversion(kF32, kU8, f32(-3)), 0U);
  EXPECT_EQ(evaluate_conversion(kF32, kI64, f32(NAN)), 0U);
}

TEST(IrValues, HalvesRoundToNearestEven) {
  for (Bits bits = 0; bits < 0x7bff; ++bits) {
    const double value = to_double(kF16, bits);
    const double midpoint = (value + to_double(kF16, bits + 1)) / 2;
    ASSERT_EQ(from_double(kF16, -value), bits | 0x8000);
    ASSERT_EQ(from_double(kF16, midpoint), bits + bits % 2);
    ASSERT_EQ(from_double(kF16, std::nextafter(midpoint, 0)), bits);
  }
  EXPECT_EQ(to_double(kF16, 0x3c00), 1);
  EXPECT_EQ(from_double(kF16, 65520), 0x7c00U);
}

TEST(IrFold, ReachesStatementsExpressionsAndDeclarations) {
  const Kernel kernel = parse(kVersion1, "v1")->at(0);
  EXPECT_EQ(fold(kernel, 0, [](int& count, const Stmt&) { ++count; }), 16);
  EXPECT_TRUE(any_of<ExprNode>(
      kernel, [](const ExprNode& node) { return node.is(Position::kGroupCount); }));
  Kernel declarations = kernel;
  declarations.body.clear();
  EXPECT_TRUE(any_of<Type>(declarations, [](Type type) { return type == kF16; }));
  EXPECT_FALSE(any_of<Type>(declarations, [](Type type) { return type == kI16; }));
}

TEST(IrPasses, CleanUpLeavesOneGuardedStore) {
  const Kernel kernel = lower(R"(
    __device__ int id() { int block = blockIdx.x, size = blockDim.x; return size * block + threadIdx.x; }
    __global__ void k(float* out, int n) {
      int i = id(), unused = i * n;
      if (i >= n) return;
      float* row = out + 3;
      row[i] = 2 + 3;
    })");
  const std::string text = print(kernel);
  EXPECT_THAT(text, HasSubstr("convert.i32(global_id.x)"));
  EXPECT_THAT(text, HasSubstr("store(offset(offset(%0, i64(3), 4), %2, 4), f32(5))"));
  EXPECT_THAT(text, Not(HasSubstr("unused")));
  EXPECT_FALSE(contains<Return>(kernel) || contains<Block>(kernel));
}

TEST(IrProvenance, APointerMayHaveSeveralBases) {
  const Kernel kernel =
      lower("__global__ void k(int* a, int* b, int* c, int n) { *(n ? a : b + 1) = c[n]; }");
  const ProvenanceAnalysis provenance(kernel);
  std::vector<size_t> bases;
  for_each<Stmt>(kernel, [&](const Stmt& stmt) {
    if (const Expr* address = parts_of(stmt).address)
      bases.push_back(provenance.of(*address).bases.size());
  });
  EXPECT_THAT(bases, test::ElementsAre(1, 2));
}

TEST(IrFeatures, TellWaitingFromProgress) {
  const auto features = [](const std::string& body) {
    return Features(lower("__global__ void k(int* p, volatile int* flag, int n) {" + body + "}"));
  };
  for (const char* waits :
       {"while (atomicCAS(p, 0, 1) != 0) {}", "while (*flag < n) {}",
        "while (atomicCAS(&p[p[threadIdx.x] % 4], 0, 1) != 0) {}",
        "while (*flag != 0 || atomicExch((int*)flag, 1) != 0) {}",
        "while ((volatile int&)*p == 0) {}", "while (__ldcg(p) == 0) {}",
        "while (__ldca((int2*)p).y == 0) {}", "while (*p == 0) __threadfence();",
        R"(while (*p == 0) asm volatile("" ::: "memory");)",
        "for (int i = 0;; ++i) { if (i % 4 == 0) { if (*flag) break; } }",
        "for (bool done = false; !done;) { if (*flag == threadIdx.x) { *flag = 0; done = true; } }",
        "bool done = false; while (!done) { if (atomicExch(p, 1) == 0) done = true; }",
        "for (int tries = 0;; ++tries) { if (atomicAdd(p, 0) == n) break; p[1] = tries; }"}) {
    EXPECT_TRUE(features(waits).waiting_loop) << waits;
  }
  for (const char* advances :
       {"int old = *p, seen; do { seen = old; old = atomicCAS(p, seen, seen * 3); } while (old != "
        "seen);",
        "for (int i; (i = atomicAdd(p, 1)) < n;) p[i + 1] = i;",
        "for (int i = 0; i < n; ++i) if (*flag) break;", "while (flag[n] > 9) flag[n] /= 3;",
        "for (int i = 0; i < *flag; ++i) p[i] = i;",
        "int seen; do { seen = *flag; } while (atomicCAS((int*)flag, seen, seen * 3) != seen);",
        "for (int slot = n; atomicCAS(&p[slot], 0, n) != 0;) slot = (slot + 1) % 64;",
        "for (bool done = false; !done;) { if (atomicCAS(&p[n % 4], 0, 1) == 0) { done = true; "
        "atomicExch(&p[n % 4], 0); } }"}) {
    EXPECT_FALSE(features(advances).waiting_loop) << advances;
    EXPECT_TRUE(features(advances).talk_between_groups) << advances;
  }
  EXPECT_TRUE(features("__threadfence();").talk_between_groups);
  EXPECT_FALSE(features("for (int i = 0; i < n; ++i) atomicAdd(p, i);").talk_between_groups);
}

TEST(IrFeatures, ALoadThatBoundsACounterIsNoPollUnlessItIsVolatile) {
  const auto features = [](const std::string& loop) {
    return ir::Features(lower("__global__ void k(const int* p, int* out, int n) { int sum = 0;" +
                              loop + "*out = sum; }"));
  };
  for (const char* loop :
       {"for (int j = __ldcs(p + n); j < __ldcs(p + n + 1); ++j) sum += j;",
        "for (int j = 0; j < p[0]; ++j) { sum += j; __threadfence_block(); }",
        R"(for (int j = 0; j < p[0]; ++j) { sum += j; asm volatile("" ::: "memory"); })",
        "while (sum < n) { const int m = (sum + n) / 2; if (__ldcg(p + m) < 7) sum = m + 1; else n "
        "= m; }"}) {
    EXPECT_FALSE(features(loop).talk_between_groups) << loop;
    EXPECT_FALSE(features(loop).waiting_loop) << loop;
  }
  EXPECT_TRUE(features("while (sum < 1000 && __ldcg(p) == 0) ++sum;").talk_between_groups);
}

}  // namespace
}  // namespace sarek::ir
