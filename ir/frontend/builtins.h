// The meaning of CUDA's and OpenCL's built-in functions.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "ir/frontend/builder.h"
#include "ir/frontend/fast_math.h"

namespace sarek::ir::frontend {

// Each of these emits a call and gives its value. They give nothing for a function that they lack.
// Arguments are cheap to repeat, and converted as the chosen overload wants them.

struct VectorCall {
  std::string name;
  std::vector<Operands> arguments;  // A scalar is a vector of one.
  Type result;                      // Of a component.
  size_t count;                     // Of those. 0 for void.
  // What the first pointer points to.
  std::optional<Type> pointee = std::nullopt;
  int64_t pointee_bytes = 0;
  bool points_to_shared = false;
  FastMath fast_math = {};
  std::optional<ImageArgument> image = std::nullopt;  // The first of OpenCL's.
};

// Calls a function of library.h. The value is null for void.
using Library = absl::FunctionRef<std::optional<Expr>(const std::string&, const Operands&)>;

std::optional<Operands> lower_builtin(const VectorCall& call, Builder& builder, Library library);

// OpenCL's images, and what the built-in headers make CUDA's textures of.
std::optional<Operands> lower_image_builtin(const VectorCall& call, Builder& builder);

struct BuiltinCall {
  absl::string_view name;
  Operands arguments;
  Type result;  // Meaningless for a void function.
  FastMath fast_math = {};
};

// The caller converts these values to the result type. They are null for void.
std::optional<Expr> lower_numeric_builtin(const BuiltinCall& call, Builder& builder,
                                          Library library);
// CUDA's SIMD intrinsics, and the packed operations that the built-in headers name.
std::optional<Expr> lower_packed_builtin(const BuiltinCall& call, Builder& builder);
// Ids, barriers, atomics, warps and matrices.
std::optional<Expr> lower_thread_builtin(const BuiltinCall& call, Builder& builder);

// To a float, as a suffix such as "_rtz" says.
Expr rounded(Type to, const Expr& value, absl::string_view suffix, Builder& builder);

inline Expr clamped(const Expr& value, const Expr& low, const Expr& high) {
  return binary(Op::kMin, binary(Op::kMax, value, low), high);
}
inline Expr is_infinite(const Expr& x) {
  return binary(Op::kEq, unary(Op::kAbs, x), float_constant(x->type, HUGE_VAL));
}

template <typename Value, size_t kCount>
std::optional<Value> find(const std::pair<const char*, Value> (&table)[kCount],
                          absl::string_view name) {
  for (const auto& [candidate, value] : table) {
    if (candidate == name) return value;
  }
  return std::nullopt;
}

}  // namespace sarek::ir::frontend
