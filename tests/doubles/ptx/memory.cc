#include "tests/doubles/ptx/memory.h"

#include <algorithm>
#include <cstring>
#include <sstream>

namespace sarek::doubles::ptx {
namespace {

[[noreturn]] void refuse_access(Bits address, unsigned bytes, const char* why) {
  std::ostringstream text;
  text << "the access of " << bytes << " bytes at 0x" << std::hex << address << " " << why;
  throw Violation(text.str());
}

bool holds(std::span<const char> bytes, const char* address) {
  return std::bit_cast<Bits>(address) - std::bit_cast<Bits>(bytes.data()) < bytes.size();
}

}  // namespace

Memory::Memory(const Module& module, const Kernel& kernel, const Grid& grid)
    : module_(module),
      kernel_(kernel),
      grid_(grid),
      arguments_(grid.arguments.begin(), grid.arguments.end()) {
  for (const auto& [name, variable] : module.variables)
    regions_[variable.bytes.data()] = {variable.bytes, variable.is_constant};
  regions_[workspace_.data()] = {workspace_};
}

Bits Memory::workspace() const {
  return grid_.is_cooperative ? std::bit_cast<Bits>(workspace_.data()) : 0;
}

Memory::Region* Memory::region_at(const char* address) {
  const auto known = regions_.lower_bound(address);
  if (known != regions_.end() && holds(known->second.bytes, address)) return &known->second;
  const std::span<char> found = grid_.find_memory(address);
  return holds(found, address) ? &(regions_[found.data()] = {found}) : nullptr;
}

char* Memory::locate_global(Space space, Bits address, unsigned bytes, Use use) {
  char* const first = std::bit_cast<char*>(address);
  Region* const region = region_at(first);
  if (region == nullptr || !holds(region->bytes, first + bytes - 1))
    refuse_access(address, bytes, "is outside all device memory");
  if (space != Space::kGeneric && region->is_constant != (space == Space::kConstant))
    refuse_access(address, bytes, "is in another space than the instruction's");
  if (use == Use::kWrite && region->is_constant)
    refuse_access(address, bytes, "writes constant memory");

  const size_t offset = first - region->bytes.data();
  std::vector<bool>& written = region->written;
  if (use == Use::kWrite && module_.has_incoherent_loads) {
    if (written.size() < offset + bytes) written.resize(offset + bytes);
    std::fill_n(written.begin() + offset, bytes, true);
  } else if (use == Use::kReadIncoherently) {
    for (size_t at = offset; at < std::min(offset + bytes, written.size()); ++at) {
      if (written[at]) refuse_access(address, bytes, "may miss what this launch has written there");
    }
  }
  return first;
}

char* Memory::locate(Thread& thread, Space space, Bits generic, unsigned bytes, Use use) {
  if ((generic & (bytes - 1)) != 0) refuse_access(generic, bytes, "is misaligned");
  if (space == Space::kGlobal || space == Space::kConstant)
    return locate_global(space, generic, bytes, use);
  const Space actual = space_of(generic);
  const Bits offset = generic & low_bits(32);
  const auto lies_in = [&](size_t start, size_t end) {
    return offset >= start && offset + bytes <= end;
  };
  if (actual == Space::kShared) {
    if (!lies_in(kSharedStart, kSharedStart + kernel_.shared_bytes) &&
        !lies_in(kernel_.dynamic_start, thread.shared.size()))
      refuse_access(offset, bytes, "is outside shared memory");
    return &thread.shared[offset];
  }
  if (actual == Space::kLocal) {
    if (!lies_in(0, thread.stack.local.size()))
      refuse_access(offset, bytes, "is outside local memory");
    return &thread.stack.local[offset];
  }
  if (actual == Space::kParameter) {
    if (!lies_in(0, arguments_.size())) refuse_access(offset, bytes, "is outside the parameters");
    if (use == Use::kWrite) refuse_access(offset, bytes, "writes a kernel's parameter");
    return &arguments_[offset];
  }
  return locate_global(space, generic, bytes, use);
}

static_assert(std::endian::native == std::endian::little);

// With a constant size, each copy is one instruction.
Bits load_bits(const char* from, unsigned bytes) {
  Bits value = 0;
  switch (bytes) {
    case 1: std::memcpy(&value, from, 1); break;
    case 2: std::memcpy(&value, from, 2); break;
    case 4: std::memcpy(&value, from, 4); break;
    default: std::memcpy(&value, from, 8);
  }
  return value;
}

void store_bits(char* to, unsigned bytes, Bits value) {
  switch (bytes) {
    case 1: std::memcpy(to, &value, 1); break;
    case 2: std::memcpy(to, &value, 2); break;
    case 4: std::memcpy(to, &value, 4); break;
    default: std::memcpy(to, &value, 8);
  }
}

}  // namespace sarek::doubles::ptx
