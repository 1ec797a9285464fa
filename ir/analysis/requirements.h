// What a kernel asks of a device and of its compiler. Each question is a client of the one fold,
// and takes a kernel, a body, a statement or an expression.
//
// Native code is opaque. It counts as having atomics, remainders and every named intrinsic, since
// it may refer to a helper for them. It does not count for a width, a float64 intrinsic or a
// non-finite constant, since it carries its own pragmas and literals.
#pragma once

#include <array>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "ir/fold.h"

namespace sarek::ir {

// Numbers that not every device has. Adding one takes an enumerator and a row in each switch.
enum class Width : uint8_t { kFloat64, kFloat16, kInt64 };
inline constexpr std::array kAllWidths = {Width::kFloat64, Width::kFloat16, Width::kInt64};

const char* name_of(Width width);
bool has_width(Type type, Width width);

// The name of an operation or a math function. Null for other nodes.
const char* intrinsic_name(const ExprNode& node);

template <typename Node>
bool has_native_code(const Node& root) {
  return any_of<NativeCode>(root, [](const NativeCode& /*code*/) { return true; });
}

// In a declaration, which covers pointees and arrays' elements, or in a value. The global id alone
// does not count: narrowed, it needs no wide arithmetic.
template <typename Node>
bool uses(const Node& root, Width width) {
  return fold(root, false,
              Overloaded{[&](bool& found, Type declared) { found |= has_width(declared, width); },
                         [&](bool& found, const ExprNode& node) {
                           found |= node.kind != ExprKind::kPosition && has_width(node.type, width);
                         }});
}

template <typename Node>
bool uses_atomics(const Node& root) {
  return has_native_code(root) || contains<Atomic>(root);
}

// By its name in the IR, at any type.
template <typename Node>
bool uses_intrinsic(const Node& root, absl::string_view name) {
  return has_native_code(root) || any_of<ExprNode>(root, [&](const ExprNode& node) {
           const char* own = intrinsic_name(node);
           return own != nullptr && name == own;
         });
}

template <typename Node>
bool uses_remainder(const Node& root) {
  return uses_intrinsic(root, name_of(Op::kRem));
}

template <typename Node>
bool uses_copysign(const Node& root) {
  return uses_intrinsic(root, name_of(Op::kCopySign));
}

template <typename Node>
std::set<Math> float64_intrinsics(const Node& root) {
  return fold(root, std::set<Math>{}, [](std::set<Math>& found, const ExprNode& node) {
    if (node.kind == ExprKind::kMath && node.type == kF64) found.insert(node.math());
  });
}

template <typename Node>
bool uses_nonfinite_float64(const Node& root) {
  return any_of<ExprNode>(root, [](const ExprNode& node) {
    return node.is_constant() && node.type == kF64 && !std::isfinite(to_double(kF64, node.bits()));
  });
}

// Whether a buffer is read or written `size` bytes at a time. A misaligned access counts as bytes.
bool accesses_buffers_by(const Kernel& kernel, int size);
bool uses_64_bit_atomics(const Kernel& kernel);

// What the start of the dynamic shared memory must be a multiple of. At least 16.
uint32_t dynamic_memory_alignment(const Kernel& kernel);

template <typename Node>
bool uses_assembly(const Node& root) {
  return any_of<ExprNode>(root,
                          [](const ExprNode& node) { return node.kind == ExprKind::kAssembly; });
}

// The distinct ones, in program order. Only a multiply-add asks for one.
std::vector<MatrixConfiguration> matrix_configurations(const Kernel& kernel);

// Such as "float64, atomics, float64 exp", for people. Empty if the kernel needs nothing.
std::string describe_requirements(const Kernel& kernel);

}  // namespace sarek::ir
