// What NVRTC makes of an emitted kernel, against what it makes of the original.
#include <nvrtc.h>

#include <fstream>
#include <map>
#include <sstream>

#include "absl/strings/str_split.h"
#include "runtime/tooling.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

struct Usage {
  int registers;
  int stack_bytes;
  int spilled_bytes;
};

std::map<std::string, Usage> usage_in(const std::string& source, const char* architecture,
                                      const char* fmad) {
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "k.cu", 0, nullptr, nullptr);
  const std::array options = {architecture, fmad, "--ptxas-options=-v"};
  const nvrtcResult result = nvrtcCompileProgram(program, options.size(), options.data());
  size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, 0);
  nvrtcGetProgramLog(program, log.data());
  nvrtcDestroyProgram(&program);
  EXPECT_EQ(result, NVRTC_SUCCESS) << log;

  std::map<std::string, Usage> usage;
  for (const std::string& part :
       std::vector<std::string>(absl::StrSplit(log, "entry function '"))) {
    const auto number_before = [&](const char* words) {
      const size_t end = part.find(words);
      return std::stoi(part.substr(part.rfind(' ', end - 1)));
    };
    if (part.find(" registers") == std::string::npos) continue;
    usage[part.substr(0, part.find('\''))] = {number_before(" registers"),
                                              number_before(" bytes stack frame"),
                                              number_before(" bytes spill stores")};
  }
  return usage;
}

TEST(Registers, AnUnfusedKernelSpillsNoMoreAndTakesAboutAsMany) {
  std::ostringstream source;
  source << std::ifstream(SAREK_SOURCE_DIR "/tests/registers.cu").rdbuf();
  const Module module = Device::open("interpreter").load_source(source.str(), Language::kCuda);
  const std::string emitted = tooling::emit(module, module.kernel_names(), {"cuda"});
  for (const char* architecture : {"-arch=sm_80", "-arch=sm_90"}) {
    const auto originals = usage_in(source.str(), architecture, "--fmad=true");
    const auto ours = usage_in(emitted, architecture, "--fmad=false");
    ASSERT_EQ(originals.size(), module.kernel_names().size());
    for (const auto& [name, original] : originals) {
      const Usage own = ours.at(name + "_sarek");
      std::cout << architecture << ' ' << name << ": " << original.registers << " registers, and "
                << own.registers << " through Sarek\n";
      EXPECT_LE(own.spilled_bytes, original.spilled_bytes) << name;
      EXPECT_LE(own.stack_bytes, original.stack_bytes) << name;
      // The hardware hands them out in eights.
      EXPECT_LE(own.registers, original.registers + 8) << name;
    }
  }
}

}  // namespace
}  // namespace sarek::test
