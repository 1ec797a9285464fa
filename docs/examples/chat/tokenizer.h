// The byte-level BPE tokenizer of a Hugging Face tokenizer.json, as SmolLM2 has it.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace chat {

class Tokenizer {
 public:
  // Throws if the file cannot be read.
  explicit Tokenizer(const std::filesystem::path& file);

  // Special tokens in the text stay text. Throws unless it is UTF-8.
  std::vector<int> encode(const std::string& text) const;
  int special(const std::string& name) const;
  const std::string& bytes_of(int token) const { return pieces_.at(token); }

 private:
  void encode_word(std::string_view word, std::vector<int>& tokens) const;

  std::vector<std::string> pieces_;  // By token.
  std::map<std::string, int> tokens_;
  std::map<std::pair<std::string, std::string>, size_t> ranks_;  // Of the merges.
};

}  // namespace chat
