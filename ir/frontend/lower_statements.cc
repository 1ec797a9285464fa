#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {

using llvm::dyn_cast;
using llvm::isa;

namespace {

const clang::Stmt* without_attributes(const clang::Stmt* stmt) {
  while (const auto* attributed = dyn_cast<clang::AttributedStmt>(stmt))
    stmt = attributed->getSubStmt();
  return stmt;
}

uint32_t unroll_factor(const clang::AttributedStmt& stmt, const clang::ASTContext& context) {
  using Hint = clang::LoopHintAttr;
  for (const clang::Attr* attribute : stmt.getAttrs()) {
    if (const auto* hint = dyn_cast<clang::OpenCLUnrollHintAttr>(attribute))
      return hint->getUnrollHint() != 0 ? hint->getUnrollHint() : While::kUnrollFully;
    const auto* hint = dyn_cast<Hint>(attribute);
    if (hint != nullptr && hint->getOption() == Hint::UnrollCount)
      return hint->getValue()->EvaluateKnownConstInt(context).getLimitedValue(1 << 16);
    if (hint != nullptr && hint->getOption() == Hint::Unroll)
      return hint->getState() == Hint::Disable ? 1 : While::kUnrollFully;
  }
  return 0;
}

}  // namespace

void Lowering::statement(const clang::Stmt* stmt) {
  if (stmt == nullptr || isa<clang::NullStmt>(stmt)) return;
  const Visit visit(*this, stmt->getBeginLoc());
  if (const auto* expr = dyn_cast<clang::Expr>(stmt)) return discard(expr);
  if (const auto* s = dyn_cast<clang::CompoundStmt>(stmt)) {
    for (const clang::Stmt* inner : s->body()) statement(inner);
    return;
  }
  if (const auto* s = dyn_cast<clang::DeclStmt>(stmt)) {
    for (const clang::Decl* declaration : s->decls()) {
      if (const auto* local = dyn_cast<clang::VarDecl>(declaration)) declare(*local);
    }
    return;
  }
  if (const auto* s = dyn_cast<clang::IfStmt>(stmt)) return branch(*s);
  if (const auto* s = dyn_cast<clang::ForStmt>(stmt)) {
    statement(s->getInit());
    return loop(s->getConditionVariableDeclStmt(), s->getCond(), {s->getBody()}, s->getInc(), true);
  }
  if (const auto* s = dyn_cast<clang::CXXForRangeStmt>(stmt)) {
    for (const clang::Stmt* part : std::initializer_list<const clang::Stmt*>{
             s->getInit(), s->getRangeStmt(), s->getBeginStmt(), s->getEndStmt()}) {
      statement(part);
    }
    return loop(nullptr, s->getCond(), {s->getLoopVarStmt(), s->getBody()}, s->getInc(), true);
  }
  if (const auto* s = dyn_cast<clang::WhileStmt>(stmt)) {
    return loop(s->getConditionVariableDeclStmt(), s->getCond(), {s->getBody()}, nullptr, true);
  }
  if (const auto* s = dyn_cast<clang::DoStmt>(stmt)) {
    return loop(nullptr, s->getCond(), {s->getBody()}, nullptr, false);
  }
  if (const auto* s = dyn_cast<clang::SwitchStmt>(stmt)) return switch_on(*s);
  if (const auto* s = dyn_cast<clang::ReturnStmt>(stmt)) return return_from(*s);
  if (const auto* s = dyn_cast<clang::AttributedStmt>(stmt)) {
    unroll_ = unroll_factor(*s, context_);
    return statement(without_attributes(stmt));
  }
  if (const auto* s = dyn_cast<clang::LabelStmt>(stmt)) return statement(s->getSubStmt());
  if (isa<clang::BreakStmt>(stmt)) return out_.emit(Exit{break_label_});
  if (isa<clang::ContinueStmt>(stmt)) return out_.emit(Exit{continue_label_});
  if (isa<clang::GotoStmt, clang::IndirectGotoStmt>(stmt)) refuse("goto");
  if (const auto* s = dyn_cast<clang::GCCAsmStmt>(stmt)) return assembly_statement(*s);
  if (const auto* s = dyn_cast<clang::SwitchCase>(stmt))
    return statement(s->getSubStmt());  // See switch_on().
  refuse(absl::StrCat("a statement of kind ", stmt->getStmtClassName()));
}

void Lowering::branch(const clang::IfStmt& stmt) {
  statement(stmt.getInit());
  statement(stmt.getConditionVariableDeclStmt());
  if (stmt.isConstexpr()) return statement(stmt.getNondiscardedCase(context_).value_or(nullptr));
  // The other arm of a test of template arguments may hold what cannot be lowered.
  if (const Expr known =
          stmt.getCond()->isIntegerConstantExpr(context_) ? folded(*stmt.getCond()) : nullptr)
    return statement(known->bits() != 0 ? stmt.getThen() : stmt.getElse());
  const Expr test = condition(stmt.getCond());
  Body then_body = out_.collect([&] { statement(stmt.getThen()); });
  Body else_body = out_.collect([&] { statement(stmt.getElse()); });
  out_.emit(If{test, std::move(then_body), std::move(else_body)});
}

void Lowering::loop(const clang::Stmt* declaration, const clang::Expr* test,
                    std::initializer_list<const clang::Stmt*> body, const clang::Expr* step,
                    bool tests_first) {
  const uint32_t unroll = std::exchange(unroll_, 0);
  const Label end = out_.new_label();
  const Label next = out_.new_label();
  Expr goes_on = boolean(true);
  Body testing = out_.collect([&] {
    statement(declaration);
    if (test != nullptr) goes_on = condition(test);
  });
  // do { ... } while (0) is how macros spell a block.
  const Expr known = tests_first ? nullptr : folded(*test);
  const bool runs_once = known && known->bits() == 0;
  if (!testing.empty() || !tests_first) {
    testing.push_back({If{goes_on, {}, {Stmt{Exit{end}, out_.location}}}, out_.location});
    goes_on = boolean(true);
  }

  const Label outer_break = std::exchange(break_label_, end);
  const Label outer_continue = std::exchange(continue_label_, next);
  Body iteration = out_.collect([&] {
    if (tests_first) out_.emit_all(std::exchange(testing, {}));
    out_.emit(Block{next, out_.collect([&] {
                      for (const clang::Stmt* part : body) statement(part);
                    })});
    statement(step);
    out_.emit_all(std::move(testing));
  });
  break_label_ = outer_break;
  continue_label_ = outer_continue;
  if (!runs_once)
    iteration = out_.collect([&] { out_.emit(While{goes_on, std::move(iteration), unroll}); });
  out_.emit(Block{end, std::move(iteration)});
}

// Each run of statements between labels executes if its label matches or the run before it did.
// That expresses falling through without nesting one level per case.
void Lowering::switch_on(const clang::SwitchStmt& stmt) {
  statement(stmt.getInit());
  statement(stmt.getConditionVariableDeclStmt());
  const Expr key = out_.hold(value(stmt.getCond()), "key");
  const auto matches = [&](const clang::CaseStmt& label) {
    const Expr first = convert(key->type, value(label.getLHS()));
    if (!label.caseStmtIsGNURange()) return binary(Op::kEq, key, first);
    return binary(Op::kAnd, binary(Op::kLe, first, key),
                  binary(Op::kLe, key, convert(key->type, value(label.getRHS()))));
  };
  const auto new_flag = [&](const char* name) {
    const VarId id = out_.kernel.add_variable(name, kBool);
    out_.emit(Assign{id, boolean(false)});
    return out_.kernel.read(id);
  };
  const auto set_if = [&](const Expr& flag, const Expr& test) {
    out_.emit(Assign{flag->variable(), binary(Op::kOr, flag, test)});
  };
  const Expr matched = new_flag("matched");
  const Expr entered = new_flag("entered");
  int labels_left = 0;
  for (const auto* label = stmt.getSwitchCaseList(); label; label = label->getNextSwitchCase()) {
    ++labels_left;
    if (const auto* numbered = dyn_cast<clang::CaseStmt>(label))
      set_if(matched, matches(*numbered));
  }

  const clang::Stmt* const whole = stmt.getBody();
  const auto* compound = dyn_cast<clang::CompoundStmt>(whole);
  const llvm::ArrayRef<const clang::Stmt*> parts =
      compound != nullptr
          ? llvm::ArrayRef<const clang::Stmt*>(compound->body_begin(), compound->size())
          : llvm::ArrayRef<const clang::Stmt*>(whole);
  const Label end = out_.new_label();
  const Label outer_break = std::exchange(break_label_, end);
  out_.emit(Block{
      end, out_.collect([&] {
        Body run;
        const auto finish_run = [&] { out_.emit(If{entered, std::exchange(run, {}), {}}); };
        for (const clang::Stmt* part : parts) {
          while (const auto* label = dyn_cast<clang::SwitchCase>(without_attributes(part))) {
            finish_run();
            const auto* numbered = dyn_cast<clang::CaseStmt>(label);
            set_if(entered, numbered != nullptr ? matches(*numbered) : unary(Op::kNot, matched));
            part = label->getSubStmt();
            --labels_left;
          }
          append(run, out_.collect([&] { statement(part); }));
        }
        finish_run();
      })});
  break_label_ = outer_break;
  if (labels_left != 0) refuse("a case label inside a nested statement");
}

void Lowering::return_from(const clang::ReturnStmt& stmt) {
  const Frame frame = frames_.back();
  const clang::Expr* result = stmt.getRetValue();
  if (!frame.result || result == nullptr) {
    statement(result);
  } else if (frame.returns_address) {
    write(*frame.result, address_of(place(result)));
  } else {
    initialise(*frame.result, *result);
  }
  if (frame.end) return out_.emit(Exit{*frame.end});
  out_.emit(Return{});
}

}  // namespace sarek::ir::frontend
