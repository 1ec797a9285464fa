// Buffers and images. Commands that Sarek has keep only the allocation, so when the last of these
// objects that reach it goes, stores to it that nothing reads are left out. Thread-safe.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "runtime/compat/opencl/context.h"

namespace sarek::opencl {

struct Mapping;

// An image's sizes along x, y and z. The layers of any array lie along z.
using Extent = std::array<size_t, 3>;

inline bool is_array(cl_mem_object_type type) {
  return type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
}
inline bool has_slices(cl_mem_object_type type) {
  return is_array(type) || type == CL_MEM_OBJECT_IMAGE3D;
}

struct ImageShape {
  cl_image_format format;
  cl_image_desc description;
  size_t texel_bytes;
  Extent extent;
  compat::Pitches pitches;
};

// Some rows of a memory object.
struct Region {
  size_t offset;  // Of the first byte.
  compat::Pitches pitches;
  compat::Box box;

  static Region range(size_t offset, size_t bytes) { return {offset, {bytes, bytes}, {bytes}}; }
};

class Memory final : public ObjectOf<cl_mem, CL_INVALID_MEM_OBJECT> {
 public:
  // It has storage of its own, which holds zeros unless it uses `host`.
  Memory(Context& owner, cl_mem_flags its_flags, size_t bytes, void* host);
  // It is a part of a buffer, whose flags it inherits.
  Memory(Memory& whole, cl_mem_flags its_flags, size_t offset, size_t bytes);
  ~Memory() override;

  // Throws unless the flags and the pointer suit a new object.
  static void check_flags(cl_mem_flags flags, const void* host);
  static Memory& find_buffer(cl_mem handle);
  static Memory& find_image(cl_mem handle);

  cl_mem_object_type type() const {
    return shape ? shape->description.image_type : CL_MEM_OBJECT_BUFFER;
  }
  void check_host_access(bool reads, bool writes) const;
  // These throw unless it is within the object.
  Region range(size_t offset, size_t bytes) const;
  Region texels(const size_t* corner, const size_t* extent) const;
  compat::DeviceRows rows(const Region& region) const;
  // Before anybody else has seen it.
  void initialise(const Region& region, const compat::HostRows& contents) const;

  const Ref<Context> context;
  const Ref<Memory> parent;
  const cl_mem_flags flags;
  const size_t origin = 0;  // In its parent.
  const size_t size;
  std::byte* const host_pointer;  // With CL_MEM_USE_HOST_PTR.
  const bool is_in_place;         // Kernels use that memory itself, and not a copy.
  // What a kernel gets. Programs overrun their buffers, so spare bytes follow an allocation of
  // Sarek's.
  Buffer<std::byte> reach;

  // Whoever makes it sets these.
  std::vector<cl_mem_properties> properties;
  std::optional<ImageShape> shape;
  std::optional<Image> image;

  // With the context's mutex.
  std::vector<std::shared_ptr<Mapping>> mappings;
  std::vector<std::function<void()>> on_destruction;
};

// Neither kind of object has a property.
std::vector<cl_mem_properties> checked_memory_properties(const cl_mem_properties* given);

}  // namespace sarek::opencl
