#include "runtime/compat/cuda/runtime/arrays.h"

#include "runtime/compat/cuda/runtime/handles.h"

namespace sarek::cuda {
namespace {

struct Array {
  static constexpr const char* kName = "array";

  ArrayMemory memory;
  cudaExtent asked;
  unsigned flags;
};
using Arrays = Handles<Array, cudaArray_const_t>;

// `block` is in bytes and rows. A call that has failed has noted its cause.
template <typename Call>
cudaError_t with_place(cudaArray_const_t array, size_t x, size_t y, std::pair<size_t, size_t> block,
                       const Call& call, const char* name = __builtin_FUNCTION()) {
  char* place = nullptr;
  size_t pitch = 0;
  const cudaError_t code = serve(
      [&] {
        const ArrayMemory memory = memory_of(array);
        pitch = memory.extent.width * texel_bytes(memory.format);
        if (x >= pitch || y >= memory.extent.height)
          fail(cudaErrorInvalidValue, "byte ", x, " of row ", y, " is outside the array");
        if (block.first > pitch - x || block.second > memory.extent.height - y)
          fail(cudaErrorInvalidValue, "the copy leaves an array of ", memory.extent.height,
               " rows of ", pitch, " bytes");
        place = static_cast<char*>(memory.start) + y * pitch + x;
      },
      name);
  return code != cudaSuccess ? code : call(place, pitch);
}

}  // namespace

size_t texel_bytes(const cudaChannelFormatDesc& format) {
  return (format.x + format.y + format.z + format.w) / 8;
}

ImageLayout layout_of_format(const cudaChannelFormatDesc& format, cudaTextureReadMode mode) {
  using enum ChannelType;
  const auto [bits, y, z, w, kind] = format;
  const bool is_float = kind == cudaChannelFormatKindFloat;
  if ((bits != 8 && bits != 16 && bits != 32) || (y != 0 && y != bits) || z != w ||
      (z != 0 && z != y) || kind >= cudaChannelFormatKindNone || (is_float && bits == 8))
    fail(cudaErrorInvalidChannelDescriptor,
         "a texel has 1, 2 or 4 equal channels of 8, 16 or 32 bits, and not ", bits, ", ", y, ", ",
         z, " and ", w);
  const bool is_normalised = mode == cudaReadModeNormalizedFloat && !is_float;
  if (is_normalised && bits == 32) fail(cudaErrorInvalidNormSetting, "its channels have 32");
  const bool is_signed = kind == cudaChannelFormatKindSigned;
  const std::array types = is_float        ? std::array{kHalf, kHalf, kFloat}
                           : is_normalised ? (is_signed ? std::array{kSnorm8, kSnorm16, kFloat}
                                                        : std::array{kUnorm8, kUnorm16, kFloat})
                           : is_signed     ? std::array{kInt8, kInt16, kInt32}
                                           : std::array{kUint8, kUint16, kUint32};
  return {.width = 0,
          .order = z != 0   ? ChannelOrder::kRGBA
                   : y != 0 ? ChannelOrder::kRG
                            : ChannelOrder::kR,
          .type = types[bits / 16]};
}

ArrayMemory memory_of(cudaArray_const_t array) { return Arrays::find(array)->memory; }

// With an array on either side, the width and an array's place count texels.
cudaMemcpy3DParms without_arrays(cudaMemcpy3DParms copy) {
  size_t texel = 0;
  for (const auto& [array, pointer, place] : {std::tie(copy.srcArray, copy.srcPtr, copy.srcPos),
                                              std::tie(copy.dstArray, copy.dstPtr, copy.dstPos)}) {
    if (array == nullptr) continue;
    const auto [start, format, extent, is_cube] = memory_of(std::exchange(array, nullptr));
    if (pointer.ptr != nullptr || (texel != 0 && texel != texel_bytes(format)))
      fail(cudaErrorInvalidValue,
           "a side of a copy is an array or a pointer, and two arrays have texels of one size");
    texel = texel_bytes(format);
    copy.extent.height = std::max<size_t>(copy.extent.height, extent.height == 1 ? 1 : 0);
    if (place.x + copy.extent.width > extent.width || place.y + copy.extent.height > extent.height)
      fail(cudaErrorInvalidValue, "the copy leaves an array of ", extent.width, " x ",
           extent.height, " texels");
    pointer = {start, extent.width * texel, extent.width, extent.height};
    place.x *= texel;
  }
  copy.extent.width *= std::max<size_t>(texel, 1);
  return copy;
}

extern "C" {

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format,
                              cudaExtent extent, unsigned flags) {
  ArrayMemory memory{
      nullptr,
      {},
      {extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)},
      (flags & cudaArrayCubemap) != 0};
  cudaError_t code = serve([&] {
    given(array) = nullptr;
    check_flags(flags, 2 * cudaArrayTextureGather - 1);
    layout_of_format(memory.format = given(format), cudaReadModeElementType);
    if (extent.width == 0 ||
        1.0L * extent.width * memory.extent.height * memory.extent.depth > INT32_MAX)
      fail(cudaErrorInvalidValue, "an array has from 1 to 2^31 - 1 texels");
    if (memory.is_cube && (extent.width != extent.height || memory.extent.depth % 6 != 0))
      fail(cudaErrorInvalidValue, "a cube has six square faces");
  });
  if (code == cudaSuccess)
    code = cudaMalloc(&memory.start, extent.width * memory.extent.height * memory.extent.depth *
                                         texel_bytes(*format));
  if (code != cudaSuccess) return code;
  return serve([&] {
    *array =
        const_cast<cudaArray_t>(Arrays::add(std::make_shared<Array>(Array{memory, extent, flags})));
  });
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width,
                            size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  void* start = nullptr;
  const cudaError_t code = serve([&] {
    if (array == nullptr) return;
    start = memory_of(array).start;
    Arrays::destroy(array);
  });
  return code != cudaSuccess ? code : cudaFree(start);
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags,
                             cudaArray_t array) {
  return serve([&] {
    const std::shared_ptr<Array> found = Arrays::find(array);
    if (format != nullptr) *format = found->memory.format;
    if (extent != nullptr) *extent = found->asked;
    if (flags != nullptr) *flags = found->flags;
  });
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t array) {
  return serve([&] { given(format) = memory_of(array).format; });
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes,
                              cudaMemcpyKind kind) {
  return with_place(to, x, y, {},
                    [&](void* place, size_t) { return cudaMemcpy(place, from, bytes, kind); });
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from,
                                   size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return with_place(to, x, y, {}, [&](void* place, size_t) {
    return cudaMemcpyAsync(place, from, bytes, kind, stream);
  });
}

cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes,
                                cudaMemcpyKind kind) {
  return with_place(from, x, y, {},
                    [&](void* place, size_t) { return cudaMemcpy(to, place, bytes, kind); });
}

cudaError_t cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, size_t x, size_t y,
                                     size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return with_place(from, x, y, {}, [&](void* place, size_t) {
    return cudaMemcpyAsync(to, place, bytes, kind, stream);
  });
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from,
                                size_t from_pitch, size_t width, size_t height,
                                cudaMemcpyKind kind) {
  return with_place(to, x, y, {width, height}, [&](void* place, size_t pitch) {
    return cudaMemcpy2D(place, pitch, from, from_pitch, width, height, kind);
  });
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from,
                                     size_t from_pitch, size_t width, size_t height,
                                     cudaMemcpyKind kind, cudaStream_t stream) {
  return with_place(to, x, y, {width, height}, [&](void* place, size_t pitch) {
    return cudaMemcpy2DAsync(place, pitch, from, from_pitch, width, height, kind, stream);
  });
}

cudaError_t cudaMemcpy2DFromArray(void* to, size_t to_pitch, cudaArray_const_t from, size_t x,
                                  size_t y, size_t width, size_t height, cudaMemcpyKind kind) {
  return with_place(from, x, y, {width, height}, [&](void* place, size_t pitch) {
    return cudaMemcpy2D(to, to_pitch, place, pitch, width, height, kind);
  });
}

cudaError_t cudaMemcpy2DFromArrayAsync(void* to, size_t to_pitch, cudaArray_const_t from, size_t x,
                                       size_t y, size_t width, size_t height, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
  return with_place(from, x, y, {width, height}, [&](void* place, size_t pitch) {
    return cudaMemcpy2DAsync(to, to_pitch, place, pitch, width, height, kind, stream);
  });
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
                                     cudaArray_const_t from, size_t x, size_t y, size_t width,
                                     size_t height, cudaMemcpyKind kind) {
  return with_place(from, x, y, {width, height}, [&](void* place, size_t pitch) {
    return cudaMemcpy2DToArray(to, to_x, to_y, place, pitch, width, height, kind);
  });
}

}  // extern "C"

}  // namespace sarek::cuda
