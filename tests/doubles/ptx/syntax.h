// A module as it is written, before any name is resolved. It points into the text.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/doubles/ptx/numbers.h"

namespace sarek::doubles::ptx {

enum class Space { kGeneric, kGlobal, kConstant, kShared, kLocal, kParameter, kRegister };

struct Term {
  enum class Kind {
    kName,  // With `bits` added.
    kInteger,
    kSingle,
    kDouble,
    kAddress,  // [part]
    kList,     // {parts} or (parts)
    kPair,     // part|part
  };

  // A literal's bits, as an operand of this type.
  Bits literal(const Type& type) const;

  Kind kind = Kind::kInteger;
  Bits bits = 0;
  std::string_view name = {};
  std::string_view suffix = {};  // The "x" of %tid.x, or a selection of bytes.
  bool is_negated = false;
  std::vector<Term> parts = {};
};

struct Declaration {
  unsigned bytes() const { return type.bytes() * elements; }

  Space space = Space::kRegister;
  Type type = kU32;
  std::string_view name;
  unsigned alignment = 1;
  unsigned elements = 1;  // 0 for dynamic shared memory.
  bool is_range = false;  // %r<elements>
  std::vector<Term> initial;
};

struct Scope {
  int parent = -1;
  std::vector<Declaration> declarations = {};
  std::map<std::string_view, size_t> labels = {};  // The statements that follow them.
  std::map<std::string_view, std::vector<Term>> branch_tables = {};
};

struct Statement {
  std::string opcode() const;

  int line = 0;
  int scope = 0;
  bool is_labelled = false;
  std::optional<Term> guard;
  std::string_view name;
  std::vector<std::string_view> modifiers;  // Without their dots.
  std::vector<Term> operands;
};

struct Routine {
  std::string_view name;
  bool is_kernel = false;
  unsigned max_threads = 0;
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  std::vector<Scope> scopes;  // The first is the body.
  std::vector<Statement> statements;
};

struct Syntax {
  int architecture = 0;
  std::vector<Declaration> variables;
  std::vector<Routine> routines;  // Those with a body.
};

// Throws Violation.
Syntax parse(std::string_view text);

}  // namespace sarek::doubles::ptx
