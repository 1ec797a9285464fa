// Copies and fills of boxes: rows of bytes with gaps between them, in up to three dimensions.
// CUDA's pitched memory and OpenCL's rectangles and images are such.
#pragma once

#include <mutex>
#include <optional>

#include "sarek/sarek.h"

namespace sarek::compat {

// None is 0.
struct Box {
  size_t width;  // In bytes.
  size_t height = 1;
  size_t depth = 1;

  size_t bytes() const { return width * height * depth; }
};

// The bytes from one row to the next, and from one slice to the next.
struct Pitches {
  size_t row;
  size_t slice;

  static Pitches dense(const Box& box) { return {box.width, box.width * box.height}; }
  bool is_dense(const Box& box) const {
    return (box.height == 1 || row == box.width) &&
           (box.depth == 1 || slice == box.width * box.height);
  }
  // From the first byte to the end of the last row.
  size_t span(const Box& box) const {
    return (box.depth - 1) * slice + (box.height - 1) * row + box.width;
  }
};

struct HostRows {
  std::byte* start;
  Pitches pitches;
};

struct DeviceRows {
  Buffer<std::byte> span;  // Exactly that of the box.
  Pitches pitches;
  size_t low_bits = 0;  // Of its start, which tell its alignment.
};

void copy_on_host(const HostRows& to, const HostRows& from, const Box& box);

// For the queues of one device. Thread-safe.
class BoxTransfers {
 public:
  explicit BoxTransfers(Device device) : device_(std::move(device)) {}

  // These only launch, fill and copy, so they can fuse and be recorded. The pattern repeats with
  // the greatest of 1, 2 and 4 bytes that divides the width, the start and the pitches.
  void copy(Queue& queue, const DeviceRows& to, const DeviceRows& from, const Box& box);
  void fill(Queue& queue, const DeviceRows& to, uint32_t pattern, const Box& box);

  // With `may_defer`, these may return an event, at which the transfer is done. Until then the
  // host's rows are in use.
  std::optional<Event> upload(Queue& queue, const DeviceRows& to, const HostRows& from,
                              const Box& box, bool may_defer);
  std::optional<Event> read(Queue& queue, const HostRows& to, const DeviceRows& from,
                            const Box& box, bool may_defer);

 private:
  template <typename... Arguments>
  void launch_rows(Queue& queue, const char* name, size_t unit, const Box& box,
                   const Arguments&... arguments);
  DeviceRows packed_like(const DeviceRows& rows, const Box& box) const;

  const Device device_;
  std::mutex mutex_;  // For the next, which is loaded outside it.
  std::optional<Module> row_kernels_;
};

}  // namespace sarek::compat
