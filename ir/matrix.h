// Cooperative matrices. A warp holds a fragment of one, each lane some elements in a private array.
// Which lane holds which element is the device's choice.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/type.h"

namespace sarek::ir {

enum class Component : uint8_t {
  kHalf,
  kBfloat,
  kTensorFloat,
  kFloat,
  kDouble,
  kSignedByte,
  kByte,
  kInt
};

// A product of M x K and K x N elements.
struct MatrixShape {
  uint8_t m;
  uint8_t n;
  uint8_t k;

  friend bool operator==(MatrixShape, MatrixShape) = default;
};

struct Fragment {
  enum class Role : uint8_t { kA, kB, kAccumulator };

  Role role;
  Component component;
  MatrixShape shape;
  bool is_column_major;  // In memory. A factor keeps the layout that it was loaded with.

  int rows() const { return role == Role::kB ? shape.k : shape.m; }
  int columns() const { return role == Role::kA ? shape.k : shape.n; }
  // Of a lane's array. Factors of halves repeat their elements, as NVIDIA's do.
  int element_count() const;
  Type element() const;
  // Whether CUDA's wmma has it.
  bool is_valid() const;
};

// What a device must offer for a multiply-add.
struct MatrixConfiguration {
  MatrixShape shape;
  Component factors;
  Component addend;
  Component result;
  bool saturates = false;

  bool is_valid() const;
  // "16x16x16 f16 x f16 + f32 -> f32"
  std::string describe() const;

  friend bool operator==(const MatrixConfiguration&, const MatrixConfiguration&) = default;
};

std::vector<MatrixConfiguration> all_matrix_configurations();

const char* name_of(Component component);
const char* name_of(Fragment::Role role);
std::optional<Component> component_named(absl::string_view name);
std::optional<Fragment::Role> role_named(absl::string_view name);

}  // namespace sarek::ir
