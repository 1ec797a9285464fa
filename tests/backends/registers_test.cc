// What NVRTC makes of an emitted kernel, against what it makes of the original.
#include <nvrtc.h>

#include <fstream>
#include <map>
#include <sstream>

#include "absl/strings/str_split.h"
#include "runtime/cli/program_run.h"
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
  source << std::ifstream(SAREK_SOURCE_DIR "/tests/backends/registers.cu").rdbuf();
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

struct Cost {
  Usage usage;
  size_t loads;
  size_t stores;
};

Cost cost_of(const Module& module, const std::string& kernel) {
  const std::string ptx = tooling::emit(module, {kernel}, {"ptx", "sm_90"});
  const auto count = [&](const char* word) {
    return std::vector<std::string>(absl::StrSplit(ptx, word)).size() - 1;
  };
  return {usage_in(tooling::emit(module, {kernel}, {"cuda"}), "-arch=sm_90", "--fmad=false")
              .begin()
              ->second,
          count("ld.global"), count("st.global")};
}

TEST(Registers, AVectorIsOneLoadOrStore) {
  const Module module = Device::open("interpreter")
                            .load_source(R"(
    struct __align__(16) Eight { short parts[8]; };
    __global__ void typed(const float4* a, const uchar4* b, float2* out) {
      const float4 x = a[threadIdx.x];
      const uchar4 y = b[threadIdx.x];
      out[threadIdx.x] = {x.x * y.x + x.y * y.y, x.z * y.z + x.w * y.w};
    }
    __global__ void cast(const short* a, short* out) {
      *(Eight*)(out + 8 * threadIdx.x) = *(const Eight*)(a + 16 * threadIdx.x);
    })",
                                         Language::kCuda);
  const Cost typed = cost_of(module, "typed");
  const Cost cast = cost_of(module, "cast");
  EXPECT_THAT((std::array{typed.loads, typed.stores, cast.loads, cast.stores}),
              ElementsAre(2, 1, 1, 1));
}

TEST(Registers, AFusedKernelCostsAboutWhatOneFusedByHandDoes) {
  const std::filesystem::path folder = SAREK_SOURCE_DIR "/benchmarks/workloads";
  const Device device = Device::open("cpu", {.compilation = Compilation::kSynchronous});
  const Module by_hand = device.load(folder / "by_hand/fused.cl");
  std::vector<std::string> fused;
  tooling::on_fused_kernel(device, [&](std::string text) { fused.push_back(std::move(text)); });
  for (const auto& [workload, place, kernel] : {std::tuple{"chain", 0, "chain"},
                                                {"adam", 0, "adam"},
                                                {"cg", 0, "cg_start"},
                                                {"cg", 1, "cg_curvature"},
                                                {"cg", 2, "cg_step"},
                                                {"image", 0, "image"},
                                                {"dense", 0, "dense"}}) {
    if (place == 0) {
      fused.clear();
      Queue queue(device);
      cli::ProgramRun(cli::Program::read((folder / workload).concat(".json")), device, {}, {}, 1)
          .pass(queue);
    }
    const Module module = device.load_source(fused.at(place), Language::kIr);
    const Cost own = cost_of(module, module.kernel_names().front());
    const Cost theirs = cost_of(by_hand, kernel);
    std::cout << kernel << ", fused and by hand: " << own.usage.registers << " and "
              << theirs.usage.registers << " registers, " << own.loads << " and " << theirs.loads
              << " loads, " << own.stores << " and " << theirs.stores << " stores\n";
    EXPECT_EQ(own.usage.spilled_bytes + own.usage.stack_bytes, 0) << kernel;
    EXPECT_LE(own.usage.registers, std::max(32, theirs.usage.registers)) << kernel;
    // A stencil's centre is loaded once more, for the member that follows it.
    EXPECT_LE(own.loads, theirs.loads + (kernel == std::string("image") ? 1 : 0)) << kernel;
    EXPECT_LE(own.stores, theirs.stores) << kernel;
  }
}

}  // namespace
}  // namespace sarek::test
