// Lowering gives a draft, a kernel that settle_memory() has yet to make valid IR of. In a draft:
//  - Loads and stores may move pointers.
//  - A private array whose element is a pointer holds objects with pointers and numbers, and only
//    ever has each accessed as what it is. In any other array, a number may be a pointer's bytes.
//  - A module's variable is `restrict` if it is a constant: it never changes, and each pointer in
//    it is null or a relocation.
//  - The alignment of an access may be marked as presumed, or as that of a pair.
//  - There may be markers, and pointers that are made by shared_pointer_at().
#pragma once

#include <cstdint>

#include "ir/expr.h"

namespace sarek::ir::frontend {

// A bit of MemoryAttributes::alignment. The rest is that of the pointer's type, which memcpy does
// not demand, and which a pointer to a packed member does not keep.
inline constexpr uint32_t kPresumed = uint32_t{1} << 31;
// Another. The u32 is a half2 or the like, which stays in one register so. In a buffer it becomes
// two accesses, since a view may start at any half.
inline constexpr uint32_t kPair = uint32_t{1} << 30;

// A marker stands for a value that depends on the whole kernel. No pass folds one.
inline Expr marker(const char* name, Type type, Operands operands = {}) {
  return assembly(type, name, std::move(operands));
}
inline bool is_marker(const ExprNode& node, const char* name) {
  return node.kind == ExprKind::kAssembly && *node.text == name;
}
// (handle, field): that ImageField. The address of the texels is a u64.
inline constexpr const char* kImagePart = "image part";
// (pointer, space): whether it points into that AddressSpace. Constants count as global.
inline constexpr const char* kIsInSpace = "is in space";
// The condition of a branch whose first arm is a barrier, and whose second spins until a
// cuda::barrier opens. If the whole group waits together, the two are the same.
inline constexpr const char* kGroupWaits = "the group waits together";
// The condition of the barrier at which a tile of several warps waits. The whole group must.
inline constexpr const char* kTilesWait = "the tiles wait together";

}  // namespace sarek::ir::frontend
