#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/analysis/displacement.h"
#include "ir/frontend/address_flow.h"
#include "ir/frontend/builder.h"
#include "ir/frontend/settle_memory.h"
#include "ir/frontend/unsupported.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {
namespace {

// A load from a constant picks among at most so many addresses. Beyond, it reads the memory.
constexpr size_t kMaxSlots = 256;

bool makes_pointer(const ExprNode& node) {
  return node.kind == ExprKind::kBitcast && node.type.is_pointer();
}

Expr start_of(const Kernel& kernel, Base base) {
  return base.is_array ? array_address(kernel.arrays[base.id].space, base.id)
                       : kernel.read(base.id);
}

Expr byte_in(const Kernel& kernel, VarId parameter, int64_t distance) {
  const Expr start = convert(kPointer, kernel.read(parameter));
  const int64_t unit = distance & -distance;
  return distance == 0 ? start : offset(start, constant(kI64, distance / unit), unit);
}

Slots find_slots(const Kernel& kernel) {
  const std::vector<Parameter>& parameters = kernel.parameters;
  std::map<std::string, VarId> ids;
  for (VarId id = 0; id < parameters.size(); ++id) {
    if (const auto* variable = parameters[id].as<ModuleVariable>()) ids[variable->name] = id;
  }
  Slots slots(parameters.size());
  for (VarId id = 0; id < parameters.size(); ++id) {
    if (parameters[id].as<ModuleVariable>() == nullptr || !parameters[id].is_restrict) continue;
    std::vector<Slot>& own = slots[id].emplace();
    for (const auto& [at, target, addend] : parameters[id].as<ModuleVariable>()->relocations)
      own.push_back({static_cast<int64_t>(at), ids.at(target), addend});
  }
  return slots;
}

// Whether every offset that the address may have in the constant is one of so many slots.
bool is_always_slot(const Kernel& kernel, const Expr& address, VarId constant, size_t count) {
  if (!equal(root_of(address), kernel.read(constant))) return false;
  const Displacement reach(address);
  if (reach.step == 0) return count == 1;
  const auto bytes = static_cast<int64_t>(kernel.parameters[constant].as<ModuleVariable>()->bytes);
  const int64_t lowest = (reach.first % reach.step + reach.step) % reach.step;
  return std::cmp_equal((bytes - kPointer.size() - lowest) / reach.step + 1, count);
}

// Computes the pointers that are loaded from constants. They then have bases, so the kernel can
// fuse, and can run where a driver moves its buffers.
void follow_constants(Kernel& kernel, const Slots& slots) {
  const AddressFlow flow(kernel, slots);
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (!stmt.is<Load>() || !moves_pointer(stmt)) return out.push_back(std::move(stmt));
    const Load& load = *stmt.as<Load>();
    const auto [bases, is_foreign] = flow.of(load.address);
    const auto is_constant = [&](Base base) { return !base.is_array && slots[base.id]; };
    if (is_foreign || bases.empty() || !std::ranges::all_of(bases, is_constant))
      return out.push_back(std::move(stmt));
    std::vector<std::pair<VarId, Slot>> choices;
    for (const Base base : bases) {
      for (const Slot& slot : flow.slots_at(load.address, base.id))
        choices.emplace_back(base.id, slot);
    }
    if (choices.size() > kMaxSlots) return out.push_back(std::move(stmt));

    const auto hold = [&](const Expr& value) {
      const VarId id = kernel.add_variable("", value->type);
      out.push_back({Assign{id, value}, stmt.location});
      return kernel.read(id);
    };
    const VarId first = bases.begin()->id;
    const bool is_direct = equal(root_of(load.address), kernel.read(first));
    const Expr key =
        hold(is_direct ? distance_from_root(load.address, 1) : convert(kPointer, load.address));
    Expr found = is_always_slot(kernel, load.address, first, choices.size())
                     ? nullptr
                     : constant(kPointer, 0);
    for (const auto& [owner, slot] : choices) {
      const Expr target = byte_in(kernel, slot.target, slot.addend);
      const Expr own =
          is_direct ? constant(kI64, slot.offset) : byte_in(kernel, owner, slot.offset);
      found = found ? hold(select(binary(Op::kEq, key, own), target, found)) : target;
    }
    out.push_back({Assign{load.target, found ? found : constant(kPointer, 0)}, stmt.location});
  });
}

void store_pointers_as_numbers(Kernel& kernel) {
  // What is only copied stays a number.
  std::vector<int> writes(kernel.variables.size());
  for_each_write(kernel.body, [&](VarId id) { ++writes[id]; });
  std::map<VarId, Expr> numbers;
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (!moves_pointer(stmt)) return out.push_back(std::move(stmt));
    if (auto* store = stmt.as<Store>()) {
      const auto loaded = store->value->kind == ExprKind::kVariable
                              ? numbers.find(store->value->variable())
                              : numbers.end();
      store->value = loaded != numbers.end() ? loaded->second : bitcast(kU64, store->value);
      return out.push_back(std::move(stmt));
    }
    const Load load = *stmt.as<Load>();
    const VarId number = kernel.add_variable("address", kU64);
    if (writes[load.target] == 1) numbers[load.target] = kernel.read(number);
    out.push_back({Load{number, kU64, load.address, load.attributes}, stmt.location});
    out.push_back({Assign{load.target, pointer_at(kernel.read(number))}, stmt.location});
  });
}

// Only buffers have addresses that mean the same on every device, so a number that may be an
// array's is compared with that array's bounds.
class BaseRecovery {
 public:
  BaseRecovery(Kernel& kernel, const Slots& slots)
      : kernel_(kernel),
        flow_(kernel, slots),
        compares_pointers_(any_of<ExprNode>(kernel.body, [](const ExprNode& node) {
          return (node.is(Op::kEq) || node.is(Op::kNe)) && node.operands[0]->type.is_pointer();
        })) {}

  void run() {
    rewrite_statements(kernel_.body, [&](Stmt stmt, Body& out) {
      if (Expr* address = parts_of(stmt).address;
          address != nullptr && makes_pointer(*root_of(*address)))
        *address = as_generic(*address);
      for_each_operand(stmt, [&](Expr& operand) {
        operand = rewrite(operand, [&](const Expr& expr) {
          const bool is_made =
              expr->kind == ExprKind::kConvert && makes_pointer(*expr->operands[0]);
          if (!is_made) return expr;
          return expr->operands[0]->type.space == AddressSpace::kShared
                     ? recovered_in_shared(expr->operands[0]->operands[0])
                     : recovered(expr, stmt.location);
        });
      });
      out.push_back(std::move(stmt));
    });
    // The end of one array must not be the start of the next.
    for (const ArrayId id : compared_) ++kernel_.arrays[id].count;
  }

 private:
  // An access that has been simplified has lost the conversion, and a base may be in any space.
  static Expr as_generic(const Expr& address) {
    if (address->kind != ExprKind::kOffset) return convert(kPointer, address);
    return offset(as_generic(address->operands[0]), address->operands[1], address->scale());
  }

  // Only the low 32 bits count.
  Expr recovered_in_shared(const Expr& number) {
    std::vector<Base> bases;
    const std::set<Base> flown = flow_.of(number).bases;
    for (const bool takes_any : {false, true}) {
      for (ArrayId id = 0; id < kernel_.arrays.size(); ++id) {
        if (kernel_.arrays[id].space == AddressSpace::kShared &&
            (takes_any || flown.contains({true, id})))
          bases.push_back({true, id});
      }
      if (!bases.empty()) break;
    }
    // The dynamic memory has no known end, so it is what is left.
    std::ranges::sort(bases, {}, [&](Base base) {
      return std::pair(!kernel_.arrays[base.id].is_dynamic(), base.id);
    });
    Expr result = constant(kPointer, 0);
    for (const Base base : bases) {
      const Array& array = kernel_.arrays[base.id];
      const Expr start = start_of(kernel_, base);
      const Expr distance =
          binary(Op::kSub, convert(kU32, number), convert(kU32, bitcast(kU64, start)));
      const Expr within = offset(convert(kPointer, start), convert(kI32, distance), 1);
      if (result->is_constant()) {
        result = within;
      } else if (!array.is_dynamic()) {
        result = select(binary(Op::kLt, distance, word(array.bytes())), within, result);
      }
    }
    return result;
  }

  Expr recovered(const Expr& pointer, Location location) {
    const Expr& number = pointer->operands[0]->operands[0];
    const auto distance_in = [&](Base base) {
      return binary(Op::kSub, number, bitcast(kU64, start_of(kernel_, base)));
    };
    const auto within = [&](Base base) {
      return offset(convert(kPointer, start_of(kernel_, base)), convert(kI64, distance_in(base)),
                    1);
    };
    const auto [bases, is_foreign] = flow_.of(number);
    std::vector<Base> sized;
    std::vector<Base> buffers;
    std::optional<Base> dynamic;
    for (const Base base : bases) {
      if (!base.is_array) {
        buffers.push_back(base);
      } else if (kernel_.arrays[base.id].is_dynamic()) {
        dynamic = base;
      } else {
        sized.push_back(base);
      }
    }
    if (dynamic && (is_foreign || !buffers.empty()))
      throw Unsupported(kernel_, location,
                        "a pointer in memory or in an integer that may point into dynamic shared "
                        "memory or into a buffer");
    Expr result = pointer;
    if (dynamic) {
      result = within(*dynamic);
    } else if (!is_foreign && buffers.size() == 1) {
      result = within(buffers.front());
    } else if (!is_foreign && buffers.empty() && !sized.empty()) {
      if (sized.size() > 1) compared_.insert(sized.back().id);
      result = within(sized.back());
      sized.pop_back();
    }
    for (const Base base : sized) {
      compared_.insert(base.id);
      const Expr end = constant(kU64, kernel_.arrays[base.id].bytes());
      result = select(binary(Op::kLe, distance_in(base), end), within(base), result);
    }
    // Compilers know that no offset from an object gives null.
    if (!compares_pointers_ || result == pointer) return result;
    return select(binary(Op::kEq, number, constant(kU64, 0)), constant(kPointer, 0), result);
  }

  Kernel& kernel_;
  const AddressFlow flow_;
  const bool compares_pointers_;
  std::set<ArrayId> compared_;
};

}  // namespace

Kernel settle_pointers(Kernel kernel) {
  const Slots slots = find_slots(kernel);
  if (std::ranges::any_of(slots, [](const auto& own) { return own && !own->empty(); })) {
    kernel =
        simplify(resolve_pointers(remove_dead_code(std::move(kernel))), Folding::kIntegersOnly);
    follow_constants(kernel, slots);
  }
  store_pointers_as_numbers(kernel);
  if (!any_of<ExprNode>(kernel.body, makes_pointer)) return kernel;
  kernel = remove_dead_code(std::move(kernel));
  BaseRecovery(kernel, slots).run();
  return kernel;
}

}  // namespace sarek::ir::frontend
