// Members often get the same count or view. With one parameter for both, a device's compiler can
// see that two guards are one, and that a load or a store repeats another.
#include <algorithm>
#include <bit>

#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/composition.h"

namespace sarek::jit {
namespace {

// Smaller numbers are often equal by chance, as offsets are in a loop's first step. When
// they part, that costs a compilation.
constexpr ir::Wide kSmallestShared = 16;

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
         ir::to_integer(own.type, a.scalars[first.index]) >= kSmallestShared &&
         own.name == other.name;
}

// Asked through the proof, the answer becomes part of the verdict's guard.
bool stay_equal(ProofContext& proof, const Argument& first, const Argument& second) {
  using Kind = ir::affine::Input::Kind;
  const void* storage = proof.members[first.member]->views[first.index].storage.get();
  const auto agree = [&](Kind kind) {
    return proof.read({kind, static_cast<uint16_t>(first.member), first.index}, storage) ==
           proof.read({kind, static_cast<uint16_t>(second.member), second.index}, storage);
  };
  return storage != nullptr ? agree(Kind::kViewBegin) && agree(Kind::kViewEnd)
                            : agree(Kind::kScalar);
}

const Argument& representative(const Argument& argument, const EqualArguments& equal_arguments) {
  const auto known = std::ranges::find_if(
      equal_arguments, [&](const EqualPair& pair) { return pair.later.is_from(argument); });
  return known != equal_arguments.end() ? representative(known->earlier, equal_arguments)
                                        : argument;
}

}  // namespace

void find_equal_arguments(ProofContext& proof, const Stage& stage,
                          EqualArguments& equal_arguments) {
  std::vector<Argument> representatives;
  for (uint64_t rest = stage.members; rest != 0; rest &= rest - 1) {
    const auto member = static_cast<uint32_t>(std::countr_zero(rest));
    const std::vector<Kernel::ParameterUse>& uses = proof.members[member]->kernel->uses;
    for (uint32_t id = 0; id < uses.size(); ++id) {
      const Argument own{member, id};
      if (!uses[id].mentioned || &representative(own, equal_arguments) != &own) continue;
      const auto match = std::ranges::find_if(representatives, [&](const Argument& other) {
        return other.member != member && look_alike(proof.members, other, own) &&
               stay_equal(proof, other, own);
      });
      if (match != representatives.end()) {
        equal_arguments.push_back({own, *match});
      } else {
        representatives.push_back(own);
      }
    }
  }
}

std::vector<ir::VarId> number_equal_arguments(const Stage& stage,
                                              const EqualArguments& equal_arguments) {
  std::vector<ir::VarId> stand_ins;
  for (const Argument& own : stage.arguments) {
    const auto is_equal = [&, &original =
                                  representative(own, equal_arguments)](const Argument& other) {
      return &other == &own || representative(other, equal_arguments).is_from(original);
    };
    stand_ins.push_back(std::ranges::find_if(stage.arguments, is_equal) - stage.arguments.begin());
  }
  return stand_ins;
}

StagePtr merge_equal_arguments(LazyKernels& lazy_kernels, const StagePtr& stage,
                               const std::vector<ir::VarId>& stand_ins) {
  if (std::ranges::adjacent_find(stand_ins, std::greater_equal()) == stand_ins.end() ||
      !stage->lazy_kernel->admits(stand_ins))
    return stage;
  Composition composition(lazy_kernels, Writing::kMerging, {&stage, 1});
  for (const ir::VarId id : stand_ins) composition.note(id);
  const StagePtr merged = std::move(composition).finish([stand_ins](Inliner& inliner) {
    std::vector<ir::Expr> arguments;
    arguments.reserve(stand_ins.size());
    for (const ir::VarId id : stand_ins) arguments.push_back(inliner.parameter(0, id));
    return inliner.copy(0, {.may_return = true, .arguments = arguments});
  });
  return drop_stores(lazy_kernels, merged, {});
}

}  // namespace sarek::jit
