// The generated programs on the device that SAREK_DEVICE names. The GPU kit runs these with several
// seeds. They share its one library, where sarek_tests would bring a second LLVM.
#include "runtime/tooling.h"
#include "tests/support/searches.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

Device open_named() { return Device::open({}, {.compilation = Compilation::kSynchronous}); }

TEST(Generated, Sequences) { EXPECT_FALSE(search_sequences(open_named, rounds(20)).empty()); }

TEST(Generated, Grids) {
  EXPECT_FALSE(search_grids(open_named, rounds(5), open_named().info().is_gpu).empty());
}

}  // namespace
}  // namespace sarek::test
