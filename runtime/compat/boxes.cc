#include "runtime/compat/boxes.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace sarek::compat {
namespace {

// A group for each row. All distances are in bytes.
constexpr const char* kRowKernels = R"(
template <typename T>
__device__ T* row_of(T* first, size_t height, size_t pitch, size_t slice) {
  return (T*)((char*)first + blockIdx.x / height * slice + blockIdx.x % height * pitch);
}
template <typename T>
__global__ void copy_rows(size_t count, size_t height, T* to, size_t to_pitch, size_t to_slice,
                          const T* from, size_t from_pitch, size_t from_slice) {
  for (size_t i = threadIdx.x; i < count; i += blockDim.x)
    row_of(to, height, to_pitch, to_slice)[i] = row_of(from, height, from_pitch, from_slice)[i];
}
template <typename T>
__global__ void set_rows(size_t count, size_t height, T* to, size_t pitch, size_t slice, unsigned value) {
  for (size_t i = threadIdx.x; i < count; i += blockDim.x) row_of(to, height, pitch, slice)[i] = value;
})";

// Words, where they fit, so that it can fuse with kernels on floats.
size_t unit_of(const Box& box, std::initializer_list<const DeviceRows*> sides) {
  size_t bits = box.width | sizeof(uint32_t);
  for (const DeviceRows* side : sides)
    bits |= side->low_bits |
            (side->pitches.is_dense(box) ? 0 : side->pitches.row | side->pitches.slice);
  return bits & -bits;
}

void with_unit(size_t unit, const auto& use) {
  if (unit == 4) return use(uint32_t{});
  return unit == 2 ? use(uint16_t{}) : use(uint8_t{});
}

}  // namespace

void copy_on_host(const HostRows& to, const HostRows& from, const Box& box) {
  for (size_t z = 0; z < box.depth; ++z) {
    for (size_t y = 0; y < box.height; ++y)
      std::memmove(to.start + z * to.pitches.slice + y * to.pitches.row,
                   from.start + z * from.pitches.slice + y * from.pitches.row, box.width);
  }
}

template <typename... Arguments>
void BoxTransfers::launch_rows(Queue& queue, const char* name, size_t unit, const Box& box,
                               const Arguments&... arguments) {
  std::unique_lock lock(mutex_);
  std::optional<Module> module = row_kernels_;
  lock.unlock();
  if (!module) {
    module = device_.load_source(kRowKernels, Language::kCuda);
    lock.lock();
    row_kernels_ = module;
    lock.unlock();
  }
  const size_t count = box.width / unit;
  queue.launch((*module)[absl::StrCat(name, "<uint", 8 * unit, "_t>")],
               {box.height * box.depth, std::min<size_t>(std::bit_ceil(count), 128)}, count,
               box.height, arguments...);
}

void BoxTransfers::copy(Queue& queue, const DeviceRows& to, const DeviceRows& from,
                        const Box& box) {
  const size_t unit = unit_of(box, {&to, &from});
  if (!to.pitches.is_dense(box) || !from.pitches.is_dense(box)) {
    return launch_rows(queue, "copy_rows", unit, box, to.span, to.pitches.row, to.pitches.slice,
                       from.span, from.pitches.row, from.pitches.slice);
  }
  with_unit(unit, [&]<typename T>(T /*unit*/) { queue.copy(from.span.as<T>(), to.span.as<T>()); });
}

void BoxTransfers::fill(Queue& queue, const DeviceRows& to, uint32_t pattern, const Box& box) {
  const size_t unit = unit_of(box, {&to});
  if (!to.pitches.is_dense(box))
    return launch_rows(queue, "set_rows", unit, box, to.span, to.pitches.row, to.pitches.slice,
                       pattern);
  with_unit(unit,
            [&]<typename T>(T /*unit*/) { queue.fill(to.span.as<T>(), static_cast<T>(pattern)); });
}

// The device packs or unpacks its rows, so that they cross in one transfer.
DeviceRows BoxTransfers::packed_like(const DeviceRows& rows, const Box& box) const {
  if (rows.pitches.is_dense(box)) return rows;
  return {device_.alloc<std::byte>(box.bytes()), Pitches::dense(box)};
}

std::optional<Event> BoxTransfers::upload(Queue& queue, const DeviceRows& to, const HostRows& from,
                                          const Box& box, bool may_defer) {
  const DeviceRows packed = packed_like(to, box);
  std::optional<Event> event;
  if (!from.pitches.is_dense(box)) {
    if (queue.has_visible_work()) queue.finish();  // It may write those rows.
    std::vector<std::byte> staging(box.bytes());
    copy_on_host({staging.data(), Pitches::dense(box)}, from, box);
    queue.upload(packed.span, staging);
  } else if (may_defer) {
    event = queue.upload_async(packed.span, std::span(from.start, box.bytes()));
  } else {
    queue.upload(packed.span, std::span(from.start, box.bytes()));
  }
  if (to.pitches.is_dense(box)) return event;
  copy(queue, to, packed, box);
  return event ? std::optional(queue.record()) : std::nullopt;
}

std::optional<Event> BoxTransfers::read(Queue& queue, const HostRows& to, const DeviceRows& from,
                                        const Box& box, bool may_defer) {
  const DeviceRows packed = packed_like(from, box);
  if (!from.pitches.is_dense(box)) copy(queue, packed, from, box);
  if (!to.pitches.is_dense(box)) {
    if (queue.has_visible_work()) queue.finish();  // It may use those rows.
    std::vector<std::byte> staging = queue.read(packed.span);
    copy_on_host(to, {staging.data(), Pitches::dense(box)}, box);
  } else if (may_defer) {
    return queue.read_async(packed.span, std::span(to.start, box.bytes()));
  } else {
    queue.read(packed.span, std::span(to.start, box.bytes()));
  }
  return std::nullopt;
}

}  // namespace sarek::compat
