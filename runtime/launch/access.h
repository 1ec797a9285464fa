// How the implementation reaches into the public handles.
#pragma once

#include <memory>
#include <utility>

#include "runtime/memory/allocation.h"
#include "sarek/submission.h"

namespace sarek::detail {

struct Access {
  template <typename Handle, typename State>
  static Handle make(std::shared_ptr<State> state) {
    Handle handle;
    handle.state_ = std::move(state);
    return handle;
  }

  template <typename Handle>
  static const auto& state(const Handle& handle) {
    if (!handle.state_) refuse_moved_handle();
    return handle.state_;
  }
  [[noreturn]] static void refuse_moved_handle();

  static AnyBuffer make_buffer(std::shared_ptr<BufferOwner> owner, Element element) {
    AnyBuffer buffer;
    buffer.offset_bytes_ = owner->bytes.begin;
    buffer.size_bytes_ = owner->bytes.end - owner->bytes.begin;
    buffer.owner_ = std::move(owner);
    buffer.element_ = element;
    return buffer;
  }
  static Buffer<std::byte> make_bytes(std::shared_ptr<BufferOwner> owner) {
    return Buffer<std::byte>(make_buffer(std::move(owner), {}));
  }
  static Buffer<std::byte> allocate(std::shared_ptr<DeviceState> device, size_t bytes,
                                    const void* contents) {
    const Device handle = make<Device>(std::move(device));
    return contents != nullptr
               ? handle.upload(std::span(static_cast<const std::byte*>(contents), bytes))
               : handle.alloc<std::byte>(bytes);
  }
  static Element element(const AnyBuffer& buffer) { return buffer.element_; }
  static ir::affine::Interval bytes(const AnyBuffer& buffer) {
    return {static_cast<int64_t>(buffer.offset_bytes_),
            static_cast<int64_t>(buffer.offset_bytes_ + buffer.size_bytes_)};
  }
  // Null if the buffer was never allocated, and so is its view's storage.
  static const std::shared_ptr<BufferOwner>& owner(const AnyBuffer& buffer) {
    return buffer.owner_;
  }
  static jit::View view(const AnyBuffer& buffer) {
    return {buffer.owner_ ? buffer.owner_->allocation : nullptr, bytes(buffer)};
  }

  using ArgumentKind = Argument::Kind;
  static ArgumentKind kind(const Argument& argument) { return argument.kind_; }
  // Of an integer, or of bits. Otherwise a size in bytes.
  static uint64_t integer(const Argument& argument) { return argument.integer_; }
  static double real(const Argument& argument) { return argument.real_; }
  // Of an object, or raw ones.
  static std::span<const std::byte> bytes(const Argument& argument) {
    return {static_cast<const std::byte*>(argument.whole_), argument.integer_};
  }
  static const Fields* fields(const Argument& argument) {
    return argument.kind_ == Argument::Kind::kFields ? static_cast<const Fields*>(argument.whole_)
                                                     : nullptr;
  }
  static const Image* image(const Argument& argument) {
    return argument.kind_ == Argument::Kind::kImage ? static_cast<const Image*>(argument.whole_)
                                                    : nullptr;
  }
  // It suits a number of any type.
  static Argument from_bits(ir::Bits bits) {
    Argument argument(bits);
    argument.kind_ = Argument::Kind::kBits;
    return argument;
  }
  static bool is_negative(const Argument& argument) {
    return argument.kind_ == Argument::Kind::kSigned && static_cast<int64_t>(argument.integer_) < 0;
  }
  // Null if it is something else.
  static const AnyBuffer* buffer(const Argument& argument) { return argument.buffer_; }
  static const Kernel* entry(const Argument& argument) { return argument.entry_; }

  static std::pair<SlotId, const AnyBuffer*> parts(const Binding& binding) {
    return {binding.slot_, binding.buffer_};
  }
  static ExternalStep external_step(void* stream, const ExternalViews& views) {
    return {stream, views};
  }
};

}  // namespace sarek::detail
