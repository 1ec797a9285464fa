#include <dlfcn.h>

#include <fstream>
#include <iostream>
#include <sstream>

#include "tests/support/scratch.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

// A run under a checker passes by printing no complaint, which it also would if that never loaded.
class CheckerIsLoaded : public ::testing::Environment {
  void SetUp() override {
    const Device device = Device::open();
    std::cout << "Testing " << device.info().name << " (" << device.info().description << ")\n";
#ifdef __SANITIZE_ADDRESS__
    // These keep blocks until exit, and no suppression can name a library once it is unloaded.
    for (const char* driver : {"libvulkan_lvp.so", "libVkLayer_khronos_validation.so"})
      dlopen(driver, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
#endif
    const char* library = std::getenv("SAREK_TEST_CHECKER");
    if (library == nullptr) return;
    std::ostringstream loaded;
    loaded << std::ifstream("/proc/self/maps").rdbuf();
    if (loaded.str().find(library) == std::string::npos) FAIL() << library << " is not loaded";
  }
};

}  // namespace
}  // namespace sarek::test

int main(int argc, char** argv) {
  setenv("SAREK_COMPILE", "synchronous", 1);  // The tests count launches.
  // They count proofs too, and every kernel should meet the compilers.
  static const sarek::test::Scratch empty_cache;
  setenv("SAREK_CACHE_DIR", empty_cache.path().c_str(), 1);
  ::testing::InitGoogleMock(&argc, argv);
  ::testing::AddGlobalTestEnvironment(new sarek::test::CheckerIsLoaded);
  return RUN_ALL_TESTS();
}
