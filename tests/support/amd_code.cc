#include "tests/support/amd_code.h"

#include <dlfcn.h>
#include <hip/hiprtc.h>

#include <array>

#include "gtest/gtest.h"
#include "tests/support/command.h"

#define SAREK_HIPRTC(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

namespace sarek::test {

bool has_newer_hiprtc() { return !std::string_view(SAREK_NEWER_HIPRTC).empty(); }

std::string inspect_for_amd(const std::string& source, const std::string& tool, bool contracts) {
  void* const library = dlopen(SAREK_NEWER_HIPRTC, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return dlerror();
  hiprtcProgram program = nullptr;
  std::array options = {"--gpu-architecture=gfx90a", "-O3",
                        contracts ? "-ffp-contract=fast" : "-ffp-contract=off"};
  size_t size = 0;
  EXPECT_EQ(
      SAREK_HIPRTC(hiprtcCreateProgram)(&program, source.c_str(), "k.cu", 0, nullptr, nullptr), 0);
  EXPECT_EQ(SAREK_HIPRTC(hiprtcCompileProgram)(program, options.size(), options.data()), 0);
  EXPECT_EQ(SAREK_HIPRTC(hiprtcGetCodeSize)(program, &size), 0);
  std::string code(size, 0);
  EXPECT_EQ(SAREK_HIPRTC(hiprtcGetCode)(program, code.data()), 0);
  SAREK_HIPRTC(hiprtcDestroyProgram)(&program);
  const Workplace folder;
  folder.write("k.o", code);
  return folder.shell(tool + " k.o").out;
}

}  // namespace sarek::test
