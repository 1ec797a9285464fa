#include "sarek/buffer.h"

#include "runtime/api/state.h"

namespace sarek {

using detail::fail;

bool AnyBuffer::has_storage() const { return owner_ && owner_->allocation->has_storage(); }

AnyBuffer AnyBuffer::slice(std::size_t offset, std::size_t count) const {
  const std::size_t size = size_bytes_ / element_.size;
  if (offset > size || count > size - offset) {
    fail(ErrorCode::kInvalidArgument, "a view of ", count, " elements from offset ", offset,
         " does not fit a buffer of ", size);
  }
  AnyBuffer result = *this;
  result.offset_bytes_ += offset * element_.size;
  result.size_bytes_ = count * element_.size;
  return result;
}

AnyBuffer AnyBuffer::retyped(detail::Element element, std::size_t alignment) const {
  if (size_bytes_ % element.size != 0 || offset_bytes_ % alignment != 0) {
    fail(ErrorCode::kInvalidArgument, "a view of ", size_bytes_, " bytes at byte ", offset_bytes_,
         " is not a whole number of aligned elements of ", element.size, " bytes");
  }
  AnyBuffer result = *this;
  result.element_ = element;
  return result;
}

namespace detail {

void Access::refuse_moved_handle() {
  fail(ErrorCode::kInvalidArgument, "a handle was used after it was moved from");
}

AnyBuffer Access::make_buffer(const jit::View& view, Element element) {
  AnyBuffer buffer;
  buffer.owner_ = std::make_shared<BufferOwner>(std::static_pointer_cast<Allocation>(view.storage));
  buffer.offset_bytes_ = view.bytes.begin;
  buffer.size_bytes_ = view.bytes.end - view.bytes.begin;
  buffer.element_ = element;
  return buffer;
}

jit::View Access::view(const AnyBuffer& buffer) {
  return {buffer.owner_ ? buffer.owner_->allocation : nullptr, bytes(buffer)};
}

absl::StatusOr<jit::View> Access::view(const AnyBuffer& buffer, const jit::Engine& engine) {
  if (!buffer.owner_)
    return absl::InvalidArgumentError("the buffer was never allocated, or was moved from");
  if (&buffer.owner_->allocation->engine() != &engine) {
    return absl::InvalidArgumentError("the buffer belongs to another device");
  }
  return view(buffer);
}

jit::View view_for(const char* operation, const AnyBuffer& buffer, const DeviceState& device) {
  absl::StatusOr<jit::View> view = Access::view(buffer, *device.engine);
  if (!view.ok())
    fail(ErrorCode::kInvalidArgument, "cannot ", operation, ": ", view.status().message());
  return *std::move(view);
}

uint64_t checked_bytes(Element element, size_t count) {
  // No device has more, and fills and copies of this many bytes still fit one launch.
  constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 39;
  if (count > kMaxBufferBytes / element.size) {
    fail(ErrorCode::kOutOfMemory, "a buffer of ", count, " elements of ", element.size,
         " bytes exceeds the limit of 512 GiB");
  }
  return count * element.size;
}

}  // namespace detail
}  // namespace sarek
