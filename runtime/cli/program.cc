#include "runtime/cli/program.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <map>
#include <ranges>
#include <system_error>

#include "runtime/cli/json_node.h"

namespace sarek::cli {
namespace {

constexpr size_t kMaxBufferBytes = size_t{1} << 39;
constexpr size_t kMaxBuffers = 1'000'000;
constexpr size_t kMaxSteps = 1'000'000;
constexpr size_t kMaxNameBytes = 250;  // With ".npy", it is a file's.

class Reader {
 public:
  Program read(const Node& root, const std::filesystem::path& file) && {
    program_.path = file;
    root.allow_only({"sources", "buffers", "steps"});
    for (const Node& source : root["sources"].items()) program_.sources.push_back(beside(source));
    const Node buffers = root["buffers"];
    buffers.require(buffers.json().is_object(), "an object");
    if (buffers.json().size() > kMaxBuffers) buffers.refuse("a program may have at most 1,000,000");
    if (root["steps"].json().size() > kMaxSteps)
      root["steps"].refuse("a program may have at most 1,000,000");
    for (const auto& member : buffers.json().items()) {
      indices_[member.key()] = program_.buffers.size();
      program_.buffers.push_back(buffer_spec(member.key(), buffers[member.key()]));
    }
    add_steps(root["steps"]);
    return std::move(program_);
  }

 private:
  void add_steps(const Node& list) {
    std::vector<uint32_t>& order = program_.order;
    for (const Node& node : list.items()) {
      const size_t first = order.size();
      size_t times = 1;
      if (node.has("repeat")) {
        node.allow_only({"repeat", "steps"});
        times = node["repeat"].count();
        add_steps(node["steps"]);
      } else {
        order.push_back(program_.steps.size());
        program_.steps.push_back(step(node));
        program_.places.push_back(node.place());
      }
      const size_t length = order.size() - first;
      if (program_.steps.size() > kMaxSteps ||
          (length != 0 && times > (kMaxSteps - first) / length))
        node.refuse("a program may have at most 1,000,000 steps, with their repeats");
      order.resize(first + length * times);
      for (size_t at = first + length; at < order.size(); ++at) order[at] = order[at - length];
    }
  }

  std::filesystem::path beside(const Node& name) const {
    if (name.text().find('\0') != std::string::npos) name.refuse("a path cannot hold a NUL");
    return program_.path.parent_path() / name.text();
  }

  Program::BufferSpec buffer_spec(const std::string& name, const Node& node) const {
    if (name.find_first_of(std::string("/\0", 2)) != std::string::npos) {
      node.refuse("a buffer's name is also a file's, so it cannot hold a slash or a NUL");
    }
    if (name.size() > kMaxNameBytes) node.refuse("a buffer's name may have at most 250 bytes");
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
    if (found != indices_.end()) return found->second;
    const auto names = std::views::keys(indices_);
    node.refuse("there is no buffer ", node.json().dump(),
                suggestion(node.text(), {names.begin(), names.end()}));
  }

  Program::View view(const Node& node) const {
    if (!node.json().is_object()) return {buffer(node), 0, program_.buffers[buffer(node)].count};
    node.allow_only({"buffer", "offset", "count"});
    const size_t index = buffer(node["buffer"]);
    const size_t whole = program_.buffers[index].count;
    const size_t offset = node.has("offset") ? node["offset"].count() : 0;
    if (offset > whole)
      node["offset"].refuse(offset, " is past the end of the buffer's ", whole, " elements");
    const size_t count = node.has("count") ? node["count"].count() : whole - offset;
    if (count > whole - offset)
      node["count"].refuse("only ", whole - offset, " elements follow the offset");
    return {index, offset, count};
  }

  static double special_float(const Node& node) {
    const bool is_negative = node.text().starts_with('-');
    const std::string word = node.text().substr(is_negative ? 1 : 0);
    node.require(word == "inf" || word == "nan", R"("inf" or "nan", with or without a minus)");
    return std::copysign(word == "nan" ? std::nan("") : HUGE_VAL, is_negative ? -1 : 1);
  }

  static Dim3 extents(const Node& node) {
    if (node.json().is_number()) return node.count();
    const std::vector<Node> items = node.items();
    if (items.empty() || items.size() > 3) node.refuse("expected one to three extents");
    const auto along = [&](size_t axis) { return axis < items.size() ? items[axis].count() : 1; };
    Dim3 result(along(0), along(1), along(2));
    result.dimensions = static_cast<int>(items.size());
    return result;
  }

  Program::Value argument(const Node& node) const {
    if (node.json().is_string()) return {view(node)};
    if (node.json().is_null()) return {nullptr};
    if (node.json().is_array()) {
      std::vector<Program::Value> fields;
      for (const Node& item : node.items()) fields.push_back(argument(item));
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
    if (!node.has("float")) return {view(node)};
    node.allow_only({"float"});
    return {Number(special_float(node["float"]))};
  }

  Program::Step step(const Node& node) {
    if (node.has("launch")) {
      node.allow_only({"launch", "groups", "threads", "size", "offset", "args", "shared"});
      if (node.has("size") && (node.has("groups") || node.has("threads")))
        node.refuse("size stands in for groups and threads");
      Program::Launch launch{
          node["launch"].text(),
          node.has("size")
              ? Geometry{.groups = extents(node["size"]), .threads = 1, .leaves_group_size = true}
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
    if (node.has("upload")) {
      node.allow_only({"upload", "to"});
      return Program::Upload{beside(node["upload"]), view(node["to"])};
    }
    if (node.has("discard")) {
      node.allow_only({"discard"});
      const Program::View discarded = view(node["discard"]);
      program_.buffers[discarded.buffer].is_ever_discarded = true;
      return Program::Discard{discarded};
    }
    if (!node.has("sync")) {
      std::string hint;
      for (const auto& member : node.json().items()) {
        if (hint.empty())
          hint = suggestion(member.key(),
                            {"launch", "fill", "copy", "upload", "discard", "sync", "repeat"});
      }
      node.refuse(
          "a step needs one of the keys launch, fill, copy, upload, discard, sync and repeat",
          hint);
    }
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
  return read(in, file);
}

Program Program::read(std::istream& in, const std::filesystem::path& file) {
  return at(file.string(), [&] { return Reader().read(Node(parse_json(in), ""), file); });
}

}  // namespace sarek::cli
