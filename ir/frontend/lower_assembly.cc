// An asm statement's operands, and what becomes of PTX that the translator does not know.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ir/frontend/lowering.h"
#include "ir/frontend/ptx_translator.h"
#include "ir/passes/passes.h"
#include "ir/ptx.h"

namespace sarek::ir::frontend {
namespace {

std::optional<Type> register_type(llvm::StringRef constraint) {
  static constexpr std::pair<const char*, Type> kTypes[] = {
      {"c", kU8}, {"h", kU16}, {"r", kU32}, {"l", kU64}, {"f", kF32}, {"d", kF64}, {"n", kI64}};
  return find(kTypes, constraint.ltrim("=+&").str());
}

Expr as_register(Type type, const Expr& value) {
  if (value->type.is_pointer())
    return type.size() == 8 ? value : convert(type, bitcast(kU64, value));
  return type.bits() == value->type.bits() ? bitcast(type, value) : convert(type, value);
}

// With names[i] for operand i. Nothing if it is malformed.
std::optional<std::string> spelt(const clang::GCCAsmStmt& stmt, const clang::ASTContext& context,
                                 const std::vector<std::string>& names) {
  llvm::SmallVector<clang::GCCAsmStmt::AsmStringPiece, 8> pieces;
  unsigned position_of_error = 0;
  if (stmt.isAsmGoto() || stmt.AnalyzeAsmString(pieces, context, position_of_error) != 0)
    return std::nullopt;
  std::string text;
  for (const auto& piece : pieces) {
    if (piece.isOperand() && piece.getOperandNo() >= names.size()) return std::nullopt;
    text += piece.isString() ? piece.getString() : names[piece.getOperandNo()];
  }
  return absl::StrReplaceAll(text, {{"$(", "{"}, {"$)", "}"}, {"$|", "|"}, {"$$", "$"}});
}

}  // namespace

void Lowering::assembly_statement(const clang::GCCAsmStmt& stmt) {
  const auto type_for = [&](llvm::StringRef constraint) {
    const std::optional<Type> type = register_type(constraint);
    if (!type) refuse("inline PTX with the constraint '" + constraint.str() + "'");
    return *type;
  };
  Places outputs;
  Operands operands;
  std::vector<std::string> names;
  for (unsigned i = 0; i < stmt.getNumOutputs(); ++i) {
    const Type type = type_for(stmt.getOutputConstraint(i));
    outputs.push_back(bind_reference(*stmt.getOutputExpr(i)));
    // A struct of one number, such as a half, stands for its bits.
    if (is_object(outputs.back().type))
      outputs.back().type = context_.getIntTypeForBitwidth(type.bits(), 0);
    // Programs count on one that an instruction skips to keep its value.
    const bool keeps =
        stmt.isOutputPlusConstraint(i) || stmt.getAsmString()->getString().contains('@');
    operands.push_back(keeps ? out_.hold(as_register(type, read(outputs.back())))
                             : constant(type, 0));
    names.push_back(absl::StrCat("%", i));
  }
  for (unsigned i = 0; i < stmt.getNumInputs(); ++i) {
    const clang::Expr& operand = *stmt.getInputExpr(i);
    const llvm::StringRef constraint = stmt.getInputConstraint(i);
    const Expr known = constraint == "n" ? folded(operand) : nullptr;
    const Expr given = known ? known : simplify(value(&operand));
    unsigned tied = 0;
    if (!constraint.getAsInteger(10, tied) && tied < outputs.size()) {
      operands[tied] = out_.hold(as_register(operands[tied]->type, given));
      names.push_back(names[tied]);
    } else if (constraint == "n" && given->is_constant() && !given->type.is_float()) {
      names.push_back(absl::StrCat(static_cast<int64_t>(given->bits())));
    } else {
      names.push_back(absl::StrCat("%", operands.size()));
      operands.push_back(out_.hold(simplify(as_register(type_for(constraint), given))));
    }
  }
  const std::optional<std::string> text = spelt(stmt, context_, names);
  if (!text) refuse("malformed inline PTX");
  // A statement that does nothing but clobber memory is there to have what follows loaded again.
  for (unsigned i = 0; i < stmt.getNumClobbers() && outputs.empty() && is_pure_ptx(*text); ++i) {
    if (stmt.getClobber(i) == "memory") out_.emit(Fence{Scope::kThread});
  }
  const auto library = [&](const std::string& name, const Operands& arguments) {
    return from_library(name, arguments);
  };
  const auto trap = [&] { fail("reached a trap"); };
  PtxTranslator translator(out_, library, trap, operands);
  std::optional<UnknownPtx> unknown;
  Body translated = out_.collect([&] {
    try {
      translator.run(*text);
    } catch (UnknownPtx& error) {
      unknown = std::move(error);
    }
  });
  if (unknown) {
    const auto is_pointer = [](const Expr& operand) {
      return operand->type.is_pointer() || operand->type == kU8;
    };
    if (unknown->may_be_declared || !is_pure_ptx(*text) ||
        std::ranges::any_of(operands, is_pointer))
      refuse("inline PTX with " + unknown->what);
    return opaque_assembly(*text, operands, outputs);
  }
  out_.emit_all(std::move(translated));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Type type = type_of(outputs[i].type);
    write(outputs[i], type.is_bool() ? binary(Op::kNe, translator.operand(i, kU32), word(0))
                                     : translator.operand(i, type));
  }
}

// It only maps registers to registers, so each output is one expression, for `cuda` alone.
void Lowering::opaque_assembly(const std::string& text, const Operands& operands,
                               const Places& outputs) {
  std::vector<std::pair<std::string, std::string>> renamed;
  std::string opening = "{ ";
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string own = absl::StrCat(i < outputs.size() ? "sarek_out" : "%", i + 1);
    renamed.emplace_back(absl::StrCat("%", i), own);
    const int bits = operands[i]->type.bits();
    if (i < outputs.size())
      absl::StrAppend(&opening, ".reg .b", bits, " ", own, "; mov.b", bits, " ", own, ", %", i + 1,
                      "; ");
  }
  opening += absl::StrReplaceAll(text, renamed);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Type type = operands[i]->type;
    const std::string whole =
        absl::StrCat(opening, " mov.b", type.bits(), " %0, ", renamed[i].second, "; }");
    write(outputs[i], as_register(type_of(outputs[i].type), assembly(type, whole, operands)));
  }
}

}  // namespace sarek::ir::frontend
