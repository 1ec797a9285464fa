#include "sarek/buffer.h"

#include "runtime/state.h"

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

AnyBuffer Access::make_buffer(std::shared_ptr<Allocation> allocation, Element element,
                              size_t bytes) {
  AnyBuffer buffer;
  buffer.owner_ = std::make_shared<BufferOwner>(std::move(allocation));
  buffer.size_bytes_ = bytes;
  buffer.element_ = element;
  return buffer;
}

absl::StatusOr<jit::View> Access::view(const AnyBuffer& buffer, const jit::Engine& engine) {
  if (!buffer.owner_)
    return absl::InvalidArgumentError("the buffer was never allocated, or was moved from");
  if (&buffer.owner_->allocation->engine() != &engine) {
    return absl::InvalidArgumentError("the buffer belongs to another device");
  }
  const auto begin = static_cast<int64_t>(buffer.offset_bytes_);
  return jit::View{buffer.owner_->allocation,
                   {begin, begin + static_cast<int64_t>(buffer.size_bytes_)}};
}

}  // namespace detail
}  // namespace sarek
