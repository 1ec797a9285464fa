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

// The same for IEEE's half, which binds to a pointer to CUDA's __half, to OpenCL's half or to
// 16-bit integers. It only holds the bits.
struct float16 {  // NOLINT(readability-identifier-naming): likewise.
  std::uint16_t bits;
};

namespace detail {

struct Access;  // How the implementation reaches into handles.
struct BufferOwner;

// What a launch compares with the type that a pointer parameter points to.
struct Element {
  enum class Kind : std::uint8_t { kOther, kInteger, kFloat, kBfloat, kHalf };

  Kind kind = Kind::kOther;
  std::size_t size = 1;

  template <typename T>
  static constexpr Element of() {
    if (std::is_same_v<std::remove_cv_t<T>, bfloat16>) return {Kind::kBfloat, sizeof(T)};
    if (std::is_same_v<std::remove_cv_t<T>, float16>) return {Kind::kHalf, sizeof(T)};
    if (std::is_floating_point_v<T>) return {Kind::kFloat, sizeof(T)};
    return {std::is_integral_v<T> ? Kind::kInteger : Kind::kOther, sizeof(T)};
  }
};

}  // namespace detail

// Where a buffer's memory lies.
enum class Placement {
  kDevice,  // The buffer has no address that the program can use.
  // The buffer has an address from the start, by which Raw arguments can name it. Stores that
  // nobody can see are still removed. On "opencl" a kernel cannot follow that address out of
  // memory.
  kFixedAddress,
  // The host may also use the memory in place, while no command does. No store to it is removed.
  kHostVisible,
};

// A range of device memory, of any element type. Copies and views share the memory, and may be used
// from any thread. The memory is released when the last of them is gone and no launch needs it.
class SAREK_API AnyBuffer {
 public:
  std::size_t size_bytes() const { return size_bytes_; }

  // Whether device memory has been set aside yet, which happens at the first real use. A temporary
  // whose stores fusion removes never gets any.
  bool has_storage() const;

  // The device address of the first byte, if the buffer was allocated with a Placement other than
  // kDevice or was adopted from a pointer. Otherwise 0.
  std::uint64_t address() const;
  // The host's pointer to the first byte, or null unless the memory is host-visible. The host may
  // use it while the buffer lives and no pending command uses the memory.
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

// A range of device memory with elements of type T, from Device::alloc(), upload() or adopt().
template <typename T>
class Buffer : public AnyBuffer {
  static_assert(std::is_trivially_copyable_v<T>, "a buffer's elements are copied as bytes");

 public:
  // Refers to no memory. Assign an empty buffer to another to let go of that one's memory.
  Buffer() = default;

  std::size_t size() const { return size_bytes() / sizeof(T); }

  // `count` elements from `offset`, or all that follow `offset`, in the same memory. A kernel that
  // is given a view must stay within it. Throws kInvalidArgument if the range does not fit.
  Buffer view(std::size_t offset, std::size_t count) const { return Buffer(slice(offset, count)); }
  Buffer view(std::size_t offset) const {
    return view(offset, offset < size() ? size() - offset : 0);
  }

  // The same bytes as elements of type U. A Buffer<std::byte> binds to a pointer of any type.
  // Throws kInvalidArgument unless the bytes are a whole number of aligned elements.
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

// Page-locked host memory, from Device::alloc_pinned(), which that device can copy to and from
// while the host goes on. Copies share the memory, and a transfer keeps it alive. It converts to a
// std::span. Indices are not checked.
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
