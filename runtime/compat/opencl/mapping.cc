// A mapping is the object's own memory where the host can reach that. Otherwise it is a copy, in
// the program's memory if the object uses that, which the map reads and the unmap writes.
#include <algorithm>
#include <new>

#include "runtime/compat/opencl/command.h"
#include "runtime/compat/opencl/memory.h"

namespace sarek::opencl {

// Only the command that maps it and the one that unmaps it use it, in that order. It keeps its
// object until then.
struct Mapping {
  Mapping(Memory& whole, const Region& its_region, cl_map_flags flags)
      : memory(&whole),
        region(its_region),
        reads((flags & CL_MAP_WRITE_INVALIDATE_REGION) == 0),
        writes(flags != CL_MAP_READ) {}
  ~Mapping() {
    if (reading && staging) serve([&] { reading->observe(); }, "a map");
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  const Ref<Memory> memory;
  const Region region;
  const bool reads;
  const bool writes;
  bool is_copy = true;
  compat::HostRows rows = {};
  std::shared_ptr<std::byte> staging;
  std::optional<sarek::Event> reading;
};

namespace {

// Programs ask for CL_MEM_ALLOC_HOST_PTR to get memory that a GPU copies from quickly.
std::shared_ptr<std::byte> allocate_staging(const Memory& memory, size_t bytes) {
  const Device& device = memory.context->device.device;
  if ((memory.flags & CL_MEM_ALLOC_HOST_PTR) != 0 && device.info().is_gpu) {
    const auto pinned =
        std::make_shared<PinnedBuffer<std::byte>>(device.alloc_pinned<std::byte>(bytes));
    return {pinned, pinned->data()};
  }
  constexpr std::align_val_t kAlignment{kBaseAlignment};
  return {static_cast<std::byte*>(operator new(bytes, kAlignment)),
          [](std::byte* start) { operator delete(start, kAlignment); }};
}

// The host's access counts as an external step, which leaves the buffer free to be a temporary
// later.
std::byte* touch_in_place(Queue& queue, const Mapping& mapping) {
  const Buffer<std::byte> span = mapping.memory->rows(mapping.region).span;
  ExternalUses uses;
  (mapping.writes ? uses.writes : uses.reads).push_back(span);
  void* start = nullptr;
  queue.external(uses, [&](const ExternalStep& step) { start = step.memory(span).handle; });
  return static_cast<std::byte*>(start);
}

std::shared_ptr<Mapping> map(Command& command, Memory& memory, const Region& region,
                             cl_map_flags flags, cl_bool blocks) {
  command.context.check_same(*memory.context);
  require((flags & ~(CL_MAP_READ | CL_MAP_WRITE)) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION,
          CL_INVALID_VALUE, "a map has no such flags");
  memory.check_host_access((flags & CL_MAP_READ) != 0, (flags & ~CL_MAP_READ) != 0);
  auto mapping = std::make_shared<Mapping>(memory, region, flags);
  if (memory.host_pointer != nullptr) {
    mapping->is_copy = !memory.is_in_place;
    mapping->rows = {memory.host_pointer + region.offset, region.pitches};
  } else if (command.context.device.shares_host_memory && !command.may_be_held()) {
    mapping->is_copy = false;
    mapping->rows.pitches = region.pitches;
  } else {
    mapping->staging = allocate_staging(memory, region.box.bytes());
    mapping->rows = {mapping->staging.get(), compat::Pitches::dense(region.box)};
  }
  command.run(
      [mapping](Queue& queue, bool may_defer) -> std::optional<sarek::Event> {
        const Ref<Memory>& kept = mapping->memory;
        if (!mapping->is_copy) {
          std::byte* const start = touch_in_place(queue, *mapping);
          if (!kept->is_in_place) mapping->rows.start = start;
        } else if (mapping->reads) {
          mapping->reading = kept->context->device.boxes.read(
              queue, mapping->rows, kept->rows(mapping->region), mapping->region.box, may_defer);
        } else if (kept->host_pointer != nullptr && queue.has_visible_work()) {
          queue.finish();  // An earlier transfer may still use that memory.
        }
        return mapping->reading;
      },
      blocks != CL_FALSE);
  const std::lock_guard lock(command.context.mutex);
  memory.mappings.push_back(mapping);
  return mapping;
}

}  // namespace

extern "C" {

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint count, const cl_event* waits,
                         cl_event* event, cl_int* code) {
  return serve(code, [&]() -> void* {
    Command command(queue, CL_COMMAND_MAP_BUFFER, count, waits, event);
    Memory& memory = Memory::find_buffer(buffer);
    require(size != 0, CL_INVALID_VALUE, "a mapping is not empty");
    return map(command, memory, memory.range(offset, size), flags, blocks)->rows.start;
  });
}

void* clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocks, cl_map_flags flags,
                        const size_t* corner, const size_t* region, size_t* row_pitch,
                        size_t* slice_pitch, cl_uint count, const cl_event* waits, cl_event* event,
                        cl_int* code) {
  return serve(code, [&]() -> void* {
    Command command(queue, CL_COMMAND_MAP_IMAGE, count, waits, event);
    Memory& memory = Memory::find_image(image);
    const bool is_sliced = has_slices(memory.type());
    require(row_pitch != nullptr && (slice_pitch != nullptr || !is_sliced), CL_INVALID_VALUE,
            "there is no room for a pitch");
    const compat::HostRows rows =
        map(command, memory, memory.texels(corner, region), flags, blocks)->rows;
    *row_pitch = rows.pitches.row;
    if (slice_pitch != nullptr) *slice_pitch = is_sliced ? rows.pitches.slice : 0;
    return rows.start;
  });
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem object, void* pointer, cl_uint count,
                               const cl_event* waits, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_UNMAP_MEM_OBJECT, count, waits, event);
    Memory& memory = find<Memory>(object);
    command.context.check_same(*memory.context);
    std::shared_ptr<Mapping> mapping;
    {
      const std::lock_guard lock(command.context.mutex);
      const auto found = std::ranges::find_if(
          memory.mappings, [&](const auto& one) { return one->rows.start == pointer; });
      require(found != memory.mappings.end(), CL_INVALID_VALUE, "the object is not mapped there");
      mapping = std::move(*found);
      memory.mappings.erase(found);
    }
    command.run([mapping](Queue& own, bool /*may_defer*/) {
      const Ref<Memory>& kept = mapping->memory;
      // An earlier transfer may still use memory that goes with the mapping.
      if (kept->host_pointer == nullptr && own.has_visible_work()) own.finish();
      if (mapping->writes && !mapping->is_copy) touch_in_place(own, *mapping);
      if (mapping->writes && mapping->is_copy)
        kept->context->device.boxes.upload(own, kept->rows(mapping->region), mapping->rows,
                                           mapping->region.box, false);
      return std::nullopt;
    });
  });
}

}  // extern "C"

}  // namespace sarek::opencl
