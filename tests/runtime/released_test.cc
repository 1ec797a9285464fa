// The files that release 0.1.0 wrote still load, and still mean the same.
#include <cmath>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tests/support/command.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

class Released : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    std::filesystem::copy(SAREK_SOURCE_DIR "/tests/runtime/released", folder.path(),
                          std::filesystem::copy_options::recursive);
  }

  // Writes its buffers to now/.
  void run(const std::string& arguments) const {
    std::filesystem::remove_all(folder.path() / "now");
    const Finished finished =
        folder.sarek(absl::StrCat("run ", arguments, " --outputs now --device ", GetParam()));
    ASSERT_EQ(finished.status, 0) << finished.err;
  }

  // A capture's buffers are bytes, so the headers would differ.
  std::string elements_of(const std::string& array) const {
    return folder.read(array + ".npy").substr(128);
  }

  Workplace folder;
};

TEST_P(Released, IrTextComputesWhatItsSourceSays) {
  const Device device = Device::open(GetParam());
  const Module cuda = device.load(folder.path() / "cuda.sir");
  const Module opencl = device.load(folder.path() / "opencl.sir");
  Queue queue(device);

  const Buffer<int> flow = device.upload(std::vector<int>(8, 0));
  queue.launch(cuda["flow"], {2, 4}, flow, 7);
  EXPECT_THAT(queue.read(flow), ElementsAre(110300, 100501, -793, -1198, 111705, 102308, -2984, 0));

  const Buffer<uint8_t> bytes = device.alloc<uint8_t>(8);
  queue.launch(opencl["bytes"], {2, 4}, flow, bytes, INFINITY);
  EXPECT_THAT(queue.read(bytes), ElementsAre(255 ^ 8, 251 ^ 7, 6, 6, 255 ^ 5, 255 ^ 5, 5, 5));

  const Buffer<int> together = device.upload(std::vector<int>(4, 0));
  queue.launch(cuda["together"], {1, 64, 256}, device.upload(std::vector<int>(8, 5)), together);
  EXPECT_THAT(queue.read(together), ElementsAre(64 * 5 + 63 * 32, 64 * 11, 68, 68));

  const Buffer<float> numbers = device.alloc<float>(4);
  const Buffer<uint16_t> halves = device.upload(std::vector<uint16_t>(4, 0x3800));  // 0.5
  queue.launch(cuda["numbers"], {1, 4}, Fields{{numbers, -3, 0.25}}, halves, ~uint64_t{0}, true);
  EXPECT_THAT(queue.read(numbers), ElementsAre(2.75F, 16.75F, 9.75F, 2.75F));

  const Buffer<float> reversed = device.alloc<float>(4);
  queue.launch(opencl["reverse"], {1, 4}, numbers, reversed, Local{16});
  EXPECT_THAT(queue.read(reversed), ElementsAre(12.0F, 9.25F, 6.5F, 3.75F));
}

TEST_P(Released, AProgramWritesTheSameFiles) {
  run("program.json");
  for (const std::string name :
       {"flow", "primed", "together", "halves", "numbers", "reverse", "bytes"}) {
    EXPECT_GT(elements_of("outputs/" + name).size(), 0U);
    EXPECT_EQ(folder.read("now/" + name + ".npy"), folder.read("outputs/" + name + ".npy")) << name;
  }
}

TEST_P(Released, OutputsServeAsInputs) {
  folder.write("again.json", R"({"sources": ["opencl.sir"],
    "buffers": {"flow": {"type": "i32", "count": 8}, "again": {"type": "u8", "count": 8}},
    "steps": [{"launch": "bytes", "groups": [1], "threads": [8], "args": ["flow", "again", 999]}]})");
  run("again.json --inputs outputs");
  EXPECT_EQ(elements_of("now/again"), elements_of("outputs/bytes"));
}

TEST_P(Released, ACaptureRepeatsItsProgram) {
  const std::pair<std::string, std::string> results[] = {
      {"b0", "flow"}, {"b1", "bytes"}, {"b3", "together"}, {"b5", "numbers"}, {"b7", "reverse"}};
  for (const std::string mode : {"", " --replay"}) {
    run("capture/program.json" + mode);
    for (const auto& [captured, name] : results)
      EXPECT_EQ(elements_of("now/" + captured), elements_of("outputs/" + name)) << name << mode;
  }
}

INSTANTIATE_TEST_SUITE_P(OnTheHost, Released, ::testing::Values("cpu", "interpreter"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace sarek::test
