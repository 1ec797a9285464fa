// NVTX, as it behaves when no tool is attached.
#pragma once
#include <driver_types.h>
#include <stdint.h>

#define NVTX_VERSION 3
#define NVTX_NO_PUSH_POP_TRACKING (-2)
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE ((uint16_t)sizeof(nvtxEventAttributes_t))
enum { NVTX_COLOR_UNKNOWN, NVTX_COLOR_ARGB };
enum { NVTX_MESSAGE_UNKNOWN, NVTX_MESSAGE_TYPE_ASCII };

typedef uint64_t nvtxRangeId_t;
typedef struct nvtxEventAttributes_v2 {
  uint16_t version, size;
  uint32_t category;
  int32_t colorType;
  uint32_t color;
  int32_t payloadType, reserved0;
  union {
    uint64_t ullValue;
    int64_t llValue;
    double dValue;
  } payload;
  int32_t messageType;
  union {
    const char* ascii;
  } message;
} nvtxEventAttributes_t;

static __inline__ void nvtxMarkA(const char* __text) {}
static __inline__ void nvtxMarkEx(const nvtxEventAttributes_t* __event) {}
static __inline__ int nvtxRangePushA(const char* __text) { return NVTX_NO_PUSH_POP_TRACKING; }
static __inline__ int nvtxRangePushEx(const nvtxEventAttributes_t* __event) {
  return NVTX_NO_PUSH_POP_TRACKING;
}
static __inline__ int nvtxRangePop(void) { return NVTX_NO_PUSH_POP_TRACKING; }
static __inline__ nvtxRangeId_t nvtxRangeStartA(const char* __text) { return 0; }
static __inline__ nvtxRangeId_t nvtxRangeStartEx(const nvtxEventAttributes_t* __event) { return 0; }
static __inline__ void nvtxRangeEnd(nvtxRangeId_t __range) {}
static __inline__ void nvtxNameOsThreadA(uint32_t __id, const char* __name) {}
static __inline__ void nvtxNameCudaDeviceA(int __device, const char* __name) {}
static __inline__ void nvtxNameCudaStreamA(struct CUstream_st* __stream, const char* __name) {}
static __inline__ void nvtxNameCudaEventA(struct CUevent_st* __event, const char* __name) {}
#define nvtxMark nvtxMarkA
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxNameOsThread nvtxNameOsThreadA
