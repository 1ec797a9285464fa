#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "sarek/error.h"

namespace sarek {

// An element type with the layout of CUDA's __nv_bfloat16: the upper half of a float. A buffer of
// them binds to a pointer to those or to 16-bit integers, and not to one to halves or floats.
struct bfloat16 {  // NOLINT(readability-identifier-naming): it is spelt as a built-in type is.
  bfloat16() = default;
  // Rounds to the nearest, with ties to even. A NaN stays one.
  constexpr explicit bfloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (wide & 0x7fffffff) > 0x7f800000;
    bits = static_cast<std::uint16_t>(
        (is_nan ? wide | 0x400000 : wide + 0x7fff + (wide >> 16 & 1)) >> 16);
  }
  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

  std::uint16_t bits;
};

namespace detail {

struct Access;  // How the implementation reaches into handles.
struct BufferOwner;

// What a launch compares with the type that a pointer parameter points to.
struct Element {
  enum class Kind : std::uint8_t { kOther, kInteger, kFloat, kBfloat };

  Kind kind = Kind::kOther;
  std::size_t size = 1;

  template <typename T>
  static constexpr Element of() {
    if (std::is_same_v<std::remove_cv_t<T>, bfloat16>) return {Kind::kBfloat, sizeof(T)};
    if (std::is_floating_point_v<T>) return {Kind::kFloat, sizeof(T)};
    return {std::is_integral_v<T> ? Kind::kInteger : Kind::kOther, sizeof(T)};
  }
};

}  // namespace detail

// Where a buffer's memory lies.
enum class Placement {
  kDevice,
  // It has an address from the start, by which raw arguments can name it. Stores that nobody can
  // see are still left out. On "opencl" a kernel cannot follow that address out of memory.
  kFixedAddress,
  // The host may also use it in place, whenever no command does. No store to it is left out.
  kHostVisible,
};

// A range of device memory, of any element type. Copies and views share the memory, and may be
// used from any thread. It is released when the last of them is gone and no launch needs it.
class SAREK_API AnyBuffer {
 public:
  std::size_t size_bytes() const { return size_bytes_; }

  // Memory gets storage at its first real use. A temporary that fusion removes never does.
  bool has_storage() const;

  // Of its first byte, if its memory has a fixed address or was adopted by one. Otherwise 0.
  std::uint64_t address() const;
  // The same for the host. Null unless its memory is host-visible.
  void* host_pointer() const;

 protected:
  AnyBuffer() = default;

  // Counted in this buffer's elements.
  AnyBuffer slice(std::size_t offset, std::size_t count) const;
  AnyBuffer retyped(detail::Element element, std::size_t alignment) const;

 private:
  friend struct detail::Access;

  std::shared_ptr<detail::BufferOwner> owner_;
  std::size_t offset_bytes_ = 0;
  std::size_t size_bytes_ = 0;
  detail::Element element_;
};

template <typename T>
class Buffer : public AnyBuffer {
  static_assert(std::is_trivially_copyable_v<T>, "a buffer's elements are copied as bytes");

 public:
  // Refers to no memory. Assigning one to a buffer releases that.
  Buffer() = default;

  std::size_t size() const { return size_bytes() / sizeof(T); }

  // A kernel that is given a view must stay within it.
  Buffer view(std::size_t offset, std::size_t count) const { return Buffer(slice(offset, count)); }
  Buffer view(std::size_t offset) const {
    return view(offset, offset < size() ? size() - offset : 0);
  }

  // The same bytes as other elements. A Buffer<std::byte> binds to a pointer of any type.
  template <typename U>
  Buffer<U> as() const {
    return Buffer<U>(retyped(detail::Element::of<U>(), alignof(U)));
  }

 private:
  friend class Device;
  friend struct detail::Access;
  template <typename U>
  friend class Buffer;

  explicit Buffer(AnyBuffer any) : AnyBuffer(std::move(any)) {}
};

// Host memory that its device can copy to and from while the host goes on. Copies share it, and a
// transfer keeps it alive. It converts to a std::span.
template <typename T>
class PinnedBuffer {
  static_assert(std::is_trivially_copyable_v<T>, "a buffer's elements are copied as bytes");

 public:
  PinnedBuffer() = default;

  T* data() const { return static_cast<T*>(bytes_.get()); }
  std::size_t size() const { return bytes_ ? size_ : 0; }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  friend class Device;
  PinnedBuffer(std::shared_ptr<void> bytes, std::size_t size)
      : bytes_(std::move(bytes)), size_(size) {}

  std::shared_ptr<void> bytes_;
  std::size_t size_ = 0;
};

}  // namespace sarek
