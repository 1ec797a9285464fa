// The fixture of the conformance suite, which runs on the device that SAREK_DEVICE names.
#pragma once

#include "tests/support/load.h"
#include "tests/support/testing.h"

namespace sarek::test {

class DeviceTest : public ::testing::Test {
 protected:
  Kernel cuda(const std::string& source, const std::string& name = "k") const {
    return load(device, source)[name];
  }
  Kernel opencl(const std::string& source, const std::string& name = "k") const {
    return load(device, source, Language::kOpenCl)[name];
  }

  // Evaluates an OpenCL expression of `x` for each input.
  template <typename T>
  std::vector<T> map_opencl(const std::string& type, const std::string& expression,
                            const std::vector<T>& inputs) {
    const Buffer<T> data = device.upload(inputs);
    queue.launch(opencl("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nkernel void k(global " +
                        type + "* p) {" + type +
                        " x = p[get_global_id(0)]; p[get_global_id(0)] = " + expression + "; }"),
                 {1, inputs.size()}, data);
    return queue.read(data);
  }

  std::string backend() const { return device.info().name.substr(0, device.info().name.find(':')); }
  bool is_host() const { return backend() == "cpu" || backend() == "interpreter"; }
  bool has_last_group_rule() const { return backend() == "cuda" || backend() == "hip"; }
  bool is_described_as(const char* words) const {
    return device.info().description.find(words) != std::string::npos;
  }
  bool has_doubles() const { return takes("store(%0, f64(1))"); }
  bool has_64_bit_atomics() const { return takes("var %1 \"\" u64  %1 = atomic.add(%0, u64(1))"); }
  // Whether the code came from a compiler or from the disk.
  uint64_t builds() const {
    return device.statistics().compilations + device.statistics().cache_hits;
  }

  Device device = Device::open();
  Queue queue{device};

 private:
  // A launch of no threads is checked, but not compiled.
  bool takes(const std::string& body) const {
    const Module module = device.load_source(
        "sarek_ir 1 kernel \"k\" { param %0 \"p\" global_ptr " + body + " }", Language::kIr);
    try {
      Queue(device).launch(module["k"], {0, 1}, device.alloc<uint64_t>(1));
      return true;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kUnsupported) << error.what();
      return false;
    }
  }
};

}  // namespace sarek::test
