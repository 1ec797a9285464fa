#include "sarek/buffer.h"

#include <bit>

#include "runtime/api/checks.h"

namespace sarek {

using detail::fail;

bool AnyBuffer::has_storage() const { return owner_ && owner_->allocation->has_storage(); }

std::uint64_t AnyBuffer::address() const {
  return owner_ && owner_->address != 0 ? owner_->address + (offset_bytes_ - owner_->bytes.begin)
                                        : 0;
}

void* AnyBuffer::host_pointer() const {
  return owner_ && owner_->is_host_visible ? std::bit_cast<void*>(address()) : nullptr;
}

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

jit::View view_for(const char* operation, const AnyBuffer& buffer, const DeviceState& device) {
  if (const absl::Status status = check_owner(buffer, *device.engine); !status.ok())
    fail(ErrorCode::kInvalidArgument, "cannot ", operation, ": ", status.message());
  return Access::view(buffer);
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
