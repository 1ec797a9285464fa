// An epilogue gets `row * n + column` for its id, and often divides it by n again to find its bias.
// Where a thread stores a tile, that would be a division and a gather for each element.
#include <algorithm>
#include <map>
#include <utility>

#include "ir/analysis/liveness.h"
#include "ir/fold.h"
#include "jit/fusion/rules/rules.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::Op;
using ir::Position;
using ir::affine::Form;

// A larger number comes from the launch's sizes, which must stay out of the code.
constexpr ir::Wide kMaxWrittenOut = 1 << 10;

// By anything but a constant.
bool takes_division(const ir::Kernel& kernel, const ir::Access& load) {
  const auto divides = [](const ir::ExprNode& node) {
    return (node.is(Op::kDiv) || node.is(Op::kRem)) && !node.operands[1]->is_constant();
  };
  const ir::Liveness slice = ir::Liveness::of_accesses(kernel.body, {&load.stmt, 1}, true);
  return ir::any_of<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    return (&stmt == load.stmt || (stmt.is<ir::Assign>() && slice.needed(stmt))) &&
           ir::any_of<ir::ExprNode>(stmt, divides);
  });
}

// The offset from the start of the view, if the guards decide all its quotients.
std::optional<Form> without_quotients(const ir::affine::Footprint& load) {
  const ir::affine::DigitSpace& space = load.owner->space;
  Form offset = *load.site.offset + load.view.begin * -1;
  for (size_t i = space.auxiliaries().size(); i-- > 0;) {
    const ir::affine::Auxiliary& own = space.auxiliaries()[i];
    const Form value = space.refresh(own.value);
    const ir::Wide weight = value.is_constant() ? 0 : offset.coefficient_of(value.terms[0].digit);
    if (weight == 0) continue;
    if (own.kind != ir::affine::Auxiliary::Kind::kQuotient) return std::nullopt;
    const ir::Wide divisor = own.right.constant.specialise();
    const Form dividend = space.refresh(own.left);
    Form quotient;
    for (const auto& [digit, coefficient] : dividend.terms) {
      if (coefficient % divisor == 0) quotient.terms.push_back({digit, coefficient / divisor});
    }
    const auto [low, high] = load.box.image(dividend - quotient * divisor, 1).range;
    quotient.constant = low.divided_by(divisor);
    if (high >= (quotient.constant + 1) * divisor) return std::nullopt;
    offset = offset + (quotient - value) * weight;
  }
  return offset;
}

// The i32 index of its element, from the thread's ids alone. Null if that cannot be.
Expr spell_index(const ir::affine::Footprint& load, const Form& offset) {
  const ir::affine::DigitSpace& space = load.owner->space;
  const auto is_plain = [&](ir::Wide bytes) {
    return bytes % load.size() == 0 && ir::magnitude(bytes) <= kMaxWrittenOut * load.size();
  };
  const auto elements = [&](ir::Wide bytes) { return ir::constant(ir::kI32, bytes / load.size()); };
  const auto [low, high] = space.range(offset);
  if (low < ir::kI32.min() || high > ir::kI32.max() || !is_plain(offset.constant.specialise()))
    return nullptr;
  Expr index = elements(offset.constant.specialise());
  size_t spelt = 0;
  for (const Position which : {Position::kLocalId, Position::kGroupId}) {
    for (const int axis : {0, 1, 2}) {
      const ir::affine::Terms digits = space.position(which, axis).terms;
      for (const auto& [digit, weight] : digits) {
        const ir::Wide stride = offset.coefficient_of(digit);
        if (stride == 0 || !is_plain(stride)) continue;
        Expr value = ir::position(which, axis);
        if (weight > 1) value = ir::binary(Op::kDiv, value, ir::word(weight));
        if (weight < std::ranges::max(digits, {}, &ir::affine::Term::coefficient).coefficient)
          value = ir::binary(Op::kRem, value, ir::word(space.extent(digit).specialise()));
        index = ir::binary(
            Op::kAdd, ir::binary(Op::kMul, ir::convert(ir::kI32, value), elements(stride)), index);
        ++spelt;
      }
    }
  }
  return spelt == offset.terms.size() ? index : nullptr;
}

}  // namespace

StagePtr resolve_quotients(ProofContext& proof, const StagePtr& stage, ir::VarId first_parameter) {
  const Operand& operand = proof.operand(stage);
  const std::vector<ir::Access>& accesses = operand.kernel.accesses;
  std::vector<const ir::Access*> loads;
  for (const ir::Access& access : accesses) {
    if (access.is_plain() && access.reads && access.parameter >= first_parameter &&
        takes_division(operand.kernel.ir, access))
      loads.push_back(&access);
  }
  if (loads.empty()) return stage;
  Composition composition(proof.lazy_kernels, Writing::kResolving, {&stage, 1});
  std::map<size_t, Expr> indices;
  const ir::affine::Footprints footprints = operand.footprints(loads);
  for (const ir::affine::Footprint& load : footprints.all) {
    const std::optional<Form> offset = load.site.offset ? without_quotients(load) : std::nullopt;
    const Expr index = offset ? spell_index(load, *offset) : nullptr;
    if (!index) continue;
    indices[load.access - accesses.data()] = index;
    composition.note(load.access - accesses.data());
    composition.note(index);
  }
  if (indices.empty()) return stage;
  composition.stage.derivation = stage->derivation;
  return std::move(composition).finish([indices](Inliner& inliner) {
    const auto respell = [&](size_t access, ir::Stmt stmt, ir::Body& out) {
      const ir::Access& own = inliner.operand(0).accesses[access];
      if (const auto index = indices.find(access); index != indices.end())
        *ir::parts_of(stmt).address =
            ir::offset(inliner.parameter(0, own.parameter), index->second, own.type.size());
      out.push_back(std::move(stmt));
    };
    return inliner.copy(0, {{}, true, respell});
  });
}

}  // namespace sarek::jit
