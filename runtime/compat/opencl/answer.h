// The last three arguments of every clGet...Info.
#pragma once

#include <cstring>
#include <ranges>
#include <string>
#include <type_traits>

#include "runtime/compat/opencl/errors.h"

namespace sarek::opencl {

struct Answer {
  void bytes(const void* data, size_t count) const {
    if (to != nullptr && room < count)
      fail(CL_INVALID_VALUE, "the answer has ", count, " bytes, and there is room for ", room);
    if (to != nullptr && count != 0) std::memcpy(to, data, count);
    if (size != nullptr) *size = count;
  }
  // The specification gives each answer's type, so it is always spelt out.
  template <typename T>
  void value(std::type_identity_t<T> given) const {
    bytes(static_cast<const void*>(&given), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  }
  void text(const std::string& given) const { bytes(given.c_str(), given.size() + 1); }
  void list(const std::ranges::contiguous_range auto& given) const {
    bytes(static_cast<const void*>(given.data()),
          given.size() * sizeof(given[0]));  // NOLINT(bugprone-sizeof-expression)
  }

  size_t room;
  void* to;
  size_t* size;
};

[[noreturn]] inline void refuse_query(cl_uint name) {
  fail(CL_INVALID_VALUE, "there is no such query as 0x", absl::Hex(name));
}

}  // namespace sarek::opencl
