#include "runtime/cli/program.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <system_error>

#include "absl/strings/str_join.h"
#include "runtime/cli/failure.h"

namespace sarek::cli {
namespace {

using Json = nlohmann::json;

constexpr int kMaxNesting = 32;
constexpr size_t kMaxBufferBytes = size_t{1} << 39;

// A JSON value and the way to it, such as "steps[2].args[0]".
class Node {
 public:
  Node(const Json& value, std::string place) : value_(value), place_(std::move(place)) {}

  const Json& json() const { return value_; }
  const std::string& place() const { return place_; }

  template <typename... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    fail(place_, place_.empty() ? "" : ": ", pieces...);
  }

  void require(bool holds, const char* wanted) const {
    if (!holds)
      refuse("expected ", wanted, ", found ",
             value_.is_structured() ? absl::StrCat("an ", value_.type_name()) : value_.dump());
  }

  bool has(const std::string& key) const { return value_.contains(key); }

  Node operator[](const std::string& key) const {
    if (!has(key)) refuse("the key \"", key, "\" is missing");
    return {value_[key], place_.empty() ? key : place_ + "." + key};
  }

  void allow_only(std::initializer_list<absl::string_view> keys) const {
    require(value_.is_object(), "an object");
    for (const auto& member : value_.items()) {
      if (std::ranges::find(keys, member.key()) != keys.end()) continue;
      refuse("unknown key \"", member.key(), "\"; the keys here are ", absl::StrJoin(keys, ", "));
    }
  }

  std::vector<Node> items() const {
    require(value_.is_array(), "an array");
    std::vector<Node> result;
    for (const Json& item : value_)
      result.emplace_back(item, absl::StrCat(place_, "[", result.size(), "]"));
    return result;
  }

  std::string text() const {
    require(value_.is_string(), "a string");
    return value_;
  }

  bool flag() const {
    require(value_.is_boolean(), "true or false");
    return value_;
  }

  Number number() const {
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

  size_t count() const {
    const Number value = value_.is_number() ? number() : Number(0.5);
    require(std::holds_alternative<int64_t>(value) && std::get<int64_t>(value) >= 0,
            "a whole number, 0 or more");
    return std::get<int64_t>(value);
  }

  uint64_t encoded_as(ElementType type) const {
    return at(place_, [&, value = number()] { return type.encode(value); });
  }

 private:
  const Json& value_;
  std::string place_;
};

Json parse_json(std::istream& in) {
  // The parser would let the later of two equal keys win, unseen.
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kMaxNesting) fail("the JSON is nested too deeply");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed).second) {
      fail("the key ", parsed.dump(), " appears twice in one object");
    }
    return true;
  };
  try {
    return Json::parse(in, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    fail(message.substr(message.find("] ") + 2));  // Without the library's error code.
  }
}

class Reader {
 public:
  Program read(const Node& root, const std::filesystem::path& file) && {
    program_.path = file;
    root.allow_only({"sources", "buffers", "steps"});
    for (const Node& source : root["sources"].items()) program_.sources.push_back(beside(source));
    const Node buffers = root["buffers"];
    buffers.require(buffers.json().is_object(), "an object");
    for (const auto& member : buffers.json().items()) {
      indices_[member.key()] = program_.buffers.size();
      program_.buffers.push_back(buffer_spec(member.key(), buffers[member.key()]));
    }
    for (const Node& node : root["steps"].items()) program_.steps.push_back(step(node));
    return std::move(program_);
  }

 private:
  std::filesystem::path beside(const Node& name) const {
    return program_.path.parent_path() / name.text();
  }

  Program::BufferSpec buffer_spec(const std::string& name, const Node& node) const {
    if (name.find_first_of(std::string("/\0", 2)) != std::string::npos) {
      node.refuse("a buffer's name is also a file's, so it cannot hold a slash or a NUL");
    }
    node.allow_only({"type", "count", "value", "random", "file", "temporary"});
    const ElementType type = at(
        node["type"].place(), [spelt = node["type"].text()] { return ElementType::named(spelt); });
    Program::BufferSpec spec{name, type, node["count"].count(), Program::Zeros{}};
    if (spec.count > kMaxBufferBytes / type.size)
      node["count"].refuse("a buffer cannot exceed 512 GiB");

    const std::array given = {node.has("value"), node.has("random"), node.has("file"),
                              node.has("temporary") && node["temporary"].flag()};
    if (std::ranges::count(given, true) > 1)
      node.refuse("give at most one of value, random, file and temporary");
    const auto element = [&](const Node& value) {
      value.encoded_as(type);
      return value.number();
    };
    if (given[0]) spec.contents = element(node["value"]);
    if (given[1]) {
      const std::vector<Node> ends = node["random"].items();
      if (ends.size() != 2 || to_double(element(ends[0])) > to_double(element(ends[1]))) {
        node["random"].refuse("expected [low, high], with low at most high");
      }
      spec.contents = Program::Random{ends[0].number(), ends[1].number()};
    }
    if (given[2]) spec.contents = beside(node["file"]);
    if (given[3]) spec.contents = Program::Temporary{};
    return spec;
  }

  size_t buffer(const Node& node) const {
    const auto found = indices_.find(node.text());
    if (found == indices_.end()) node.refuse("there is no buffer ", node.json().dump());
    return found->second;
  }

  static Dim3 extents(const Node& node) {
    if (node.json().is_number()) return node.count();
    const std::vector<Node> items = node.items();
    if (items.empty() || items.size() > 3) node.refuse("expected one to three extents");
    const auto along = [&](size_t axis) { return axis < items.size() ? items[axis].count() : 1; };
    return {along(0), along(1), along(2)};
  }

  Program::Value argument(const Node& node, int depth = 0) const {
    if (node.json().is_string()) return {Program::View{buffer(node), 0}};
    if (node.json().is_null()) return {nullptr};
    if (node.json().is_array()) {
      if (depth == 32) node.refuse("these lists are nested too deeply");
      std::vector<Program::Value> fields;
      for (const Node& item : node.items()) fields.push_back(argument(item, depth + 1));
      return {std::move(fields)};
    }
    if (!node.json().is_object()) {
      node.require(node.json().is_number() || node.json().is_boolean(),
                   "a number, a buffer's name or a view");
      return {node.number()};
    }
    if (node.has("local")) {
      node.allow_only({"local"});
      return {Local{node["local"].count()}};
    }
    node.allow_only({"buffer", "offset"});
    const Program::View view{buffer(node["buffer"]),
                             node.has("offset") ? node["offset"].count() : 0};
    if (const size_t count = program_.buffers[view.buffer].count; view.offset > count) {
      node["offset"].refuse(view.offset, " is past the end of the buffer's ", count, " elements");
    }
    return {view};
  }

  Program::Step step(const Node& node) const {
    if (node.has("launch")) {
      node.allow_only({"launch", "groups", "threads", "size", "offset", "args", "shared"});
      if (node.has("size") && (node.has("groups") || node.has("threads")))
        node.refuse("size stands in for groups and threads");
      Program::Launch launch{node["launch"].text(),
                             node.has("size")
                                 ? range(extents(node["size"]))
                                 : Geometry{extents(node["groups"]), extents(node["threads"])},
                             {}};
      if (node.has("shared")) launch.geometry.shared_bytes = node["shared"].count();
      if (node.has("offset")) {
        const Dim3 given = extents(node["offset"]);
        const size_t axes = node["offset"].json().size();
        launch.geometry.offset = {given.x, axes > 1 ? given.y : 0, axes > 2 ? given.z : 0};
      }
      for (const Node& item : node["args"].items()) launch.arguments.push_back(argument(item));
      return launch;
    }
    if (node.has("fill")) {
      node.allow_only({"fill", "value"});
      const size_t target = buffer(node["fill"]);
      return Program::Fill{target, node["value"].encoded_as(program_.buffers[target].type)};
    }
    if (node.has("copy")) {
      node.allow_only({"copy", "to"});
      for (const bool sets : {false, true}) {
        const Node end = node[sets ? "to" : "copy"];
        if (!end.json().is_object()) continue;
        end.allow_only({"variable"});
        return Program::VariableCopy{buffer(node[sets ? "copy" : "to"]), end["variable"].text(),
                                     sets};
      }
      const Program::Copy copy{buffer(node["copy"]), buffer(node["to"])};
      const ElementType from = program_.buffers[copy.from].type;
      const ElementType to = program_.buffers[copy.to].type;
      if (from != to) node.refuse("cannot copy ", from.name(), " elements to ", to.name(), " ones");
      return copy;
    }
    if (!node.has("sync")) node.refuse("a step needs one of the keys launch, fill, copy and sync");
    node.allow_only({"sync"});
    node["sync"].require(node["sync"].json() == true, "true");
    return Program::Sync{};
  }

  Program program_;
  std::map<std::string, size_t> indices_;
};

}  // namespace

Program Program::read(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  in.peek();  // A directory opens, but cannot be read.
  if (in.fail()) fail("cannot read ", file.string(), ": ", std::generic_category().message(errno));
  return at(file.string(), [&] { return Reader().read(Node(parse_json(in), ""), file); });
}

}  // namespace sarek::cli
