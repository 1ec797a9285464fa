// The IR's operations against the interpreter, which defines them.
#include <bit>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "ir/text/text.h"
#include "tests/support/dice.h"
#include "tests/support/random_runs.h"

namespace sarek::test {
namespace {

class Operations : public AgainstInterpreter {
 protected:
  // OpenCL and Vulkan leave these two to the device.
  bool keeps_denormals() {
    // It runs everywhere, so that SAREK_TEST_IR gets its IR whatever the device.
    return map_opencl<float>("float", "x * x", {1e-20F})[0] != 0 ||
           (backend() != "opencl" && backend() != "vulkan");
  }
  bool divides_exactly() const {
    return (backend() != "opencl" && backend() != "vulkan") || is_described_as("llvmpipe") ||
           is_described_as("Portable");
  }
};

TEST_F(Operations, RandomKernelsAgreeWithTheInterpreter) {
  for (unsigned seed = 0; seed < rounds(is_host() ? 80 : 16) && !HasFailure(); ++seed) {
    Dice dice(seed);
    const auto threads = dice.pick<Dim3>(
        {32, 64, 64, 48, 100, 24, 1, 7, {16, 3}, {8, 4}, {3, 5, 2}, {32, 2}, {20, 2}});
    expect_agreement(seed, {{{3, 2}, threads}}, dice.pick({0, 17, 64, 100, 150, 511}));
  }
}

std::vector<ir::Bits> edge_values(ir::Type type) {
  std::vector<ir::Bits> values;
  if (type.is_float()) {
    for (const double value :
         {0.0, 0.5, 1.5, 2.5, 255.9, 1e-40, 0x1p31, 0x1p32, 0x1p63, 1e30, 0.49999997, HUGE_VAL}) {
      values.insert(values.end(), {ir::from_double(type, value), ir::from_double(type, -value)});
    }
    values.push_back(ir::from_double(type, NAN));
    return values;
  }
  for (const ir::Wide value :
       {type.min(), type.max(), ir::Wide{0}, ir::Wide{1}, ir::Wide{-1}, ir::Wide{7}, ir::Wide{-7},
        ir::Wide{33}, ir::Wide{65}, ir::Wide{0x1000001}, ir::Wide{0x20000020000001}}) {
    values.push_back(ir::wrap(type, static_cast<ir::Bits>(value)));
  }
  return values;
}

bool is_tiny(ir::Type type, ir::Bits bits) {
  return type.is_float() && ir::to_double(type, bits) != 0 &&
         std::fabs(ir::to_double(type, bits)) < 1e-30;
}

// All that exist, on the operands that `of_type` gives.
std::vector<ir::Expr> packed_operations(const std::function<ir::Expr(ir::Type, int)>& of_type) {
  std::vector<ir::Expr> all;
  for (int op = 0; op <= static_cast<int>(ir::PackedOp::kWiden); ++op) {
    for (int packing = 0; packing <= static_cast<int>(ir::Packing::kE5M2); ++packing) {
      const ir::Packed which{static_cast<ir::PackedOp>(op), static_cast<ir::Packing>(packing)};
      for (const ir::Type type : {ir::kU16, ir::kU32, ir::kF32}) {
        if (!which.accepts(type)) continue;
        ir::Operands operands;
        for (int i = 0; i < which.arity(); ++i) operands.push_back(of_type(type, i));
        all.push_back(ir::packed(which, operands));
      }
    }
  }
  return all;
}

// Where a device has an instruction, this compares it with the expansion.
TEST_F(Operations, PackedOnesAgreeWithTheirDefinition) {
  ir::Kernel kernel;
  kernel.name = "k";
  const ir::Type pointer = ir::pointer_to(ir::AddressSpace::kGlobal);
  const ir::Expr in = kernel.read(kernel.add_parameter("in", pointer));
  const ir::Expr out = kernel.read(kernel.add_parameter("out", pointer));
  const auto element = [](const ir::Expr& base, size_t count, size_t index) {
    return ir::offset(ir::offset(base, ir::position(ir::Position::kGlobalId, 0), 4 * count),
                      ir::word(index), 4);
  };
  ir::Operands words;
  for (const int i : {0, 1, 2}) {
    words.push_back(kernel.read(kernel.add_variable("", ir::kU32)));
    kernel.body.push_back({ir::Load{words.back()->variable(), ir::kU32, element(in, 3, i), {4}}});
  }
  const std::vector<ir::Expr> results = packed_operations([&](ir::Type type, int i) {
    return type == ir::kF32 ? ir::bitcast(type, words[i]) : ir::convert(type, words[i]);
  });
  for (size_t i = 0; i < results.size(); ++i)
    kernel.body.push_back(
        {ir::Store{element(out, results.size(), i), ir::convert(ir::kU32, results[i]), {4}}});

  // Zeros, ones, ties, denormals, the largest numbers, infinities and NaNs, of each packing.
  const std::vector<uint32_t> edges = {
      0,      0x8000, 1,      0x3c00, 0x3f80, 0x3c01, 0x1000, 0x3b80, 0x03ff, 0x7bff, 0x7c00,
      0xfc00, 0x7f7f, 0x7f80, 0x7fff, 0xffff, 0x8080, 0x43e8, 0x4770, 0x3a80, 0x3700, 0x7e7c};
  constexpr size_t kThreads = 1024;
  std::vector<uint32_t> inputs = random_values<uint32_t>(3 * kThreads, 0, ~0U);
  Dice dice(1);
  for (size_t i = 0; i < 2 * kThreads; ++i) {
    const auto edge = [&] { return edges[dice.between(0, static_cast<int>(edges.size()) - 1)]; };
    inputs[i] = edge() << 16;
    inputs[i] |= edge();
  }
  const auto run = [&](const Device& on) {
    Queue own(on);
    const auto stored = on.alloc<uint32_t>(kThreads * results.size());
    own.launch(on.load_source(ir::print(kernel), Language::kIr)["k"], {kThreads / 64, 64},
               on.upload(inputs), stored);
    return own.read(stored);
  };
  const std::vector<uint32_t> got = run(device);
  const std::vector<uint32_t> wanted = run(reference);
  const bool flushes = !keeps_denormals();
  for (size_t i = 0; i < got.size() && !HasFailure(); ++i) {
    const ir::Packed which = results[i % results.size()]->packed();
    const std::span<const uint32_t> given = std::span(inputs).subspan(i / results.size() * 3, 3);
    const bool is_bfloat = which.packing == ir::Packing::kBfloats;
    const bool gives_floats =
        which.is_float() && (which.bits() == 16 || which.op == ir::PackedOp::kWiden);
    for (const int shift : {0, 16}) {
      const auto is_nan = [&](uint32_t word) {
        return gives_floats && (word >> shift & 0x7fff) > (is_bfloat ? 0x7f80U : 0x7c00U);
      };
      const auto is_small = [&](uint32_t word) { return (word >> shift & 0x7fff) < 0x2400; };
      if ((is_nan(got[i]) && is_nan(wanted[i])) ||
          (flushes && is_bfloat && (is_small(wanted[i]) || std::ranges::any_of(given, is_small))))
        continue;
      EXPECT_EQ(got[i] >> shift & 0xffff, wanted[i] >> shift & 0xffff)
          << ir::name_of(which.op) << '.' << ir::name_of(which.packing) << std::hex << " of "
          << given[0] << ", " << given[1] << ", " << given[2];
    }
  }
}

// Every exact operation and conversion, in lanes, on all pairs of edge values.
TEST_F(Operations, AgreeWithTheirDefinitionOnEdgeValues) {
  using ir::Op;
  std::vector types = {ir::kI8,  ir::kU8,  ir::kI16, ir::kU16, ir::kI32,
                       ir::kU32, ir::kI64, ir::kU64, ir::kF16, ir::kF32};
  if (has_doubles()) types.push_back(ir::kF64);
  int failures = 0;
  const bool flushes = !keeps_denormals();
  for (const ir::Type type : types) {
    ir::Kernel kernel;
    kernel.name = "k";
    const ir::Type pointer = ir::pointer_to(ir::AddressSpace::kGlobal);
    const ir::Expr in = kernel.read(kernel.add_parameter("in", pointer));
    const ir::Expr out = kernel.read(kernel.add_parameter("out", pointer));
    const ir::Expr thread = ir::position(ir::Position::kGlobalId, 0);
    ir::Operands operands;
    for (const int side : {0, 1}) {
      operands.push_back(kernel.read(kernel.add_variable("", type)));
      const ir::Expr address =
          ir::offset(ir::offset(in, thread, 16), ir::constant(ir::kI32, side), 8);
      kernel.body.push_back({ir::Load{operands.back()->variable(), type, address, {8}}});
    }
    std::vector<ir::Expr> results;
    for (auto op = Op::kNeg; op <= Op::kLeadingZeros;
         op = static_cast<Op>(static_cast<int>(op) + 1)) {
      if (!ir::accepts(op, type)) continue;
      ir::Operands some = {operands[0], operands[1], operands[0]};
      some.resize(ir::arity_of(op));
      results.push_back(ir::operation(op, some));
      if (op != Op::kMin && op != Op::kMax && op != Op::kDiv && op != Op::kRem) continue;
      for (const ir::Bits known : {ir::Bits{0}, edge_values(type)[1], edge_values(type)[5],
                                   type.is_float() ? ir::from_double(type, 32) : 32}) {
        results.push_back(ir::binary(op, operands[0], ir::constant(type, known)));
      }
    }
    for (const ir::Type to : types) results.push_back(ir::convert(to, operands[0]));
    for (size_t i = 0; i < results.size(); ++i) {
      const ir::Expr row = ir::offset(out, thread, 8 * std::ssize(results));
      const ir::Expr value =
          results[i]->type.is_bool() ? ir::convert(ir::kU8, results[i]) : results[i];
      kernel.body.push_back({ir::Store{ir::offset(row, ir::constant(ir::kI32, i), 8), value, {8}}});
    }

    std::vector<ir::Bits> pairs;
    for (const ir::Bits a : edge_values(type)) {
      for (const ir::Bits b : edge_values(type)) pairs.insert(pairs.end(), {a, b});
    }
    const auto run = [&](const Device& on) {
      Queue own(on);
      const auto stored = on.alloc<ir::Bits>(pairs.size() / 2 * results.size());
      const size_t count = edge_values(type).size();
      own.launch(on.load_source(ir::print(kernel), Language::kIr)["k"], {count, count},
                 on.upload(pairs), stored);
      return own.read(stored);
    };
    const std::vector<ir::Bits> got = run(device);
    const std::vector<ir::Bits> wanted = run(reference);
    for (size_t i = 0; i < got.size(); ++i) {
      const ir::Type result = results[i % results.size()]->type;
      const auto is_nan = [&](ir::Bits bits) {
        return result.is_float() && std::isnan(ir::to_double(result, bits));
      };
      if (is_nan(got[i]) && is_nan(wanted[i])) continue;
      const ir::Expr& computed = results[i % results.size()];
      const size_t pair = i / results.size();
      if (type.is_float() && !divides_exactly() &&
          (computed->is(Op::kDiv) || computed->is(Op::kSqrt)))
        continue;
      if (flushes && (is_tiny(type, pairs[2 * pair]) || is_tiny(type, pairs[2 * pair + 1]) ||
                      is_tiny(result, wanted[i])))
        continue;
      // Oclgrind converts a wide integer to f32 by way of f64.
      if (type.size() == 8 && type.is_integer() && result == ir::kF32 &&
          is_described_as("Oclgrind"))
        continue;
      if (got[i] == wanted[i] || ++failures > 20) continue;
      ADD_FAILURE() << ir::name_of(type) << " "
                    << (computed->kind == ir::ExprKind::kOperation ? ir::name_of(computed->op())
                                                                   : ir::name_of(result))
                    << " (result " << i % results.size() << std::hex << ") of " << pairs[2 * pair]
                    << " and " << pairs[2 * pair + 1] << " is " << got[i] << ", not " << wanted[i];
    }
  }
}

// A bound that all threads share may get code of its own.
TEST_F(Operations, AnArgumentBoundsAsAnyValueDoes) {
  const bool flushes = !keeps_denormals();
  const auto check = [&]<typename T>(const char* name, ir::Type type, T least) {
    std::vector<T> values = {least, -least};
    for (const ir::Bits bits : edge_values(type)) values.push_back(ir::to_double(type, bits));
    values.push_back(-values.back());
    if (flushes) std::erase_if(values, [](T x) { return std::fpclassify(x) == FP_SUBNORMAL; });
    const std::string source = absl::StrCat("typedef ", name, R"( T;
      __global__ void k(const T* in, T* out, T bound) {
        int t = threadIdx.x, n = blockDim.x;
        T x = in[t];
        out[t] = fmin(x, bound); out[n + t] = fmax(x, bound);
        out[2 * n + t] = fmin(bound, x); out[3 * n + t] = fmax(bound, x);
        out[4 * n + t] = fmin(fmax(x, -bound), bound); out[5 * n + t] = fmax(fmin(x, T()), bound); })");
    const auto run = [&](const Device& on) {
      Queue own(on, {.window = 0});
      const Kernel kernel = load(on, source)["k"];
      const Buffer<T> in = on.upload(values);
      const Buffer<T> out = on.alloc<T>(6 * values.size());
      std::vector<T> all;
      for (const T bound : values) {
        own.launch(kernel, {1, values.size()}, in, out, bound);
        for (const T result : own.read(out)) all.push_back(std::isnan(result) ? NAN : result);
      }
      return all;
    };
    EXPECT_TRUE(same_bytes(run(device), run(reference))) << name;
  };
  check("float", ir::kF32, std::numeric_limits<float>::denorm_min());
  if (has_doubles()) check("double", ir::kF64, std::numeric_limits<double>::denorm_min());
}

// Optimisers like to see a minimum or a maximum in these.
TEST_F(Operations, ASelectionKeepsTheSignOfItsZero) {
  const std::string wide = has_doubles() ? "double" : "float";
  std::string body;
  int count = 0;
  for (const char* test : {"<", "<=", ">", ">="}) {
    for (const char* against : {"0.f", "-0.f", "y"}) {
      for (const char* other : {"0.f", "-0.f", "y"}) {
        for (const char* type : {"float", "Wide", "_Float16"}) {
          const std::string choice = absl::StrCat("out[", count, " + 500 * t] = x ", test, " ",
                                                  against, " ? (", type, ")");
          absl::StrAppend(&body, choice, "x : (", type, ")", other, "; ++out;", choice, other,
                          " : (", type, ")x; --out;\n");
          count += 2;
        }
      }
    }
  }
  for (const char* extreme :
       {"fmin((Wide)x, (Wide)0)", "fmax((Wide)x, -(Wide)0)", "fmin((Wide)x, (Wide)y)",
        "(_Float16)fmaxf(x, 0)", "(_Float16)fminf(x, -0.f)", "(Wide)x < 0 ? (Wide)x : (Wide)0",
        "fmaxf(x, -0.f)", "fminf(x, t - t)"}) {
    absl::StrAppend(&body, "out[", count++, " + 500 * t] = ", extreme, ";\n");
  }
  const auto run = [&](const Device& on, int threads) {
    Queue own(on);
    const Buffer<std::byte> out = on.alloc<std::byte>(2000 * sizeof(double));
    const std::string source =
        "typedef " + wide +
        " Wide; __global__ void k(const float* in, Wide* out) { int t = blockIdx.x * blockDim.x + "
        "threadIdx.x; float x = in[t / 2], y = in[t % 2];" +
        body + "}";
    own.launch(load(on, source)["k"], {4 / threads, threads}, on.upload(std::array{0.0F, -0.0F}),
               out);
    return own.read(out.as<uint32_t>());
  };
  for (const int threads : {1, 4})
    EXPECT_TRUE(same_bytes(run(device, threads), run(reference, 4))) << threads;
}

TEST_F(Operations, AFusedMultiplyAddRoundsOnce) {
  const int widest = keeps_denormals() ? 560 : 400;
  const auto check = [&]<typename T>(const char* type, T /*zero*/) {
    constexpr size_t kCount = 4096;
    std::vector<T> values = random_values<T>(3 * kCount, -2, 2);
    Dice dice(1);
    for (size_t i = 0; i < values.size(); i += 3) {
      const int reach = dice.pick({0, 3, 30, sizeof(T) == 8 ? widest : 30});
      for (const int j : {0, 1, 2})
        values[i + j] = std::ldexp(values[i + j], dice.between(-reach, reach));
      if (i % 2 == 0) values[i + 2] = -values[i] * values[i + 1];
    }
    const Buffer<T> data = device.upload(values);
    queue.launch(
        cuda(absl::StrCat(
            "__global__ void k(", type,
            "* p) { p += 3 * (blockIdx.x * 64 + threadIdx.x); *p = fma(p[0], p[1], p[2]); }")),
        cover(kCount, 64), data);
    for (size_t i = 0; i < values.size(); i += 3)
      values[i] = std::fma(values[i], values[i + 1], values[i + 2]);
    EXPECT_TRUE(same_bytes(queue.read(data), values)) << type;
  };
  check("float", 0.0F);
  if (has_doubles()) check("double", 0.0);
}

TEST_F(Operations, EveryHalfConvertsBothWays) {
  const std::string source =
      (has_doubles() ? "#define BELOW (1 - 1e-12)\n" : "#define BELOW 0.9999999f\n") +
      std::string(R"(
  __global__ void k(const _Float16* in, float* wide, _Float16* back) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i], middle = (x + in[i + 1]) / 2;
    wide[i] = x;
    back[3 * i] = middle; back[3 * i + 1] = middle * 1.0000001f; back[3 * i + 2] = middle * BELOW; })");
  std::vector<uint16_t> halves(0x7c01);
  for (size_t i = 0; i < halves.size(); ++i) halves[i] = i | (i & 0x400) << 5;
  const auto run = [&](const Device& on) {
    Queue own(on);
    const auto wide = on.alloc<float>(0x7c00);
    const auto back = on.alloc<uint16_t>(3 * wide.size());
    own.launch(load(on, source)["k"], cover(wide.size()), on.upload(halves), wide, back);
    return std::pair(own.read(wide), own.read(back));
  };
  const auto [wide, back] = run(device);
  const auto [wanted_wide, wanted_back] = run(reference);
  EXPECT_TRUE(same_bytes(wide, wanted_wide));
  EXPECT_TRUE(same_bytes(back, wanted_back));
}

TEST_F(Operations, ConstantsKeepTheirBits) {
  if (!has_doubles()) GTEST_SKIP() << "the device has no doubles";
  const Buffer<double> out = device.alloc<double>(8);
  const Buffer<int64_t> whole = device.alloc<int64_t>(3);
  queue.launch(cuda(R"(__global__ void k(double* p, long* q) {
    p[0] = HUGE_VAL; p[1] = -HUGE_VAL; p[2] = -0.0; p[3] = 5e-324; p[4] = DBL_MAX; p[5] = 0.1;
    ((float*)p)[12] = 7.038531e-26f; ((float*)p)[13] = -INFINITY; p[7] = __longlong_as_double(0x7ff8000000000000);
    q[0] = LONG_MIN; q[1] = -1; ((int*)q)[4] = INT_MIN; })"),
               {1, 1}, out, whole);
  const auto floats = std::bit_cast<double>(std::array{7.038531e-26F, -HUGE_VALF});
  EXPECT_TRUE(same_bytes(queue.read(out), {HUGE_VAL, -HUGE_VAL, -0.0, 5e-324,
                                           1.7976931348623157e308, 0.1, floats, std::nan("")}));
  EXPECT_THAT(queue.read(whole), ElementsAre(INT64_MIN, -1, 0x80000000));
}

}  // namespace
}  // namespace sarek::test
