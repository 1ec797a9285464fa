// The runtime's calls, and what a host can observe while launches are held back.
#include <cuda_bf16.h>

#include <atomic>
#include <cassert>
#include <cstring>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

constexpr int kN = 1000;
constexpr size_t kBytes = kN * sizeof(int);
using Ints = std::vector<int>;

__constant__ int table[4] = {1, 2, 3, 4};
__device__ int counter = 5, unused[3] = {7, 8, 9};

#define EACH(i) if (const int i = blockIdx.x * blockDim.x + threadIdx.x; i < kN)
__global__ void set(int* x, int base) { EACH(i) x[i] = base + i; }
__global__ void add(int* x, const int* y) { EACH(i) x[i] += y[i]; }
__global__ void look_up(int* x) { EACH(i) x[i] = table[i % 4] + counter; }
__global__ void require_positive(const int* x) { assert(*x > 0); }
__global__ void __launch_bounds__(64) stage(int* x, bool uses_spare) {
  __shared__ int own[64];
  extern __shared__ int spare[];
  int* const room = uses_spare ? spare : own;
  room[threadIdx.x] = threadIdx.x;
  __syncthreads();
  x[threadIdx.x] = room[63 - threadIdx.x];
}
template <typename T>
__global__ void narrow(const double* from, T* to) {
  to[threadIdx.x] = from[threadIdx.x];
}

int* fresh(size_t bytes = kBytes) {
  int* x = nullptr;
  OK(cudaMalloc(&x, bytes));
  CHECK(uintptr_t(x) % 256 == 0);
  return x;
}

Ints fetched(const int* x, size_t count = kN) {
  Ints all(count);
  OK(cudaMemcpy(all.data(), x, count * sizeof(int), cudaMemcpyDeviceToHost));
  return all;
}

Ints line(int base, int slope) {
  Ints all(kN);
  for (int i = 0; i < kN; ++i) all[i] = base + slope * i;
  return all;
}

cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

bool is_told(cudaError_t code, cudaError_t wanted, const char* cause) {
  return code == wanted && cudaGetLastError() == wanted &&
         strstr(cudaGetErrorString(code), cause) != nullptr;
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  OK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

void errors_name_their_cause_and_pass() {
  int *x = fresh(), host[kN] = {};
  set<<<4, 256>>>(x, 3);
  CHECK(is_told(cudaMemcpy(x + 1, host, kBytes, cudaMemcpyHostToDevice), cudaErrorInvalidValue,
                "do not fit"));
  CHECK(is_told(cudaMemcpy(host, host, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue,
                "no memory of a device"));
  CHECK(is_told(cudaFree(x + 1), cudaErrorInvalidValue, "starts no allocation"));
  CHECK(is_told(cudaFreeHost(x), cudaErrorInvalidValue, "starts no allocation"));
  CHECK(is_told(cudaSetDevice(99), cudaErrorInvalidDevice, "no device 99"));
  void* none = x;
  CHECK(is_told(cudaMalloc(&none, size_t{1} << 50), cudaErrorMemoryAllocation, "bytes") &&
        none == nullptr);
  CHECK(is_told(cudaMemcpyToSymbol(host, host, 4), cudaErrorInvalidSymbol, "no variable"));
  const cudaStream_t gone = new_stream();
  OK(cudaStreamDestroy(gone));
  CHECK(is_told(cudaStreamSynchronize(gone), cudaErrorInvalidResourceHandle, "destroyed"));
  set<<<0, 256>>>(x, 9);
  CHECK(is_told(cudaPeekAtLastError(), cudaErrorInvalidConfiguration, "'set'"));
  stage<<<1, 128>>>(x, false);
  CHECK(is_told(cudaPeekAtLastError(), cudaErrorInvalidConfiguration, "1 to 64"));
  set<<<4, 256>>>(host, 9);
  CHECK(is_told(cudaPeekAtLastError(), cudaErrorInvalidValue, "in no buffer"));
  OK(cudaGetLastError());
  CHECK(fetched(x) == line(3, 1));
}

void kernels_tell_their_needs() {
  int* x = fresh();
  for (const bool uses_spare : {false, true}) {
    stage<<<1, 64, uses_spare ? 256 : 0>>>(x, uses_spare);
    CHECK(fetched(x, 1)[0] == 63);
  }
  cudaFuncAttributes own;
  OK(cudaFuncGetAttributes(&own, stage));
  CHECK(own.sharedSizeBytes == 256 && own.maxThreadsPerBlock == 64);
  int grid = 0, block = 0;
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, stage));
  CHECK(block == 64 && grid >= attribute(cudaDevAttrMultiProcessorCount));
  CHECK(is_told(cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 30),
                cudaErrorInvalidValue, "can have"));
}

void boxes_leave_their_gaps_alone() {
  for (const size_t width : {7, 12}) {
    const cudaExtent whole = {20, 6, 4}, part = {width, 3, 2};
    std::vector<char> host(20 * 6 * 4), wanted(host.size(), 1), got(host.size());
    std::iota(host.begin(), host.end(), 0);
    cudaPitchedPtr one, other;
    OK(cudaMalloc3D(&one, whole));
    OK(cudaMalloc3D(&other, whole));
    OK(cudaMemset3D(other, 1, whole));
    const cudaMemcpy3DParms steps[] = {
        {nullptr,
         {4, 1, 1},
         {host.data(), 20, 20, 6},
         nullptr,
         {},
         one,
         part,
         cudaMemcpyHostToDevice},
        {nullptr, {}, one, nullptr, {8, 2, 1}, other, part, cudaMemcpyDeviceToDevice},
        {nullptr, {}, other, nullptr, {}, {got.data(), 20, 20, 6}, whole, cudaMemcpyDefault}};
    for (const cudaMemcpy3DParms& step : steps) OK(cudaMemcpy3D(&step));
    for (int z = 1; z < 3; ++z) {
      for (int y = 0; y < 3; ++y)
        memcpy(&wanted[z * 120 + (y + 2) * 20 + 8], &host[z * 120 + (y + 1) * 20 + 4], width);
    }
    CHECK(got == wanted);
  }
  int* x = fresh();
  set<<<4, 256>>>(x, 0);
  OK(cudaMemset((char*)x + 5, 0x7f, 2));
  Ints column(3, -1);
  OK(cudaMemcpy2D(column.data(), 8, x + 1, 40, 4, 2, cudaMemcpyDeviceToHost));
  CHECK(column == Ints{0x7f7f01, -1, 11});
}

void symbols_are_ordered_with_launches() {
  int *x = fresh(), *y = fresh(), value = 20;
  look_up<<<4, 256>>>(x);
  OK(cudaMemcpyToSymbol(table, &value, 4, 4));
  look_up<<<4, 256>>>(y);
  CHECK(fetched(y, 3) == Ints{6, 25, 8} && fetched(x, 3) == Ints{6, 7, 8});
  OK(cudaMemcpyFromSymbol(&value, unused, 4, 8));
  CHECK(value == 9);
  void* address = nullptr;
  if (const cudaError_t code = cudaGetSymbolAddress(&address, counter); code != cudaSuccess) {
    CHECK(is_told(code, cudaErrorNotSupported, ""));
    return;
  }
  OK(cudaMemset(address, 0, 4));
  look_up<<<4, 256>>>(y);
  CHECK(fetched(y, 1)[0] == 1);
}

void the_host_sees_its_memory_when_cuda_says() {
  int *x = fresh(), *pinned;
  OK(cudaMallocHost(&pinned, kBytes));
  const cudaStream_t blocking = new_stream();
  set<<<4, 256, 0, blocking>>>(x, 4);
  OK(cudaMemcpyAsync(pinned, x, kBytes, cudaMemcpyDeviceToHost, blocking));
  fetched(fresh());  // The legacy stream waits for blocking ones.
  CHECK(Ints(pinned, pinned + kN) == line(4, 1));

  int* managed = nullptr;
  if (!attribute(cudaDevAttrManagedMemory)) {
    CHECK(is_told(cudaMallocManaged(&managed, kBytes), cudaErrorNotSupported, "host-visible"));
    return;
  }
  OK(cudaMallocManaged(&managed, kBytes));
  set<<<4, 256>>>(managed, 8);
  OK(cudaFree(x));
  CHECK(Ints(managed, managed + kN) == line(8, 1));
  set<<<4, 256>>>(managed, 2);
  OK(cudaDeviceSynchronize());
  CHECK(Ints(managed, managed + kN) == line(2, 1));
  set<<<4, 256>>>(pinned, 1);
  // The double of the driver runs nothing until it is waited for.
  cudaDeviceProp properties;
  OK(cudaGetDeviceProperties(&properties, 0));
  if (strstr(properties.name, "double") != nullptr) OK(cudaDeviceSynchronize());
  while (((volatile int*)pinned)[kN - 1] != kN) std::this_thread::yield();
  OK(cudaFreeHost(pinned));
}

void streams_wait_for_events_and_host_functions() {
  const cudaStream_t one = new_stream(cudaStreamNonBlocking),
                     other = new_stream(cudaStreamNonBlocking);
  cudaEvent_t start, ready;
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&ready));
  static std::atomic<bool> may_go;
  int *x = fresh(), *pinned;
  OK(cudaMallocHost(&pinned, kBytes));
  OK(cudaEventRecord(start, one));
  OK(cudaLaunchHostFunc(
      one,
      [](void* to) {
        while (!may_go) std::this_thread::yield();
        std::iota((int*)to, (int*)to + kN, 6);
      },
      pinned));
  OK(cudaEventRecord(ready, one));
  OK(cudaStreamWaitEvent(other, ready));
  OK(cudaMemcpyAsync(x, pinned, kBytes, cudaMemcpyHostToDevice, other));
  add<<<4, 256, 0, other>>>(x, x);
  CHECK(cudaStreamQuery(other) == cudaErrorNotReady && cudaEventQuery(ready) == cudaErrorNotReady);
  OK(cudaGetLastError());
  may_go = true;
  OK(cudaStreamSynchronize(other));
  CHECK(fetched(x) == line(12, 2));
  float milliseconds = -1;
  OK(cudaEventElapsedTime(&milliseconds, start, ready));
  CHECK(milliseconds >= 0);
}

void queries_agree_with_earlier_waits() {
  int *x = fresh(), *other = fresh();
  cudaEvent_t done;
  OK(cudaEventCreate(&done));
  set<<<4, 256>>>(x, 1);
  OK(cudaEventRecord(done));
  fetched(other);
  OK(cudaEventQuery(done));
  OK(cudaStreamQuery(nullptr));
}

void nothing_but_a_wait_blocks_behind_a_host_function() {
  static std::atomic<bool> may_go;
  const cudaStream_t gated = new_stream(cudaStreamNonBlocking);
  int* x = fresh();
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaEvent_t inside;
  OK(cudaEventCreate(&inside));
  OK(cudaStreamBeginCapture(gated, cudaStreamCaptureModeGlobal));
  set<<<4, 256, 0, gated>>>(x, 3);
  OK(cudaEventRecordWithFlags(inside, gated, cudaEventRecordExternal));
  OK(cudaStreamEndCapture(gated, &graph));
  OK(cudaGraphInstantiate(&ready, graph, 0));
  OK(cudaLaunchHostFunc(
      gated,
      [](void*) {
        while (!may_go) std::this_thread::yield();
      },
      nullptr));
  OK(cudaGraphLaunch(ready, gated));
  OK(cudaStreamDestroy(gated));
  OK(cudaStreamSynchronize(new_stream(cudaStreamNonBlocking)));
  CHECK(cudaEventQuery(inside) == cudaErrorNotReady);
  may_go = true;
  OK(cudaEventSynchronize(inside));
  CHECK(fetched(x) == line(3, 1));
}

void a_launch_that_is_lost_fails_the_next_wait() {
  int on_the_host = 0;
  set<<<1, 1>>>(&on_the_host, 1);
  CHECK(is_told(cudaDeviceSynchronize(), cudaErrorInvalidValue, "did not run"));
  cudaGetLastError();
  OK(cudaDeviceSynchronize());
}

void graphs_run_when_launched() {
  const cudaStream_t origin = new_stream(), side = new_stream();
  cudaEvent_t event;
  OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  int *x = fresh(), *y = nullptr, calls = 0;
  OK(cudaMemset(x, 0, kBytes));
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&y, kBytes, origin));
  OK(cudaEventRecord(event, origin));
  OK(cudaStreamWaitEvent(side, event));
  set<<<4, 256, 0, side>>>(y, 1);
  OK(cudaEventRecord(event, side));
  OK(cudaStreamWaitEvent(origin, event));
  add<<<4, 256, 0, origin>>>(x, y);
  OK(cudaFreeAsync(y, origin));
  OK(cudaLaunchHostFunc(origin, [](void* count) { ++*(int*)count; }, &calls));
  OK(cudaStreamEndCapture(origin, &graph));
  cudaGraphExec_t executable;
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphDestroy(graph));
  for (int round = 0; round < 3; ++round) OK(cudaGraphLaunch(executable, origin));
  CHECK(fetched(x) == line(3, 3) && calls == 3);

  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  CHECK(is_told(cudaStreamSynchronize(origin), cudaErrorStreamCaptureUnsupported, "captured"));
  CHECK(is_told(cudaStreamEndCapture(origin, &graph), cudaErrorStreamCaptureInvalidated, "") &&
        graph == nullptr);

  // The later node runs first.
  int base = 0;
  void *doubling[] = {&x, &x}, *setting[] = {&x, &base};
  const cudaKernelNodeParams doubles = {(void*)add, 4, 256, 0, doubling},
                             sets = {(void*)set, 4, 256, 0, setting};
  cudaGraphNode_t first, second;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &doubles));
  OK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &sets));
  OK(cudaGraphAddDependencies(graph, &first, &second, 1));
  OK(cudaGraphInstantiate(&executable, graph));
  for (base = 1; base < 3; ++base) {
    OK(cudaGraphExecKernelNodeSetParams(executable, first, &sets));
    for (int round = 0; round < 4; ++round) {
      OK(cudaGraphLaunch(executable, origin));
      CHECK(fetched(x) == line(2 * base, 2));
    }
  }
  OK(cudaGraphAddDependencies(graph, &second, &first, 1));
  CHECK(is_told(cudaGraphInstantiate(&executable, graph), cudaErrorInvalidValue, "cycle"));
}

void threads_have_streams_of_their_own() {
  std::vector<std::thread> threads;
  for (int base = 0; base < 4; ++base) {
    threads.emplace_back([base] {
      int* x = fresh();
      set<<<4, 256, 0, cudaStreamPerThread>>>(x, base);
      add<<<4, 256, 0, cudaStreamPerThread>>>(x, x);
      CHECK(fetched(x) == line(2 * base, 2));
      OK(cudaFree(x));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

template <typename T>
void the_host_narrows_as_the_device_does() {
  const double given[] = {
      1 + 0x1p-8 + 0x1p-40, 1 + 0x1p-11 + 0x1p-40, -1 - 0x1p-8, 65520, 0x1p-25 + 0x1p-60, -0.0};
  double* from = (double*)fresh();
  T *to = (T*)fresh(), got[6];
  OK(cudaMemcpy(from, given, sizeof given, cudaMemcpyHostToDevice));
  narrow<<<1, 6>>>(from, to);
  OK(cudaMemcpy(got, to, sizeof got, cudaMemcpyDeviceToHost));
  for (int i = 0; i < 6; ++i) CHECK(got[i].__x == T(given[i]).__x);
}

void devices_copy_to_each_other() {
  int count = 0;
  OK(cudaGetDeviceCount(&count));
  int* near = fresh();
  set<<<4, 256>>>(near, 1);
  OK(cudaSetDevice(count - 1));
  int* far = fresh();
  OK(cudaMemcpyPeer(far, count - 1, near, 0, kBytes));
  add<<<4, 256>>>(far, far);
  OK(cudaSetDevice(0));
  CHECK(fetched(far) == line(2, 2));
}

void a_fault_lasts_until_a_reset() {
  int* x = fresh();
  OK(cudaMemset(x, 0, 4));
  require_positive<<<1, 1>>>(x);
  static std::atomic<cudaError_t> told;
  cudaStreamAddCallback(
      nullptr, [](cudaStream_t, cudaError_t code, void*) { told = code; }, nullptr, 0);
  CHECK(is_told(cudaDeviceSynchronize(), cudaErrorAssert, "*x > 0"));
  CHECK(told == cudaErrorAssert);
  CHECK(cudaGetLastError() == cudaErrorAssert && cudaMalloc(&x, 4) == cudaErrorAssert);
  OK(cudaDeviceReset());
  cudaGetLastError();
  look_up<<<4, 256>>>(x = fresh());
  CHECK(fetched(x, 2) == Ints{6, 7});
  set<<<4, 256>>>(fresh(4), 0);
  CHECK(is_told(cudaDeviceSynchronize(), cudaErrorIllegalAddress, "would write"));
}

int main() {
  errors_name_their_cause_and_pass();
  kernels_tell_their_needs();
  boxes_leave_their_gaps_alone();
  symbols_are_ordered_with_launches();
  the_host_sees_its_memory_when_cuda_says();
  streams_wait_for_events_and_host_functions();
  queries_agree_with_earlier_waits();
  nothing_but_a_wait_blocks_behind_a_host_function();
  a_launch_that_is_lost_fails_the_next_wait();
  graphs_run_when_launched();
  threads_have_streams_of_their_own();
  the_host_narrows_as_the_device_does<half>();
  the_host_narrows_as_the_device_does<__nv_bfloat16>();
  devices_copy_to_each_other();
  a_fault_lasts_until_a_reset();
  puts("ok");
}
