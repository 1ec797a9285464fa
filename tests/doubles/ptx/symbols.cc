#include "tests/doubles/ptx/symbols.h"

namespace sarek::doubles::ptx {
namespace {

std::optional<Symbol> find_in(const SymbolTable& table, std::string_view name) {
  if (const auto found = table.names.find(name); found != table.names.end()) return found->second;
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  const auto range = table.ranges.find(name.substr(0, digits));
  if (range == table.ranges.end() || digits == name.size()) return std::nullopt;
  const Slot number = std::stoul(std::string(name.substr(digits)));
  if (number >= range->second.size) return std::nullopt;
  return Symbol{Space::kRegister, range->second.slot + number};
}

std::optional<Symbol> find_special(const Term& term) {
  static const std::map<std::string_view, Slot> kVectors = {{"%tid", kThreadSlots},
                                                            {"%ntid", kThreadCountSlots},
                                                            {"%ctaid", kGroupSlots},
                                                            {"%nctaid", kGroupCountSlots}};
  static const std::map<std::string_view, Slot> kScalars = {
      {"_", kSinkSlot},
      {"%laneid", kLaneSlot},
      {"%warpid", kWarpSlot},
      {"%smid", kZeroSlot},
      {"%lanemask_eq", kLaneMaskSlots},
      {"%lanemask_lt", kLaneMaskSlots + 1},
      {"%lanemask_le", kLaneMaskSlots + 2},
      {"%lanemask_gt", kLaneMaskSlots + 3},
      {"%lanemask_ge", kLaneMaskSlots + 4},
      {"%dynamic_smem_size", kDynamicBytesSlot},
      {"%envreg1", kWorkspaceSlots},
      {"%envreg2", kWorkspaceSlots + 1}};
  if (kScalars.contains(term.name) && term.suffix.empty())
    return Symbol{Space::kRegister, kScalars.at(term.name)};
  const Slot axis = term.suffix.size() == 1 ? term.suffix[0] - 'x' : 3;
  if (!kVectors.contains(term.name) || axis >= 3) return std::nullopt;
  return Symbol{Space::kRegister, kVectors.at(term.name) + axis};
}

}  // namespace

std::optional<Symbol> Symbols::find(const Term& term, int scope) const {
  if (!term.suffix.empty()) return find_special(term);
  for (; scope >= 0; scope = routine.scopes[scope].parent) {
    if (const std::optional<Symbol> found = find_in(of_scopes[scope], term.name)) return found;
  }
  const std::optional<Symbol> found = find_in(of_module, term.name);
  return found ? found : find_special(term);
}

}  // namespace sarek::doubles::ptx
