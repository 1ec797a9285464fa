// Which parameters and arrays a pointer may point into.
#pragma once

#include <compare>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/kernel.h"

namespace sarek::ir {

struct Base {
  bool is_array;  // Otherwise a parameter.
  uint32_t id;

  friend auto operator<=>(const Base&, const Base&) = default;
};

struct Provenance {
  absl::InlinedVector<Base, 2> bases;
  bool may_be_null = false;
  bool may_be_unknown = false;  // Made from an integer. It may point into any buffer.

  // The pointer is its one base plus an offset.
  bool is_single() const { return bases.size() == 1 && !may_be_null && !may_be_unknown; }
};

class ProvenanceAnalysis {
 public:
  explicit ProvenanceAnalysis(const Kernel& kernel);

  Provenance of(const Expr& pointer) const;

 private:
  std::vector<Provenance> variables_;
};

// By parameter: whether its address may be stored, so that later kernels can find it.
std::vector<bool> find_escaping_parameters(const Kernel& kernel);

}  // namespace sarek::ir
