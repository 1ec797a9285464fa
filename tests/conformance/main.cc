#include <fstream>
#include <iostream>
#include <sstream>

#include "tests/support/testing.h"

namespace sarek::test {
namespace {

// A run under a checker passes by printing no complaint, which it also would if that never loaded.
class CheckerIsLoaded : public ::testing::Environment {
  void SetUp() override {
    const Device device = Device::open();
    std::cout << "Testing " << device.info().name << " (" << device.info().description << ")\n";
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
  ::testing::InitGoogleMock(&argc, argv);
  ::testing::AddGlobalTestEnvironment(new sarek::test::CheckerIsLoaded);
  return RUN_ALL_TESTS();
}
