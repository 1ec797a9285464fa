// The types of IR values.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace sarek::ir {

// Holds every 64-bit value of either sign, and sums and products of two of them.
__extension__ using Wide = __int128;

constexpr Wide magnitude(Wide value) { return value < 0 ? -value : value; }

// Both ends are included.
struct Range {
  Wide low;
  Wide high;
};

enum class TypeKind : uint8_t {
  kBool,
  kI8,
  kU8,
  kI16,
  kU16,
  kI32,
  kU32,
  kI64,
  kU64,
  kF16,  // For storage only: arithmetic converts to f32 and back.
  kF32,
  kF64,
  kPointer,  // Untyped: each access says what it reads or writes.
};

enum class AddressSpace : uint8_t { kGeneric, kGlobal, kConstant, kShared, kPrivate };

struct Type {
  TypeKind kind = TypeKind::kBool;
  AddressSpace space = AddressSpace::kGeneric;  // Of a pointer.

  constexpr bool is_bool() const { return kind == TypeKind::kBool; }
  constexpr bool is_integer() const { return kind >= TypeKind::kI8 && kind <= TypeKind::kU64; }
  constexpr bool is_float() const { return kind >= TypeKind::kF16 && kind <= TypeKind::kF64; }
  constexpr bool is_pointer() const { return kind == TypeKind::kPointer; }
  constexpr bool is_number() const { return is_integer() || is_float(); }
  constexpr bool is_signed() const {
    return kind == TypeKind::kI8 || kind == TypeKind::kI16 || kind == TypeKind::kI32 ||
           kind == TypeKind::kI64;
  }

  constexpr int size() const {
    switch (kind) {
      case TypeKind::kBool:
      case TypeKind::kI8:
      case TypeKind::kU8: return 1;
      case TypeKind::kI16:
      case TypeKind::kU16:
      case TypeKind::kF16: return 2;
      case TypeKind::kI32:
      case TypeKind::kU32:
      case TypeKind::kF32: return 4;
      case TypeKind::kI64:
      case TypeKind::kU64:
      case TypeKind::kF64:
      case TypeKind::kPointer: return 8;
    }
    return 0;
  }
  constexpr int bits() const { return is_bool() ? 1 : 8 * size(); }

  // The range of a bool, an integer or an address.
  constexpr Wide min() const { return is_signed() ? -(Wide{1} << (bits() - 1)) : 0; }
  constexpr Wide max() const { return (Wide{1} << (bits() - (is_signed() ? 1 : 0))) - 1; }

  friend constexpr bool operator==(Type, Type) = default;
};

inline constexpr Type kBool{TypeKind::kBool};
inline constexpr Type kI8{TypeKind::kI8};
inline constexpr Type kU8{TypeKind::kU8};
inline constexpr Type kI16{TypeKind::kI16};
inline constexpr Type kU16{TypeKind::kU16};
inline constexpr Type kI32{TypeKind::kI32};
inline constexpr Type kU32{TypeKind::kU32};
inline constexpr Type kI64{TypeKind::kI64};
inline constexpr Type kU64{TypeKind::kU64};
inline constexpr Type kF16{TypeKind::kF16};
inline constexpr Type kF32{TypeKind::kF32};
inline constexpr Type kF64{TypeKind::kF64};

constexpr Type pointer_to(AddressSpace space) { return {TypeKind::kPointer, space}; }

// `size` is 1, 2, 4 or 8.
constexpr Type integer_type(int size, bool is_signed) {
  if (size == 1) return is_signed ? kI8 : kU8;
  if (size == 2) return is_signed ? kI16 : kU16;
  if (size == 4) return is_signed ? kI32 : kU32;
  return is_signed ? kI64 : kU64;
}

const char* name_of(Type type);
std::optional<Type> type_named(absl::string_view name);

}  // namespace sarek::ir
