#pragma once

#include "tests/support/device_test.h"
#include "tests/support/random_kernel.h"

namespace sarek::test {

inline size_t thread_count(const Geometry& geometry) {
  const Dim3 groups = geometry.groups;
  const Dim3 threads = geometry.threads;
  return groups.x * groups.y * groups.z * threads.x * threads.y * threads.z;
}

inline std::vector<int> run_random(const Device& device, const Kernel& kernel,
                                   const Geometry& geometry, int n) {
  Queue queue(device);
  const Buffer<int> out = device.alloc<int>(thread_count(geometry) * kRandomKernelOutputsPerThread);
  queue.launch(kernel, geometry, device.upload(random_values(kRandomKernelInputs, -1000, 1000)),
               out, n);
  return queue.read(out);
}

class AgainstInterpreter : public DeviceTest {
 protected:
  void expect_agreement(unsigned seed, const std::vector<Geometry>& geometries, int n) {
    const std::string source = random_kernel(seed);
    const Kernel compiled = load(device, source)["k"];
    const Kernel interpreted = load(reference, source)["k"];
    for (const Geometry& geometry : geometries) {
      ASSERT_TRUE(same_bytes(run_random(device, compiled, geometry, n),
                             run_random(reference, interpreted, geometry, n)))
          << "seed " << seed << ", " << geometry.threads.x << " x " << geometry.threads.y
          << " threads, n " << n << source;
    }
  }

  Device reference = Device::open("interpreter");
};

}  // namespace sarek::test
