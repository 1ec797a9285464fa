// sarek-nvcc and `sarek exec`, as a user runs them. programs/ tests the runtime's calls.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tests/support/command.h"

namespace sarek::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Prints 45 from three launches. WAIT comes between the first two.
constexpr const char* kChain = R"(#include <cstdio>
#ifndef WAIT
#define WAIT
#endif
__global__ void set(int* x) { x[threadIdx.x] = threadIdx.x; }
template <int kBy> __global__ void scale(const int* x, int* y) { y[threadIdx.x] = kBy * x[threadIdx.x]; }
int main() {
  int *x, *y, got;
  cudaMalloc(&x, 256), cudaMalloc(&y, 256);
  set<<<1, 64>>>(x);
  WAIT;
  scale<3><<<1, 64>>>(x, y);
  scale<5><<<1, 64>>>(y, y);
  cudaMemcpy(&got, y + 3, 4, cudaMemcpyDeviceToHost);
  printf("%d\n", got);
})";

class CompilerDriver : public testing::Test {
 protected:
  Finished run(const std::string& script) const {
    return place.shell(
        absl::StrCat("TOOLKIT='" SAREK_TOOLKIT_FOLDER "'; PATH=\"$TOOLKIT/bin:$PATH\"; ", script));
  }
  std::string output_of(const std::string& script) const {
    const Finished finished = run(script);
    EXPECT_EQ(finished.status, 0) << script << "\n" << finished.out << finished.err;
    return finished.out;
  }
  std::string complaint_of(const std::string& script) const {
    const Finished finished = run(script);
    EXPECT_NE(finished.status, 0) << script;
    return finished.err;
  }
  // Of a.out.
  int issued(const std::string& output, int submitted, const std::string& options = "") const {
    EXPECT_EQ(output_of("SAREK_COMPILE=synchronous \"$SAREK\" exec --report r.json " + options +
                        " -- ./a.out"),
              output);
    const auto report = nlohmann::json::parse(place.read("r.json"));
    EXPECT_EQ(report.at("submitted"), submitted);
    return report.at("issued");
  }

  const std::string on_cuda =
      "export SAREK_DEVICE=cuda LD_LIBRARY_PATH='" SAREK_DOUBLES_FOLDER "'; ";
  Workplace place;
};

TEST_F(CompilerDriver, OnlyAWaitThatTheHostAsksForEndsAFusion) {
  place.write("a.cu", kChain);
  output_of(
      "nvcc a.cu -include unistd.h '-DWAIT=usleep(20000); int* z; cudaMalloc(&z, 4); cudaFree(z); "
      "cudaEvent_t e; "
      "cudaEventCreate(&e); cudaEventRecord(e)'");
  EXPECT_EQ(issued("45\n", 3), 1);
  output_of("nvcc a.cu '-DWAIT=cudaDeviceSynchronize()'");
  EXPECT_EQ(issued("45\n", 3), 2);
  EXPECT_EQ(issued("45\n", 3, "--lazy-waits"), 1);
  output_of("nvcc a.cu '-DWAIT=cudaLaunchHostFunc(0, [](void*) { puts(\"host\"); }, 0)'");
  EXPECT_EQ(issued("host\n45\n", 3, "--lazy-waits"), 2);
}

TEST_F(CompilerDriver, ALazyWaitStillShowsWhatAKernelPrints) {
  place.write("a.cu", R"(#include <cstdio>
    __global__ void say(int x) { printf("kernel %d\n", x); }
    int main() { say<<<1, 1>>>(1); cudaDeviceSynchronize(); puts("host"); say<<<1, 1>>>(2); })");
  output_of("nvcc a.cu");
  EXPECT_EQ(issued("kernel 1\nhost\nkernel 2\n", 2, "--lazy-waits"), 2);
}

TEST_F(CompilerDriver, TakesWhatNvccTakesInEachStandard) {
  place.write("launch.cuh", "#define LAUNCH(k) k << < 1, N >> > (x)\n");
  place.write("a.cu", R"(#define N 4
    #define lane 3
    #include <cooperative_groups.h>
    #include <cuda_fp16.h>
    #include <algorithm>
    #include <cmath>
    #include <iostream>
    #include <vector>
    #include "launch.cuh"
    using namespace std;
    template <typename U> void never_instantiated(U) { using ::nowhere; }
    namespace { __global__ void k(T* x) {
      __shared__ alignas(16) T own[N];
      unsigned id;
      asm("mov.u32 %0, %laneid;" : "=r"(id));
      own[threadIdx.x] = std::max(sqrt(x[threadIdx.x]), std::pow(2.0f, 1)) + min(1, lane) + __half2float(__float2half(0.5f));
      x[threadIdx.x] = own[id];
    } }
    int main() {
      vector<vector<T>> all(1, vector<T>(N, 81));
      T* x;
      cudaMalloc(&x, 16);
      cudaMemcpy(x, all[0].data(), 16, cudaMemcpyHostToDevice);
      LAUNCH(k);
      k<< <1, 1> > >(x);
      cudaMemcpy(all[0].data(), x, 16, cudaMemcpyDeviceToHost);
      cout << all[0][1] << " << < " << max(1, 2U) + rsqrtf(4) + __half2float(__float2half(1) + half(1));
    })");
  for (const char* standard : {"c++11", "c++20"})
    EXPECT_EQ(output_of(absl::StrCat("nvcc -DT=float -std=", standard, " a.cu && ./a.out")),
              "10.5 << < 4.5");
}

TEST_F(CompilerDriver, OptionsReachTheKernels) {
  place.write("a.cu", R"(#include <cstdio>
    __global__ void k(float x) {
    #ifdef __CUDA_ARCH__
      printf("%d %g\n", __CUDA_ARCH__, x * x - 0x1.002p0f);
    #endif
    }
    int main() {
      k<<<1, 1>>>(0x1.001p0f);
      cudaDeviceSynchronize();
      printf("%d\n", cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    })");
  EXPECT_EQ(output_of("nvcc a.cu && ./a.out"), "750 5.96046e-08\n900\n");
  place.write("the options",
              "-gencode arch=compute_70,code=sm_70 "
              "\"--generate-code=arch=compute_90,code=[sm_90]\"\r\n--fmad false");
  EXPECT_EQ(
      output_of("nvcc --options-file 'the options' --default-stream per-thread a.cu && ./a.out"),
      "700 0\n0\n");
}

TEST_F(CompilerDriver, BuildsLibrariesThatAnyLinkerTakes) {
  const auto unit = [](const char* name, int value) {
    return absl::StrCat("static __global__ void k(int* x) { *x = *x * 10 + ", value,
                        "; }\nextern \"C\" void ", name, "(int* x) { k<<<1, 1>>>(x); }");
  };
  place.write("one.cu", unit("one", 1));
  place.write("two.cpp", unit("two", 2));
  place.write("main.c", R"(#include <cublas_v2.h>
    #include <cuda_runtime.h>
    #include <curand.h>
    #include <stdio.h>
    void one(int*), two(int*);
    int main(void) {
      int* x, got = make_int2(0, 7).y;
      cudaMalloc((void**)&x, 4);
      cudaMemcpy(x, &got, 4, cudaMemcpyHostToDevice);
      one(x), two(x);
      cudaMemcpy(&got, x, 4, cudaMemcpyDeviceToHost);
      printf("%d %s", got, cublasGetStatusName(CUBLAS_STATUS_SUCCESS));
    })");
  EXPECT_EQ(output_of("nvcc -lib one.cu -o libone.a && nvcc -x cu -shared -Xcompiler -fPIC two.cpp "
                      "-o two.so && "
                      "cc -std=c99 -Wall -Wextra -Werror -I\"$TOOLKIT/include\" main.c libone.a "
                      "\"$PWD/two.so\" -L\"$TOOLKIT/lib64\" -lcuda -lcudart -lcublas && "
                      "cd / && \"$HOME/a.out\""),
            "712 CUBLAS_STATUS_SUCCESS");
}

TEST_F(CompilerDriver, LinksFunctionsAndVariablesAcrossFiles) {
  place.write("shared.h", R"(#pragma once
    extern __device__ int total;
    extern __constant__ int factor;
    static __device__ int own = 100;
    struct Pair { __device__ Pair(int); __device__ int sum() const; int a, b; };
    template <typename T> __device__ T across_warp(T x);
    void count_there();)");
  place.write("one.cu", R"(#include "shared.h"
    __device__ int total;
    __constant__ int factor = 2;
    static __device__ int next() { return ++own; }
    __device__ Pair::Pair(int x) : a(x), b(threadIdx.x == 0 ? next() : 0) {}
    __global__ void count() { total += own; }
    void count_there() { count<<<1, 1>>>(); })");
  place.write("two.cu", R"(#include "shared.h"
    template <typename T> __device__ T across_warp(T x) { return x + __shfl_xor_sync(~0U, x, 1) + sqrtf(0); }
    template __device__ int across_warp(int);
    __device__ int Pair::sum() const { return across_warp(a * factor + b); })");
  place.write("a.cu", R"(#include <cstdio>
    #include "shared.h"
    static __device__ int next() { return own *= 100; }
    __global__ void k() { const int sum = Pair(1).sum(); if (threadIdx.x == 0) total = sum + next(); }
    int main() {
      int value = 3;
      cudaMemcpyToSymbol(factor, &value, 4);
      k<<<1, 32>>>();
      count_there();
      cudaMemcpyFromSymbol(&value, total, 4);
      printf("%d", value);
    })");
  const std::string wanted = absl::StrCat(3 + 3 + 101 + 10000 + 101);
  EXPECT_EQ(output_of("nvcc -Werror all-warnings -rdc=true a.cu one.cu two.cu && ./a.out"), wanted);
  EXPECT_EQ(
      output_of(
          "nvcc -dc a.cu one.cu two.cu && rm *.cu *.h && nvcc -lib one.o two.o -o libparts.a && "
          "nvcc -dlink a.o -L. -lparts && g++ a.o a_dlink.o libparts.a -L\"$TOOLKIT/lib64\" "
          "-lcudart && ./a.out"),
      wanted);
  EXPECT_THAT(run("nvcc a.o one.o").err, HasSubstr("'Pair::sum' without its definition"));
}

TEST_F(CompilerDriver, AKernelThatItCannotLowerRunsAsNativeCodeOnCuda) {
  if (!SAREK_HAS_CUDA) GTEST_SKIP() << "this build has no CUDA back end";
  place.write("jump.h",
              "template <int kBy> __global__ void jump(int* x) { if (*x == 0) goto in; "
              "while (*x < LIMIT) { in: *x += kBy; } }");
  place.write("a.cu", R"(#include <cstdio>
    #include "jump.h"
    int main() {
      int *x, got = 0;
      cudaMalloc(&x, 4), cudaMemset(x, 0, 4);
      jump<7><<<1, 1>>>(x);
      cudaMemcpy(&got, x, 4, cudaMemcpyDeviceToHost);
      printf("%d %s", got, cudaGetErrorName(cudaGetLastError()));
    })");
  EXPECT_EQ(output_of("nvcc -DLIMIT=20 a.cu && rm a.cu jump.h && ./a.out"),
            "0 cudaErrorNoKernelImageForDevice");
  EXPECT_EQ(output_of(on_cuda + "./a.out"), "21 cudaSuccess");
}

TEST_F(CompilerDriver, IsCMakesCudaCompiler) {
  place.write("a.cu", kChain);
  place.write("plain.cc",
              "#include <cuda_fp16.h>\n#include <cuda_runtime.h>\nfloat f(float* x) { return "
              "cudaMalloc(&x, 4) + __float2half(1); }\n");
  place.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
    project(a CXX CUDA)
    find_package(CUDAToolkit REQUIRED)
    add_executable(a.out a.cu plain.cc)
    set_target_properties(a.out PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES "75;90")
    target_link_libraries(a.out CUDA::cudart CUDA::cublas))");
  output_of("cmake . -G Ninja -DCMAKE_CUDA_COMPILER=\"$SAREK-nvcc\" && ninja");
  EXPECT_EQ(issued("45\n", 3), 1);
  EXPECT_THAT(output_of("ninja -t deps"), HasSubstr("cstdio"));
}

// A toolkit's headers may be on the default path, too.
TEST_F(CompilerDriver, PicksUpNoHeaderOfNvidias) {
  std::filesystem::create_directories(place.path() / "theirs/crt");
  place.write("theirs/crt/host_config.h", "");
  place.write("theirs/cuda_runtime.h", "#error theirs");
  const std::string files = output_of(
      "for name in $(cd \"$TOOLKIT/include\" && grep -rL -e '^#error' -e _thrust_ -e _next . | "
      "grep -v "
      "sarek_); do echo \"#include <${name#./}>\"; done >a.cu && "
      "nvcc -Itheirs -c a.cu -MD && tr -s ' \\\\' '\\n' <a.d | grep / | grep -v \"^$TOOLKIT/\" | "
      "tee others | xargs grep -il 'copyright.*nvidia'; wc -l <others");
  int count = 0;
  EXPECT_TRUE(absl::SimpleAtoi(files, &count)) << files;
  EXPECT_GT(count, 50);
  EXPECT_THAT(complaint_of("echo '#include <cufft.h>' >b.cu && nvcc -c b.cu"),
              HasSubstr("Sarek has no <cufft.h>"));
}

TEST_F(CompilerDriver, AKernelThatItCannotLowerWarnsAndThenFails) {
  place.write("a.cu", R"(#include <cstdio>
    __global__ void meets() { asm volatile("wgmma.fence.sync.aligned;"); }
    __global__ void plain() { printf("plain\n"); }
    int main() {
      puts(cudaGetErrorString(cudaLaunchCooperativeKernel(meets, 2, 32, nullptr)));
      plain<<<1, 1>>>();
    })");
  const Finished finished = run("nvcc a.cu && ./a.out");
  EXPECT_THAT(finished.err, AllOf(HasSubstr("warning: a.cu:2:"), HasSubstr("wgmma")));
  EXPECT_THAT(finished.out, AllOf(HasSubstr("wgmma"), HasSubstr("plain\n")));
  complaint_of("nvcc -Werror all-warnings a.cu");
}

TEST_F(CompilerDriver, ManagedVariablesAreTheHostsOwnOrSayWhyNot) {
  place.write("a.cu", R"(#include <cstdio>
    __device__ __managed__ int start = 5;
    __managed__ int sums[64];
    __global__ void add(const int* more) { sums[threadIdx.x] += start * threadIdx.x + *more; }
    int main() {
      printf("%d ", start++);
      sums[2] = 100;
      add<<<1, 64>>>(&start);
      add<<<1, 64>>>(&start);
      if (cudaError_t code = cudaGetLastError()) return fputs(cudaGetErrorString(code), stderr), 1;
      cudaDeviceSynchronize();
      cudaMemcpy(&start, sums + 1, 4, cudaMemcpyDeviceToHost);
      printf("%d %d\n", sums[2], start);
    })");
  output_of("nvcc a.cu");
  EXPECT_EQ(issued("5 136 24\n", 3), 2);
  if (!SAREK_HAS_CUDA) GTEST_SKIP() << "the rest needs the CUDA back end";
  EXPECT_EQ(output_of(on_cuda + "./a.out"), "5 136 24\n");
  EXPECT_THAT(complaint_of(on_cuda + "SAREK_DEVICE=opencl ./a.out"),
              HasSubstr("cannot reach the __managed__ variable"));
}

TEST_F(CompilerDriver, OnCudaAGridSynchronisesAndProductsGoToNvidiasLibrary) {
  if (!SAREK_HAS_CUDA) GTEST_SKIP() << "it needs the CUDA back end";
  place.write("a.cu", R"(#include <cooperative_groups.h>
    #include <cublas_v2.h>
    #include <cstdio>
    __global__ void count(float* x) { x[threadIdx.x] = threadIdx.x; }
    __global__ void swap(float* x) {
      const float other = x[1 - blockIdx.x];
      cooperative_groups::this_grid().sync();
      x[blockIdx.x] = other;
    }
    __global__ void point(float** table, float* x) { table[threadIdx.x] = x + 4 * threadIdx.x; }
    int main() {
      float *x, *y, **table, one = 1, zero = 0, got[4];
      cudaMalloc(&x, 64), cudaMalloc(&y, 64), cudaMalloc(&table, 64);
      const auto show = [&](const float* from) {
        cudaMemcpy(got, from, sizeof got, cudaMemcpyDeviceToHost);
        printf("%g %g %g %g\n", got[0], got[1], got[2], got[3]);
      };
      cublasHandle_t h;
      cublasCreate(&h);
      count<<<1, 16>>>(x);
      cublasSgemm(h, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 2, &one, x, 2, x + 4, 2, &zero, y, 2);
      void* arguments[] = {&y};
      cudaLaunchCooperativeKernel(swap, 2, 1, arguments);
      show(y);
      point<<<1, 3>>>(table, x);
      cublasSgemmBatched(h, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, table, 2, table + 1, 2, &zero, table + 2, 2, 1);
      show(x + 8);
      cudaGraph_t graph;
      cudaGraphExec_t ready;
      cublasSetStream(h, cudaStreamPerThread);
      cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
      cublasSgemv(h, CUBLAS_OP_N, 2, 2, &one, x, 2, x + 2, 1, &one, y, 1);
      one = 9;
      cudaStreamEndCapture(cudaStreamPerThread, &graph);
      cudaGraphInstantiate(&ready, graph, 0);
      for (int i = 0; i < 2; ++i) cudaGraphLaunch(ready, cudaStreamPerThread);
      show(y);
      return cublasDestroy(h) + cudaGetLastError();
    })");
  output_of("nvcc a.cu -lcublas");
  EXPECT_EQ(
      output_of(on_cuda + "LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH/cublas:$LD_LIBRARY_PATH\" ./a.out"),
      "gemm\n22 12 14 26\ntables\n10 19 14 27\ngemv\ngemv\n34 34 14 26\n");
}

TEST_F(CompilerDriver, GlobalConstructorsAndDestructorsLaunch) {
  place.write("a.cu", R"(#include <cstdio>
    __constant__ int base;
    __global__ void show(int more) { printf("%d\n", base + more); }
    struct Early {
      Early() { const int value = 40; cudaMemcpyToSymbol(base, &value, 4); show<<<1, 1>>>(1); }
      ~Early() { show<<<1, 1>>>(2); cudaDeviceSynchronize(); }
    } early;
    int main() {})");
  place.write("empty.cu", "");
  EXPECT_EQ(output_of("nvcc -O2 -Xcompiler -flto a.cu empty.cu -run"), "41\n42\n");
}

TEST_F(CompilerDriver, BothPassesMeanTheSameLambda) {
  place.write("device.h", "");
  place.write("a.cu", R"(#include <cstdio>
    #ifdef __CUDA_ARCH__
    #include "device.h"
    #endif
    template <typename F> __global__ void run(F f) { f(); }
    int main() {
    #ifndef __CUDA_ARCH__
      [] { puts("host"); }();
    #endif
      const auto one = [] __device__ { printf("one\n"); };
      const auto two = [] __device__ { printf("two\n"); };
      run<<<1, 1>>>(one);
      run<<<1, 1>>>(two);
    #ifdef _OPENMP
      run<<<1, 1>>>([] __device__ { printf("openmp\n"); });
    #endif
      int a = 1, b = 2;
      run<<<1, 1>>>([=] __device__ {
    #ifdef __CUDA_ARCH__
        (void)b;
    #endif
        printf("%d\n", a - b);
      });
      puts(cudaGetErrorName(cudaDeviceSynchronize()));
    })");
  const Finished finished = run("nvcc -c -MD -Xcompiler -fopenmp a.cu && nvcc a.o && ./a.out");
  EXPECT_EQ(finished.out, "host\none\ntwo\nopenmp\ncudaErrorNoKernelImageForDevice\n");
  EXPECT_THAT(finished.err, HasSubstr("has other captures"));
  EXPECT_THAT(place.read("a.d"), HasSubstr("device.h"));
}

TEST_F(CompilerDriver, MistakesAreNamed) {
  place.write("a.cu",
              "__global__ void k() {\n  missing(); }\nint main() { cudaCreateTextureObject(); }");
  place.write("c.cu", "__device__ void f(); __global__ void k() { f(); } int main() {}");
  place.write("loop", "@loop");
  const std::pair<const char*, const char*> cases[] = {
      {"a.cu", "a.cu:2:3: error: use of undeclared identifier 'missing'"},
      {"a.cu", "'cudaCreateTextureObject'"},
      {"--frobnicate a.cu", "unknown option '--frobnicate'"},
      {"a.cu -o", "-o lacks its value"},
      {"-std=c++98 a.cu", "c++17"},
      {"-arch=sm_x a.cu", "sm_x"},
      {"-arch=75 a.cu", "sm_75"},
      {"-rdc=true c.cu", "no object that is linked has one"},
      {"-ptx a.cu", "-ptx"},
      {"b.cu", "no file 'b.cu'"},
      {"loop", "language of 'loop'"},
      {"@loop", "includes itself"},
      {"", "no input files"}};
  for (const auto& [arguments, cause] : cases)
    EXPECT_THAT(complaint_of(absl::StrCat("nvcc ", arguments)), HasSubstr(cause));
  EXPECT_THAT(output_of("nvcc --version | head -1"), HasSubstr("Sarek's"));
}

TEST_F(CompilerDriver, ExecBecomesTheProgramAndAddsUpItsProcesses) {
  const Finished finished = run(
      R"(echo in | "$SAREK" exec --explain -- sh -c 'cat; echo "$SAREK_EXPLAIN $0 $1" >&2; exit 7' --help '[a,b]')");
  EXPECT_EQ(std::tie(finished.status, finished.out, finished.err),
            std::tuple(7, "in\n", "1 --help [a,b]\n"));
  EXPECT_EQ(
      output_of(R"("$SAREK" exec -- sh -c 'kill $$'; echo $?; "$SAREK" exec -- ./none; echo $?)"),
      "143\n127\n");
  EXPECT_THAT(complaint_of("\"$SAREK\" exec --device none -- true"),
              HasSubstr("no back end 'none'"));
  EXPECT_THAT(complaint_of("\"$SAREK\" exec --report no/r.json -- true"), HasSubstr("no/r.json"));
  place.write("a.cu", kChain);
  output_of(
      "nvcc a.cu -o one && printf '#!/bin/sh\\n./one & ./one; wait' >a.out && chmod +x a.out");
  EXPECT_EQ(issued("45\n45\n", 6), 2);
}

TEST_F(CompilerDriver, ThrustFusesWithTheProgramsKernels) {
  if (!std::filesystem::exists("/usr/include/thrust")) GTEST_SKIP() << "Thrust is not installed";
  place.write("a.cu", R"(#include <thrust/device_vector.h>
    #include <thrust/sequence.h>
    __global__ void twice(int* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }
    int main() {
      thrust::device_vector<int> x(1024);
      thrust::sequence(x.begin(), x.end());
      twice<<<4, 256>>>(x.data().get());
      thrust::transform(x.begin(), x.end(), x.begin(), [] __device__(int v) { return v + 1; });
      printf("%d\n", int(x[1000]));
    })");
  output_of("nvcc --extended-lambda a.cu");
  EXPECT_EQ(issued("2001\n", 4), 1);
}

}  // namespace
}  // namespace sarek::test
