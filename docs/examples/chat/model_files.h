// The files of a model, as Hugging Face stores them. All of these throw at a file that they cannot
// use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace chat {

// A bfloat16 or a half, which only kernels compute with.
struct Float16 {
  std::uint16_t bits;
};

nlohmann::json read_json(const std::filesystem::path& file);

class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& file);

  // It must have that many elements, of bfloat16.
  std::vector<Float16> read(const std::string& name, size_t count);

 private:
  const std::string path_;
  std::ifstream in_;
  nlohmann::json tensors_;
  std::streamoff data_start_ = 0;
};

}  // namespace chat
