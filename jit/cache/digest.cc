#include "jit/cache/digest.h"

#include <elf.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "llvm-c/blake3.h"

namespace sarek::jit {
namespace {

std::string build_id_in(const char* notes, size_t size, size_t alignment) {
  const auto aligned = [&](size_t at) { return (at + alignment - 1) / alignment * alignment; };
  ElfW(Nhdr) note{};
  for (size_t at = 0; at + sizeof(note) <= size;) {
    std::memcpy(&note, notes + at, sizeof(note));
    const size_t contents = aligned(at + sizeof(note) + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) return {notes + contents, note.n_descsz};
    at = aligned(contents + note.n_descsz);
  }
  return "";
}

// Stops at the library or program that holds this function.
int find_build_id(dl_phdr_info* object, size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto here = reinterpret_cast<uintptr_t>(&find_build_id) - object->dlpi_addr;
  if (std::ranges::none_of(segments, [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
      })) {
    return 0;
  }
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    *static_cast<std::string*>(result) +=
        build_id_in(std::bit_cast<const char*>(object->dlpi_addr + segment.p_vaddr),
                    segment.p_memsz, std::max<size_t>(segment.p_align, 4));
  }
  return 1;
}

}  // namespace

std::string digest_of(std::initializer_list<absl::string_view> pieces) {
  llvm_blake3_hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  for (const absl::string_view piece : pieces) {
    const uint64_t size = piece.size();
    llvm_blake3_hasher_update(&hasher, &size, sizeof(size));
    llvm_blake3_hasher_update(&hasher, piece.data(), size);
  }
  std::string bytes(kDigestLength / 2, 0);
  llvm_blake3_hasher_finalize(&hasher, reinterpret_cast<uint8_t*>(bytes.data()), bytes.size());
  return absl::BytesToHexString(bytes);
}

const std::string& build_id() {
  static const std::string* const id = [] {
    auto* found = new std::string;
    dl_iterate_phdr(find_build_id, found);
    return found;
  }();
  return *id;
}

}  // namespace sarek::jit
