#include "model_files.h"

#include <stdexcept>

namespace chat {
namespace {

std::ifstream open_file(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  if (!in) throw std::runtime_error("cannot open " + file.string());
  return in;
}

nlohmann::json parse_json(auto&& text, const std::filesystem::path& file) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    throw std::runtime_error(file.string() + ": " + error.what());
  }
}

}  // namespace

nlohmann::json read_json(const std::filesystem::path& file) {
  return parse_json(open_file(file), file);
}

Safetensors::Safetensors(const std::filesystem::path& file) : path_(file), in_(open_file(file)) {
  std::uint64_t length = 0;
  in_.read(reinterpret_cast<char*>(&length), sizeof length);
  if (!in_ || length > std::filesystem::file_size(file))
    throw std::runtime_error(path_ + " is not a safetensors file");
  std::string header(length, ' ');
  in_.read(header.data(), std::ssize(header));
  tensors_ = parse_json(header, file);
  data_start_ = in_.tellg();
}

std::vector<Float16> Safetensors::read(const std::string& name, size_t count) {
  if (!tensors_.contains(name)) throw std::runtime_error(path_ + " has no tensor " + name);
  const nlohmann::json& tensor = tensors_[name];
  const auto [begin, end] =
      tensor.at("data_offsets").get<std::pair<std::streamoff, std::streamoff>>();
  if (tensor.at("dtype") != "BF16" || static_cast<size_t>(end - begin) != count * sizeof(Float16))
    throw std::runtime_error(path_ + ": " + name + " is not " + std::to_string(count) +
                             " elements of BF16");
  std::vector<Float16> values(count);
  if (!in_.seekg(data_start_ + begin).read(reinterpret_cast<char*>(values.data()), end - begin))
    throw std::runtime_error(path_ + " ends within " + name);
  return values;
}

}  // namespace chat
