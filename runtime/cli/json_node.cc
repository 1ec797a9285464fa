#include "runtime/cli/json_node.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace sarek::cli {
namespace {

constexpr size_t kMaxJsonNesting = 32;
constexpr size_t kMaxJsonBytes = size_t{256} << 20;

// The parser would let the later of two equal keys win, unseen. Its own callbacks take time that
// grows with the square of an array's length.
class Inspector final : public Json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second)
      fail("the key ", Json(name).dump(), " appears twice in one object");
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string message = error.what();
    fail(message.substr(message.find("] ") + 2, 300));  // Without the library's error code.
  }

 private:
  bool open() {
    if (keys_.size() > kMaxJsonNesting) fail("the JSON is nested too deeply");
    keys_.emplace_back();
    return true;
  }
  bool close() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t changed =
          diagonal + (absl::ascii_tolower(letter) == absl::ascii_tolower(to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({changed, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

Json parse_json(std::istream& in) {
  std::string text;
  for (std::array<char, 1 << 14> piece; in;) {
    text.append(piece.data(), in.read(piece.data(), piece.size()).gcount());
    if (text.size() > kMaxJsonBytes) fail("a program file may have at most 256 MiB");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    fail("it is UTF-16; save it as UTF-8");
  Inspector inspector;
  Json::sax_parse(text, &inspector, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

std::string suggestion(const std::string& given, const std::vector<std::string>& names) {
  constexpr size_t kLongest = 256;
  const std::string* best = nullptr;
  size_t least = std::min<size_t>(3, 1 + (given.size() + 1) / 2);
  for (const std::string& name : names) {
    if (std::max(given.size(), name.size()) > kLongest) continue;
    // "temp" and "arguments" are nearer to their keys than their edits say.
    const bool shares_start =
        given.size() > 2 && name.size() > 2 && given.compare(0, 3, name, 0, 3) == 0;
    if (const size_t distance = std::min(edit_distance(given, name), shares_start ? 2 : kLongest);
        distance < least) {
      least = distance;
      best = &name;
    }
  }
  return best != nullptr ? absl::StrCat("; did you mean \"", *best, "\"?") : "";
}

void Node::require(bool holds, const char* wanted) const {
  if (!holds)
    refuse("expected ", wanted, ", found ",
           value_.is_structured() ? absl::StrCat("an ", value_.type_name()) : value_.dump());
}

void Node::allow_only(const std::vector<std::string>& keys) const {
  require(value_.is_object(), "an object");
  for (const auto& member : value_.items()) {
    if (std::ranges::find(keys, member.key()) != keys.end()) continue;
    refuse("unknown key \"", member.key(), "\"; the keys here are ", absl::StrJoin(keys, ", "),
           suggestion(member.key(), keys));
  }
}

Node Node::operator[](const std::string& key) const {
  if (!has(key)) refuse("the key \"", key, "\" is missing");
  return {value_[key], place_.empty() ? key : place_ + "." + key};
}

std::vector<Node> Node::items() const {
  require(value_.is_array(), "an array");
  std::vector<Node> result;
  for (const Json& item : value_)
    result.emplace_back(item, absl::StrCat(place_, "[", result.size(), "]"));
  return result;
}

std::string Node::text() const {
  require(value_.is_string(), "a string");
  return value_;
}

bool Node::flag() const {
  require(value_.is_boolean(), "true or false");
  return value_;
}

Number Node::number() const {
  if (value_.is_boolean()) return int64_t{flag()};
  require(value_.is_number(), "a number");
  if (value_.is_number_unsigned() && value_.get<uint64_t>() > INT64_MAX)
    return value_.get<uint64_t>();
  if (value_.is_number_integer()) return value_.get<int64_t>();
  const double real = value_;
  const bool is_whole =
      real == std::trunc(real) && std::fabs(real) <= 0x1p53 && (real != 0 || !std::signbit(real));
  return is_whole ? Number(static_cast<int64_t>(real)) : Number(real);
}

size_t Node::count() const {
  const Number value = value_.is_number() ? number() : Number(0.5);
  require(std::holds_alternative<int64_t>(value) && std::get<int64_t>(value) >= 0,
          "a whole number, 0 or more");
  return std::get<int64_t>(value);
}

uint64_t Node::encoded_as(ElementType type) const {
  return at(place_, [&, value = number()] { return type.encode(value); });
}

}  // namespace sarek::cli
