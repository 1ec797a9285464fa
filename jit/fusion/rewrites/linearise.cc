// The epilogue and prologue rules identify a thread with an element. This gives a launch of any
// shape such ids: thread t is the one that stores element t, counted along the rows of its array.
#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "jit/fusion/rules/id_strides.h"
#include "jit/fusion/rules/rules.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::Op;
using ir::affine::Footprint;
using ir::affine::GlobalId;

// Such a distance between two indices is written out, so that a compiler sees neighbours.
constexpr int64_t kNearby = 8;

// The new id is the sum of the old ones times these. 0 where only one id works.
std::optional<GlobalId> find_weights(const IdStrides& store) {
  const absl::InlinedVector<int, 3> axes = store.axes();
  GlobalId weights = {};
  if (axes.empty() || store.strides[axes.back()] < 0) return std::nullopt;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t stride = store.strides[axes[i]];
    if (i > 0 && (store.strides[axes[i - 1]] % stride != 0 ||
                  store.strides[axes[i - 1]] / stride < store.ids[axes[i]].end))
      return std::nullopt;
    weights[axes[i]] = stride / store.strides[axes.back()];
  }
  const auto is_placed = [&](int axis) { return weights[axis] != 0 || store.count(axis) == 1; };
  return std::ranges::all_of(std::array{0, 1, 2}, is_placed) ? std::optional(weights)
                                                             : std::nullopt;
}

struct Respelling {
  Expr index;  // In place of the access's own, unless it is null.
  bool is_always_reached = false;
};

class Lineariser {
 public:
  Lineariser(Composition& composition, const IdStrides& store, const GlobalId& weights)
      : composition_(composition), store_(store), weights_(weights), axes_(store.axes()) {}

  ir::Wide thread_count() const { return ir::Wide{weights_[axes_[0]]} * store_.ids[axes_[0]].end; }

  // Sets `exists` to whether the old launch has that thread.
  Axes old_ids(Expr& exists) {
    Axes ids;
    for (const int axis : {0, 1, 2}) {
      if (weights_[axis] == 0) ids[axis] = pass("id", ir::kU32, store_.ids[axis].begin);
    }
    Expr rest = ir::convert(ir::kU32, ir::position(ir::Position::kGlobalId, 0));
    int64_t room = store_.ids[axes_[0]].end;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const int axis = axes_[i];
      const Expr weight = pass("pitch", ir::kU32, weights_[axis]);
      ids[axis] = weights_[axis] == 1 ? rest : ir::binary(Op::kDiv, rest, weight);
      rest = ir::binary(Op::kRem, rest, weight);
      if (i > 0) room = weights_[axes_[i - 1]] / weights_[axis];
      if (room > store_.ids[axis].end)
        exists = ir::binary(
            Op::kAnd, exists,
            ir::binary(Op::kLt, ids[axis], pass("width", ir::kU32, store_.ids[axis].end)));
    }
    return ids;
  }

  Respelling respell(const Footprint& footprint) {
    const std::optional<IdStrides> own = IdStrides::of(footprint);
    if (!own) return {};
    const auto takes_all = [&](int axis) {
      return own->ids[axis].contains(
          {weights_[axis] != 0 ? 0 : store_.ids[axis].begin, store_.ids[axis].end});
    };
    Respelling respelling{nullptr,
                          own->is_certain && std::ranges::all_of(std::array{0, 1, 2}, takes_all)};
    const int size = footprint.size();
    const int64_t step = own->strides[axes_.back()];
    ir::Wide origin = own->first - footprint.view.begin.specialise();
    for (const int axis : {0, 1, 2}) {
      if (own->strides[axis] != ir::Wide{step} * weights_[axis]) return respelling;
      origin -= ir::Wide{own->strides[axis]} * own->ids[axis].begin;
    }
    if (step == 0 || step % size != 0 || origin % size != 0 ||
        ir::magnitude(step) > ir::Wide{kNearby} * size ||
        ir::magnitude(origin) + ir::magnitude(step) * thread_count() > ir::kI32.max() * size)
      return respelling;
    const Expr id = ir::convert(ir::kI32, ir::position(ir::Position::kGlobalId, 0));
    respelling.index =
        ir::binary(Op::kAdd, ir::binary(Op::kMul, id, ir::constant(ir::kI32, step / size)),
                   origin_at(static_cast<int64_t>(origin / size)));
    return respelling;
  }

 private:
  Expr pass(const char* name, ir::Type type, int64_t value) {
    return composition_.pass_unless_trivial(name, type, {{}, value});
  }

  Expr origin_at(int64_t element) {
    auto near = std::ranges::find_if(
        origins_, [&](const auto& known) { return std::abs(known.first - element) <= kNearby; });
    if (near == origins_.end())
      near = origins_.emplace(near, element, pass("origin", ir::kI32, element));
    return ir::binary(Op::kAdd, near->second, ir::constant(ir::kI32, element - near->first));
  }

  Composition& composition_;
  const IdStrides& store_;
  const GlobalId weights_;
  const absl::InlinedVector<int, 3> axes_;
  std::vector<std::pair<int64_t, Expr>> origins_;
};

}  // namespace

StagePtr linearise(ProofContext& proof, const StagePtr& stage, const ir::Access& store,
                   bool is_recomputed) {
  const Operand& operand = proof.operand(stage);
  const std::vector<ir::Access>& accesses = operand.kernel.accesses;
  if (!can_be_mapped(operand)) return stage;
  const ir::affine::Footprints footprints = operand.footprints();
  const auto lead = std::ranges::find(footprints.all, &store, &Footprint::access);
  const std::optional<IdStrides> stored =
      lead != footprints.all.end() ? IdStrides::of(*lead) : std::nullopt;
  const std::optional<GlobalId> weights = stored ? find_weights(*stored) : std::nullopt;
  if (!weights) return stage;
  // The threads that are left out must have no effect.
  for (const Footprint& footprint : footprints.all) {
    for (int axis = 0; axis < 3 && footprint.access->writes && !is_recomputed; ++axis) {
      const auto [low, high] =
          footprint.box.image(footprints.space.position(ir::Position::kGlobalId, axis), 1).range;
      if (high >= stored->ids[axis].end || ((*weights)[axis] == 0 && low < stored->ids[axis].begin))
        return stage;
    }
  }

  Composition composition(proof.lazy_kernels, Writing::kLinearising, {&stage, 1});
  Lineariser lineariser(composition, *stored, *weights);
  if (lineariser.thread_count() > ir::kI32.max()) return stage;
  Expr exists = ir::boolean(true);
  const Axes ids = lineariser.old_ids(exists);
  if (is_recomputed) exists = ir::boolean(true);
  const Positions positions = composition.pass_extents(*stage).at(ids, stage->threads);
  std::vector<Respelling> respellings(accesses.size());
  for (const Footprint& footprint : footprints.all)
    respellings[footprint.access - accesses.data()] = lineariser.respell(footprint);
  respellings[&store - accesses.data()].is_always_reached |= is_recomputed;
  composition.note(exists);
  composition.note(positions);
  for (const auto& [index, is_always_reached] : respellings) {
    composition.note(index);
    composition.note(is_always_reached ? 1 : 0);
  }
  composition.stage.threads = {1, 1, 1};
  composition.stage.groups = {{{{}, lineariser.thread_count()}, {{}, 1}, {{}, 1}}};
  return std::move(composition).finish([=](Inliner& inliner) {
    const ir::VarId reached = inliner.kernel.add_variable("", ir::kBool);
    const auto rewrite = [&](size_t access, ir::Stmt stmt, ir::Body& out) {
      const ir::Access& own = inliner.operand(0).accesses[access];
      if (const Expr& index = respellings[access].index)
        *ir::parts_of(stmt).address =
            ir::offset(inliner.parameter(0, own.parameter), index, own.type.size());
      if (respellings[access].is_always_reached)
        out.push_back({ir::Assign{reached, ir::boolean(true)}});
      out.push_back(std::move(stmt));
    };
    return ir::Body{
        {ir::If{exists, without_guards(inliner.copy(0, {positions, true, rewrite}), reached), {}}}};
  });
}

}  // namespace sarek::jit
