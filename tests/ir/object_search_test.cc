// Random programs on structs, against the host's compiler.
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/support/command.h"
#include "tests/support/random_objects.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

constexpr unsigned kProgramsPerBatch = 16;
constexpr int kObjectThreads = 4;

// Each thread's result, for one program after the other.
std::vector<uint64_t> results_on_host(unsigned first, const std::string& programs) {
  std::string source =
      absl::StrCat("#include <stdio.h>\n#include <string.h>\n#define __device__\n", programs,
                   "int main() {\n  const int in[4] = {31, 32, 33, 34};\n");
  for (unsigned seed = first; seed < first + kProgramsPerBatch; ++seed) {
    absl::SubstituteAndAppend(
        &source,
        R"(  for (int t = 0; t < $1; ++t) { p$0::Root near, far; printf("%lu\n", p$0::run(t + 1, near, far, in, 0)); }
)",
        seed, kObjectThreads);
  }
  const Workplace folder;
  folder.write("host.cc", source + "}\n");
  const Finished finished = folder.shell(
      "'" SAREK_HOST_COMPILER "' -std=c++20 -w -Wno-narrowing host.cc -o host && ./host");
  EXPECT_EQ(finished.status, 0) << finished.err;
  std::istringstream lines(finished.out);
  return {std::istream_iterator<uint64_t>(lines), {}};
}

// One of the two objects is in shared memory, and the other in a buffer.
std::string object_kernels(unsigned first) {
  std::string text;
  for (unsigned seed = first; seed < first + kProgramsPerBatch; ++seed) {
    absl::SubstituteAndAppend(&text, R"(
__global__ void k$0(unsigned long* out, void* memory, const int* in, int zero) {
  static_assert(sizeof(p$0::Root) <= $2);
  __shared__ __align__(16) char near[$1 * sizeof(p$0::Root)];
  const int t = threadIdx.x;
  out[t] = p$0::run(t + 1, ((p$0::Root*)near)[t], ((p$0::Root*)memory)[t], in, zero);
})",
                              seed, kObjectThreads, kMaxObjectBytes);
  }
  return text;
}

void expect_results(const Device& device, unsigned first, const std::string& programs,
                    const std::vector<uint64_t>& expected) {
  const Module module = device.load_source(programs + object_kernels(first), Language::kCuda);
  Queue queue(device);
  const Buffer<int> in = device.upload(std::array{31, 32, 33, 34});
  const Buffer<uint64_t> out = device.alloc<uint64_t>(kObjectThreads);
  for (unsigned seed = first; seed < first + kProgramsPerBatch; ++seed) {
    SCOPED_TRACE(absl::StrCat("SAREK_TEST_SEED=", seed, " on ", device.info().name, "\n",
                              random_object_program(seed)));
    const Buffer<uint8_t> memory =
        device.upload(std::vector<uint8_t>(size_t{kObjectThreads} * kMaxObjectBytes, 0xee));
    const auto own = expected.begin() + ptrdiff_t{kObjectThreads} * (seed - first);
    EXPECT_NO_THROW({
      queue.launch(module[absl::StrCat("k", seed)], {1, kObjectThreads}, out, memory, in, 0);
      EXPECT_EQ(queue.read(out), std::vector(own, own + kObjectThreads));
    });
  }
}

TEST(ObjectSearch, DevicesAgreeWithTheHostsCompiler) {
  setenv("SAREK_CACHE_MIB", "0", 1);
  std::vector devices = {Device::open("interpreter"), Device::open("cpu")};
  if (const char* other = std::getenv("SAREK_TEST_SEARCH_DEVICE"))
    devices.push_back(Device::open(other));
  const char* given = std::getenv("SAREK_TEST_SEED");
  unsigned first = given != nullptr ? static_cast<unsigned>(std::stoul(given)) : 1;
  for (unsigned left = rounds(1); left != 0 && !HasFailure(); --left, first += kProgramsPerBatch) {
    std::string programs = object_prelude();
    for (unsigned i = 0; i < kProgramsPerBatch; ++i) programs += random_object_program(first + i);
    const std::vector<uint64_t> expected = results_on_host(first, programs);
    ASSERT_EQ(expected.size(), kProgramsPerBatch * kObjectThreads) << "SAREK_TEST_SEED=" << first;
    for (const Device& device : devices) expect_results(device, first, programs, expected);
  }
}

}  // namespace
}  // namespace sarek::test
