#include "ir/matrix.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ir/operations.h"

namespace sarek::ir {
namespace {

struct ComponentRow {
  const char* name;
  Type element;
};

// Both are in the order of their enumerations.
constexpr ComponentRow kComponents[] = {{"f16", kF16}, {"bf16", kU16}, {"tf32", kF32},
                                        {"f32", kF32}, {"f64", kF64},  {"i8", kI8},
                                        {"u8", kU8},   {"i32", kI32}};
constexpr const char* kRoles[] = {"a", "b", "accumulator"};

bool has_shape(Component factors, MatrixShape shape) {
  if (factors == Component::kTensorFloat) return shape == MatrixShape{16, 16, 8};
  if (factors == Component::kDouble) return shape == MatrixShape{8, 8, 4};
  return factors != Component::kFloat && factors != Component::kInt && shape.k == 16 &&
         shape.m * shape.n == 256 && shape.m >= 8 && shape.n >= 8;
}

bool accumulates_in(Component factors, Component sum) {
  if (factors == Component::kSignedByte || factors == Component::kByte)
    return sum == Component::kInt;
  if (factors == Component::kDouble) return sum == Component::kDouble;
  return sum == Component::kFloat || (factors == Component::kHalf && sum == Component::kHalf);
}

}  // namespace

int Fragment::element_count() const {
  if (role != Role::kAccumulator && component == Component::kHalf) return 16;
  return rows() * columns() / static_cast<int>(kWarpSize);
}

Type Fragment::element() const { return kComponents[static_cast<int>(component)].element; }

bool Fragment::is_valid() const {
  if (role != Role::kAccumulator) return has_shape(component, shape);
  return std::ranges::any_of(
      std::initializer_list<Component>{Component::kHalf, Component::kTensorFloat,
                                       Component::kDouble, Component::kSignedByte},
      [&](Component factors) {
        return has_shape(factors, shape) && accumulates_in(factors, component);
      });
}

bool MatrixConfiguration::is_valid() const {
  return has_shape(factors, shape) && accumulates_in(factors, addend) &&
         accumulates_in(factors, result) && (!saturates || result == Component::kInt);
}

std::string MatrixConfiguration::describe() const {
  return absl::StrCat(shape.m, "x", shape.n, "x", shape.k, " ", name_of(factors), " x ",
                      name_of(factors), " + ", name_of(addend), " -> ", name_of(result),
                      saturates ? ", saturating" : "");
}

std::vector<MatrixConfiguration> all_matrix_configurations() {
  std::vector<MatrixConfiguration> all;
  constexpr size_t kCount = std::size(kComponents);
  for (const MatrixShape shape :
       {MatrixShape{16, 16, 16}, {32, 8, 16}, {8, 32, 16}, {16, 16, 8}, {8, 8, 4}}) {
    for (size_t i = 0; i < kCount * kCount * kCount * 2; ++i) {
      const auto digit = [&](size_t weight) {
        return static_cast<Component>(i / 2 / weight % kCount);
      };
      const MatrixConfiguration candidate{shape, digit(kCount * kCount), digit(kCount), digit(1),
                                          i % 2 != 0};
      if (candidate.is_valid()) all.push_back(candidate);
    }
  }
  return all;
}

const char* name_of(Component component) { return kComponents[static_cast<int>(component)].name; }
const char* name_of(Fragment::Role role) { return kRoles[static_cast<int>(role)]; }

std::optional<Component> component_named(absl::string_view name) {
  const auto* row = std::ranges::find(kComponents, name, &ComponentRow::name);
  if (row == std::end(kComponents)) return std::nullopt;
  return static_cast<Component>(row - kComponents);
}

std::optional<Fragment::Role> role_named(absl::string_view name) {
  const auto* row = std::ranges::find(kRoles, name);
  if (row == std::end(kRoles)) return std::nullopt;
  return static_cast<Fragment::Role>(row - kRoles);
}

}  // namespace sarek::ir
