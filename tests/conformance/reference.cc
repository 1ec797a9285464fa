#include "tests/conformance/reference.h"

#include <climits>
#include <iomanip>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace sarek::test {
namespace {

std::vector<Operands> operands_for(const Format& format) {
  const Real ulp = format.ulp(1);
  std::vector<Real> special = {NAN};
  for (const Real size : {0.L, format.ulp(0), format.least_normal() * 0.75L, format.least_normal(),
                          0.25L, 0.5L, 1 - ulp / 2, 1.L, 1 + ulp, 1.5L, 2.L, 2.5L, 3.L, 8.L,
                          1 / ulp - 0.5L, 2 / ulp - 1, format.largest(), Real{INFINITY}})
    special.insert(special.end(), {size, -size});
  std::vector<int> whole = {0, INT_MIN};
  for (const int size :
       {1, 2, 3, 7, 24, 130, 149, 277, 1074, 2098, (1 << 24) + 1, (1 << 28) + 15, INT_MAX})
    whole.insert(whole.end(), {size, -size});

  std::vector<Operands> all;
  for (size_t i = 0; i < special.size(); ++i) {
    for (size_t j = 0; j < special.size(); ++j)
      all.push_back({special[i], special[j], special[(5 * i + 7 * j) % special.size()],
                     whole[j % whole.size()]});
  }
  for (const Real zero : {0.L, -0.L}) all.insert(all.end(), {{zero, 1, 0, 0}, {zero, 1, -0.L, 0}});
  const Real top = std::ldexp(1.L, format.bias);
  all.insert(all.end(), {{top, 2, -top, 0}, {top, top, -INFINITY, 0}, {1 / top, -1 / top, 0, 0}});
  // Where the exponentials overflow and underflow.
  for (const Real limit : {format.largest(), format.least_normal()}) {
    for (const Real x : {std::log(limit), std::log(2 * limit), std::log2(limit), std::log10(limit)})
      all.push_back({format.round(x, FE_TOWARDZERO), 1, 1, 1});
  }
  // The product is a tie, which the addend breaks.
  for (const Real tiny : {format.least_normal(), -format.least_normal()})
    all.insert(all.end(), {{1 + ulp, 1536, tiny, 0}, {1 + 3 * ulp, 1536, tiny, 0}});

  std::mt19937_64 engine(1);
  for (unsigned i = 0; i < rounds(400); ++i) {
    const int reach = std::array{0, 1, 4, 6, format.bias + format.precision}[i % 5];
    const auto any = [&] {
      const int exponent = static_cast<int>(engine() % (2 * reach + 1)) - reach;
      return format.round(std::ldexp(Real{static_cast<int64_t>(engine()) + 0.L}, exponent - 63));
    };
    Operands one = {any(), any(), any(), whole[i % whole.size()]};
    if (i % 3 == 0) one.z = -format.round(one.x * one.y);
    all.push_back(one);
  }
  all.resize((all.size() + 31) / 32 * 32);
  return all;
}

// Kernel `all` has all functions. If they come `apart` too, k0 has the first, and so on.
std::string source_for(Language language, const Format& format,
                       const std::vector<Builtin>& builtins, bool apart) {
  const bool is_cuda = language == Language::kCuda;
  std::string source = format.bytes != 2 ? ""
                       : is_cuda         ? "#include <cuda_fp8.h>\n"
                                         : "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";
  absl::StrAppend(&source, "typedef ", format.name, " T;\n");
  const auto add_kernel = [&](const std::string& name, const std::string& body) {
    absl::SubstituteAndAppend(&source, R"($0 void $1($2 long* in, $2 long* out) {
      const int i = $3;
      in += 4 * i, out += $4 * i;
      T x = *($2 T*)in, y = *($2 T*)(in + 1), z = *($2 T*)(in + 2), t;
      int n = in[3], k;
      $5 }
    )",
                              is_cuda ? "__global__" : "kernel", name, is_cuda ? "" : "global",
                              is_cuda ? "blockIdx.x * 32 + threadIdx.x" : "get_global_id(0)",
                              builtins.size(), body);
  };
  std::string all;
  for (size_t f = 0; f < builtins.size(); ++f) {
    const std::string line = absl::StrCat("*(", is_cuda ? "" : "global ", "T*)(out + ", f, ") = (",
                                          builtins[f].call, ");\n");
    if (apart) add_kernel(absl::StrCat("k", f), line);
    all += line;
  }
  add_kernel("all", all);
  return source;
}

bool is_acceptable(Real got, const Builtin& builtin, const Operands& given, Real exact,
                   const Format& format) {
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) && std::isnan(got);
  const Real wanted = format.round(exact, builtin.mode);
  if (got == wanted) return std::signbit(got) == std::signbit(wanted);
  const auto is_edge = [](Real value) { return value == 0 || std::isinf(value); };
  if (builtin.ulps == 0 || is_edge(exact) || (is_edge(given.x) && wanted == exact)) return false;
  const Real beyond = std::ldexp(2.L, format.bias);
  const Real size = std::clamp(std::fabs(exact), builtin.least_size, format.largest());
  return std::fabs(std::clamp(got, -beyond, beyond) - std::clamp(exact, -beyond, beyond)) <=
         builtin.ulps * format.ulp(size);
}

}  // namespace

Real Format::ulp(Real value) const {
  return std::ldexp(1.L, std::max(std::ilogb(value), 1 - bias) - precision + 1);
}

Real Format::round(Real value, int mode) const {
  if (!std::isfinite(value)) return value;
  const Real units = value / ulp(value);
  const bool is_inwards = mode == FE_TOWARDZERO || mode == (value < 0 ? FE_UPWARD : FE_DOWNWARD);
  const Real size = mode == FE_TONEAREST ? std::nearbyint(std::fabs(units))
                    : is_inwards         ? std::floor(std::fabs(units))
                                         : std::ceil(std::fabs(units));
  const Real near = size * ulp(value);
  return std::copysign(near <= largest() ? near : is_inwards ? largest() : INFINITY, value);
}

uint64_t Format::encode(Real value) const {
  const Real size =
      std::isnan(value) ? std::ldexp(3.L, bias) : std::min(std::fabs(value), std::ldexp(2.L, bias));
  const uint64_t below = std::max(std::ilogb(size), 1 - bias) + bias - 1;
  return (below << (precision - 1)) + static_cast<uint64_t>(size / ulp(size)) +
         (uint64_t{std::signbit(value)} << (8 * bytes - 1));
}

Real Format::decode(uint64_t bits) const {
  const uint64_t sign = uint64_t{1} << (8 * bytes - 1);
  const uint64_t below = std::max<uint64_t>((bits & ~sign) >> (precision - 1), 1) - 1;
  const Real size =
      std::ldexp(ulp(0) * ((bits & ~sign) - (below << (precision - 1))), static_cast<int>(below));
  const Real beyond = std::ldexp(2.L, bias);
  return std::copysign(size < beyond    ? size
                       : size == beyond ? INFINITY
                                        : NAN,
                       (bits & sign) != 0 ? -1 : 1);
}

Real odd_fma(Real x, Real y, Real z) {
  const auto towards = [&](int mode) {
    std::fesetround(mode);
    const volatile Real first = x;
    const volatile Real sum = std::fma(first, y, z);
    std::fesetround(FE_TONEAREST);
    return Real{sum};
  };
  const Real low = towards(FE_DOWNWARD);
  const Real high = towards(FE_UPWARD);
  return low == high || std::fmod(low / (high - low), 2) == 0 ? high : low;
}

std::optional<bool> AgainstReference::keeps_denormals(const Format& format) {
  const Module module = load(device, R"(
    __global__ void narrow(float* x) { x[0] *= x[1]; }
    __global__ void wide(double* x) { x[0] *= x[1]; })");
  const auto test = [&]<typename T>(const char* kernel, T least) {
    const Buffer<T> x = device.upload(std::array<T, 2>{least, 0.5});
    queue.launch(module[kernel], {1, 1}, x);
    return queue.read(x)[0] != 0;
  };
  // A half is computed in a float, where it is normal.
  if (format.bias == kHalf.bias) return true;
  // Its arithmetic does, but its functions do not.
  if (format.bytes < 8 && is_described_as("rusticl")) return false;
  if (format.bytes < 8) return test("narrow", std::numeric_limits<float>::min());
  try {
    return test("wide", std::numeric_limits<double>::min());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    return std::nullopt;
  }
}

void AgainstReference::check(Language language, const Format& format,
                             const std::vector<Builtin>& builtins, bool elementary) {
  const std::optional<bool> has_denormals = keeps_denormals(format);
  if (!has_denormals) GTEST_SKIP() << "the device has no doubles";
  const std::vector<Operands> operands = operands_for(format);
  std::vector<uint64_t> words;
  for (const auto& [x, y, z, n] : operands)
    words.insert(words.end(),
                 {format.encode(x), format.encode(y), format.encode(z), static_cast<uint64_t>(n)});
  const Buffer<uint64_t> in = device.upload(words);
  const Buffer<uint64_t> out = device.alloc<uint64_t>(operands.size() * builtins.size());
  const bool is_search = rounds(1) > 1;
  const Module module =
      load(device, source_for(language, format, builtins, elementary || is_search), language);
  // The doubles and Oclgrind run no driver's code, and PoCL takes long for each kernel.
  const bool is_quick =
      backend() == "cpu" || backend() == "vulkan" ||
      (backend() == "opencl" && format.bytes == 4 && !is_described_as("Oclgrind"));
  const bool is_alone = is_search || (elementary && is_quick);
  for (size_t f = 0; f < (is_alone ? builtins.size() : 1); ++f) {
    queue.launch(module[is_alone ? absl::StrCat("k", f) : "all"], {operands.size() / 32, 32}, in,
                 out);
    queue.finish();  // Or they might fuse.
  }
  const std::vector<uint64_t> results = queue.read(out);

  const auto may_flush = [&](Real value) {
    return !*has_denormals && value != 0 && std::fabs(value) < format.least_normal();
  };
  for (size_t f = 0; f < builtins.size(); ++f) {
    int failures = 0;
    for (size_t i = 0; i < operands.size() && failures < 3; ++i) {
      const Operands& given = operands[i];
      const Real got = format.decode(results[i * builtins.size() + f]);
      std::fesetround(builtins[f].mode);
      const Real exact = builtins[f].exact(given);
      std::fesetround(FE_TONEAREST);
      if (is_acceptable(got, builtins[f], given, exact, format) || may_flush(given.x) ||
          may_flush(given.y) || may_flush(given.z) || (may_flush(exact) && got == 0))
        continue;
      ++failures;
      ADD_FAILURE() << std::setprecision(17) << format.name << " " << builtins[f].call << " at "
                    << given.x << ", " << given.y << ", " << given.z << ", " << given.n << " is "
                    << got << ", not " << exact;
    }
  }
}

}  // namespace sarek::test
