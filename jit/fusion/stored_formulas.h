// The members of what verdicts and fusions are made of, for jit/cache/entry_format.h. A new member
// stops these bindings from compiling, so that it cannot be left out.
#pragma once

#include "jit/cache/entry_format.h"
#include "jit/fusion/stage/stage.h"

namespace sarek::jit {

inline auto members_of(ir::Type& type, EntryFormat /*tag*/) {
  auto& [a, b] = type;
  return std::tie(a, b);
}
inline auto members_of(ir::Range& range, EntryFormat /*tag*/) {
  auto& [a, b] = range;
  return std::tie(a, b);
}
inline auto members_of(ir::affine::Input& input, EntryFormat /*tag*/) {
  auto& [a, b, c] = input;
  return std::tie(a, b, c);
}
inline auto members_of(ir::affine::Formula::Term& term, EntryFormat /*tag*/) {
  auto& [a, b, c] = term;
  return std::tie(a, b, c);
}
inline auto members_of(ir::affine::Formula& formula, EntryFormat /*tag*/) {
  auto& [a, b] = formula;
  return std::tie(a, b);
}
inline auto members_of(ir::affine::Derived& derived, EntryFormat /*tag*/) {
  auto& [a, b, c, d] = derived;
  return std::tie(a, b, c, d);
}
inline auto members_of(ir::affine::Bound& bound, EntryFormat /*tag*/) {
  auto& [a, b] = bound;
  return std::tie(a, b);
}
inline auto members_of(Argument& argument, EntryFormat /*tag*/) {
  auto& [a, b, c] = argument;
  return std::tie(a, b, c);
}

}  // namespace sarek::jit
