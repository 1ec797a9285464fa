// The state spaces of one launch. A global or constant address is the host's. The other spaces
// have addresses of 32 bits, and each a window among the generic ones.
#pragma once

#include <array>
#include <map>

#include "tests/doubles/ptx/machine.h"
#include "tests/doubles/ptx/syntax.h"

namespace sarek::doubles::ptx {

// Shared variables start here, so that a null pointer misses them.
inline constexpr unsigned kSharedStart = 1024;

// No process has addresses that high.
constexpr Bits window_of(Space space) {
  const bool has_one =
      space == Space::kShared || space == Space::kLocal || space == Space::kParameter;
  return has_one ? Bits{0x7000 + static_cast<unsigned>(space)} << 48 : 0;
}

// Constant memory counts as global.
constexpr Space space_of(Bits generic) {
  for (const Space space : {Space::kShared, Space::kLocal, Space::kParameter}) {
    if (generic >> 32 == window_of(space) >> 32) return space;
  }
  return Space::kGlobal;
}

struct Address {
  Bits generic(const Thread& thread) const { return thread.get(operand) + window; }

  Space space;  // That the instruction names.
  Operand operand;
  Bits window;
};

enum class Use { kRead, kReadIncoherently, kWrite };

class Memory {
 public:
  Memory(const Module& module, const Kernel& kernel, const Grid& grid);

  // Throws Violation unless the thread may use those bytes so. They must be aligned to their count.
  char* locate(Thread& thread, Space space, Bits generic, unsigned bytes, Use use);

  // What the driver gives a cooperative launch for its barriers, and otherwise 0.
  Bits workspace() const;

 private:
  struct Region {
    std::span<char> bytes;
    bool is_constant = false;
    std::vector<bool> written = {};
  };

  Region* region_at(const char* address);
  char* locate_global(Space space, Bits address, unsigned bytes, Use use);

  const Module& module_;
  const Kernel& kernel_;
  const Grid& grid_;
  std::vector<char> arguments_;
  alignas(8) std::array<char, 8> workspace_ = {};
  std::map<const char*, Region, std::greater<>> regions_;  // Those that have been used.
};

inline char* locate(Thread& thread, const Address& address, unsigned bytes, Use use) {
  return thread.memory->locate(thread, address.space, address.generic(thread), bytes, use);
}

Bits load_bits(const char* from, unsigned bytes);
void store_bits(char* to, unsigned bytes, Bits value);

}  // namespace sarek::doubles::ptx
