// The boundary rule. A kernel that works on the edges of a grid is split by fission, into one piece
// for each store. Each piece then shares the producer's threads along the edge where it works.
// Where that is, is only a guess: the thread rule proves what comes of it.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/fusion/rules/id_strides.h"
#include "jit/fusion/rules/rules.h"

namespace sarek::jit {
namespace {

using ir::affine::floor_divide;
using ir::affine::Footprint;
using ir::affine::Footprints;

// The faces of a cube, for three fields.
constexpr size_t kMaxPieces = 18;

// `access` is the piece's, to the array that `grid` stores. `origin` is where that array starts.
std::optional<Placement> place_along_edge(const IdStrides& grid, const IdStrides& access,
                                          const IdStrides& store, int64_t origin) {
  Placement placement;
  placement.pins.emplace();
  std::array<int, 3> runs_along = {-1, -1, -1};  // By the producer's axis, the piece's.
  for (const int own : {0, 1, 2}) {
    placement.working[own] = store.ids[own];
    placement.shifts[own] = store.ids[own].begin;
    (*placement.pins)[own] = grid.ids[own].begin;
    if (store.count(own) == 1) continue;
    const auto* axis = std::ranges::find(grid.strides, access.strides[own]);
    if (access.strides[own] <= 0 || axis == grid.strides.end()) return std::nullopt;
    runs_along[axis - grid.strides.begin()] = own;
  }
  const absl::InlinedVector<int, 3> axes = grid.axes();
  if (axes.empty() || grid.strides[axes.back()] < 0 ||
      std::ranges::all_of(axes, [&](int axis) { return runs_along[axis] >= 0; }))
    return std::nullopt;

  // Both places are read as the digits of an index, so that ghost cells keep their row.
  int64_t own_place = access.first - origin;
  int64_t grid_place = grid.first - origin;
  for (const int axis : axes) {
    const int64_t stride = grid.strides[axis];
    const auto take_digit = [&](int64_t& place) {
      const auto digit = static_cast<int64_t>(floor_divide(place, stride));
      place -= digit * stride;
      return digit;
    };
    const int64_t id = grid.ids[axis].begin + take_digit(own_place) - take_digit(grid_place);
    (*placement.pins)[axis] = std::clamp(id, grid.ids[axis].begin, grid.ids[axis].end - 1);
    if (const int own = runs_along[axis]; own >= 0) {
      placement.weights[own][axis] = 1;
      placement.shifts[own] = access.ids[own].begin - id;
    }
  }
  return placement;
}

// By what it reads of the producer's, or else by what it writes there.
std::optional<Placement> place(const Operand& producer, const Operand& piece) {
  std::vector<const ir::Access*> written;
  for (const ir::Access& access : producer.kernel.accesses) {
    const auto overlaps = [&](const ir::Access& own) {
      return piece.view(own).overlaps(producer.view(access));
    };
    if (access.writes && std::ranges::any_of(piece.kernel.accesses, overlaps))
      written.push_back(&access);
  }
  const Footprints stores = producer.footprints(written);
  const Footprints own = piece.footprints();
  const auto store =
      std::ranges::find_if(own.all, [](const Footprint& one) { return one.access->writes; });
  const std::optional<IdStrides> stored =
      store != own.all.end() ? IdStrides::of(*store) : std::nullopt;
  if (!stored) return std::nullopt;
  for (const Footprint& footprint : own.all) {
    for (const Footprint& other : stores.all) {
      if (!piece.view(*footprint.access).overlaps(producer.view(*other.access))) continue;
      const std::optional<IdStrides> grid = IdStrides::of(other);
      const std::optional<IdStrides> access = IdStrides::of(footprint);
      if (!grid || !access) continue;
      const auto origin = static_cast<int64_t>(other.view.begin.specialise());
      if (auto placement = place_along_edge(*grid, *access, *stored, origin)) return placement;
    }
  }
  return std::nullopt;
}

StagePtr piece_of(ProofContext& proof, const StagePtr& stage, size_t store, size_t pieces) {
  Composition composition(proof.lazy_kernels, Writing::kFission, {&stage, 1});
  composition.note(store);
  composition.stage.demands.statements = 1 + stage->demands.statements / pieces;
  return std::move(composition).finish([store](Inliner& inliner) {
    return inliner.copy(0, {{}, true, [&](size_t access, ir::Stmt stmt, ir::Body& out) {
                              if (access == store || !inliner.operand(0).accesses[access].writes)
                                out.push_back(std::move(stmt));
                            }});
  });
}

}  // namespace

Joint fold_boundary(ProofContext& proof, const StagePtr& producer, const StagePtr& boundary,
                    bool may_add_barriers) {
  const auto refuse = [](std::string reason) {
    return Joint{nullptr, Rule::kBoundary, std::move(reason)};
  };
  const Operand& first = proof.operand(producer);
  const Operand& second = proof.operand(boundary);
  const Kernel& kernel = second.kernel;
  const auto count =
      static_cast<size_t>(std::ranges::count_if(kernel.accesses, &ir::Access::writes));
  if (!can_be_mapped(second) || kernel.features.loop || !kernel.ir.arrays.empty() || count == 0 ||
      count > kMaxPieces || !std::ranges::all_of(kernel.accesses, &ir::Access::is_plain) ||
      (first.launch().is_one_dimensional() && proof.group_count(boundary->groups) > 1))
    return refuse("");

  std::vector<StagePtr> pieces;
  for (size_t access = 0; access < kernel.accesses.size(); ++access) {
    if (!kernel.accesses[access].writes) continue;
    const StagePtr piece = piece_of(proof, boundary, access, count);
    if (!place(first, proof.operand(piece)))
      return refuse(
          pieces.empty() ? "" : second.describe(kernel.accesses[access]) + " lies along no edge");
    for (const StagePtr& earlier : pieces) {
      if (const auto found = find_dependence(proof, earlier, piece))
        return refuse("its edges depend on each other: " + found->detail);
    }
    pieces.push_back(piece);
  }

  Joint joint{producer, Rule::kBoundary,
              absl::StrCat("each store of ", kernel.ir.name, " runs in the threads of ",
                           first.kernel.ir.name, " along its edge")};
  for (const StagePtr& piece : pieces) {
    // An earlier one may have put groups in front of the producer's.
    const std::optional<Placement> placement =
        place(proof.operand(joint.stage), proof.operand(piece));
    if (!placement) return refuse("");
    const Joint shared = share_threads(proof, joint.stage, piece,
                                       {.by_group = may_add_barriers, .placement = placement});
    if (!shared.stage) return refuse(shared.reason);
    joint.stage = shared.stage;
    if (!joint.link) joint.link = shared.link;
  }
  return joint;
}

}  // namespace sarek::jit
