// Tests in which the host's compiler is the reference.
#pragma once

#include "absl/strings/str_cat.h"
#include "tests/support/device_test.h"

namespace sarek::test {

class Kernels : public DeviceTest {
 protected:
  // `source` defines `long f(int)`, with DEVICE before each function.
  void expect_as_on_host(const char* source, long (*on_host)(int)) {
    if (std::string_view(source).find("double") != std::string_view::npos && !has_doubles())
      GTEST_SKIP() << "the device has no doubles";
    const Kernel kernel = cuda(absl::StrCat(
        "#define DEVICE __device__\n", source,
        "__global__ void k(long* out) { out[threadIdx.x] = f((int)threadIdx.x - 50); }"));
    const Buffer<long> out = device.alloc<long>(150);
    queue.launch(kernel, {1, out.size()}, out);
    std::vector<long> expected(out.size());
    for (int i = 0; i < std::ssize(expected); ++i) expected[i] = on_host(i - 50);
    EXPECT_EQ(queue.read(out), expected);
  }
};

// Compiles the code for the host, and keeps its text for the device.
#define DEVICE inline
#define SAREK_SAME_AS_HOST(name, ...) \
  namespace name {                    \
  __VA_ARGS__                         \
  }                                   \
  TEST_F(Kernels, name) { expect_as_on_host(#__VA_ARGS__, name::f); }

}  // namespace sarek::test
