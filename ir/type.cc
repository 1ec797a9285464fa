#include "ir/type.h"

#include <utility>

namespace sarek::ir {
namespace {

constexpr std::pair<Type, const char*> kNames[] = {
    {kBool, "bool"},
    {kI8, "i8"},
    {kU8, "u8"},
    {kI16, "i16"},
    {kU16, "u16"},
    {kI32, "i32"},
    {kU32, "u32"},
    {kI64, "i64"},
    {kU64, "u64"},
    {kF16, "f16"},
    {kF32, "f32"},
    {kF64, "f64"},
    {pointer_to(AddressSpace::kGeneric), "ptr"},
    {pointer_to(AddressSpace::kGlobal), "global_ptr"},
    {pointer_to(AddressSpace::kConstant), "constant_ptr"},
    {pointer_to(AddressSpace::kShared), "shared_ptr"},
    {pointer_to(AddressSpace::kPrivate), "private_ptr"},
};

}  // namespace

const char* name_of(Type type) {
  for (const auto& [candidate, name] : kNames) {
    if (candidate == type) return name;
  }
  return "invalid";
}

std::optional<Type> type_named(absl::string_view name) {
  for (const auto& [type, candidate] : kNames) {
    if (candidate == name) return type;
  }
  return std::nullopt;
}

}  // namespace sarek::ir
