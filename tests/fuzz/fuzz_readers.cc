// libFuzzer's way into the readers that we wrote. SAREK_FUZZ_READER names one.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>

#include "ir/analysis/verify.h"
#include "ir/frontend/build_options.h"
#include "ir/passes/passes.h"
#include "ir/text/text.h"
#include "jit/cache/digest.h"
#include "jit/cache/disk_cache.h"
#include "jit/cache/stored_translation.h"
#include "policy/environment.h"
#include "runtime/cli/npy.h"
#include "runtime/cli/program.h"
#include "tests/support/scratch.h"

namespace sarek::test {
namespace {

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "it is not true that %s\n", claim);
  std::abort();
}

void read_ir(const std::string& input) {
  const absl::StatusOr<std::vector<ir::Kernel>> kernels = ir::parse(input, "input");
  if (!kernels.ok()) return;
  for (const ir::Kernel& kernel : *kernels) {
    const std::string text = ir::print(kernel);
    const absl::StatusOr<std::vector<ir::Kernel>> again = ir::parse(text, "printed");
    require(again.ok() && ir::print(again->front()) == text, "what is printed reads back");
    require(ir::verify(ir::clean_up(kernel)).ok(), "cleaning up keeps a kernel valid");
  }
}

void read_program(const std::string& input) {
  std::istringstream in(input);
  for (const cli::Program::BufferSpec& spec : cli::Program::read(in, "input").buffers) {
    require(spec.name.find('/') == std::string::npos, "a buffer's file stays in its folder");
    if (const auto* range = std::get_if<cli::Program::Random>(&spec.contents))
      spec.type.random(range->low, range->high, 4, 1);
  }
}

void read_array(const std::string& input) {
  for (const cli::ElementType type : {cli::ElementType{'f', 4}, {'u', 1}}) {
    for (const size_t count : {size_t{0}, size_t{6}, size_t{1} << 36}) {
      std::istringstream in(input);
      try {
        require(cli::read_npy(in, type, count).size() == count * type.size,
                "an array fills its buffer");
      } catch (const std::runtime_error&) {
        continue;
      }
    }
  }
}

// As a whole file, and as the contents of one whose checksum is right.
void read_cache_entry(const std::string& input) {
  static const Scratch folder;
  static jit::DiskCache cache(folder.path(), 1 << 20);
  static const std::string key = jit::digest_of({"key"});
  folder.write(key + ".sarek", input);
  require(!cache.find(key), "a file without its checksum is a miss");
  cache.store(key, input);
  require(cache.find(key) == input, "an entry comes back");
  jit::restore_translation(input);
}

void read_lists(const std::string& input) {
  const policy::Environment environment(input, input, input);
  require(environment.explains() == environment.verifies(), "switches read alike");
  for (const char* name :
       {"SAREK_CACHE_MIB", "SAREK_CACHE_DIR", "SAREK_COMPILE", "SAREK_RACES", "SAREK_SHUFFLE"}) {
    // putenv keeps no copy of each value, as setenv does.
    static std::map<std::string, std::string> entries;
    unsetenv(name);
    putenv((entries[name] = name + ("=" + input)).data());
  }
  policy::CacheSettings::from_environment();
  policy::InterpreterSettings::from_environment();
  policy::compilation_from_environment();
  ir::Source source;
  ir::add_build_options(input, source).IgnoreError();
}

}  // namespace
}  // namespace sarek::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace test = sarek::test;
  static const auto reader =
      std::map<std::string, void (*)(const std::string&)>{{"ir", test::read_ir},
                                                          {"program", test::read_program},
                                                          {"npy", test::read_array},
                                                          {"cache", test::read_cache_entry},
                                                          {"lists", test::read_lists}}
          .at(std::string(absl::NullSafeStringView(std::getenv("SAREK_FUZZ_READER"))));
  try {
    reader({reinterpret_cast<const char*>(data), size});
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): that is how the command
                                         // refuses.
  }
  return 0;
}
