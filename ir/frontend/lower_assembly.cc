// Inline PTX that maps registers to registers becomes one expression for each of its outputs.
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "ir/frontend/lowering.h"
#include "ir/ptx.h"

namespace sarek::ir::frontend {
namespace {

std::optional<Type> register_type(llvm::StringRef constraint) {
  constraint = constraint.ltrim("=+&");
  if (constraint == "h") return kU16;
  if (constraint == "r") return kU32;
  if (constraint == "l") return kU64;
  if (constraint == "f") return kF32;
  return constraint == "d" ? std::optional(kF64) : std::nullopt;
}

Expr as_register(Type type, const Expr& value) {
  return type.bits() == value->type.bits() ? bitcast(type, value) : convert(type, value);
}

}  // namespace

void Lowering::assembly_statement(const clang::GCCAsmStmt& stmt) {
  llvm::SmallVector<clang::GCCAsmStmt::AsmStringPiece, 8> pieces;
  unsigned position_of_error = 0;
  if (stmt.isAsmGoto() || stmt.AnalyzeAsmString(pieces, context_, position_of_error) != 0)
    refuse("malformed inline PTX");
  const auto spell = [&](const std::vector<std::string>& operands) {
    std::string text;
    for (const auto& piece : pieces)
      text += piece.isString() ? piece.getString() : operands.at(piece.getOperandNo());
    return absl::StrReplaceAll(text, {{"$(", "{"}, {"$)", "}"}, {"$|", "|"}, {"$$", "$"}});
  };
  const unsigned outputs = stmt.getNumOutputs();
  std::vector<std::string> names(outputs + stmt.getNumInputs() + stmt.getNumPlusOperands(), "%0");
  const std::string squeezed =
      absl::StrReplaceAll(spell(names), {{" ", ""}, {"\t", ""}, {"\n", ""}});
  if (squeezed == "trap;") return fail("reached a trap");
  if (squeezed == "mov.u32%0,%laneid;" || squeezed == "mov.s32%0,%laneid;") {
    const VarId lane = out_.kernel.add_variable("lane", kU32);
    out_.emit(Warp{WarpOp::kLane, lane, {}});
    return write(place(stmt.getOutputExpr(0)),
                 convert(type_of(stmt.getOutputExpr(0)->getType()), out_.kernel.read(lane)));
  }
  const auto refuse_impure = [&] {
    refuse("inline PTX that does more than map registers to registers");
  };
  const auto type_for = [&](llvm::StringRef constraint, const clang::Expr& operand) {
    const std::optional<Type> type = register_type(constraint);
    if (!type || type_of(operand.getType()).is_pointer()) refuse_impure();
    return *type;
  };
  if (!is_pure_ptx(spell(names))) refuse_impure();
  // A statement that does nothing but clobber memory is there to have what follows loaded again.
  for (unsigned i = 0; outputs == 0 && i < stmt.getNumClobbers(); ++i) {
    if (stmt.getClobber(i) == "memory") out_.emit(Fence{Scope::kThread});
  }

  Operands inputs;
  const auto add_input = [&](const Expr& value) {
    inputs.push_back(out_.hold(value));
    return absl::StrCat("%", inputs.size());
  };
  // Outputs are registers of the statement's own, of which each expression gives one.
  std::vector<std::pair<Place, Type>> results;
  std::string opening = "{ ";
  const auto add_move = [&](unsigned output, const Expr& value) {
    absl::StrAppend(&opening, "mov.b", value->type.bits(), " ", names[output], ", ",
                    add_input(value), "; ");
  };
  for (unsigned i = 0; i < outputs; ++i) {
    const Type type = type_for(stmt.getOutputConstraint(i), *stmt.getOutputExpr(i));
    results.emplace_back(bind_reference(*stmt.getOutputExpr(i)), type);
    names[i] = absl::StrCat("sarek_out", i);
    absl::StrAppend(&opening, ".reg .b", type.bits(), " ", names[i], "; ");
    if (stmt.isOutputPlusConstraint(i)) add_move(i, as_register(type, read(results.back().first)));
  }
  for (unsigned i = 0; i < stmt.getNumInputs(); ++i) {
    const clang::Expr& operand = *stmt.getInputExpr(i);
    const llvm::StringRef constraint = stmt.getInputConstraint(i);
    const Expr known = constraint == "n" ? folded(operand) : nullptr;
    if (unsigned tied = 0; !constraint.getAsInteger(10, tied) && tied < outputs) {
      add_move(tied, as_register(results[tied].second, value(&operand)));
      names[outputs + i] = names[tied];
    } else {
      names[outputs + i] =
          known ? absl::StrCat(static_cast<int64_t>(known->bits()))
                : add_input(as_register(type_for(constraint, operand), value(&operand)));
    }
  }
  for (unsigned i = 0; i < outputs; ++i) {
    const auto& [target, type] = results[i];
    const std::string text =
        absl::StrCat(opening, spell(names), " mov.b", type.bits(), " %0, ", names[i], "; }");
    write(target, as_register(type_of(target.type), assembly(type, text, inputs)));
  }
}

}  // namespace sarek::ir::frontend
