// Lists that both the headers and the runtime library expand.
#pragma once

// X(name, number, text)
#define SAREK_CUDA_ERRORS(X)                                                                    \
  X(cudaSuccess, 0, "no error")                                                                 \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                               \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                              \
  X(cudaErrorInitializationError, 3, "initialization error")                                    \
  X(cudaErrorCudartUnloading, 4, "the runtime is shutting down")                                \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                         \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                   \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                        \
  X(cudaErrorInvalidHostPointer, 16, "invalid host pointer")                                    \
  X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                                \
  X(cudaErrorInvalidTexture, 18, "invalid texture")                                             \
  X(cudaErrorInvalidChannelDescriptor, 20, "invalid channel descriptor")                        \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction")                              \
  X(cudaErrorInvalidFilterSetting, 26, "a linear filter needs texels that read as floats")      \
  X(cudaErrorInvalidNormSetting, 27, "only integers of 8 or 16 bits read as normalised floats") \
  X(cudaErrorInsufficientDriver, 35, "the driver is too old")                                   \
  X(cudaErrorSetOnActiveProcess, 36, "the device is already in use")                            \
  X(cudaErrorDevicesUnavailable, 46, "the devices are busy or unavailable")                     \
  X(cudaErrorMissingConfiguration, 52, "a kernel was called without a configuration")           \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                              \
  X(cudaErrorNoDevice, 100, "no device was found")                                              \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                      \
  X(cudaErrorInvalidKernelImage, 200, "the device code is invalid")                             \
  X(cudaErrorNoKernelImageForDevice, 209, "the device has no code for the kernel")              \
  X(cudaErrorUnsupportedLimit, 215, "the limit is not supported")                               \
  X(cudaErrorPeerAccessUnsupported, 217, "peer access is not supported")                        \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                             \
  X(cudaErrorIllegalState, 401, "the operation is not possible in this state")                  \
  X(cudaErrorSymbolNotFound, 500, "the symbol was not found")                                   \
  X(cudaErrorNotReady, 600, "device not ready")                                                 \
  X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")                   \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")              \
  X(cudaErrorLaunchTimeout, 702, "the launch timed out")                                        \
  X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")                   \
  X(cudaErrorPeerAccessNotEnabled, 705, "peer access is not enabled")                           \
  X(cudaErrorAssert, 710, "device-side assert triggered")                                       \
  X(cudaErrorHostMemoryAlreadyRegistered, 712, "the memory is already registered")              \
  X(cudaErrorHostMemoryNotRegistered, 713, "the memory is not registered")                      \
  X(cudaErrorMisalignedAddress, 716, "misaligned address")                                      \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                                  \
  X(cudaErrorCooperativeLaunchTooLarge, 720, "too many blocks in a cooperative launch")         \
  X(cudaErrorNotPermitted, 800, "operation not permitted")                                      \
  X(cudaErrorNotSupported, 801, "operation not supported")                                      \
  X(cudaErrorStreamCaptureUnsupported, 900,                                                     \
    "operation not permitted while the stream is captured")                                     \
  X(cudaErrorStreamCaptureInvalidated, 901, "an earlier error has invalidated the capture")     \
  X(cudaErrorStreamCaptureMerge, 902, "two independent captures would merge")                   \
  X(cudaErrorStreamCaptureUnmatched, 903, "the capture did not begin in this stream")           \
  X(cudaErrorStreamCaptureUnjoined, 904, "the captured stream has unjoined work")               \
  X(cudaErrorStreamCaptureIsolation, 905,                                                       \
    "a captured stream would depend on work outside the capture")                               \
  X(cudaErrorStreamCaptureImplicit, 906, "the legacy stream would depend on a captured stream") \
  X(cudaErrorCapturedEvent, 907, "the event was last recorded in a captured stream")            \
  X(cudaErrorGraphExecUpdateFailure, 910, "the graph could not be updated")                     \
  X(cudaErrorUnknown, 999, "unknown error")

// X(name, number, member of cudaDeviceProp)
#define SAREK_CUDA_ATTRIBUTES(X)                                                         \
  X(cudaDevAttrMaxThreadsPerBlock, 1, maxThreadsPerBlock)                                \
  X(cudaDevAttrMaxBlockDimX, 2, maxThreadsDim[0])                                        \
  X(cudaDevAttrMaxBlockDimY, 3, maxThreadsDim[1])                                        \
  X(cudaDevAttrMaxBlockDimZ, 4, maxThreadsDim[2])                                        \
  X(cudaDevAttrMaxGridDimX, 5, maxGridSize[0])                                           \
  X(cudaDevAttrMaxGridDimY, 6, maxGridSize[1])                                           \
  X(cudaDevAttrMaxGridDimZ, 7, maxGridSize[2])                                           \
  X(cudaDevAttrMaxSharedMemoryPerBlock, 8, sharedMemPerBlock)                            \
  X(cudaDevAttrTotalConstantMemory, 9, totalConstMem)                                    \
  X(cudaDevAttrWarpSize, 10, warpSize)                                                   \
  X(cudaDevAttrMaxPitch, 11, memPitch)                                                   \
  X(cudaDevAttrMaxRegistersPerBlock, 12, regsPerBlock)                                   \
  X(cudaDevAttrClockRate, 13, clockRate)                                                 \
  X(cudaDevAttrTextureAlignment, 14, textureAlignment)                                   \
  X(cudaDevAttrGpuOverlap, 15, deviceOverlap)                                            \
  X(cudaDevAttrMultiProcessorCount, 16, multiProcessorCount)                             \
  X(cudaDevAttrKernelExecTimeout, 17, kernelExecTimeoutEnabled)                          \
  X(cudaDevAttrIntegrated, 18, integrated)                                               \
  X(cudaDevAttrCanMapHostMemory, 19, canMapHostMemory)                                   \
  X(cudaDevAttrComputeMode, 20, computeMode)                                             \
  X(cudaDevAttrConcurrentKernels, 31, concurrentKernels)                                 \
  X(cudaDevAttrEccEnabled, 32, ECCEnabled)                                               \
  X(cudaDevAttrPciBusId, 33, pciBusID)                                                   \
  X(cudaDevAttrPciDeviceId, 34, pciDeviceID)                                             \
  X(cudaDevAttrTccDriver, 35, tccDriver)                                                 \
  X(cudaDevAttrMemoryClockRate, 36, memoryClockRate)                                     \
  X(cudaDevAttrGlobalMemoryBusWidth, 37, memoryBusWidth)                                 \
  X(cudaDevAttrL2CacheSize, 38, l2CacheSize)                                             \
  X(cudaDevAttrMaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor)             \
  X(cudaDevAttrAsyncEngineCount, 40, asyncEngineCount)                                   \
  X(cudaDevAttrUnifiedAddressing, 41, unifiedAddressing)                                 \
  X(cudaDevAttrPciDomainId, 50, pciDomainID)                                             \
  X(cudaDevAttrComputeCapabilityMajor, 75, major)                                        \
  X(cudaDevAttrComputeCapabilityMinor, 76, minor)                                        \
  X(cudaDevAttrStreamPrioritiesSupported, 78, streamPrioritiesSupported)                 \
  X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81, sharedMemPerMultiprocessor)         \
  X(cudaDevAttrMaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor)                 \
  X(cudaDevAttrManagedMemory, 83, managedMemory)                                         \
  X(cudaDevAttrIsMultiGpuBoard, 84, isMultiGpuBoard)                                     \
  X(cudaDevAttrHostNativeAtomicSupported, 86, hostNativeAtomicSupported)                 \
  X(cudaDevAttrSingleToDoublePrecisionPerfRatio, 87, singleToDoublePrecisionPerfRatio)   \
  X(cudaDevAttrPageableMemoryAccess, 88, pageableMemoryAccess)                           \
  X(cudaDevAttrConcurrentManagedAccess, 89, concurrentManagedAccess)                     \
  X(cudaDevAttrComputePreemptionSupported, 90, computePreemptionSupported)               \
  X(cudaDevAttrCanUseHostPointerForRegisteredMem, 91, canUseHostPointerForRegisteredMem) \
  X(cudaDevAttrCooperativeLaunch, 95, cooperativeLaunch)                                 \
  X(cudaDevAttrCooperativeMultiDeviceLaunch, 96, cooperativeMultiDeviceLaunch)           \
  X(cudaDevAttrMaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin)                 \
  X(cudaDevAttrHostRegisterSupported, 99, hostRegisterSupported)                         \
  X(cudaDevAttrMaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor)              \
  X(cudaDevAttrMaxPersistingL2CacheSize, 108, persistingL2CacheMaxSize)                  \
  X(cudaDevAttrMemoryPoolsSupported, 115, memoryPoolsSupported)

// X(name) for each call that uses a stream. Its twin NAME_ptsz takes the thread's own for stream 0.
#define SAREK_CUDA_STREAM_CALLS(X) \
  X(__cudaPushCallConfiguration)   \
  X(__cudaSarekFinishVisibleWork)  \
  X(cudaEventRecord)               \
  X(cudaEventRecordWithFlags)      \
  X(cudaFreeAsync)                 \
  X(cudaGraphLaunch)               \
  X(cudaLaunchCooperativeKernel)   \
  X(cudaLaunchHostFunc)            \
  X(cudaLaunchKernel)              \
  X(cudaLaunchKernelExC)           \
  X(cudaMallocAsync)               \
  X(cudaMemcpy)                    \
  X(cudaMemcpy2D)                  \
  X(cudaMemcpy2DAsync)             \
  X(cudaMemcpy2DArrayToArray)      \
  X(cudaMemcpy2DFromArray)         \
  X(cudaMemcpy2DFromArrayAsync)    \
  X(cudaMemcpy2DToArray)           \
  X(cudaMemcpy2DToArrayAsync)      \
  X(cudaMemcpyFromArray)           \
  X(cudaMemcpyFromArrayAsync)      \
  X(cudaMemcpyToArray)             \
  X(cudaMemcpyToArrayAsync)        \
  X(cudaMemcpy3D)                  \
  X(cudaMemcpy3DAsync)             \
  X(cudaMemcpyAsync)               \
  X(cudaMemcpyFromSymbol)          \
  X(cudaMemcpyFromSymbolAsync)     \
  X(cudaMemcpyPeer)                \
  X(cudaMemcpyPeerAsync)           \
  X(cudaMemcpyToSymbol)            \
  X(cudaMemcpyToSymbolAsync)       \
  X(cudaMemset)                    \
  X(cudaMemset2D)                  \
  X(cudaMemset2DAsync)             \
  X(cudaMemset3D)                  \
  X(cudaMemset3DAsync)             \
  X(cudaMemsetAsync)               \
  X(cudaStreamAddCallback)         \
  X(cudaStreamBeginCapture)        \
  X(cudaStreamEndCapture)          \
  X(cudaStreamIsCapturing)         \
  X(cudaStreamQuery)               \
  X(cudaStreamSynchronize)         \
  X(cudaStreamWaitEvent)
