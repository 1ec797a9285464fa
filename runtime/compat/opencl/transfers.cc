// Reads, writes and copies. Those of buffers, rectangles and images differ only in how they name a
// region.
#include "runtime/compat/opencl/command.h"
#include "runtime/compat/opencl/memory.h"

namespace sarek::opencl {
namespace {

using compat::Box;
using compat::Pitches;

Box box_of(const size_t* region) {
  require(region != nullptr && region[0] != 0 && region[1] != 0 && region[2] != 0, CL_INVALID_VALUE,
          "the region is null or empty");
  return {region[0], region[1], region[2]};
}

// A pitch of 0 leaves no gap.
Region rectangle(const size_t* corner, const Box& box, size_t row_pitch, size_t slice_pitch) {
  require(corner != nullptr, CL_INVALID_VALUE, "an origin is null");
  const size_t row = row_pitch != 0 ? row_pitch : box.width;
  const size_t slice = slice_pitch != 0 ? slice_pitch : row * box.height;
  const long double plane = 1.0L * row * box.height;
  require(row >= box.width && slice >= plane, CL_INVALID_VALUE,
          "a pitch is shorter than the region");
  require((1.0L * corner[2] + box.depth) * slice + 1.0L * corner[1] * row + corner[0] < 0x1p62L,
          CL_INVALID_VALUE, "no memory is as large as that");
  return {corner[2] * slice + corner[1] * row + corner[0], {row, slice}, box};
}

Region within(const Memory& buffer, const Region& region) {
  buffer.range(region.offset, region.pitches.span(region.box));
  return region;
}

// The layers of a 1-D array are slices.
Region host_side_of_image(const Region& texels, size_t row_pitch, size_t slice_pitch) {
  constexpr Extent kStart = {};
  return rectangle(kStart.data(), texels.box, row_pitch, texels.box.depth > 1 ? slice_pitch : 0);
}

void transfer(Command& command, Memory& memory, const Region& own, bool writes, const void* host,
              const Region& hosts, cl_bool blocks) {
  command.context.check_same(*memory.context);
  require(host != nullptr, CL_INVALID_VALUE, "the host's pointer is null");
  memory.check_host_access(!writes, writes);
  if (own.box.width == 0) return command.run_nothing(blocks != CL_FALSE);
  const compat::HostRows rows{static_cast<std::byte*>(const_cast<void*>(host)) + hosts.offset,
                              hosts.pitches};
  command.run(
      [kept = Ref(&memory), own, rows, writes](Queue& queue, bool may_defer) {
        compat::BoxTransfers& boxes = kept->context->device.boxes;
        return writes ? boxes.upload(queue, kept->rows(own), rows, own.box, may_defer)
                      : boxes.read(queue, rows, kept->rows(own), own.box, may_defer);
      },
      blocks != CL_FALSE);
}

// The offsets are in one allocation. Each one's rows ascend, so one pass over both finds a shared
// byte.
bool overlap(const Region& a, const Region& b) {
  const Box& box = a.box;
  if (a.offset + a.pitches.span(box) <= b.offset || b.offset + b.pitches.span(box) <= a.offset)
    return false;
  const auto start = [&](const Region& region, size_t row) {
    return region.offset + row / box.height * region.pitches.slice +
           row % box.height * region.pitches.row;
  };
  for (size_t i = 0, j = 0; std::max(i, j) < box.height * box.depth;
       ++(start(a, i) < start(b, j) ? i : j)) {
    if (start(a, i) < start(b, j) + box.width && start(b, j) < start(a, i) + box.width) return true;
  }
  return false;
}

void copy(Command& command, Memory& from, const Region& source, Memory& to, const Region& target) {
  command.context.check_same(*from.context);
  command.context.check_same(*to.context);
  if (source.box.width == 0) return command.run_nothing();
  const auto in_root = [](const Memory* memory, Region region) {
    for (; memory->parent; memory = memory->parent.get()) region.offset += memory->origin;
    return std::pair(memory, region);
  };
  const auto [a, b] = std::pair(in_root(&from, source), in_root(&to, target));
  require(a.first != b.first || !overlap(a.second, b.second), CL_MEM_COPY_OVERLAP,
          "the two regions overlap");
  command.run([kept_from = Ref(&from), kept_to = Ref(&to), source, target](Queue& queue,
                                                                           bool /*may_defer*/) {
    kept_to->context->device.boxes.copy(queue, kept_to->rows(target), kept_from->rows(source),
                                        source.box);
    return std::nullopt;
  });
}

void transfer_range(Command command, cl_mem buffer, bool writes, cl_bool blocks, size_t offset,
                    size_t size, const void* host) {
  Memory& memory = Memory::find_buffer(buffer);
  transfer(command, memory, memory.range(offset, size), writes, host, Region::range(0, size),
           blocks);
}

void transfer_texels(Command command, cl_mem image, bool writes, cl_bool blocks,
                     const size_t* corner, const size_t* region, size_t row_pitch,
                     size_t slice_pitch, const void* host) {
  Memory& memory = Memory::find_image(image);
  const Region texels = memory.texels(corner, region);
  transfer(command, memory, texels, writes, host,
           host_side_of_image(texels, row_pitch, slice_pitch), blocks);
}

Region packed_in(const Memory& buffer, size_t offset, const Box& box) {
  return {buffer.range(offset, box.bytes()).offset, Pitches::dense(box), box};
}

}  // namespace

extern "C" {

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, void* host, cl_uint count, const cl_event* waits,
                           cl_event* event) {
  return serve([&] {
    transfer_range({queue, CL_COMMAND_READ_BUFFER, count, waits, event}, buffer, false, blocks,
                   offset, size, host);
  });
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t size, const void* host, cl_uint count, const cl_event* waits,
                            cl_event* event) {
  return serve([&] {
    transfer_range({queue, CL_COMMAND_WRITE_BUFFER, count, waits, event}, buffer, true, blocks,
                   offset, size, host);
  });
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                               const size_t* corner, const size_t* host_corner,
                               const size_t* region, size_t row_pitch, size_t slice_pitch,
                               size_t host_row_pitch, size_t host_slice_pitch, void* host,
                               cl_uint count, const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_READ_BUFFER_RECT, count, waits, event);
    Memory& memory = Memory::find_buffer(buffer);
    const Box box = box_of(region);
    transfer(command, memory, within(memory, rectangle(corner, box, row_pitch, slice_pitch)), false,
             host, rectangle(host_corner, box, host_row_pitch, host_slice_pitch), blocks);
  });
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                const size_t* corner, const size_t* host_corner,
                                const size_t* region, size_t row_pitch, size_t slice_pitch,
                                size_t host_row_pitch, size_t host_slice_pitch, const void* host,
                                cl_uint count, const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_WRITE_BUFFER_RECT, count, waits, event);
    Memory& memory = Memory::find_buffer(buffer);
    const Box box = box_of(region);
    transfer(command, memory, within(memory, rectangle(corner, box, row_pitch, slice_pitch)), true,
             host, rectangle(host_corner, box, host_row_pitch, host_slice_pitch), blocks);
  });
}

cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocks,
                          const size_t* corner, const size_t* region, size_t row_pitch,
                          size_t slice_pitch, void* host, cl_uint count, const cl_event* waits,
                          cl_event* event) {
  return serve([&] {
    transfer_texels({queue, CL_COMMAND_READ_IMAGE, count, waits, event}, image, false, blocks,
                    corner, region, row_pitch, slice_pitch, host);
  });
}

cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocks,
                           const size_t* corner, const size_t* region, size_t row_pitch,
                           size_t slice_pitch, const void* host, cl_uint count,
                           const cl_event* waits, cl_event* event) {
  return serve([&] {
    transfer_texels({queue, CL_COMMAND_WRITE_IMAGE, count, waits, event}, image, true, blocks,
                    corner, region, row_pitch, slice_pitch, host);
  });
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem source, cl_mem target,
                           size_t source_offset, size_t target_offset, size_t size, cl_uint count,
                           const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_COPY_BUFFER, count, waits, event);
    Memory& from = Memory::find_buffer(source);
    Memory& to = Memory::find_buffer(target);
    copy(command, from, from.range(source_offset, size), to, to.range(target_offset, size));
  });
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem source, cl_mem target,
                               const size_t* source_corner, const size_t* target_corner,
                               const size_t* region, size_t source_row_pitch,
                               size_t source_slice_pitch, size_t target_row_pitch,
                               size_t target_slice_pitch, cl_uint count, const cl_event* waits,
                               cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_COPY_BUFFER_RECT, count, waits, event);
    Memory& from = Memory::find_buffer(source);
    Memory& to = Memory::find_buffer(target);
    const Box box = box_of(region);
    const Region read =
        within(from, rectangle(source_corner, box, source_row_pitch, source_slice_pitch));
    const Region written =
        within(to, rectangle(target_corner, box, target_row_pitch, target_slice_pitch));
    require(&from != &to || read.pitches.row == written.pitches.row ||
                read.pitches.slice == written.pitches.slice,
            CL_INVALID_VALUE, "a copy within one buffer has the same pitches on both sides");
    copy(command, from, read, to, written);
  });
}

cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem source, cl_mem target,
                          const size_t* source_corner, const size_t* target_corner,
                          const size_t* region, cl_uint count, const cl_event* waits,
                          cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_COPY_IMAGE, count, waits, event);
    Memory& from = Memory::find_image(source);
    Memory& to = Memory::find_image(target);
    const auto [a, b] = std::pair(from.shape.value().format, to.shape.value().format);
    require(a.image_channel_order == b.image_channel_order &&
                a.image_channel_data_type == b.image_channel_data_type,
            CL_IMAGE_FORMAT_MISMATCH, "the two images differ in their formats");
    std::array sides = {from.texels(source_corner, region), to.texels(target_corner, region)};
    // The region's rows may be a 1-D array's layers.
    for (Region& side : sides) {
      if (side.box.height != region[1])
        side = {
            side.offset, {side.pitches.slice, side.pitches.slice}, {side.box.width, region[1], 1}};
    }
    copy(command, from, sides[0], to, sides[1]);
  });
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem source, cl_mem target,
                                  const size_t* corner, const size_t* region, size_t offset,
                                  cl_uint count, const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, count, waits, event);
    Memory& from = Memory::find_image(source);
    Memory& to = Memory::find_buffer(target);
    const Region texels = from.texels(corner, region);
    copy(command, from, texels, to, packed_in(to, offset, texels.box));
  });
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem source, cl_mem target,
                                  size_t offset, const size_t* corner, const size_t* region,
                                  cl_uint count, const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, count, waits, event);
    Memory& from = Memory::find_buffer(source);
    Memory& to = Memory::find_image(target);
    const Region texels = to.texels(corner, region);
    copy(command, from, packed_in(from, offset, texels.box), to, texels);
  });
}

// There is one device, so nothing moves.
cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint object_count,
                                  const cl_mem* objects, cl_mem_migration_flags flags,
                                  cl_uint count, const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, count, waits, event);
    require(
        object_count != 0 && objects != nullptr &&
            (flags & ~(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED)) == 0,
        CL_INVALID_VALUE, "there is no object, or no such flag");
    for (cl_mem object : std::span(objects, object_count))
      command.context.check_same(*find<Memory>(object).context);
    command.run_nothing();
  });
}

}  // extern "C"

}  // namespace sarek::opencl
