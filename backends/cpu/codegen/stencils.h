// Two passes over LLVM's IR, for the many accesses that a stencil makes close to each other.
#pragma once

namespace llvm {
class Function;
}

namespace sarek::backends::cpu {

// Metadata for an address that is a buffer's start plus a signed 32-bit index.
inline constexpr const char* kIndexFromStart = "sarek.index";

// Spells such addresses as an earlier one plus a distance that a loop need not compute.
void share_addresses(llvm::Function& function);

// Where the same is computed of a[i - 1], a[i] and a[i + 1], shuffles the outer results together.
void share_neighbours(llvm::Function& function);

}  // namespace sarek::backends::cpu
