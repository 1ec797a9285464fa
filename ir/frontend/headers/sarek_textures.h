// The prelude's textures and surfaces. A handle stands for an image of the IR's.
#pragma once

template <typename T, int N>
using __sarek_vector = T __attribute__((ext_vector_type(N)));

// The front end gives these their meaning. Integer coordinates are not filtered, and read zeros
// outside. T is float or int.
template <typename T, typename At>
__device__ __sarek_vector<T, 4> __sarek_image_read(unsigned long long, At);
template <typename T, typename At>
__device__ __sarek_vector<T, 4> __sarek_image_layer_read(unsigned long long, At, int);
template <typename T, typename At>
__device__ __sarek_vector<T, 4> __sarek_image_gather_read(unsigned long long, At, int);
__device__ char* __sarek_image_texels(unsigned long long);
// Of the ImageField with that number.
__device__ int __sarek_image_part(unsigned long long, int);

// What a texel is made of, and what a reference gives for it as normalised floats.
template <typename T, typename = int>
struct __sarek_texel {
  using Channel = T;
};
template <typename T>
struct __sarek_texel<T, __sarek_if<sizeof(T::x) != 0>> {
  using Channel = decltype(T::x);
};
template <typename T>
using __sarek_wide_channel = decltype(typename __sarek_texel<T>::Channel() + 0);
template <typename T, int kMode, int = sizeof(T) / sizeof(typename __sarek_texel<T>::Channel)>
struct __sarek_fetched {
  using type = T;
};
#define SAREK_NORMALISED(count, result)                           \
  template <typename T>                                           \
  struct __sarek_fetched<T, cudaReadModeNormalizedFloat, count> { \
    using type = result;                                          \
  };
SAREK_NORMALISED(1, float);
SAREK_NORMALISED(2, float2);
SAREK_NORMALISED(4, float4);

template <typename T, typename Four>
__device__ T __sarek_texel_of(Four four) {
  using Channel = typename __sarek_texel<T>::Channel;
  static_assert(__is_arithmetic(Channel) && sizeof(Channel) <= 4,
                "a texture's channels are floats, or integers of up to 32 bits");
  constexpr int kCount = sizeof(T) / sizeof(Channel);
  if constexpr (kCount == 1)
    return T{(Channel)four.x};
  else if constexpr (kCount == 2)
    return T{(Channel)four.x, (Channel)four.y};
  else
    return T{(Channel)four.x, (Channel)four.y, (Channel)four.z, (Channel)four.w};
}

// The face that a direction points at, and the place on it, from 0 to 1.
template <typename T>
__device__ __sarek_vector<T, 4> __sarek_cube_read(unsigned long long cube, float x, float y,
                                                  float z, int layer) {
  const bool by_x = fabsf(x) >= fabsf(y) && fabsf(x) >= fabsf(z),
             by_y = !by_x && fabsf(y) >= fabsf(z);
  const float major = by_x ? x : by_y ? y : z;
  const float s = by_x             ? (x < 0 ? z : -z)
                  : by_y || z >= 0 ? x
                                   : -x,
              t = by_y ? (y < 0 ? -z : z) : -y;
  return __sarek_image_layer_read<T>(
      cube, __sarek_vector<float, 2>{(s / fabsf(major) + 1) / 2, (t / fabsf(major) + 1) / 2},
      6 * layer +
          (by_x   ? 0
           : by_y ? 2
                  : 4) +
          (major < 0));
}

#define SAREK_LIST(...) __VA_ARGS__
// `kind` is a reference's.
#define SAREK_TEXTURE(name, kind, parameters, arguments, how, ...)                        \
  template <typename T>                                                                   \
  __device__ T name(cudaTextureObject_t image, SAREK_LIST parameters) {                   \
    return __sarek_texel_of<T>(how<__sarek_wide_channel<T>>(image, __VA_ARGS__));         \
  }                                                                                       \
  template <typename T>                                                                   \
  __device__ void name(T* to, cudaTextureObject_t image, SAREK_LIST parameters) {         \
    *to = name<T>(image, SAREK_LIST arguments);                                           \
  }                                                                                       \
  template <typename T, cudaTextureReadMode kMode>                                        \
  __device__ auto name(const texture<T, kind, kMode>& reference, SAREK_LIST parameters) { \
    return name<typename __sarek_fetched<T, kMode>::type>(reference.__handle,             \
                                                          SAREK_LIST arguments);          \
  }
#define SAREK_AT(count, ...) (__sarek_vector<float, count>{__VA_ARGS__})
SAREK_TEXTURE(tex1Dfetch, 1, (int x), (x), __sarek_image_read, x);
SAREK_TEXTURE(tex1D, 1, (float x), (x), __sarek_image_read, x);
SAREK_TEXTURE(tex2D, 2, (float x, float y), (x, y), __sarek_image_read, SAREK_AT(2, x, y));
SAREK_TEXTURE(tex3D, 3, (float x, float y, float z), (x, y, z), __sarek_image_read,
              SAREK_AT(3, x, y, z));
SAREK_TEXTURE(tex1DLayered, cudaTextureType1DLayered, (float x, int layer), (x, layer),
              __sarek_image_layer_read, x, layer);
SAREK_TEXTURE(tex2DLayered, cudaTextureType2DLayered, (float x, float y, int layer), (x, y, layer),
              __sarek_image_layer_read, SAREK_AT(2, x, y), layer);
SAREK_TEXTURE(texCubemap, cudaTextureTypeCubemap, (float x, float y, float z), (x, y, z),
              __sarek_cube_read, x, y, z, 0);
SAREK_TEXTURE(texCubemapLayered, cudaTextureTypeCubemapLayered,
              (float x, float y, float z, int layer), (x, y, z, layer), __sarek_cube_read, x, y, z,
              layer);
// An image has one level of detail, which is the nearest to any.
SAREK_TEXTURE(tex1DLod, 1, (float x, float level), (x, level), __sarek_image_read, x);
SAREK_TEXTURE(tex2DLod, 2, (float x, float y, float level), (x, y, level), __sarek_image_read,
              SAREK_AT(2, x, y));
SAREK_TEXTURE(tex3DLod, 3, (float x, float y, float z, float level), (x, y, z, level),
              __sarek_image_read, SAREK_AT(3, x, y, z));

template <typename T>
__device__ T tex2Dgather(cudaTextureObject_t image, float x, float y, int channel = 0) {
  return __sarek_texel_of<T>(
      __sarek_image_gather_read<__sarek_wide_channel<T>>(image, SAREK_AT(2, x, y), channel));
}

// x counts bytes. Calls `access` unless the place is outside, and the mode says to do nothing
// there.
template <typename T, typename Access>
__device__ void __sarek_on_surface(cudaSurfaceObject_t image, int x, int y, int z,
                                   cudaSurfaceBoundaryMode mode, Access access) {
  const int format = __sarek_image_part(image, 6), texel = (format & 7) * (format >> 8 & 7);
  const int last_x = __sarek_image_part(image, 1) * texel - (int)sizeof(T);
  const int last_y = __sarek_image_part(image, 2) - 1, last_z = __sarek_image_part(image, 3) - 1;
  if (mode == cudaBoundaryModeClamp) {
    x = min(max(x, 0), last_x), y = min(max(y, 0), last_y), z = min(max(z, 0), last_z);
  } else if (x < 0 || x > last_x || y < 0 || y > last_y || z < 0 || z > last_z) {
    if (mode == cudaBoundaryModeTrap) __sarek_assert("the place is on the surface");
    return;
  }
  const long long row = z * __sarek_image_part(image, 5) + y * __sarek_image_part(image, 4);
  access(*(T*)(__sarek_image_texels(image) + row * texel + x));
}

#define SAREK_SURFACE(name, parameters, ...)                                                \
  template <typename T>                                                                     \
  __device__ T name##read(__sarek_surface image, SAREK_LIST parameters,                     \
                          cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {            \
    T value = {};                                                                           \
    __sarek_on_surface<T>(image.handle, __VA_ARGS__, mode, [&](T& cell) { value = cell; }); \
    return value;                                                                           \
  }                                                                                         \
  template <typename T, typename... Rest>                                                   \
  __device__ void name##read(T* to, __sarek_surface image, Rest... rest) {                  \
    *to = name##read<T>(image, rest...);                                                    \
  }                                                                                         \
  template <typename T>                                                                     \
  __device__ void name##write(T value, __sarek_surface image, SAREK_LIST parameters,        \
                              cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {        \
    __sarek_on_surface<T>(image.handle, __VA_ARGS__, mode, [&](T& cell) { cell = value; }); \
  }
// An object, or a reference.
struct __sarek_surface {
  __device__ __sarek_surface(cudaSurfaceObject_t object) : handle(object) {}
  __device__ __sarek_surface(const surfaceReference& reference) : handle(reference.__handle) {}
  cudaSurfaceObject_t handle;
};
SAREK_SURFACE(surf1D, (int x), x, 0, 0);
SAREK_SURFACE(surf2D, (int x, int y), x, y, 0);
SAREK_SURFACE(surf3D, (int x, int y, int z), x, y, z);
SAREK_SURFACE(surf1DLayered, (int x, int layer), x, 0, layer);
SAREK_SURFACE(surf2DLayered, (int x, int y, int layer), x, y, layer);
SAREK_SURFACE(surfCubemap, (int x, int y, int face), x, y, face);
SAREK_SURFACE(surfCubemapLayered, (int x, int y, int face), x, y, face);
