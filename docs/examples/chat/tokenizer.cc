#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>
#include <stdexcept>

#include "model_files.h"

namespace chat {
namespace {

// GPT-2's words, but each digit stands alone, so a run of spaces ends before one.
constexpr std::string_view kWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+)";

// The file spells each byte as a printable character: itself, or the next free one from 256 on.
std::string to_bytes(const std::string& spelt) {
  static const std::vector<char> unprintable = [] {
    std::vector<char> bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= ' ' || (byte > '~' && byte <= 0xa0) || byte == 0xad)
        bytes.push_back(static_cast<char>(byte));
    }
    return bytes;
  }();
  std::string bytes;
  for (size_t at = 0; at < spelt.size(); ++at) {
    unsigned code = static_cast<unsigned char>(spelt[at]);
    if (code >= 0x80) code = (code & 0x1f) << 6 | (spelt.at(++at) & 0x3f);
    bytes += code < 256 ? static_cast<char>(code) : unprintable.at(code - 256);
  }
  return bytes;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& file) {
  const nlohmann::json model = read_json(file).at("model");
  pieces_.resize(model.at("vocab").size());
  for (const auto& [spelt, token] : model.at("vocab").items())
    tokens_[pieces_.at(token) = to_bytes(spelt)] = token;
  for (const nlohmann::json& merge : model.at("merges")) {
    const auto pair = merge.get<std::string>();
    const size_t space = pair.find(' ');
    ranks_.try_emplace({to_bytes(pair.substr(0, space)), to_bytes(pair.substr(space + 1))},
                       ranks_.size());
  }
}

int Tokenizer::special(const std::string& name) const {
  if (!tokens_.contains(name)) throw std::runtime_error("the tokenizer has no token " + name);
  return tokens_.at(name);
}

void Tokenizer::encode_word(std::string_view word, std::vector<int>& tokens) const {
  std::vector<std::string> parts;
  // The vocabulary lacks some control characters, and they are dropped.
  for (const char byte : word) {
    if (tokens_.contains({byte})) parts.emplace_back(1, byte);
  }
  while (true) {
    std::pair best{ranks_.size(), parts.end()};
    for (auto part = parts.begin(); parts.end() - part > 1; ++part) {
      if (const auto rank = ranks_.find({part[0], part[1]}); rank != ranks_.end())
        best = std::min(best, {rank->second, part});
    }
    if (best.second == parts.end()) break;
    best.second[0] += best.second[1];
    parts.erase(best.second + 1);
  }
  for (const std::string& part : parts) tokens.push_back(tokens_.at(part));
}

std::vector<int> Tokenizer::encode(const std::string& text) const {
  int error = 0;
  size_t where = 0;
  const std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> words(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(kWords.data()), kWords.size(),
                    PCRE2_UTF | PCRE2_UCP, &error, &where, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<int> tokens;
  for (size_t at = 0; at < text.size();) {
    if (pcre2_match(words.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                    at > 0 ? PCRE2_NO_UTF_CHECK : 0, match.get(), nullptr) < 0)
      throw std::runtime_error("the prompt is not UTF-8");
    const size_t end = pcre2_get_ovector_pointer(match.get())[1];
    encode_word(std::string_view(text).substr(at, end - at), tokens);
    at = end;
  }
  return tokens;
}

}  // namespace chat
