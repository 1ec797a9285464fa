// A double of NVRTC. The real one compiles and assembles each program, and its verdict counts. Only
// the CUBIN is replaced, by the PTX that it was made from, which the driver's double can run.
#include <nvrtc.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "tests/doubles/cuda_image.h"
#include "tests/doubles/real_library.h"

using sarek::doubles::require;

namespace {

struct Program {
  nvrtcProgram real = nullptr;
  bool has_name_expressions = false;  // Native code has them, and Sarek's own has none.
  bool has_met_compiler = false;
  std::string ptx;  // These two end with a zero.
  std::string cubin;
};

Program& own(nvrtcProgram handle) {
  require(handle != nullptr, "the program is null");
  return *reinterpret_cast<Program*>(handle);
}

const Program& compiled(nvrtcProgram handle) {
  require(!own(handle).ptx.empty(), "code is fetched from a program that has not compiled");
  return own(handle);
}

void fetch_code(Program& program) {
  size_t size = 0;
  SAREK_REAL(nvrtcGetPTXSize)(program.real, &size);
  program.ptx.resize(size);
  SAREK_REAL(nvrtcGetPTX)(program.real, program.ptx.data());
  if (!program.has_name_expressions) program.ptx.insert(size - 1, sarek::doubles::kGreedyMark);
  // A virtual architecture has none.
  SAREK_REAL(nvrtcGetCUBINSize)(program.real, &size);
  if (size != 0) program.cubin = std::string(sarek::doubles::kCubinMark) + program.ptx;
}

nvrtcResult give_size(const std::string& bytes, size_t* size) {
  *size = bytes.size();
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string& bytes, char* out) {
  std::ranges::copy(bytes, out);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* nvrtcGetErrorString(nvrtcResult result) {
  return SAREK_REAL(nvrtcGetErrorString)(result);
}
// A copy under another major version's name passes for that version.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  const nvrtcResult result = SAREK_REAL(nvrtcVersion)(major, minor);
  Dl_info library = {};
  dladdr(reinterpret_cast<void*>(&give_size), &library);
  const std::string file = library.dli_fname;
  *major = std::stoi(file.substr(file.rfind(".so.") + 4));
  return result;
}
nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  return SAREK_REAL(nvrtcGetNumSupportedArchs)(count);
}
nvrtcResult nvrtcGetSupportedArchs(int* list) { return SAREK_REAL(nvrtcGetSupportedArchs)(list); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* text, const char* name, int count,
                               const char* const* texts, const char* const* names) {
  *program = reinterpret_cast<nvrtcProgram>(new Program);
  return SAREK_REAL(nvrtcCreateProgram)(&own(*program).real, text, name, count, texts, names);
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  const nvrtcResult result = SAREK_REAL(nvrtcDestroyProgram)(&own(*program).real);
  delete &own(std::exchange(*program, nullptr));
  return result;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* const name) {
  own(program).has_name_expressions = true;
  return SAREK_REAL(nvrtcAddNameExpression)(own(program).real, name);
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* const name,
                                const char** lowered) {
  return SAREK_REAL(nvrtcGetLoweredName)(own(program).real, name, lowered);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char* const* given) {
  Program& program = own(handle);
  require(!std::exchange(program.has_met_compiler, true), "a program is compiled twice");
  std::vector<const char*> options = {"-I" SAREK_DOUBLES_DIR};
  options.insert(options.end(), given, given + count);
  // The back end looks for the toolkit's headers beside what it takes for NVRTC.
  options.insert(options.end(), {"-I" SAREK_TOOLKIT_INCLUDE, "-I" SAREK_TOOLKIT_INCLUDE "/cccl"});
  require(std::ranges::any_of(
              options, [](std::string_view one) { return one.starts_with("--gpu-architecture="); }),
          "no architecture is given");
  const nvrtcResult result =
      SAREK_REAL(nvrtcCompileProgram)(program.real, options.size(), options.data());
  if (result == NVRTC_SUCCESS) fetch_code(program);
  return result;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return SAREK_REAL(nvrtcGetProgramLogSize)(own(program).real, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* out) {
  return SAREK_REAL(nvrtcGetProgramLog)(own(program).real, out);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return give_size(compiled(program).cubin, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* out) {
  return give(compiled(program).cubin, out);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return give_size(compiled(program).ptx, size);
}
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* out) {
  return give(compiled(program).ptx, out);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
