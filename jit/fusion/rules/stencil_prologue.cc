// The prologue rule for a stencil on a GPU. Each group first runs the producer's threads that it
// needs, once each, into scratchpads. Those that it owns also make the producer's stores, so the
// producer needs no threads of its own. An element that the producer leaves alone, such as a ghost
// cell, comes from memory: nothing in the launch writes it.
#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/fold.h"
#include "jit/fusion/rules/halo.h"
#include "jit/fusion/rules/producer.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/rules/scratchpad.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::Op;
using ir::Position;
using ir::affine::Number;
using ir::affine::Stretch;

// All that the kernel's text depends on. Its values are u32, and sums of them may wrap.
struct StencilLayout {
  // The producer's threads from `first` on. Null if there are none.
  struct Threads {
    Expr first;
    Expr count;
  };
  struct Dimension {
    uint32_t extent;
    int axis;
    uint32_t step;
    Expr pitch;
    Expr reciprocal;  // Null for the first.
    Expr row_length;  // Null for the last.
  };
  // What the consumer reads through one parameter. It gets a scratchpad.
  struct Input {
    size_t store;
    Expr shift;
    Threads gaps;  // Where memory must stand in for a thread that stores nothing.
  };

  ir::Extents threads;
  ir::Extents producer_threads;
  Positions producer_extents;
  Threads working;
  Expr origin;
  std::vector<Dimension> dimensions = {};
  std::map<ir::VarId, Input> inputs = {};
};

class StencilWriter {
 public:
  StencilWriter(Inliner& inliner, const StencilLayout& layout)
      : inliner_(inliner), layout_(layout) {}

  ir::Body write() && {
    uint32_t cells = 1;
    Expr first = layout_.origin;
    for (const StencilLayout::Dimension& own : layout_.dimensions) {
      cells *= own.extent;
      first = add(first, times(start_of(own), own.pitch));
    }
    for (const auto& [parameter, input] : layout_.inputs)
      pads_.try_emplace(parameter, inliner_, inliner_.operand(0).accesses[input.store].type, cells);
    ir::Body body;
    first_ = inliner_.hold("first", first, body);
    inliner_.share_out(
        local_index(layout_.threads), static_cast<uint32_t>(ir::product(layout_.threads)), cells,
        [&](const Expr& cell) { return fill(cell); }, body);
    body.push_back({ir::Barrier{false}});
    ir::append(body, inliner_.copy(1, {{}, true, [&](size_t access, ir::Stmt stmt, ir::Body& out) {
                                         redirect(access, std::move(stmt), out);
                                       }}));
    return body;
  }

 private:
  static Expr add(Expr a, Expr b) { return ir::binary(Op::kAdd, std::move(a), std::move(b)); }
  static Expr subtract(Expr a, Expr b) { return ir::binary(Op::kSub, std::move(a), std::move(b)); }
  static Expr times(Expr a, Expr b) { return ir::binary(Op::kMul, std::move(a), std::move(b)); }
  static Expr start_of(const StencilLayout::Dimension& own) {
    return times(ir::position(Position::kGroupId, own.axis), ir::word(own.step));
  }
  static Expr is_among(const Expr& thread, const StencilLayout::Threads& threads) {
    return ir::binary(Op::kLt, subtract(thread, threads.first), threads.count);
  }

  // As halo.h defines it.
  static Expr owns(const StencilLayout::Dimension& own, const Expr& coordinate) {
    const Expr is_last =
        ir::binary(Op::kEq, add(ir::position(Position::kGroupId, own.axis), ir::word(1)),
                   ir::position(Position::kGroupCount, own.axis));
    Expr is_its_part =
        own.step == 0
            ? ir::boolean(true)
            : ir::binary(Op::kOr, ir::binary(Op::kLt, coordinate, ir::word(own.step)), is_last);
    if (!own.row_length) return is_its_part;
    return ir::binary(Op::kAnd, is_its_part,
                      ir::binary(Op::kLt, add(start_of(own), coordinate), own.row_length));
  }

  ir::Body fill(const Expr& cell) {
    ir::Body body;
    ir::Extents extents = {1, 1, 1};
    for (size_t d = 0; d < layout_.dimensions.size(); ++d)
      extents[d] = layout_.dimensions[d].extent;
    const Axes coordinates = coordinates_of(cell, extents);
    Expr thread = first_;
    Expr is_owned = ir::boolean(true);
    for (size_t d = 0; d < layout_.dimensions.size(); ++d) {
      const Expr coordinate = inliner_.hold("coordinate", coordinates[d], body);
      thread = add(thread, times(coordinate, layout_.dimensions[d].pitch));
      is_owned = ir::binary(Op::kAnd, is_owned, owns(layout_.dimensions[d], coordinate));
    }
    thread = inliner_.hold("thread", thread, body);
    std::map<ir::VarId, Expr> is_missing;
    for (const auto& [parameter, input] : layout_.inputs) {
      if (input.gaps.first)
        is_missing[parameter] = inliner_.hold("is_missing", is_among(thread, input.gaps), body);
    }

    const auto keep = [&](size_t access, ir::Stmt stmt, ir::Body& out) {
      if (!stmt.is<ir::Store>()) return out.push_back(std::move(stmt));
      Expr& value = stmt.as<ir::Store>()->value;
      const Expr kept = inliner_.add_keeper("stored", value->type);
      out.push_back({ir::Assign{kept->variable(), ir::bitcast(kept->type, value)}, stmt.location});
      value = ir::bitcast(value->type, kept);
      for (const auto& [parameter, input] : layout_.inputs) {
        if (input.store != access) continue;
        pads_.at(parameter).put(cell, kept, out);
        if (input.gaps.first)
          out.push_back({ir::Assign{is_missing[parameter]->variable(), ir::boolean(false)}});
      }
      out.push_back({ir::If{is_owned, {std::move(stmt)}, {}}});
    };
    const Expr zero = ir::constant(ir::kU64, 0);
    const Positions positions =
        layout_.producer_extents.at({thread, zero, zero}, layout_.producer_threads);
    body.push_back({ir::If{
        is_among(thread, layout_.working), inliner_.copy(0, {positions, false, keep}), {}}});
    for (const auto& [parameter, missing] : is_missing)
      body.push_back({ir::If{missing, fetch(parameter, thread, cell), {}}});
    return body;
  }

  ir::Body fetch(ir::VarId parameter, const Expr& thread, const Expr& cell) {
    const StencilLayout::Input& input = layout_.inputs.at(parameter);
    const Expr value = inliner_.add_keeper("gap", inliner_.operand(0).accesses[input.store].type);
    ir::MemoryAttributes attributes{static_cast<uint32_t>(value->type.size())};
    for (const ir::Access& load : inliner_.operand(1).accesses) {
      if (load.parameter == parameter)
        attributes.alignment =
            std::min(attributes.alignment, ir::attributes_of(*load.stmt)->alignment);
    }
    const Expr address =
        ir::offset(inliner_.parameter(1, parameter),
                   ir::convert(ir::kI32, add(thread, input.shift)), value->type.size());
    ir::Body body = {{ir::Load{value->variable(), value->type, address, attributes}}};
    pads_.at(parameter).put(cell, value, body);
    return body;
  }

  // The load keeps its own index, whatever that is made of. The cell follows from it.
  void redirect(size_t access, ir::Stmt stmt, ir::Body& out) {
    const ir::VarId parameter = inliner_.operand(1).accesses[access].parameter;
    const auto input = layout_.inputs.find(parameter);
    if (input == layout_.inputs.end()) return out.push_back(std::move(stmt));
    const Expr element = ir::convert(ir::kU32, inliner_.hold_element(stmt, nullptr, out));
    Expr rest = inliner_.hold("distance", subtract(element, add(input->second.shift, first_)), out);
    Expr cell = ir::word(0);
    for (size_t d = layout_.dimensions.size() - 1; d > 0; --d) {
      const StencilLayout::Dimension& own = layout_.dimensions[d];
      const Expr product =
          times(ir::convert(ir::kU64, rest), ir::convert(ir::kU64, own.reciprocal));
      const Expr row = inliner_.hold(
          "row", ir::convert(ir::kU32, ir::binary(Op::kShr, product, ir::constant(ir::kU64, 32))),
          out);
      rest = inliner_.hold("distance", subtract(rest, times(row, own.pitch)), out);
      cell = times(add(cell, row), ir::word(layout_.dimensions[d - 1].extent));
    }
    pads_.at(parameter).get(add(cell, rest), stmt, out);
  }

  Inliner& inliner_;
  const StencilLayout& layout_;
  std::map<ir::VarId, Scratchpad> pads_;
  Expr first_;  // The thread of the group's first cell.
};

// What the loads through one parameter need.
struct StencilInput {
  NumberedProducer::Supply supply;
  Stretch gaps = {};  // Contains the threads of all loads whose supply is not complete.
};

StencilLayout lay_out(Composition& composition, const Operand& writer, const Halo& halo,
                      Stretch working, const std::map<ir::VarId, StencilInput>& inputs) {
  const auto pass = [&](const char* name, Number value) {
    return composition.pass(name, ir::kU32, value.formula());
  };
  const auto pass_threads = [&](Stretch threads) {
    if (threads.empty()) return StencilLayout::Threads{};
    return StencilLayout::Threads{pass("first", threads.begin),
                                  pass("count", threads.end - threads.begin)};
  };
  StencilLayout layout{composition.stage.threads, writer.stage->threads,
                       composition.pass_extents(*writer.stage), pass_threads(working),
                       pass("origin", halo.origin)};
  for (const uint32_t size : layout.threads) composition.note(size);
  composition.note(halo.dimensions.size());
  for (size_t d = 0; d < halo.dimensions.size(); ++d) {
    const auto& [pitch, extent, axis, step] = halo.dimensions[d];
    const bool is_top = d + 1 == halo.dimensions.size();
    layout.dimensions.push_back(
        {static_cast<uint32_t>(extent), axis, static_cast<uint32_t>(step),
         d == 0 ? ir::word(1) : pass("pitch", pitch),
         d == 0 ? nullptr : pass("reciprocal", halo.reciprocal(d)),
         is_top ? nullptr : pass("row_length", halo.dimensions[d + 1].pitch / pitch)});
    for (const int64_t word : {extent, int64_t{axis}, step}) composition.note(word);
  }
  for (const auto& [parameter, input] : inputs) {
    const size_t store = input.supply.store - writer.kernel.accesses.data();
    composition.note(uint64_t{parameter} << 32 | store);
    layout.inputs[parameter] = {store, pass("shift", input.supply.shift), pass_threads(input.gaps)};
    composition.note(layout.inputs[parameter].gaps.first);
  }
  return layout;
}

Stretch working_threads(const NumberedProducer& producer) {
  Operand& writer = producer.operand;
  if (producer.is_linearised()) return {0, writer.launch().global_size(0)};
  Stretch working;
  for (const ir::Access& access : writer.kernel.accesses) {
    if (access.writes) working = working.hull(writer.prover.threads(access).possible);
  }
  return working;
}

}  // namespace

Joint recompute_with_halo(ProofContext& proof, const StagePtr& producer, const StagePtr& consumer) {
  const auto refuse = [](std::string reason) {
    return Joint{nullptr, Rule::kPrologue, std::move(reason)};
  };
  Operand& original = proof.operand(split_threads(proof, producer));
  const Operand& reader = proof.operand(consumer);
  // The form that recomputes at each load has given these reasons.
  if (!find_impurity(original, reader).empty() || original.kernel.features.loop) return refuse("");
  const std::vector<const ir::Access*> loads = reader.in_conflict_with(original);
  if (loads.empty()) return refuse("");
  const NumberedProducer numbered(proof, original, stores_to(reader.view(*loads.front()), original),
                                  false);
  if (!numbered.objection().empty()) return refuse("");
  const Operand& writer = numbered.operand;

  const ir::affine::Footprints footprints = reader.footprints(loads);
  std::vector<ShiftedLoad> shifted;
  std::map<ir::VarId, StencilInput> inputs;
  int64_t cell_bytes = 0;
  for (const ir::affine::Footprint& load : footprints.all) {
    const std::optional<NumberedProducer::Supply> supply = numbered.find_supply(reader, load);
    if (!supply || load.view.end - load.view.begin > ir::kI32.max() * load.size() ||
        supply->shift > ir::kI32.max() / 2 || supply->shift < -ir::kI32.max() / 2)
      return refuse(numbered.describe_lack(reader, *load.access));
    shifted.push_back({&load, supply->shift});
    const auto [input, is_new] = inputs.try_emplace(load.access->parameter, StencilInput{*supply});
    cell_bytes += is_new ? load.size() : 0;
    if (supply->is_complete) continue;
    const Stretch bytes = load.bytes().shifted(load.view.begin * -1);
    const Stretch elements{bytes.begin.divided_by(load.size()), bytes.end.divided_by(load.size())};
    input->second.gaps = input->second.gaps.hull(elements.shifted(supply->shift * -1));
  }
  const Stretch working = working_threads(numbered);
  if (inputs.empty() || working.empty()) return refuse("");
  const std::optional<Halo> halo = find_halo(shifted, working, kMaxScratchpadBytes / cell_bytes);
  if (!halo)
    return refuse(absl::StrCat("the groups of ", reader.kernel.ir.name,
                               " do not each read one small box of what ", writer.kernel.ir.name,
                               " stores, and together all of it"));

  Composition composition(proof.lazy_kernels, Writing::kStencilPrologue,
                          std::array{writer.stage, consumer});
  composition.stage.groups = consumer->groups;
  composition.stage.threads = consumer->threads;
  composition.stage.demands += Scratchpad::demands(halo->cells() * cell_bytes);
  composition.stage.demands.with_loops += 1;
  if (std::string why = object_to_halo(proof, composition.stage, original.kernel, halo->cells(),
                                       halo->owned_cells());
      !why.empty())
    return refuse(std::move(why));
  const StencilLayout layout = lay_out(composition, writer, *halo, working, inputs);
  const ir::Access& store = *inputs.begin()->second.supply.store;
  const auto spell = [](std::string* out, const Halo::Dimension& own) {
    absl::StrAppend(out, own.extent);
  };
  return {
      std::move(composition).finish([layout](Inliner& inliner) {
        return StencilWriter(inliner, layout).write();
      }),
      Rule::kPrologue,
      absl::StrCat(reader.kernel.ir.name, " keeps ", absl::StrJoin(halo->dimensions, " x ", spell),
                   " elements of ", writer.describe(store), " in shared memory"),
      writer.stage->arguments[store.parameter]};
}

}  // namespace sarek::jit
