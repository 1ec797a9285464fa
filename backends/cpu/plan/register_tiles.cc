#include "backends/cpu/plan/register_tiles.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "ir/analysis/variable_set.h"
#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::backends::cpu {
namespace {

// The floats that one iteration hands to the next, in the order of their first use.
std::vector<ir::VarId> sums_of(const ir::Kernel& kernel, const ir::While& loop) {
  ir::VariableSet unwritten;
  ir::for_each_write(loop.body, [&](ir::VarId id) { unwritten.insert(id); });
  std::vector<ir::VarId> sums;
  for (const ir::Stmt& stmt : loop.body) {
    ir::for_each_read(stmt, [&](ir::VarId id) {
      if (!stmt.is<ir::Assign>() || !kernel.variables[id].type.is_float() ||
          !unwritten.contains(id))
        return;
      unwritten.erase(id);
      sums.push_back(id);
    });
    ir::for_each_write(stmt, [&](ir::VarId id) { unwritten.erase(id); });
  }
  return sums;
}

// Each part loads its operands again, which is cheap only from arrays.
bool is_cheap_to_repeat(const ir::Stmt& stmt) {
  const auto* load = stmt.as<ir::Load>();
  return stmt.is<ir::Assign>() || (load != nullptr && !load->attributes.is_volatile &&
                                   ir::root_of(load->address)->kind == ir::ExprKind::kArray);
}

using Parts = std::map<ir::VarId, size_t>;

// The part of the loop that needs to compute each variable. Those that depend on no sum are
// missing. Nothing if one would belong to two parts, or the loop's end to any.
std::optional<Parts> assign_parts(const ir::While& loop, const std::vector<ir::VarId>& sums,
                                  size_t sums_per_part) {
  Parts parts;
  for (size_t i = 0; i < sums.size(); ++i) parts[sums[i]] = i / sums_per_part;
  bool is_sound = true;
  for (size_t known = 0; is_sound && std::exchange(known, parts.size()) != parts.size();) {
    for (const ir::Stmt& stmt : loop.body) {
      ir::for_each_read(stmt, [&](ir::VarId id) {
        if (const auto own = parts.find(id); own != parts.end())
          is_sound &=
              parts.emplace(*ir::parts_of(stmt).target, own->second).first->second == own->second;
      });
    }
  }
  ir::for_each_read(loop.condition, [&](ir::VarId id) { is_sound &= !parts.contains(id); });
  return is_sound ? std::optional(std::move(parts)) : std::nullopt;
}

void append_parts(ir::Kernel& kernel, const ir::Stmt& loop, const std::vector<ir::VarId>& sums,
                  const Parts& parts, ir::Body& out) {
  ir::Body restart;
  ir::for_each_write(loop, [&](ir::VarId id) {
    if (parts.contains(id)) return;
    const ir::VarId start = kernel.add_variable("start", kernel.variables[id].type);
    out.push_back({ir::Assign{start, kernel.read(id)}});
    restart.push_back({ir::Assign{id, kernel.read(start)}});
  });
  // The sums of the other parts wait in volatile memory. LLVM would keep them in registers, and
  // spill those that the loop needs.
  const size_t count = parts.at(sums.back()) + 1;
  std::vector<ir::Body> save(count);
  std::vector<ir::Body> restore(count);
  for (const ir::VarId id : sums) {
    const ir::Type type = kernel.variables[id].type;
    const ir::Expr home = ir::array_address(ir::AddressSpace::kPrivate, kernel.arrays.size());
    kernel.arrays.push_back({"idle", ir::AddressSpace::kPrivate, type, 1});
    save[parts.at(id)].push_back({ir::Store{home, kernel.read(id), {.is_volatile = true}}});
    restore[parts.at(id)].push_back({ir::Load{id, type, home, {.is_volatile = true}}});
  }
  for (size_t part = 1; part < count; ++part) ir::append(out, save[part]);
  for (size_t part = 0; part < count; ++part) {
    if (part != 0) {
      for (const ir::Body* body : {&save[part - 1], &restore[part], &restart})
        ir::append(out, *body);
    }
    std::erase_if(out.emplace_back(loop).as<ir::While>()->body, [&](const ir::Stmt& stmt) {
      const auto own = parts.find(*ir::parts_of(stmt).target);
      return own != parts.end() && own->second != part;
    });
  }
  for (size_t part = 0; part + 1 < count; ++part) ir::append(out, restore[part]);
}

}  // namespace

bool carries_many_sums(const ir::Kernel& kernel) {
  constexpr size_t kMany = 12;
  return ir::any_of<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    return stmt.is<ir::While>() && !ir::contains<ir::Barrier>(stmt) &&
           sums_of(kernel, *stmt.as<ir::While>()).size() >= kMany;
  });
}

bool split_register_tiles(ir::Kernel& kernel, size_t registers) {
  constexpr size_t kMaxParts = 8;  // The code grows with their number.
  const size_t sums_per_part = registers / 2;
  bool has_changed = false;
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    const auto* loop = stmt.as<ir::While>();
    if (loop != nullptr && std::ranges::all_of(loop->body, is_cheap_to_repeat)) {
      const std::vector<ir::VarId> sums = sums_of(kernel, *loop);
      const size_t count = (sums.size() + sums_per_part - 1) / sums_per_part;
      const bool spills = sums.size() > registers * 3 / 4 && count <= kMaxParts;
      if (const auto parts = spills ? assign_parts(*loop, sums, sums_per_part) : std::nullopt) {
        has_changed = true;
        return append_parts(kernel, stmt, sums, *parts, out);
      }
    }
    out.push_back(std::move(stmt));
  });
  return has_changed;
}

}  // namespace sarek::backends::cpu
