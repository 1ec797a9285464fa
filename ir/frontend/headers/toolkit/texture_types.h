// The types of CUDA's arrays, textures and surfaces, in C and C++. References left CUDA with
// version 12, but programs still have them.
#pragma once
#include <driver_types.h>

#define __TEXTURE_TYPES_H__

#define cudaArrayDefault 0
#define cudaArrayLayered 1
#define cudaArraySurfaceLoadStore 2
#define cudaArrayCubemap 4
#define cudaArrayTextureGather 8

#define cudaTextureType1D 1
#define cudaTextureType2D 2
#define cudaTextureType3D 3
#define cudaTextureTypeCubemap 0xc
#define cudaTextureType1DLayered 0xf1
#define cudaTextureType2DLayered 0xf2
#define cudaTextureTypeCubemapLayered 0xfc
#define cudaSurfaceType1D cudaTextureType1D
#define cudaSurfaceType2D cudaTextureType2D
#define cudaSurfaceType3D cudaTextureType3D
#define cudaSurfaceType1DLayered cudaTextureType1DLayered
#define cudaSurfaceType2DLayered cudaTextureType2DLayered

enum cudaChannelFormatKind {
  cudaChannelFormatKindSigned,
  cudaChannelFormatKindUnsigned,
  cudaChannelFormatKindFloat,
  cudaChannelFormatKindNone
};
enum cudaResourceType {
  cudaResourceTypeArray,
  cudaResourceTypeMipmappedArray,
  cudaResourceTypeLinear,
  cudaResourceTypePitch2D
};
enum cudaTextureAddressMode {
  cudaAddressModeWrap,
  cudaAddressModeClamp,
  cudaAddressModeMirror,
  cudaAddressModeBorder
};
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

typedef const struct cudaArray* cudaArray_const_t;
// Nothing makes either of these.
typedef struct cudaMipmappedArray* cudaMipmappedArray_t;
struct cudaResourceViewDesc;

// The bits of each channel.
struct cudaChannelFormatDesc {
  int x, y, z, w;
  enum cudaChannelFormatKind f;
};

struct cudaResourceDesc {
  enum cudaResourceType resType;
  union {
    struct {
      cudaArray_t array;
    } array;
    struct {
      cudaMipmappedArray_t mipmap;
    } mipmap;
    struct {
      void* devPtr;
      struct cudaChannelFormatDesc desc;
      size_t sizeInBytes;
    } linear;
    struct {
      void* devPtr;
      struct cudaChannelFormatDesc desc;
      size_t width, height, pitchInBytes;
    } pitch2D;
  } res;
};

struct cudaTextureDesc {
  enum cudaTextureAddressMode addressMode[3];
  enum cudaTextureFilterMode filterMode;
  enum cudaTextureReadMode readMode;
  int sRGB;
  float borderColor[4];
  int normalizedCoords;
  unsigned maxAnisotropy;
  enum cudaTextureFilterMode mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
  int disableTrilinearOptimization, seamlessCubemap;
};

// Only kernels see a handle in these.
struct textureReference {
  cudaTextureObject_t __handle;
  int normalized;
  enum cudaTextureFilterMode filterMode;
  enum cudaTextureAddressMode addressMode[3];
  struct cudaChannelFormatDesc channelDesc;
  int sRGB;
  enum cudaTextureReadMode __read_mode;
};
struct surfaceReference {
  cudaSurfaceObject_t __handle;
  struct cudaChannelFormatDesc channelDesc;
};

#ifdef __cplusplus
extern "C++" {

// Of any type but those below, it has no channels.
template <typename _T>
inline cudaChannelFormatDesc cudaCreateChannelDesc() {
  const cudaChannelFormatDesc __none = {0, 0, 0, 0, cudaChannelFormatKindNone};
  return __none;
}
#define SAREK_CHANNELS(__head, __bits, __count, __kind)                                      \
  inline cudaChannelFormatDesc __head() {                                                    \
    const cudaChannelFormatDesc __all = {__bits, __count > 1 ? __bits : 0,                   \
                                         __count > 2 ? __bits : 0, __count > 2 ? __bits : 0, \
                                         cudaChannelFormatKind##__kind};                     \
    return __all;                                                                            \
  }
#define SAREK_CHANNELS_OF(__type, __name, __bits, __kind)             \
  template <>                                                         \
  SAREK_CHANNELS(cudaCreateChannelDesc<__type>, __bits, 1, __kind)    \
  template <>                                                         \
  SAREK_CHANNELS(cudaCreateChannelDesc<__name##1>, __bits, 1, __kind) \
  template <>                                                         \
  SAREK_CHANNELS(cudaCreateChannelDesc<__name##2>, __bits, 2, __kind) \
  template <>                                                         \
  SAREK_CHANNELS(cudaCreateChannelDesc<__name##4>, __bits, 4, __kind)
template <>
SAREK_CHANNELS(cudaCreateChannelDesc<char>, 8, 1, Signed)
SAREK_CHANNELS_OF(signed char, char, 8, Signed) SAREK_CHANNELS_OF(unsigned char, uchar, 8, Unsigned)
    SAREK_CHANNELS_OF(short, short, 16, Signed)
        SAREK_CHANNELS_OF(unsigned short, ushort, 16, Unsigned)
            SAREK_CHANNELS_OF(int, int, 32, Signed) SAREK_CHANNELS_OF(unsigned, uint, 32, Unsigned)
                SAREK_CHANNELS_OF(float, float, 32, Float) SAREK_CHANNELS(cudaCreateChannelDescHalf,
                                                                          16, 1, Float)
                    SAREK_CHANNELS(cudaCreateChannelDescHalf1, 16, 1, Float)
                        SAREK_CHANNELS(cudaCreateChannelDescHalf2, 16, 2, Float)
                            SAREK_CHANNELS(cudaCreateChannelDescHalf4, 16, 4, Float)
#ifdef __CUDA__
#define SAREK_REFERENCE(__kind) __attribute__((device_builtin_##__kind##_type))
#else
#define SAREK_REFERENCE(__kind)
#endif

                                template <typename _T, int = 1,
                                          enum cudaTextureReadMode __mode = cudaReadModeElementType>
                                struct SAREK_REFERENCE(texture) texture : textureReference {
  texture(int __normalised = 0, cudaTextureFilterMode __filter = cudaFilterModePoint,
          cudaTextureAddressMode __addressing = cudaAddressModeClamp)
      : textureReference() {
    normalized = __normalised;
    filterMode = __filter;
    addressMode[0] = addressMode[1] = addressMode[2] = __addressing;
    channelDesc = cudaCreateChannelDesc<_T>();
    __read_mode = __mode;
  }
};

template <typename _T, int = 1>
struct SAREK_REFERENCE(surface) surface : surfaceReference {};
}
#endif
