#include "runtime/compat/cuda/runtime/textures.h"

#include <bit>
#include <cstring>
#include <map>

#include "runtime/compat/cuda/runtime/allocations.h"
#include "runtime/compat/cuda/runtime/arrays.h"
#include "runtime/compat/cuda/runtime/registry.h"

namespace sarek::cuda {
namespace {

struct Texture {
  const Context* owner;
  cudaResourceDesc resource;
  cudaTextureDesc modes;
  sarek::Image image;
};

// table_mutex() guards them.
struct Textures {
  std::map<uint64_t, Texture> objects;
  std::map<std::pair<const Context*, const textureReference*>, Texture> references;
};
Textures& textures() {
  static auto* const all = new Textures;
  return *all;
}
std::atomic<bool> has_references = false;

Sampler sampler_of(const cudaTextureDesc& modes, bool reads_floats) {
  if (modes.sRGB != 0 || modes.seamlessCubemap != 0)
    fail(cudaErrorNotSupported, "textures have no sRGB, and no seamless cubes");
  if (modes.filterMode == cudaFilterModeLinear && !reads_floats)
    fail(cudaErrorInvalidFilterSetting, "these read as integers");
  Sampler sampler{
      .filter = modes.filterMode == cudaFilterModeLinear ? Filter::kLinear : Filter::kNearest,
      .is_normalised = modes.normalizedCoords != 0};
  for (const int axis : {0, 1, 2}) {
    const cudaTextureAddressMode mode = modes.addressMode[axis];
    if (axis == 0 && static_cast<unsigned>(mode) > cudaAddressModeBorder)
      fail(cudaErrorInvalidValue, "there is no address mode ", static_cast<int>(mode));
    sampler.addressing[axis] = mode == cudaAddressModeBorder ? Addressing::kBorder
                               : !sampler.is_normalised || mode == cudaAddressModeClamp
                                   ? Addressing::kClampToEdge
                               : mode == cudaAddressModeWrap ? Addressing::kRepeat
                                                             : Addressing::kMirror;
  }
  sampler.border = std::bit_cast<std::array<uint32_t, 4>>(modes.borderColor);
  return sampler;
}

Texture make_texture(Context& context, const cudaResourceDesc& resource, cudaTextureDesc modes) {
  const cudaTextureDesc asked = modes;
  ArrayMemory memory{};
  size_t pitch = 0;
  if (resource.resType == cudaResourceTypeArray) {
    memory = memory_of(resource.res.array.array);
    // A direction gives a place on a face from 0 to 1, and never leaves that face.
    if (memory.is_cube && modes.normalizedCoords == 0) {
      modes.normalizedCoords = 1;
      std::ranges::fill(modes.addressMode, cudaAddressModeClamp);
    }
  } else if (resource.resType == cudaResourceTypePitch2D) {
    const auto& plane = resource.res.pitch2D;
    memory = {plane.devPtr, plane.desc, {plane.width, plane.height, 1}};
    pitch = plane.pitchInBytes;
  } else if (resource.resType == cudaResourceTypeLinear) {
    memory = {resource.res.linear.devPtr, resource.res.linear.desc, {0, 1, 1}};
    // Only its read mode counts.
    modes = {};
    std::tie(modes.readMode, modes.sRGB) = std::tie(asked.readMode, asked.sRGB);
  } else {
    fail(cudaErrorNotSupported, "a resource is an array, or linear or pitched memory");
  }
  ImageLayout layout = layout_of_format(memory.format, modes.readMode);
  const Range rest = find_rest(memory.start);
  if (rest.owner != &context || !rest.buffer)
    fail(cudaErrorInvalidValue, "a texture's memory must be on its device");
  // As a kernel may overrun an allocation, a texture may be longer.
  if (resource.resType == cudaResourceTypeLinear)
    memory.extent.width =
        std::min(resource.res.linear.sizeInBytes, rest.buffer->size()) / texel_bytes(memory.format);
  std::tie(layout.width, layout.height, layout.depth, layout.row_pitch) =
      std::tie(memory.extent.width, memory.extent.height, memory.extent.depth, pitch);
  const bool reads_floats = memory.format.f == cudaChannelFormatKindFloat ||
                            modes.readMode == cudaReadModeNormalizedFloat;
  return {&context, resource, asked,
          context.device.image(*rest.buffer, layout, sampler_of(modes, reads_floats))};
}

uint64_t add_object(const cudaResourceDesc& resource, const cudaTextureDesc& modes) {
  Texture texture = make_texture(Context::current(), resource, modes);
  const uint64_t handle = texture.image.handle();
  const std::lock_guard lock(table_mutex());
  textures().objects.emplace(handle, std::move(texture));
  return handle;
}

Texture find_object(uint64_t handle) {
  const std::lock_guard lock(table_mutex());
  const auto found = textures().objects.find(handle);
  if (found == textures().objects.end())
    fail(cudaErrorInvalidValue, "that is no texture or surface object, or it was destroyed");
  return found->second;
}

cudaTextureDesc modes_of(const textureReference& reference) {
  cudaTextureDesc modes = {};
  std::ranges::copy(reference.addressMode, modes.addressMode);
  std::tie(modes.filterMode, modes.readMode, modes.sRGB, modes.normalizedCoords) =
      std::tie(reference.filterMode, reference.__read_mode, reference.sRGB, reference.normalized);
  return modes;
}

void bind_reference(Context& context, const textureReference* reference,
                    const cudaResourceDesc& resource) {
  Texture texture = make_texture(context, resource, modes_of(given(reference)));
  bind_texture(context, reference, texture.image);
  const std::lock_guard lock(table_mutex());
  textures().references.insert_or_assign({&context, reference}, std::move(texture));
  has_references = true;
}

cudaResourceDesc resource_of(cudaArray_const_t array) {
  return {cudaResourceTypeArray, {.array = {const_cast<cudaArray_t>(array)}}};
}

}  // namespace

void refresh_texture_references(Context& context) {
  if (!has_references) return;
  std::vector<std::pair<const textureReference*, cudaResourceDesc>> changed;
  std::unique_lock lock(table_mutex());
  for (const auto& [key, texture] : textures().references) {
    const cudaTextureDesc now = modes_of(*key.second);
    if (key.first == &context &&
        std::memcmp(&now, &texture.modes, offsetof(cudaTextureDesc, maxAnisotropy)) != 0)
      changed.emplace_back(key.second, texture.resource);
  }
  lock.unlock();
  for (const auto& [reference, resource] : changed) bind_reference(context, reference, resource);
}

void destroy_textures(const Context& context) {
  Textures gone;  // After the lock.
  const std::lock_guard lock(table_mutex());
  gone = textures();
  const auto is_its = [&](const auto& entry) { return entry.second.owner == &context; };
  std::erase_if(textures().objects, is_its);
  std::erase_if(textures().references, is_its);
}

extern "C" {

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* handle, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* modes,
                                    const cudaResourceViewDesc* view) {
  return serve([&] {
    if (view != nullptr) fail(cudaErrorNotSupported, "a texture takes no view of its resource");
    given(handle) = add_object(given(resource), given(modes));
  });
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* handle, const cudaResourceDesc* resource) {
  return serve([&] { given(handle) = add_object(given(resource), {}); });
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t handle) {
  return serve([&] {
    if (handle == 0) return;
    const Texture gone = find_object(handle);  // After the lock.
    const std::lock_guard lock(table_mutex());
    textures().objects.erase(handle);
  });
}
cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t handle) {
  return cudaDestroyTextureObject(handle);
}

cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource,
                                             cudaTextureObject_t handle) {
  return serve([&] { given(resource) = find_object(handle).resource; });
}
cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource,
                                             cudaSurfaceObject_t handle) {
  return cudaGetTextureObjectResourceDesc(resource, handle);
}

cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc* modes, cudaTextureObject_t handle) {
  return serve([&] { given(modes) = find_object(handle).modes; });
}

// A texture may start anywhere, so its fetches need no offset.
cudaError_t cudaBindTexture(size_t* offset, const textureReference* reference, const void* start,
                            const cudaChannelFormatDesc* format, size_t bytes) {
  return serve([&] {
    bind_reference(
        Context::current(), reference,
        {cudaResourceTypeLinear, {.linear = {const_cast<void*>(start), given(format), bytes}}});
    if (offset != nullptr) *offset = 0;
  });
}

cudaError_t cudaBindTexture2D(size_t* offset, const textureReference* reference, const void* start,
                              const cudaChannelFormatDesc* format, size_t width, size_t height,
                              size_t pitch) {
  return serve([&] {
    bind_reference(Context::current(), reference,
                   {cudaResourceTypePitch2D,
                    {.pitch2D = {const_cast<void*>(start), given(format), width, height, pitch}}});
    if (offset != nullptr) *offset = 0;
  });
}

cudaError_t cudaBindTextureToArray(const textureReference* reference, cudaArray_const_t array,
                                   const cudaChannelFormatDesc* /*format*/) {
  return serve([&] { bind_reference(Context::current(), reference, resource_of(array)); });
}

cudaError_t cudaBindSurfaceToArray(const surfaceReference* reference, cudaArray_const_t array,
                                   const cudaChannelFormatDesc* /*format*/) {
  return serve([&] {
    bind_texture(Context::current(), reference,
                 make_texture(Context::current(), resource_of(array), {}).image);
  });
}

cudaError_t cudaUnbindTexture(const textureReference* reference) {
  return serve([&] {
    Context& context = Context::current();
    bind_texture(context, reference, std::nullopt);
    std::unique_lock lock(table_mutex());
    const auto gone = textures().references.extract({&context, reference});
    lock.unlock();
  });
}

}  // extern "C"

}  // namespace sarek::cuda
