// The machine code of inference kernels through Sarek, against the vendors' from the same source.
#include <cstdlib>
#include <fstream>
#include <regex>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "runtime/tooling.h"
#include "tests/support/amd_code.h"
#include "tests/support/command.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

struct Instruction {
  uint64_t address;
  bool is_load;
  std::optional<uint64_t> target;  // Of a conditional branch.
};

struct HotCode {
  size_t instructions;
  size_t loads;
};

// The longest innermost loop that loads, or else the whole kernel.
HotCode hot_code_of(const std::vector<Instruction>& code) {
  const auto measure = [](std::span<const Instruction> part) {
    return HotCode{part.size(),
                   static_cast<size_t>(std::ranges::count_if(part, &Instruction::is_load))};
  };
  constexpr size_t kShortestLoop = 12;
  HotCode hot{0, 0};
  auto previous = code.begin();
  for (auto last = code.begin(); last != code.end(); ++last) {
    if (!last->target || *last->target >= last->address) continue;
    const auto first = std::ranges::lower_bound(code, *last->target, {}, &Instruction::address);
    const HotCode loop = measure({first, last + 1});
    const bool is_innermost = first >= std::exchange(previous, last + 1);
    if (is_innermost && loop.loads != 0 &&
        loop.instructions > std::max(kShortestLoop, hot.instructions))
      hot = loop;
  }
  return hot.instructions != 0 ? hot : measure(code);
}

uint64_t from_hex(const std::string& digits) { return std::stoull(digits, nullptr, 16); }

HotCode read_nvidia_listing(const std::string& listing) {
  const std::regex line(R"(/\*([0-9a-f]{4,})\*/\s+(.*?);)");
  const std::regex branch(R"(^@.*BRA.*0x([0-9a-f]+))");
  const std::regex load(R"(\bLD(G|S|SM|L)?\b)");
  std::vector<Instruction> code;
  for (std::sregex_iterator found(listing.begin(), listing.end(), line), end; found != end;
       ++found) {
    const std::string text = (*found)[2];
    if (text.starts_with("NOP")) continue;
    code.push_back({from_hex((*found)[1]), std::regex_search(text, load), std::nullopt});
    if (std::smatch jump; std::regex_search(text, jump, branch))
      code.back().target = from_hex(jump[1]);
  }
  return hot_code_of(code);
}

HotCode read_amd_listing(const std::string& listing) {
  const std::regex line(R"(\t(\w+) *(\d*).*// ([0-9A-F]+):)");
  std::vector<Instruction> code;
  for (std::sregex_iterator found(listing.begin(), listing.end(), line), end; found != end;
       ++found) {
    const std::string name = (*found)[1];
    if (name == "s_nop" || name == "s_code_end") continue;
    code.push_back({from_hex((*found)[3]),
                    absl::StrContains(name, "_load") && !name.starts_with("s_"), std::nullopt});
    code.back().is_load |= name.starts_with("ds_read");
    if (name.starts_with("s_cbranch"))
      code.back().target =
          code.back().address + 4 + int64_t{4} * static_cast<int16_t>(std::stoi((*found)[2]));
  }
  return hot_code_of(code);
}

class InstructionCounts : public ::testing::TestWithParam<const char*> {
 protected:
  std::string emitted(const char* format, const char* architecture) const {
    return tooling::emit(Device::open("interpreter").load(path), {GetParam()},
                         {format, architecture});
  }

  static void expect_as_short(HotCode ours, HotCode theirs, size_t percent = 110) {
    std::cout << ours.instructions << " instructions and " << ours.loads << " loads, against "
              << theirs.instructions << " and " << theirs.loads << '\n';
    ASSERT_GT(std::min(ours.loads, theirs.loads), 0U);
    EXPECT_LE(ours.instructions, theirs.instructions * percent / 100 + 2);
    EXPECT_LE(ours.loads, theirs.loads);
  }

  const std::string path =
      absl::StrCat(SAREK_SOURCE_DIR "/tests/backends/gpu_kernels/", GetParam(), ".cu");
  const Workplace folder;
};

const auto kInPortableHip =
    std::array{"atomic_f32", "const_conv",     "half2_gemv", "plain_matvec", "q4_matvec",
               "q8_matvec",  "restrict_triad", "rmsnorm",    "rope",         "sgemm",
               "stencil",    "swiglu",         "w4a16_gemv"};
const auto kOnlyInCuda =
    std::array{"atomic_half2", "bf16_gemv", "cub_reduce", "fp8_gemv", "wmma_gemm"};
const auto kNameOfKernel = [](const auto& named) { return named.param; };

#if SAREK_HAS_CUDA
class NvidiaCounts : public InstructionCounts {};
INSTANTIATE_TEST_SUITE_P(Portable, NvidiaCounts, ::testing::ValuesIn(kInPortableHip),
                         kNameOfKernel);
INSTANTIATE_TEST_SUITE_P(Cuda, NvidiaCounts, ::testing::ValuesIn(kOnlyInCuda), kNameOfKernel);

TEST_P(NvidiaCounts, StayWithinATenthOfNvccs) {
  if (folder.shell("nvcc --version && cuobjdump --version && nvdisasm --version").status != 0) {
    ASSERT_EQ(std::getenv("SAREK_REQUIRE_ALL"), nullptr) << "NVIDIA's tools are missing";
    GTEST_SKIP()
        << "nvcc, cuobjdump and nvdisasm are not on the path; ./setup.sh test puts them there";
  }
  std::filesystem::copy_file(path, folder.path() / "theirs.cu");
  folder.write("ours.ptx", emitted("ptx", "sm_90"));
  const auto measure = [&](const char* command) {
    const Finished listing =
        folder.shell(absl::StrCat(command, " -arch=sm_90 -o k.cubin && cuobjdump -sass k.cubin"));
    EXPECT_EQ(listing.status, 0) << listing.err;
    return read_nvidia_listing(listing.out);
  };
  const HotCode ours = measure("ptxas ours.ptx");
  expect_as_short(ours, measure("nvcc -cubin theirs.cu"));
}
#endif

#if SAREK_HAS_HIP
class AmdCounts : public InstructionCounts {};
INSTANTIATE_TEST_SUITE_P(Portable, AmdCounts, ::testing::ValuesIn(kInPortableHip), kNameOfKernel);

// What a port to HIP adds.
constexpr const char* kHipPort = R"(
#define __shfl_xor_sync(mask, value, lane) __shfl_xor(value, lane, 32)
#define __dp4a(a, b, c) __builtin_amdgcn_sdot4(a, b, c, false)
)";

// docs/performance.md says why these take more than a tenth.
size_t percent_allowed_on_amd(std::string_view kernel) {
  if (kernel == "rope") return 150;
  if (kernel == "stencil") return 135;
  return kernel == "restrict_triad" || kernel == "q4_matvec" || kernel == "w4a16_gemv" ? 125 : 110;
}

TEST_P(AmdCounts, StayCloseToHiprtcs) {
  if (!has_newer_hiprtc()) GTEST_SKIP() << kWhyNoHiprtc;
  std::string original = kHipPort;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("#include")) absl::StrAppend(&original, line, "\n");
  }
  expect_as_short(read_amd_listing(inspect_for_amd(emitted("hip", "gfx90a"), "llvm-objdump-19 -d")),
                  read_amd_listing(inspect_for_amd(original, "llvm-objdump-19 -d", true)),
                  percent_allowed_on_amd(GetParam()));
}
#endif

}  // namespace
}  // namespace sarek::test
