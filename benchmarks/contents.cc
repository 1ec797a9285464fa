#include "benchmarks/contents.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/cli/failure.h"

namespace sarek::benchmarks {
namespace {

template <typename T>
double error_as(const cli::Bytes& got, const cli::Bytes& wanted) {
  double largest = 0;
  double worst = 0;
  for (size_t at = 0; at < got.size(); at += sizeof(T)) {
    T own;
    T other;
    std::memcpy(&own, &got[at], sizeof(T));
    std::memcpy(&other, &wanted[at], sizeof(T));
    const double difference = std::fabs(static_cast<double>(own) - static_cast<double>(other));
    if (!std::isfinite(difference)) return INFINITY;
    largest = std::max(largest, std::fabs(static_cast<double>(other)));
    worst = std::max(worst, difference);
  }
  return worst == 0 ? 0 : worst / largest;
}

template <typename Signed>
double integer_error(bool is_signed, const cli::Bytes& got, const cli::Bytes& wanted) {
  return is_signed ? error_as<Signed>(got, wanted)
                   : error_as<std::make_unsigned_t<Signed>>(got, wanted);
}

}  // namespace

Contents read_all(const cli::ProgramRun& run, Queue& queue) {
  Contents all;
  run.for_each_output(
      queue, [&](const auto& spec, cli::Bytes bytes) { all[spec.name] = std::move(bytes); });
  return all;
}

const cli::Program::BufferSpec& spec_of(const cli::Program& program, const std::string& name) {
  const auto spec = std::ranges::find(program.buffers, name, &cli::Program::BufferSpec::name);
  if (spec == program.buffers.end()) cli::fail(program.path.string(), " has no buffer ", name);
  return *spec;
}

double relative_error(cli::ElementType type, const cli::Bytes& got, const cli::Bytes& wanted) {
  if (got.size() != wanted.size()) return INFINITY;
  if (type.kind == 'f') {
    if (type.size == 2) return error_as<_Float16>(got, wanted);
    return type.size == 4 ? error_as<float>(got, wanted) : error_as<double>(got, wanted);
  }
  const bool is_signed = type.kind == 'i';
  if (type.size == 1) return integer_error<int8_t>(is_signed, got, wanted);
  if (type.size == 2) return integer_error<int16_t>(is_signed, got, wanted);
  return type.size == 4 ? integer_error<int32_t>(is_signed, got, wanted)
                        : integer_error<int64_t>(is_signed, got, wanted);
}

}  // namespace sarek::benchmarks
