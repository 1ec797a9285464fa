// Arrays, textures and surfaces through the runtime's calls, and launches with attributes.
#include <cooperative_groups.h>

#include "check.h"

texture<float, 2> bound;

__global__ void sample(cudaTextureObject_t texture, float x, float y, float* out) {
  out[0] = tex2D<float>(texture, x, y);
  out[1] = tex2D(bound, x, y);
}
__global__ void negate(cudaSurfaceObject_t surface) {
  const int x = 4 * threadIdx.x;
  surf2Dwrite(-surf2Dread<float>(surface, x, blockIdx.x), surface, x, blockIdx.x);
}
__global__ void fetch(cudaTextureObject_t texture, float* out) {
  out[threadIdx.x] = tex1Dfetch<float2>(texture, 2 * threadIdx.x + 1).y;
}
__global__ void swap(float* x) {
  const float other = x[1 - blockIdx.x];
  cooperative_groups::this_grid().sync();
  x[blockIdx.x] = other;
}

bool holds(const float* out, float first, float second) {
  float got[2];
  OK(cudaMemcpy(got, out, sizeof(got), cudaMemcpyDeviceToHost));
  return got[0] == first && got[1] == second;
}

void an_array_serves_textures_and_surfaces(float* out) {
  float texels[2][3] = {{1, 2, 4}, {8, 16, 32}};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray;
  cudaArray_t& array = resource.res.array.array;
  OK(cudaMallocArray(&array, &format, 3, 2, cudaArraySurfaceLoadStore));
  OK(cudaMemcpy2DToArray(array, 0, 0, texels, 12, 12, 2, cudaMemcpyHostToDevice));
  cudaTextureDesc sampling = {};
  sampling.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  OK(cudaCreateSurfaceObject(&surface, &resource));
  OK(cudaBindTextureToArray(bound, array, format));
  negate<<<2, 3>>>(surface);
  sample<<<1, 1>>>(texture, 2.f, 1.f, out);
  CHECK(holds(out, -13.5f, -32));
  OK(cudaMemcpy2DFromArray(texels, 12, array, 4, 1, 8, 1, cudaMemcpyDeviceToHost));
  CHECK(texels[0][0] == -16 && texels[0][1] == -32 && texels[0][2] == 4);
  CHECK(cudaMemcpy2DToArray(array, 8, 0, texels, 8, 8, 1, cudaMemcpyHostToDevice) ==
        cudaErrorInvalidValue);
  OK(cudaDestroySurfaceObject(surface));
  OK(cudaDestroyTextureObject(texture));
  OK(cudaUnbindTexture(bound));
  OK(cudaFreeArray(array));
}

void linear_memory_reads_as_zero_beyond_its_end(float* out) {
  const unsigned char bytes[4] = {1, 2, 3, 255};
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear.desc = cudaCreateChannelDesc<uchar2>();
  resource.res.linear.sizeInBytes = 4;
  OK(cudaMalloc(&resource.res.linear.devPtr, 4));
  OK(cudaMemcpy(resource.res.linear.devPtr, bytes, 4, cudaMemcpyHostToDevice));
  cudaTextureDesc sampling = {};
  sampling.readMode = cudaReadModeNormalizedFloat;
  cudaTextureObject_t texture;
  OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  fetch<<<1, 2>>>(texture, out);
  CHECK(holds(out, 1, 0));
}

void launches_and_streams_take_attributes(float* out) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative, {}};
  cudaLaunchConfig_t launch = {2, 1, 0, nullptr, &attribute, 1};
  OK(cudaStreamSetAttribute(nullptr, cudaStreamAttributeAccessPolicyWindow, &attribute.val));
  attribute.val.cooperative = 1;
  CHECK(cudaStreamSetAttribute(nullptr, attribute.id, &attribute.val) == cudaErrorInvalidValue);
  OK(cudaLaunchKernelEx(&launch, swap, out));
  CHECK(holds(out, 0, 1));
}

int main() {
  float* out;
  OK(cudaMalloc(&out, 8));
  an_array_serves_textures_and_surfaces(out);
  linear_memory_reads_as_zero_beyond_its_end(out);
  launches_and_streams_take_attributes(out);
  puts("ok");
}
