// JSON values that know their place, for messages. Each call throws if the value does not suit it.
#pragma once

#include <istream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "runtime/cli/element_type.h"
#include "runtime/cli/failure.h"

namespace sarek::cli {

using Json = nlohmann::json;

// It may have comments and a byte-order mark, but no key twice in one object.
Json parse_json(std::istream& in);

// "; did you mean ...?", or nothing if no name is close.
std::string suggestion(const std::string& given, const std::vector<std::string>& names);

// A value and the way to it, such as "steps[2].args[0]".
class Node {
 public:
  Node(const Json& value, std::string place) : value_(value), place_(std::move(place)) {}

  const Json& json() const { return value_; }
  const std::string& place() const { return place_; }

  template <typename... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    fail(place_, place_.empty() ? "" : ": ", pieces...);
  }
  void require(bool holds, const char* wanted) const;
  void allow_only(const std::vector<std::string>& keys) const;

  bool has(const std::string& key) const { return value_.contains(key); }
  Node operator[](const std::string& key) const;
  std::vector<Node> items() const;

  std::string text() const;
  bool flag() const;
  Number number() const;
  size_t count() const;
  uint64_t encoded_as(ElementType type) const;

 private:
  const Json& value_;
  std::string place_;
};

}  // namespace sarek::cli
