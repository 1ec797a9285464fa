// A program file, checked as far as that can be without its kernels. docs/command.md has the
// format.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <variant>
#include <vector>

#include "runtime/cli/element_type.h"
#include "sarek/queue.h"

namespace sarek::cli {

struct Program {
  struct Zeros {};
  struct Temporary {};
  struct Random {
    Number low;
    Number high;
  };
  struct BufferSpec {
    std::string name;
    ElementType type;
    size_t count;
    std::variant<Zeros, Temporary, Number, Random, std::filesystem::path> contents;
    bool is_ever_discarded = false;  // By a step.

    bool is_temporary() const { return std::holds_alternative<Temporary>(contents); }
  };

  // Steps name buffers by their index.
  struct View {
    size_t buffer;
    size_t offset;
    size_t count;
  };
  struct Value {
    std::variant<Number, View, Local, std::nullptr_t, std::vector<Value>>
        content;  // The last is a struct's.
  };
  struct Launch {
    std::string kernel;
    Geometry geometry;
    std::vector<Value> arguments;
  };
  struct VariableCopy {
    size_t buffer;
    std::string variable;
    bool sets_variable;
  };
  struct Fill {
    size_t buffer;
    uint64_t pattern;
  };
  struct Copy {
    size_t from;
    size_t to;
  };
  struct Upload {
    std::filesystem::path file;
    View to;
  };
  struct Discard {
    View view;
  };
  struct Sync {};
  using Step = std::variant<Launch, Fill, Copy, VariableCopy, Upload, Discard, Sync>;

  // Both throw, naming the place in the file.
  static Program read(const std::filesystem::path& file);
  static Program read(std::istream& in, const std::filesystem::path& file);

  std::filesystem::path path;
  std::vector<std::filesystem::path> sources;
  std::vector<BufferSpec> buffers;
  std::vector<Step> steps;          // Each once, however often it is repeated.
  std::vector<std::string> places;  // Of each in the file.
  std::vector<uint32_t> order;      // The steps as they run.
};

}  // namespace sarek::cli
