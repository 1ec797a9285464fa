// The addresses that a module's variable starts with. They are known only once the runtime has
// allocated the variables, so `contents` has zeros in their places, and a table of them after all
// of the variable's bytes. A kernel that has the variable as a parameter also has each target.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel.h"

namespace sarek::ir {

// The 8 bytes at `offset` start as the address of the variable `target`, plus `addend` bytes.
struct Relocation {
  uint64_t offset;
  std::string target;
  int64_t addend;
};

// The size of the largest variable that may have any.
inline constexpr uint64_t kMaxRelocatedBytes = uint64_t{16} << 20;

// The variable's own bytes must be final.
inline void add_relocation(ModuleVariable& variable, const Relocation& relocation) {
  if (variable.contents.size() < variable.bytes) variable.contents.resize(variable.bytes);
  const uint64_t head[] = {relocation.offset, static_cast<uint64_t>(relocation.addend),
                           relocation.target.size()};
  variable.contents.append(reinterpret_cast<const char*>(head), sizeof head);
  variable.contents += relocation.target;
}

// The contents without the table. Zeros follow them.
inline std::string initial_bytes(const ModuleVariable& variable) {
  return variable.contents.substr(0, variable.bytes);
}

inline std::vector<Relocation> relocations_of(const ModuleVariable& variable) {
  std::vector<Relocation> all;
  std::string_view table = variable.contents;
  table.remove_prefix(std::min<uint64_t>(variable.bytes, table.size()));
  for (uint64_t head[3]; table.size() >= sizeof head;) {
    std::memcpy(head, table.data(), sizeof head);
    all.push_back(
        {head[0], std::string(table.substr(sizeof head, head[2])), static_cast<int64_t>(head[1])});
    table.remove_prefix(sizeof head + all.back().target.size());
  }
  return all;
}

}  // namespace sarek::ir
