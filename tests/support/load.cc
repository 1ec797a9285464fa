#include "tests/support/load.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace sarek::test {

Module load(const Device& device, const std::string& source, Language language, Contraction mode,
            const std::string& build_options) {
  const ModuleOptions options = {.build_options = build_options};
  const char* folder = std::getenv("SAREK_TEST_IR");
  if (folder == nullptr || language == Language::kIr)
    return device.load_source(source, language, options);
  uint64_t hash = 4 * static_cast<uint64_t>(language) + static_cast<uint64_t>(mode);
  for (const char letter : source + build_options)
    hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3 + 1;
  const std::filesystem::path file =
      std::filesystem::path(folder) / (std::to_string(hash) + ".sir");
  if (!std::filesystem::exists(file)) {
    const std::string draft = file.string() + std::to_string(getpid());
    std::ofstream(draft) << device.load_source(source, language, options).ir_text();
    std::filesystem::rename(draft, file);
  }
  return device.load(file);
}

}  // namespace sarek::test
