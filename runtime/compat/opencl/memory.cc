#include "runtime/compat/opencl/memory.h"

#include <bit>
#include <ranges>

#include "runtime/compat/opencl/command_queue.h"

namespace sarek::opencl {
namespace {

constexpr cl_mem_flags kKernelAccess = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
constexpr cl_mem_flags kHostAccess =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags kHostMemory =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
constexpr size_t kSpareBytes = 512;
constexpr size_t kInPlaceAlignment = 16;  // What malloc gives.

cl_mem_flags inherited(cl_mem_flags own, cl_mem_flags parents) {
  require((own & kHostMemory) == 0, CL_INVALID_VALUE, "a part of a buffer has its parent's memory");
  Memory::check_flags(own, nullptr);
  const auto narrows = [&](cl_mem_flags group, cl_mem_flags widest, cl_mem_flags narrowest) {
    return (own & group) == 0 || (own & group) == (parents & group) ||
           (parents & group & ~widest) == 0 || (own & narrowest) != 0;
  };
  require(narrows(kKernelAccess, CL_MEM_READ_WRITE, 0) &&
              narrows(kHostAccess, 0, CL_MEM_HOST_NO_ACCESS),
          CL_INVALID_VALUE, "the flags allow what the parent's do not");
  for (const cl_mem_flags group : {kKernelAccess, kHostAccess, kHostMemory}) {
    if ((own & group) == 0) own |= parents & group;
  }
  return own;
}

}  // namespace

void Memory::check_flags(cl_mem_flags flags, const void* host) {
  require((flags & ~(kKernelAccess | kHostAccess | kHostMemory)) == 0 &&
              std::popcount(flags & kKernelAccess) <= 1 &&
              std::popcount(flags & kHostAccess) <= 1 &&
              ((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & kHostMemory) == CL_MEM_USE_HOST_PTR),
          CL_INVALID_VALUE, "a flag is unknown, or two contradict each other");
  require((host != nullptr) == ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0),
          CL_INVALID_HOST_PTR,
          "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR");
}

Memory::Memory(Context& owner, cl_mem_flags its_flags, size_t bytes, void* host)
    : context(&owner),
      flags(its_flags),
      size(bytes),
      host_pointer((flags & CL_MEM_USE_HOST_PTR) != 0 ? static_cast<std::byte*>(host) : nullptr),
      is_in_place(host_pointer != nullptr && owner.device.shares_host_memory &&
                  reinterpret_cast<uintptr_t>(host) % kInPlaceAlignment == 0),
      reach(is_in_place ? owner.device.device.adopt_host(std::span(host_pointer, size))
                        : owner.device.device.alloc<std::byte>(size + kSpareBytes)) {}

Memory::Memory(Memory& whole, cl_mem_flags its_flags, size_t offset, size_t bytes)
    : context(whole.context),
      parent(&whole),
      flags(inherited(its_flags, whole.flags)),
      origin(offset),
      size(bytes),
      host_pointer(whole.host_pointer != nullptr ? whole.host_pointer + offset : nullptr),
      is_in_place(whole.is_in_place),
      reach(offset + bytes == whole.size ? whole.reach.view(offset)
                                         : whole.reach.view(offset, bytes)) {}

// The callbacks tell the program that its memory is free, which it is only once the work is done.
Memory::~Memory() {
  if (on_destruction.empty()) return;
  survive_callbacks();
  reach = {};
  image.reset();
  serve(
      [&] {
        CommandQueue::after_all_work(
            *context, [callbacks = std::move(on_destruction), whole = parent, owner = context] {
              for (const auto& callback : std::views::reverse(callbacks)) callback();
            });
      },
      "clReleaseMemObject");
}

Memory& Memory::find_buffer(cl_mem handle) {
  Memory& memory = find<Memory>(handle);
  require(!memory.shape, CL_INVALID_MEM_OBJECT, "that is an image, and not a buffer");
  return memory;
}

Memory& Memory::find_image(cl_mem handle) {
  Memory& memory = find<Memory>(handle);
  require(memory.shape.has_value(), CL_INVALID_MEM_OBJECT, "that is a buffer, and not an image");
  return memory;
}

void Memory::check_host_access(bool reads, bool writes) const {
  const cl_mem_flags forbidding = CL_MEM_HOST_NO_ACCESS | (reads ? CL_MEM_HOST_WRITE_ONLY : 0) |
                                  (writes ? CL_MEM_HOST_READ_ONLY : 0);
  require((flags & forbidding) == 0, CL_INVALID_OPERATION,
          "its flags keep the host from that access");
}

Region Memory::range(size_t offset, size_t bytes) const {
  if (offset > size || bytes > size - offset)
    fail(CL_INVALID_VALUE, bytes, " bytes from byte ", offset, " do not fit a buffer of ", size);
  return Region::range(offset, bytes);
}

Region Memory::texels(const size_t* corner, const size_t* extent) const {
  require(corner != nullptr && extent != nullptr, CL_INVALID_VALUE,
          "an origin or a region is null");
  const auto& [format, description, texel_bytes, whole, pitches] = shape.value();
  Extent first = {corner[0], corner[1], corner[2]};
  Extent count = {extent[0], extent[1], extent[2]};
  if (type() == CL_MEM_OBJECT_IMAGE1D_ARRAY)
    std::swap(first[1], first[2]), std::swap(count[1], count[2]);
  for (const int axis : {0, 1, 2}) {
    if (count[axis] == 0 || first[axis] > whole[axis] || count[axis] > whole[axis] - first[axis])
      fail(CL_INVALID_VALUE, "the region is empty, or leaves an image of ", whole[0], " x ",
           whole[1], " x ", whole[2]);
  }
  return {first[0] * texel_bytes + first[1] * pitches.row + first[2] * pitches.slice,
          pitches,
          {count[0] * texel_bytes, count[1], count[2]}};
}

// Each part of a buffer starts at a multiple of kBaseAlignment.
compat::DeviceRows Memory::rows(const Region& region) const {
  return {reach.view(region.offset, region.pitches.span(region.box)), region.pitches,
          region.offset};
}

void Memory::initialise(const Region& region, const compat::HostRows& contents) const {
  if (is_in_place) return;
  OpenDevice& device = context->device;
  device.boxes.upload(device.uploads, rows(region), contents, region.box, false);
  device.uploads.finish();
}

std::vector<cl_mem_properties> checked_memory_properties(const cl_mem_properties* given) {
  require(given == nullptr || *given == 0, CL_INVALID_PROPERTY,
          "a memory object has no such property");
  return copy_of_properties(given);
}

extern "C" {

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties* properties,
                                    cl_mem_flags flags, size_t size, void* host, cl_int* code) {
  return serve(code, [&] {
    Context& owner = find<Context>(context);
    Memory::check_flags(flags, host);
    if (size == 0 || size > owner.device.largest_buffer)
      fail(CL_INVALID_BUFFER_SIZE, "a buffer has from 1 to ", owner.device.largest_buffer,
           " bytes, and not ", size);
    const Ref<Memory> memory = make<Memory>(owner, flags, size, host);
    memory->properties = checked_memory_properties(properties);
    if (host != nullptr)
      memory->initialise(Region::range(0, size), {static_cast<std::byte*>(host), {size, size}});
    return memory->hand_out();
  });
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* code) {
  return clCreateBufferWithProperties(context, nullptr, flags, size, host, code);
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* info, cl_int* code) {
  return serve(code, [&] {
    Memory& whole = Memory::find_buffer(buffer);
    require(!whole.parent, CL_INVALID_MEM_OBJECT, "a sub-buffer has none of its own");
    require(type == CL_BUFFER_CREATE_TYPE_REGION && info != nullptr, CL_INVALID_VALUE,
            "a sub-buffer needs a region");
    const auto [origin, size] = *static_cast<const cl_buffer_region*>(info);
    whole.range(origin, size);
    require(size != 0, CL_INVALID_BUFFER_SIZE, "a sub-buffer is not empty");
    if (origin % kBaseAlignment != 0)
      fail(CL_MISALIGNED_SUB_BUFFER_OFFSET, "a sub-buffer starts at a multiple of ", kBaseAlignment,
           " bytes");
    return make<Memory>(whole, flags, origin, size)->hand_out();
  });
}

cl_int clRetainMemObject(cl_mem memory) {
  return serve([&] { find<Memory>(memory).retain(); });
}

cl_int clReleaseMemObject(cl_mem memory) {
  return serve([&] { find<Memory>(memory).release(); });
}

cl_int clSetMemObjectDestructorCallback(cl_mem handle, void (*callback)(cl_mem, void*),
                                        void* user_data) {
  return serve([&] {
    Memory& memory = find<Memory>(handle);
    require(callback != nullptr, CL_INVALID_VALUE, "the callback is null");
    const std::lock_guard lock(memory.context->mutex);
    memory.on_destruction.emplace_back([=] { callback(handle, user_data); });
  });
}

cl_int clGetMemObjectInfo(cl_mem handle, cl_mem_info name, size_t room, void* to, size_t* size) {
  return serve([&] {
    const Memory& memory = find<Memory>(handle);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_MEM_TYPE: return answer.value<cl_mem_object_type>(memory.type());
      case CL_MEM_FLAGS: return answer.value<cl_mem_flags>(memory.flags);
      case CL_MEM_SIZE: return answer.value<size_t>(memory.size);
      case CL_MEM_HOST_PTR: return answer.value<void*>(memory.host_pointer);
      case CL_MEM_REFERENCE_COUNT: return answer.value<cl_uint>(memory.retained());
      case CL_MEM_CONTEXT: return answer.value<cl_context>(memory.context->handle());
      case CL_MEM_ASSOCIATED_MEMOBJECT:
        return answer.value<cl_mem>(memory.parent ? memory.parent->handle() : nullptr);
      case CL_MEM_OFFSET: return answer.value<size_t>(memory.origin);
      case CL_MEM_USES_SVM_POINTER: return answer.value<cl_bool>(CL_FALSE);
      case CL_MEM_PROPERTIES: return answer.list(memory.properties);
      case CL_MEM_MAP_COUNT: {
        const std::lock_guard lock(memory.context->mutex);
        return answer.value<cl_uint>(memory.mappings.size());
      }
      default: refuse_query(name);
    }
  });
}

}  // extern "C"

}  // namespace sarek::opencl
