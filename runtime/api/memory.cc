// The calls that make buffers.
#include <bit>
#include <cstring>

#include "absl/strings/str_format.h"
#include "runtime/api/checks.h"
#include "runtime/execute/queue_state.h"

namespace sarek {
namespace {

using detail::Access;
using detail::Allocation;
using detail::BufferOwner;
using detail::DeviceState;
using detail::EpochStream;

std::shared_ptr<BufferOwner> own_all_of(std::shared_ptr<Allocation> allocation) {
  const auto bytes = static_cast<int64_t>(allocation->bytes());
  return std::make_shared<BufferOwner>(jit::View{std::move(allocation), {0, bytes}});
}

void upload_now(DeviceState& device, const jit::View& view, std::span<const std::byte> contents) {
  std::unique_ptr<EpochStream> stream;
  if (const MutexLock lock(device.uploaders_mutex); !device.uploaders.empty()) {
    stream = std::move(device.uploaders.back());
    device.uploaders.pop_back();
  }
  if (!stream) {
    stream = std::make_unique<EpochStream>(
        *device.engine, detail::value_or_throw(device.engine->device->create_stream()));
    stream->on_shortage = [&device] { detail::QueueState::drain_queues(device); };
  }
  absl::Status status = stream->write(view, device.host_side(contents));
  stream->drain();
  for (const EpochStream::Fault& fault : stream->take_faults()) status.Update(fault.status);
  detail::check(status);
  const MutexLock lock(device.uploaders_mutex);
  device.uploaders.push_back(std::move(stream));
}

// One byte more, so that one buffer's end is not the next one's start.
std::shared_ptr<BufferOwner> allocate_with_address(DeviceState& device, uint64_t bytes) {
  backends::Device& driver = *device.engine->device;
  std::byte* on_host = nullptr;
  const auto allocate = [&]() -> absl::StatusOr<std::shared_ptr<backends::Memory>> {
    if (!driver.has_only_host_addresses()) return driver.allocate(bytes + 1);
    const absl::StatusOr<backends::HostVisibleMemory> visible =
        driver.allocate_host_visible(bytes + 1);
    if (!visible.ok()) return visible.status();
    on_host = visible->data;
    return visible->memory;
  };
  absl::StatusOr<std::shared_ptr<backends::Memory>> memory = allocate();
  if (absl::IsResourceExhausted(memory.status())) {
    detail::QueueState::drain_queues(device);
    memory = allocate();
  }
  detail::check(memory.status());
  const backends::DeviceAddress start = (*memory)->start;
  std::shared_ptr<BufferOwner> owner =
      own_all_of(std::make_shared<Allocation>(device.engine, bytes, *std::move(memory)));
  owner->address = on_host != nullptr ? std::bit_cast<uint64_t>(on_host) : start.offset;
  if (on_host != nullptr || start.object == nullptr) return owner;
  owner->reservation = device.addresses.reserve_stand_in(bytes + 1);
  if (!owner->reservation)
    detail::fail(ErrorCode::kOutOfMemory, "cannot reserve addresses for ", bytes, " bytes");
  owner->address = std::bit_cast<uint64_t>(owner->reservation.get());
  return owner;
}

std::shared_ptr<BufferOwner> allocate_host_visible(DeviceState& device, uint64_t bytes) {
  const auto visible = device.engine->device->allocate_host_visible(bytes + 1);
  if (!visible.ok()) {
    detail::fail(detail::code_of(visible.status()), "cannot allocate host-visible memory on '",
                 device.info.name, "': ", visible.status().message());
  }
  if (!device.engine->device->is_synchronous()) std::memset(visible->data, 0, bytes);
  std::shared_ptr<BufferOwner> owner =
      own_all_of(std::make_shared<Allocation>(device.engine, bytes, visible->memory));
  owner->allocation->offer_storage({visible->memory});
  owner->allocation->mark_exported();
  owner->address = std::bit_cast<uint64_t>(visible->data);
  owner->is_host_visible = true;
  return owner;
}

}  // namespace

AnyBuffer Device::allocate(detail::Element element, std::size_t count, const void* contents) const {
  DeviceState& device = *Access::state(*this);
  const uint64_t bytes = detail::checked_bytes(element, count);
  AnyBuffer buffer =
      Access::make_buffer(own_all_of(std::make_shared<Allocation>(device.engine, bytes)), element);
  if (contents != nullptr)
    upload_now(device, Access::view(buffer), {static_cast<const std::byte*>(contents), bytes});
  return buffer;
}

AnyBuffer Device::allocate_placed(detail::Element element, std::size_t count, Placement placement,
                                  const void* contents) const {
  if (placement == Placement::kDevice) return allocate(element, count, contents);
  DeviceState& device = *Access::state(*this);
  const uint64_t bytes = detail::checked_bytes(element, count);
  std::shared_ptr<BufferOwner> owner = placement == Placement::kHostVisible
                                           ? allocate_host_visible(device, bytes)
                                           : allocate_with_address(device, bytes);
  if (contents != nullptr)
    upload_now(device, {owner->allocation, owner->bytes},
               {static_cast<const std::byte*>(contents), bytes});
  device.addresses.add(owner);
  return Access::make_buffer(std::move(owner), element);
}

Buffer<std::byte> Device::find(std::uint64_t address) const {
  std::shared_ptr<BufferOwner> owner = Access::state(*this)->addresses.find(address);
  if (!owner)
    detail::fail(ErrorCode::kNotFound,
                 absl::StrFormat("the address %#x is in no buffer of this device", address));
  return Access::make_bytes(std::move(owner));
}

std::shared_ptr<void> Device::allocate_pinned(detail::Element element, std::size_t count) const {
  detail::DeviceState& device = *Access::state(*this);
  const uint64_t bytes = std::max<uint64_t>(1, detail::checked_bytes(element, count));
  struct Owner {
    std::shared_ptr<jit::Engine> engine;  // It must outlive the memory.
    std::unique_ptr<backends::PinnedMemory> memory;
  };
  const auto owner = std::make_shared<Owner>(
      Owner{device.engine, detail::value_or_throw(device.engine->device->allocate_pinned(bytes))});
  std::memset(owner->memory->data(), 0, bytes);
  device.pinned.add({owner, owner->memory.get()}, bytes);
  return {owner, owner->memory->data()};
}

}  // namespace sarek
