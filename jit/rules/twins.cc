// Members often get the same count or view. With one parameter for both, a device's compiler can
// see that two guards are one, and that a load or a store repeats another.
#include <algorithm>
#include <bit>

#include "jit/rules/composition.h"
#include "jit/rules/rules.h"

namespace sarek::jit {
namespace {

// Smaller numbers are often equal by chance, as offsets are in a loop's first step. When twins
// part, that costs a compilation.
constexpr ir::Wide kSmallestTwin = 16;

bool look_alike(Members members, const Argument& first, const Argument& second) {
  const Launch& a = *members[first.member];
  const Launch& b = *members[second.member];
  const ir::Variable& own = a.kernel->ir.variables[first.index];
  const ir::Variable& other = b.kernel->ir.variables[second.index];
  if (own.type != other.type) return false;
  if (own.type.is_pointer()) {
    const View& view = a.views[first.index];
    return view.storage && view.storage == b.views[second.index].storage &&
           view.bytes == b.views[second.index].bytes &&
           a.kernel->uses[first.index].writes == b.kernel->uses[second.index].writes &&
           a.kernel->ir.parameters[first.index].pointee ==
               b.kernel->ir.parameters[second.index].pointee;
  }
  return own.type.is_integer() && a.scalars[first.index] == b.scalars[second.index] &&
         ir::to_integer(own.type, a.scalars[first.index]) >= kSmallestTwin &&
         own.name == other.name;
}

// Asked through the inquiry, the answer becomes part of the verdict's condition.
bool stay_equal(Inquiry& inquiry, const Argument& first, const Argument& second) {
  using Kind = ir::affine::Input::Kind;
  const void* storage = inquiry.members[first.member]->views[first.index].storage.get();
  const auto agree = [&](Kind kind) {
    return inquiry.read({kind, static_cast<uint16_t>(first.member), first.index}, storage) ==
           inquiry.read({kind, static_cast<uint16_t>(second.member), second.index}, storage);
  };
  return storage != nullptr ? agree(Kind::kViewBegin) && agree(Kind::kViewEnd)
                            : agree(Kind::kScalar);
}

const Argument& eldest(const Argument& argument, const Twins& twins) {
  const auto known =
      std::ranges::find_if(twins, [&](const Twin& twin) { return twin.later.is_from(argument); });
  return known != twins.end() ? eldest(known->earlier, twins) : argument;
}

}  // namespace

void find_twins(Inquiry& inquiry, const Stage& stage, Twins& twins) {
  std::vector<Argument> elders;
  for (uint64_t rest = stage.members; rest != 0; rest &= rest - 1) {
    const auto member = static_cast<uint32_t>(std::countr_zero(rest));
    const std::vector<Kernel::Use>& uses = inquiry.members[member]->kernel->uses;
    for (uint32_t id = 0; id < uses.size(); ++id) {
      const Argument own{member, id};
      if (!uses[id].mentioned || &eldest(own, twins) != &own) continue;
      const auto elder = std::ranges::find_if(elders, [&](const Argument& other) {
        return other.member != member && look_alike(inquiry.members, other, own) &&
               stay_equal(inquiry, other, own);
      });
      if (elder != elders.end()) {
        twins.push_back({own, *elder});
      } else {
        elders.push_back(own);
      }
    }
  }
}

std::vector<ir::VarId> pair_twins(const Stage& stage, const Twins& twins) {
  std::vector<ir::VarId> stand_ins;
  for (const Argument& own : stage.arguments) {
    const auto is_its_twin = [&, &original = eldest(own, twins)](const Argument& other) {
      return &other == &own || eldest(other, twins).is_from(original);
    };
    stand_ins.push_back(std::ranges::find_if(stage.arguments, is_its_twin) -
                        stage.arguments.begin());
  }
  return stand_ins;
}

StagePtr merge_twins(Recipes& recipes, const StagePtr& stage,
                     const std::vector<ir::VarId>& stand_ins) {
  if (std::ranges::adjacent_find(stand_ins, std::greater_equal()) == stand_ins.end() ||
      !stage->recipe->admits(stand_ins))
    return stage;
  Composition composition(recipes, Composition::Kind::kMerging, {&stage, 1});
  for (const ir::VarId id : stand_ins) composition.note(id);
  const StagePtr merged = std::move(composition).finish([stand_ins](Splicer& splicer) {
    std::vector<ir::Expr> arguments;
    arguments.reserve(stand_ins.size());
    for (const ir::VarId id : stand_ins) arguments.push_back(splicer.parameter(0, id));
    return splicer.copy(0, {.may_return = true, .arguments = arguments});
  });
  return drop_stores(recipes, merged, {});
}

}  // namespace sarek::jit
