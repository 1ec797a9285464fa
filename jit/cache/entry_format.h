// How values are spelt in the disk cache's entries. Only the build that wrote an entry reads it.
//
// A number ends with a space. A string, a list or something that may be absent starts with its
// length. A struct is its members, which `members_of(T&, EntryFormat)` ties.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "ir/type.h"

namespace sarek::jit {

// Leads the lookup of members_of() to this namespace.
struct EntryFormat {};

template <typename T>
concept EntryNumber = (std::integral<T> || std::is_enum_v<T>) && sizeof(T) <= 8;
template <typename T>
concept EntryStruct = requires(T& whole) { members_of(whole, EntryFormat{}); };

class EntryWriter {
 public:
  void put(EntryNumber auto number) { absl::StrAppend(&text, static_cast<uint64_t>(number), " "); }
  void put(const std::same_as<ir::Wide> auto& number) {
    put(static_cast<uint64_t>(number >> 64));
    put(static_cast<uint64_t>(number));
  }
  void put(const std::string& string) { absl::StrAppend(&text, string.size(), " ", string); }
  void put(const std::pair<const std::string, std::string>& item) {
    put(item.first);
    put(item.second);
  }
  template <typename T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }
  template <typename T>
  void put(const std::shared_ptr<const T>& maybe) {
    put(maybe != nullptr);
    if (maybe) put(*maybe);
  }
  void put(const std::ranges::range auto& list) {
    put(list.size());
    for (const auto& item : list) put(item);
  }
  template <EntryStruct T>
  void put(const T& whole) {
    std::apply([&](const auto&... members) { (put(members), ...); },
               members_of(const_cast<T&>(whole), EntryFormat{}));
  }

  std::string text;
};

class EntryReader {
 public:
  explicit EntryReader(absl::string_view text) : rest_(text) {}

  bool is_whole() const { return is_whole_; }

  template <EntryNumber T>
  void get(T& value) {
    value = static_cast<T>(number());
  }
  void get(ir::Wide& value) {
    value = ir::Wide{static_cast<int64_t>(number())} * (ir::Wide{1} << 64);
    value += number();
  }
  void get(std::string& string) {
    const uint64_t size = length();
    string.assign(rest_.data(), size);
    rest_.remove_prefix(size);
  }
  void get(std::map<std::string, std::string>& map) {
    for (uint64_t left = length(); left != 0 && is_whole_; --left) {
      std::string key;
      get(key);
      get(map[key]);
    }
  }
  template <typename T>
  void get(std::optional<T>& maybe) {
    if (number() != 0) get(maybe.emplace(T{}));
  }
  template <typename T>
  void get(std::shared_ptr<const T>& maybe) {
    if (number() == 0) return;
    const auto value = std::make_shared<T>();
    get(*value);
    maybe = value;
  }
  template <typename T, size_t kSize>
  void get(std::array<T, kSize>& items) {
    is_whole_ &= length() == kSize;
    for (T& item : items) get(item);
  }
  void get(std::ranges::range auto& list) {
    for (uint64_t left = length(); left != 0 && is_whole_; --left) get(list.emplace_back());
  }
  void get(EntryStruct auto& whole) {
    std::apply([&](auto&... members) { (get(members), ...); }, members_of(whole, EntryFormat{}));
  }

 private:
  uint64_t number() {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    is_whole_ &= error == std::errc() && end != rest_.end();
    rest_ = is_whole_ ? rest_.substr(end - rest_.begin() + 1) : "";
    return value;
  }
  uint64_t length() {
    const uint64_t value = number();
    is_whole_ &= value <= rest_.size();
    return is_whole_ ? value : 0;
  }

  absl::string_view rest_;
  bool is_whole_ = true;
};

std::string write_entry(const auto& value) {
  EntryWriter writer;
  writer.put(value);
  return std::move(writer.text);
}

// Returns false if the entry is cut short or malformed.
bool read_entry(absl::string_view entry, auto& value) {
  EntryReader reader(entry);
  reader.get(value);
  return reader.is_whole();
}

}  // namespace sarek::jit
