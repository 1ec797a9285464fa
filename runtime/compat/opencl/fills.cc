// Fills of buffers and images.
#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/compat/opencl/command.h"
#include "runtime/compat/opencl/image_formats.h"
#include "runtime/compat/opencl/memory.h"

namespace sarek::opencl {
namespace {

using Pattern = std::vector<std::byte>;

constexpr size_t kMaxPatternBytes = 128;
constexpr size_t kLongestRow = 64 << 10;

// Zeros and most colours have a shorter period, and can then fuse.
Pattern shortest(Pattern pattern) {
  while (pattern.size() > 1 &&
         std::equal(pattern.begin() + pattern.size() / 2, pattern.end(), pattern.begin()))
    pattern.resize(pattern.size() / 2);
  return pattern;
}

Pattern repeated(const Pattern& pattern, size_t bytes) {
  Pattern all;
  while (all.size() < bytes) all.insert(all.end(), pattern.begin(), pattern.end());
  return all;
}

void fill_now(Queue& queue, const Memory& memory, const Region& region, const Pattern& pattern) {
  OpenDevice& device = memory.context->device;
  const compat::Box& box = region.box;
  const bool is_dense = region.pitches.is_dense(box);
  if (uint32_t word = 0; pattern.size() <= sizeof word) {
    std::memcpy(&word, repeated(pattern, sizeof word).data(), sizeof word);
    return device.boxes.fill(queue, memory.rows(region), word, box);
  }
  if (uint64_t wide = 0; pattern.size() == sizeof wide && is_dense) {
    std::memcpy(&wide, pattern.data(), sizeof wide);
    return queue.fill(memory.rows(region).span.as<uint64_t>(), wide);
  }
  // Otherwise each row is a copy of one.
  const size_t width = is_dense ? std::min(box.bytes(), kLongestRow) : box.width;
  const Buffer<std::byte> row = device.device.upload(repeated(pattern, width));
  const auto copy_to = [&](const Region& to) {
    if (to.box.width != 0)
      device.boxes.copy(queue, memory.rows(to), {row.view(0, to.box.width), {0, 0}}, to.box);
  };
  if (!is_dense) return copy_to(region);
  const compat::Box whole_rows{width, box.bytes() / width};
  copy_to({region.offset, compat::Pitches::dense(whole_rows), whole_rows});
  copy_to(Region::range(region.offset + whole_rows.bytes(), box.bytes() % width));
}

void fill(Command& command, Memory& memory, const Region& region, Pattern pattern) {
  command.context.check_same(*memory.context);
  if (region.box.width == 0) return command.run_nothing();
  command.run([kept = Ref(&memory), region, own = shortest(std::move(pattern))](
                  Queue& queue, bool /*may_defer*/) {
    fill_now(queue, *kept, region, own);
    return std::nullopt;
  });
}

}  // namespace

extern "C" {

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void* pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint count,
                           const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_FILL_BUFFER, count, waits, event);
    Memory& memory = Memory::find_buffer(buffer);
    require(pattern != nullptr && std::has_single_bit(pattern_size) &&
                pattern_size <= kMaxPatternBytes && (offset | size) % pattern_size == 0,
            CL_INVALID_VALUE,
            "a pattern has 1, 2, 4 and so on up to 128 bytes, and divides the offset and the size");
    const auto* const bytes = static_cast<const std::byte*>(pattern);
    fill(command, memory, memory.range(offset, size), {bytes, bytes + pattern_size});
  });
}

cl_int clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void* colour,
                          const size_t* corner, const size_t* region, cl_uint count,
                          const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_FILL_IMAGE, count, waits, event);
    Memory& memory = Memory::find_image(image);
    require(colour != nullptr, CL_INVALID_VALUE, "the colour is null");
    fill(command, memory, memory.texels(corner, region),
         TexelFormat(&memory.shape.value().format).encode(colour));
  });
}

}  // extern "C"

}  // namespace sarek::opencl
