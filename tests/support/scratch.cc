#include "tests/support/scratch.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace sarek::test {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "sarek-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Scratch::write(const std::string& name, const std::string& contents) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << contents;
  return path_ / name;
}

std::string Scratch::read(const std::string& name) const {
  std::ostringstream contents;
  contents << std::ifstream(path_ / name, std::ios::binary).rdbuf();
  return contents.str();
}

}  // namespace sarek::test
