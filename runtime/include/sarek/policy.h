// What fusion is allowed to do, and what it decided. docs/policy.md explains both.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "sarek/error.h"

namespace sarek {

// When a * b + c becomes one fused multiply-add.
enum class Contraction {
  kSource,  // Within one source expression, and nowhere else.
  kOff,     // Only where the source calls fma.
  kDriver,  // As the device's compiler pleases. The CPU and the interpreter then never do.
};

// A way in which a program can let fused results differ from unfused ones.
enum class Deviation { kCrossKernelContraction };

// Grants a deviation to every kernel of the process, for good. Decisions quote the reason; a blank
// one throws kInvalidArgument. Thread-safe.
SAREK_API void grant(Deviation deviation, std::string_view reason);

// Switches fusion off for all devices of a back end, such as "cpu". Switching it on only undoes
// that. Throws kNotFound for an unknown back end. Thread-safe.
SAREK_API void set_fusion_enabled(std::string_view backend, bool enabled);

// Whether some launches were fused, by which rule, and why. The texts are for people to read.
struct SAREK_API Decision {
  std::vector<std::string> kernels;  // In launch order.
  bool fused = false;
  std::string rule;
  std::string reason;       // One sentence.
  std::string remedy = {};  // One more, if a change to the program could let them fuse.
  std::string detail = {};  // What each rule made of a refused pair.

  // The line that SAREK_EXPLAIN=1 prints.
  std::string to_string() const;

  // A structured binding has the first four members.
  template <std::size_t kIndex>
  auto& get() {
    return std::get<kIndex>(std::tie(kernels, fused, rule, reason));
  }
  template <std::size_t kIndex>
  const auto& get() const {
    return std::get<kIndex>(std::tie(kernels, fused, rule, reason));
  }
};

}  // namespace sarek

template <>
struct std::tuple_size<sarek::Decision> : std::integral_constant<std::size_t, 4> {};
template <std::size_t kIndex>
struct std::tuple_element<kIndex, sarek::Decision>
    : std::tuple_element<kIndex,
                         std::tuple<std::vector<std::string>, bool, std::string, std::string>> {};
