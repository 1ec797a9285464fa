#include "jit/fusion/stage/proof_context.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sarek::jit {

using ir::affine::Input;
using ir::affine::Number;

Operand::Operand(ProofContext& proof, StagePtr of)
    : stage(std::move(of)),
      kernel(stage->kernel()),
      prover(kernel.ir,
             {stage->threads,
              [this](Input::Kind kind, uint32_t index) {
                if (kind == Input::Kind::kGroups) return proof_.number_of(stage->groups[index]);
                const Argument& argument = stage->arguments[index];
                if (argument.formula) return proof_.number_of(*argument.formula);
                return proof_.read({kind, static_cast<uint16_t>(argument.member), argument.index});
              }},
             // A growing group would be enumerated anew for each member.
             std::has_single_bit(stage->members)),
      proof_(proof) {}

const View& Operand::view(const ir::Access& access) const {
  return stage->view(proof_.members, access.parameter);
}

// Only their distances count, so the views of an allocation may move together.
ir::affine::Stretch Operand::bytes(ir::VarId parameter) const {
  const Argument& argument = stage->arguments[parameter];
  const auto edge = [&](Input::Kind kind) {
    return proof_.read({kind, static_cast<uint16_t>(argument.member), argument.index},
                       stage->view(proof_.members, parameter).storage.get());
  };
  return {edge(Input::Kind::kViewBegin), edge(Input::Kind::kViewEnd)};
}

ir::affine::Footprints Operand::footprints() const {
  std::vector<const ir::Access*> all;
  all.reserve(kernel.accesses.size());
  for (const ir::Access& access : kernel.accesses) all.push_back(&access);
  return footprints(all);
}

std::vector<const ir::Access*> Operand::in_conflict_with(const Operand& other) const {
  std::vector<const ir::Access*> conflicting;
  for (const ir::Access& own : kernel.accesses) {
    const auto conflicts = [&](const ir::Access& theirs) {
      return may_conflict(own, other, theirs);
    };
    if (std::ranges::any_of(other.kernel.accesses, conflicts)) conflicting.push_back(&own);
  }
  return conflicting;
}

std::string Operand::at(ir::Location location) const {
  return location.line == 0 ? "" : absl::StrCat(" (", kernel.ir.place(location), ")");
}

const Launch& Operand::owner_of(const ir::Access& access) const {
  return *proof_.members[stage->arguments[access.parameter].member];
}

std::string Operand::describe(const ir::Access& access) const {
  return absl::StrCat(owner_of(access).kernel->ir.name, "'s ",
                      !access.writes ? "load of"
                      : access.reads ? "atomic on"
                                     : "store to",
                      " '", kernel.ir.variables[access.parameter].name, "'",
                      at(access.stmt->location));
}

Number ProofContext::group_count(const GroupCounts& groups) {
  constexpr ir::Wide kCountless = ir::Wide{1} << 60;
  Number count = number_of(groups[0]);
  for (const int axis : {1, 2}) {
    if (groups[axis].is(1)) continue;
    const Number factor = number_of(groups[axis]);
    if (count >= ir::Wide{1} << 30 || factor >= ir::Wide{1} << 30) return kCountless;
    count = Number::evaluate(ir::Op::kMul, ir::kI64, count, factor);
  }
  return count;
}

namespace {

std::string spell_threads(const Operand& first, const ir::Access& earlier, const Operand& second,
                          const ir::Access& later, const ir::affine::Collision& collision) {
  const auto axes = [](const Operand& operand) {
    const auto is_flat = [&](int axis) {
      return operand.stage->threads[axis] == 1 && operand.stage->groups[axis].is(1);
    };
    return !is_flat(2) ? 3 : !is_flat(1) ? 2 : 1;
  };
  const auto spell = [&](const ir::affine::GlobalId& id) {
    return absl::StrCat(
        "(", absl::StrJoin(id.begin(), id.begin() + std::max(axes(first), axes(second)), ", "),
        ")");
  };
  const std::optional<ir::affine::Collision::Threads>& threads = collision.threads;
  return absl::StrCat(
      name_of(ir::affine::classify(earlier, later)), " dependence: ", second.describe(later),
      threads ? " in thread " + spell(threads->later) : "",
      collision.doubt != nullptr ? " may meet " : " meets ", first.describe(earlier),
      threads ? " in thread " + spell(threads->earlier) : "",
      threads && collision.is_uniform ? ", always at the distance " + spell(threads->distance())
                                      : "",
      collision.doubt != nullptr ? ", since " : "", absl::NullSafeStringView(collision.doubt));
}

}  // namespace

Conflict describe_collision(const Operand& first, const ir::Access& earlier, const Operand& second,
                            const ir::Access& later, const ir::affine::Collision& collision,
                            ir::affine::Scope scope) {
  const std::array places = {first.kernel.ir.place(earlier.stmt->location),
                             second.kernel.ir.place(later.stmt->location)};
  const auto brief = [](const std::string& place, const ir::Access& access) {
    return access.stmt->location.line == 0 ? "" : " (" + place.substr(place.rfind('/') + 1) + ")";
  };
  const auto verb = [](const ir::Access& access) {
    return !access.writes ? "read" : access.reads ? "update" : "write";
  };
  const std::string& own = second.kernel.ir.variables[later.parameter].name;
  const std::string& theirs = first.kernel.ir.variables[earlier.parameter].name;
  const bool is_certain = collision.doubt == nullptr;
  return {first.stage->arguments[earlier.parameter],
          absl::StrCat(second.owner_of(later).kernel->ir.name, " ", verb(later), "s '", own, "'",
                       brief(places[1], later), ", which ",
                       scope == ir::affine::Scope::kBetweenGroups
                           ? (ir::product(first.owner_of(earlier).geometry.groups) == 1
                                  ? "the only group of "
                                  : "another group of ")
                       : scope == ir::affine::Scope::kBetweenThreads ? "another thread of "
                                                                     : "",
                       first.owner_of(earlier).kernel->ir.name, is_certain ? " " : " may ",
                       verb(earlier), is_certain ? "s" : "",
                       own == theirs ? "" : " as '" + theirs + "'", brief(places[0], earlier)),
          spell_threads(first, earlier, second, later, collision), places};
}

bool threads_are_independent(const Operand& operand) {
  const ir::affine::Footprints footprints = operand.footprints(operand.in_conflict_with(operand));
  for (auto later = footprints.all.begin(); later != footprints.all.end(); ++later) {
    const auto collides = [&](const ir::affine::Footprint& earlier) {
      return operand.may_conflict(*earlier.access, operand, *later->access) &&
             find_collision(earlier, *later, ir::affine::Scope::kBetweenThreads);
    };
    if (std::any_of(footprints.all.begin(), later + 1, collides)) return false;
  }
  return true;
}

}  // namespace sarek::jit
