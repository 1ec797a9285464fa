// What the names of a routine stand for, once its variables have been given their places.
#pragma once

#include <map>
#include <optional>

#include "tests/doubles/ptx/machine.h"
#include "tests/doubles/ptx/syntax.h"

namespace sarek::doubles::ptx {

// Its value is a register plus an offset. A variable's is its address in its own space, except that
// a parameter's is generic.
struct Symbol {
  Space space;
  Slot slot = kZeroSlot;
  Bits offset = 0;
  unsigned size = 0;  // A variable's bytes, or the registers of a range.
};

struct SymbolTable {
  std::map<std::string_view, Symbol> names;
  std::map<std::string_view, Symbol> ranges;  // "%r" for %r<9>.
};

struct Symbols {
  // Searches from that scope outwards, and then the special registers.
  std::optional<Symbol> find(const Term& term, int scope) const;

  const Routine& routine;
  const SymbolTable& of_module;
  std::vector<SymbolTable> of_scopes;
};

}  // namespace sarek::doubles::ptx
