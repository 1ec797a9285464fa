#include "runtime/compat/cuda/runtime/transfers.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_format.h"
#include "runtime/compat/cuda/runtime/arrays.h"
#include "runtime/compat/cuda/runtime/kernels.h"

namespace sarek::cuda {
namespace {

// Where the rows of a box lie.
struct Side {
  Range range;
  size_t pitch;
  size_t slice;
  size_t low_bits = 0;  // Of its start, which tell its alignment.

  compat::HostRows on_host() const { return {range.host, {pitch, slice}}; }
  compat::DeviceRows on_device() const { return {range.buffer.value(), {pitch, slice}, low_bits}; }
  bool is_on(const Context& context) const { return range.owner == &context && range.buffer; }
};

compat::Box box_of(const cudaExtent& box) { return {box.width, box.height, box.depth}; }

Side dense_side(Range range, const cudaExtent& box) {
  return {std::move(range), box.width, box.width * box.height};
}

Side find_side(const cudaPitchedPtr& memory, const cudaPos& corner, const cudaExtent& box,
               bool is_on_device) {
  if (memory.ptr == nullptr) fail(cudaErrorInvalidValue, "a pointer is null");
  if (corner.x + box.width > memory.pitch && box.height * box.depth > 1)
    fail(cudaErrorInvalidPitchValue, "rows of ", box.width, " bytes exceed their pitch of ",
         memory.pitch);
  const size_t slice = memory.pitch * memory.ysize;
  if (box.depth > 1 && corner.y + box.height > memory.ysize)
    fail(cudaErrorInvalidValue, box.height, " rows exceed a slice of ", memory.ysize);
  const long double span =
      (box.depth - 1.0L) * slice + (box.height - 1.0L) * memory.pitch + box.width;
  if (span > 0x1p62L) fail(cudaErrorInvalidValue, "no memory is as large as that");
  const std::byte* start =
      static_cast<std::byte*>(memory.ptr) + corner.z * slice + corner.y * memory.pitch + corner.x;
  Side side{find_range(start, static_cast<size_t>(span)), memory.pitch, slice,
            std::bit_cast<size_t>(start)};
  if (is_on_device && side.range.owner == nullptr)
    fail(cudaErrorInvalidValue, absl::StrFormat("%p is in no memory of a device", start));
  return side;
}

void copy_on_device(Queue& queue, const Side& to, const Side& from, const cudaExtent& box) {
  const uint64_t address = to.range.buffer->address();
  const auto is_dense = [&](const Side& side) {
    return side.on_device().pitches.is_dense(box_of(box));
  };
  if (address != 0 && address == from.range.buffer->address() && is_dense(to) && is_dense(from))
    return;
  to.range.owner->boxes.copy(queue, to.on_device(), from.on_device(), box_of(box));
}

void copy_on_host(const Side& to, const Side& from, const cudaExtent& box) {
  compat::copy_on_host(to.on_host(), from.on_host(), box_of(box));
}

// Exactly one side is on the queue's device, and the host has the other. Pageable memory is the
// program's again once the call returns.
void copy_across(Queue& queue, Context& context, const Side& to, const Side& from,
                 const cudaExtent& box) {
  if (to.is_on(context)) {
    context.boxes.upload(queue, to.on_device(), from.on_host(), box_of(box),
                         from.range.owner == &context);
  } else {
    context.boxes.read(queue, to.on_host(), from.on_device(), box_of(box),
                       to.range.owner == &context);
  }
}

// A side is on another device. They meet in the host's memory.
void copy_through_host(Queue& queue, const Side& to, const Side& from, const cudaExtent& box) {
  queue.finish();
  std::vector<std::byte> staging(box_of(box).bytes());
  const Side between = dense_side({.host = staging.data()}, box);
  for (const auto& [target, source] : {std::pair{&between, &from}, std::pair{&to, &between}}) {
    const Range& own = (target == &to ? to : from).range;
    if (!own.buffer) {
      copy_on_host(*target, *source, box);
      continue;
    }
    Queue owners(own.owner->device);
    copy_across(owners, *own.owner, *target, *source, box);
    owners.finish();
  }
}

Operation copy_between(Context& context, const Side& to, const Side& from, const cudaExtent& box) {
  if (to.is_on(context) && from.is_on(context))
    return {[=](Queue& queue) { copy_on_device(queue, to, from, box); }};
  const auto is_elsewhere = [&](const Side& side) {
    return side.range.buffer && side.range.owner != &context;
  };
  if (is_elsewhere(to) || is_elsewhere(from))
    return {[=](Queue& queue) { copy_through_host(queue, to, from, box); }, false};
  if (to.is_on(context) || from.is_on(context))
    return {[=, &context](Queue& queue) { copy_across(queue, context, to, from, box); }, false};
  return {[=](Queue& queue) {
            if (queue.has_visible_work()) queue.finish();
            copy_on_host(to, from, box);
          },
          false};
}

Operation nothing() {
  return {[](Queue& /*queue*/) {}};
}

void check_direction(cudaMemcpyKind kind) {
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault)
    fail(cudaErrorInvalidMemcpyDirection, "there is no kind of copy ", static_cast<int>(kind));
}
bool is_to_device(cudaMemcpyKind kind) {
  return kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
}
bool is_from_device(cudaMemcpyKind kind) {
  return kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
}

std::pair<Side, Side> sides_of(const cudaMemcpy3DParms& copy) {
  check_direction(copy.kind);
  return {find_side(copy.dstPtr, copy.dstPos, copy.extent, is_to_device(copy.kind)),
          find_side(copy.srcPtr, copy.srcPos, copy.extent, is_from_device(copy.kind))};
}

bool is_empty(const cudaExtent& box) { return box.width == 0 || box.height == 0 || box.depth == 0; }

Operation set_box(Context& context, const cudaPitchedPtr& memory, const cudaExtent& box,
                  uint32_t pattern) {
  if (is_empty(box)) return nothing();
  const Side to = find_side(memory, {}, box, true);
  if (!to.is_on(context))
    fail(cudaErrorInvalidValue, absl::StrFormat("the stream's device cannot reach %p", memory.ptr));
  return {[=, &context](Queue& queue) {
    context.boxes.fill(queue, to.on_device(), pattern, box_of(box));
  }};
}

// The stream of a call that is synchronous.
constexpr std::nullopt_t kBlocks = std::nullopt;
using MaybeStream = std::optional<cudaStream_t>;

// A synchronous call waits only where the host has a side, and then only for what it can see.
void transfer(Stream& stream, MaybeStream asked, Operation operation, bool has_host_side) {
  stream.add(std::move(operation));
  if (!asked && has_host_side) stream.finish_visible_work();
}

void copy(const cudaMemcpy3DParms& given_copy, MaybeStream asked) {
  const cudaMemcpy3DParms what = without_arrays(given_copy);
  Stream& stream = Context::find_stream(asked.value_or(nullptr));
  if (is_empty(what.extent)) return;
  const auto [to, from] = sides_of(what);
  transfer(stream, asked, copy_between(stream.context, to, from, what.extent),
           to.range.host != nullptr || from.range.host != nullptr);
}

void set(const cudaPitchedPtr& memory, int value, const cudaExtent& box, MaybeStream asked) {
  Stream& stream = Context::find_stream(asked.value_or(nullptr));
  transfer(stream, asked,
           set_box(stream.context, memory, box, static_cast<uint8_t>(value) * 0x01010101U),
           !is_empty(box) && find_range(memory.ptr, 0).host != nullptr);
}

void copy_symbol(const void* symbol, size_t offset, const void* other, size_t bytes,
                 cudaMemcpyKind kind, bool is_target, MaybeStream asked) {
  Stream& stream = Context::find_stream(asked.value_or(nullptr));
  if (kind != cudaMemcpyDefault && !(is_target ? is_to_device(kind) : is_from_device(kind)))
    fail(cudaErrorInvalidMemcpyDirection, "a symbol is on the device");
  const cudaExtent box{bytes, 1, 1};
  const Side own{{&stream.context, find_variable(stream.context, symbol).view(offset, bytes)},
                 bytes,
                 bytes,
                 offset};
  if (bytes == 0) return;
  const Side rest = find_side({const_cast<void*>(other), bytes, bytes, 1}, {}, box,
                              kind == cudaMemcpyDeviceToDevice);
  transfer(stream, asked,
           copy_between(stream.context, is_target ? own : rest, is_target ? rest : own, box),
           rest.range.host != nullptr);
}

}  // namespace

cudaMemcpy3DParms copy_of_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                               size_t width, size_t height, cudaMemcpyKind kind) {
  return {nullptr,
          {},
          {const_cast<void*>(from), from_pitch, width, height},
          nullptr,
          {},
          {to, to_pitch, width, height},
          {width, height, 1},
          kind};
}

Operation make_copy(Context& context, const cudaMemcpy3DParms& asked) {
  const cudaMemcpy3DParms copy = without_arrays(asked);
  if (is_empty(copy.extent)) return nothing();
  const auto [to, from] = sides_of(copy);
  return copy_between(context, to, from, copy.extent);
}

Operation make_set(Context& context, const cudaMemsetParams& set) {
  const size_t size = set.elementSize;
  if ((size != 1 && size != 2 && size != 4) ||
      (std::bit_cast<size_t>(set.dst) | (set.height > 1 ? set.pitch : 0)) % size != 0)
    fail(cudaErrorInvalidValue, "elements have 1, 2 or 4 bytes, and are aligned");
  const uint32_t pattern = size == 1   ? static_cast<uint8_t>(set.value) * 0x01010101U
                           : size == 2 ? static_cast<uint16_t>(set.value) * 0x10001U
                                       : set.value;
  return set_box(context, {set.dst, set.pitch, 0, set.height}, {set.width * size, set.height, 1},
                 pattern);
}

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return serve([&] { copy(copy_of_rows(to, bytes, from, bytes, bytes, 1, kind), kBlocks); });
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return serve([&] { copy(copy_of_rows(to, bytes, from, bytes, bytes, 1, kind), stream); });
}

cudaError_t cudaMemcpyPeer(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                           size_t bytes) {
  return serve([&] {
    copy(copy_of_rows(to, bytes, from, bytes, bytes, 1, cudaMemcpyDeviceToDevice), kBlocks);
  });
}
cudaError_t cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                                size_t bytes, cudaStream_t stream) {
  return serve([&] {
    copy(copy_of_rows(to, bytes, from, bytes, bytes, 1, cudaMemcpyDeviceToDevice), stream);
  });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  return serve(
      [&] { copy(copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind), kBlocks); });
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return serve(
      [&] { copy(copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind), stream); });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* what) {
  return serve([&] { copy(given(what), kBlocks); });
}
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* what, cudaStream_t stream) {
  return serve([&] { copy(given(what), stream); });
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return serve([&] { set({to, bytes, bytes, 1}, value, {bytes, 1, 1}, kBlocks); });
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return serve([&] { set({to, bytes, bytes, 1}, value, {bytes, 1, 1}, stream); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return serve([&] { set({to, pitch, width, height}, value, {width, height, 1}, kBlocks); });
}
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return serve([&] { set({to, pitch, width, height}, value, {width, height, 1}, stream); });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent box) {
  return serve([&] { set(to, value, box, kBlocks); });
}
cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent box, cudaStream_t stream) {
  return serve([&] { set(to, value, box, stream); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return serve([&] { copy_symbol(symbol, offset, from, bytes, kind, true, kBlocks); });
}
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return serve([&] { copy_symbol(symbol, offset, from, bytes, kind, true, stream); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return serve([&] { copy_symbol(symbol, offset, to, bytes, kind, false, kBlocks); });
}
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return serve([&] { copy_symbol(symbol, offset, to, bytes, kind, false, stream); });
}

}  // extern "C"
}  // namespace sarek::cuda
