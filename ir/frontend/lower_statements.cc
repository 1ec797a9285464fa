#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "ir/frontend/lowering.h"
#include "ir/passes/passes.h"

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

// Null unless it starts with a label or a case.
const clang::Stmt* after_label(const clang::Stmt* stmt) {
  if (const auto* named = dyn_cast<clang::LabelStmt>(stmt)) return named->getSubStmt();
  const auto* label = dyn_cast<clang::SwitchCase>(without_attributes(stmt));
  return label != nullptr ? label->getSubStmt() : nullptr;
}

}  // namespace

void Lowering::statement(const clang::Stmt* stmt) {
  if (stmt == nullptr || isa<clang::NullStmt>(stmt)) return;
  const Visit visit(*this, stmt->getBeginLoc());
  if (const auto* expr = dyn_cast<clang::Expr>(stmt))
    return full_expression([&] { discard(expr); });
  if (const auto* s = dyn_cast<clang::CompoundStmt>(stmt))
    return scope([&] { sequence({s->body_begin(), s->size()}); });
  if (const auto* s = dyn_cast<clang::DeclStmt>(stmt)) {
    for (const clang::Decl* declaration : s->decls()) {
      if (const auto* local = dyn_cast<clang::VarDecl>(declaration)) declare(*local);
    }
    return;
  }
  if (const auto* s = dyn_cast<clang::IfStmt>(stmt)) return scope([&] { branch(*s); });
  if (const auto* s = dyn_cast<clang::ForStmt>(stmt)) {
    return scope([&] {
      statement(s->getInit());
      loop(s->getConditionVariableDeclStmt(), s->getCond(), {s->getBody()}, s->getInc(), true);
    });
  }
  if (const auto* s = dyn_cast<clang::CXXForRangeStmt>(stmt)) {
    return scope([&] {
      for (const clang::Stmt* part : std::initializer_list<const clang::Stmt*>{
               s->getInit(), s->getRangeStmt(), s->getBeginStmt(), s->getEndStmt()}) {
        statement(part);
      }
      loop(nullptr, s->getCond(), {s->getLoopVarStmt(), s->getBody()}, s->getInc(), true);
    });
  }
  if (const auto* s = dyn_cast<clang::WhileStmt>(stmt)) {
    return loop(s->getConditionVariableDeclStmt(), s->getCond(), {s->getBody()}, nullptr, true);
  }
  if (const auto* s = dyn_cast<clang::DoStmt>(stmt)) {
    return loop(nullptr, s->getCond(), {s->getBody()}, nullptr, false);
  }
  if (const auto* s = dyn_cast<clang::SwitchStmt>(stmt)) return scope([&] { switch_on(*s); });
  if (const auto* s = dyn_cast<clang::ReturnStmt>(stmt)) return return_from(*s);
  if (const auto* s = dyn_cast<clang::AttributedStmt>(stmt)) {
    unroll_ = unroll_factor(*s, context_);
    return statement(without_attributes(stmt));
  }
  if (const auto* s = dyn_cast<clang::LabelStmt>(stmt)) return pass_label(*s);
  if (isa<clang::BreakStmt>(stmt)) return jump(Jump(break_));
  if (isa<clang::ContinueStmt>(stmt)) return jump(Jump(continue_));
  if (const auto* s = dyn_cast<clang::GotoStmt>(stmt)) return go_to(*s);
  if (isa<clang::IndirectGotoStmt>(stmt)) refuse("a computed goto");
  if (const auto* s = dyn_cast<clang::GCCAsmStmt>(stmt))
    return full_expression([&] { assembly_statement(*s); });
  if (const auto* s = dyn_cast<clang::SwitchCase>(stmt))
    return statement(s->getSubStmt());  // See switch_on().
  refuse(absl::StrCat("a statement of kind ", stmt->getStmtClassName()));
}

void Lowering::branch(const clang::IfStmt& stmt) {
  const auto arm = [&](const clang::Stmt* chosen) { scope([&] { statement(chosen); }); };
  statement(stmt.getInit());
  statement(stmt.getConditionVariableDeclStmt());
  if (const Expr is_entered = is_entering(&stmt)) {
    const Expr to_first = is_entering(stmt.getThen());
    const Expr test = out_.hold(choose(
        is_entered, [&] { return to_first ? to_first : boolean(false); },
        [&] { return full_condition(stmt.getCond()); }));
    return out_.branch(test, [&] { arm(stmt.getThen()); }, [&] { arm(stmt.getElse()); });
  }
  if (stmt.isConstexpr()) return statement(stmt.getNondiscardedCase(context_).value_or(nullptr));
  // The other arm of a test of template arguments may hold what cannot be lowered.
  if (const Expr known =
          stmt.getCond()->isIntegerConstantExpr(context_) ? folded(*stmt.getCond()) : nullptr)
    return statement(known->bits() != 0 ? stmt.getThen() : stmt.getElse());
  const Expr test = full_condition(stmt.getCond());
  if (test->is_constant()) return arm(test->bits() != 0 ? stmt.getThen() : stmt.getElse());
  out_.branch(test, [&] { arm(stmt.getThen()); }, [&] { arm(stmt.getElse()); });
}

void Lowering::loop(const clang::Stmt* declaration, const clang::Expr* test,
                    std::initializer_list<const clang::Stmt*> body, const clang::Expr* step,
                    bool tests_first) {
  const uint32_t unroll = std::exchange(unroll_, 0);
  const Label end = out_.new_label();
  const Label next = out_.new_label();
  const size_t outer_cleanups = cleanups_.size();
  Expr goes_on = boolean(true);
  Body testing = out_.collect([&] {
    statement(declaration);
    if (test != nullptr) goes_on = full_condition(test);
  });
  // do { ... } while (0) is how macros spell a block.
  const Expr known = tests_first ? nullptr : folded(*test);
  const bool runs_once = known && known->bits() == 0;
  const Jump outer_break = std::exchange(break_, {end, outer_cleanups});
  const Jump outer_continue = std::exchange(continue_, {next, cleanups_.size()});
  if (!testing.empty() || !tests_first) {
    testing.push_back({If{goes_on, {}, out_.collect([&] { jump(Jump(break_)); })}, out_.location});
    goes_on = boolean(true);
  }
  Body iteration = out_.collect([&] {
    if (tests_first) out_.emit_all(std::exchange(testing, {}));
    out_.emit(
        Block{next, out_.collect([&] { scope([&] { sequence({body.begin(), body.size()}); }); })});
    statement(step);
    destroy_down_to(outer_cleanups);
    out_.emit_all(std::move(testing));
  });
  cleanups_.resize(outer_cleanups);
  break_ = outer_break;
  continue_ = outer_continue;
  if (!runs_once)
    iteration = out_.collect([&] { out_.emit(While{goes_on, std::move(iteration), unroll}); });
  out_.emit(Block{end, std::move(iteration)});
}

// Each run of statements between labels executes if its label matches or the run before it did.
// That expresses falling through without nesting one level per case.
void Lowering::switch_on(const clang::SwitchStmt& stmt) {
  statement(stmt.getInit());
  statement(stmt.getConditionVariableDeclStmt());
  const clang::Stmt* const whole = stmt.getBody();
  const auto* compound = dyn_cast<clang::CompoundStmt>(whole);
  const Statements parts = compound != nullptr
                               ? Statements(compound->body_begin(), compound->size())
                               : Statements(whole);
  std::vector<const clang::LabelDecl*> ahead;  // For gotos.
  for (const clang::Stmt* part : parts) {
    for (; after_label(part) != nullptr; part = after_label(part)) {
      if (const auto* named = dyn_cast<clang::LabelStmt>(part)) ahead.push_back(named->getDecl());
    }
  }
  Expr key;
  full_expression([&] { key = out_.hold(simplify(value(stmt.getCond())), "key"); });
  if (!ahead.empty()) key = out_.mutable_copy(key);
  for (const clang::LabelDecl* label : ahead) labels_[label] = {out_.new_label(), cleanups_.size()};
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

  const Label end = out_.new_label();
  const Jump outer_break = std::exchange(break_, {end, cleanups_.size()});
  // With a constant key, only the statements that run are lowered.
  bool is_reached = !key->is_constant();
  const auto holds = [](const Expr& test) { return simplify(test)->bits() != 0; };
  bool has_match = false;
  for (const auto* label = stmt.getSwitchCaseList(); label; label = label->getNextSwitchCase())
    has_match |= !is_reached && isa<clang::CaseStmt>(label) &&
                 holds(matches(*llvm::cast<clang::CaseStmt>(label)));
  Body all;
  Body run;
  const auto finish_run = [&] {
    if (key->is_constant()) return append(all, std::exchange(run, {}));
    all.push_back({If{entered, std::exchange(run, {}), {}}, out_.location});
  };
  for (const clang::Stmt* part : parts) {
    for (; after_label(part) != nullptr; part = after_label(part)) {
      finish_run();
      if (const auto* named = dyn_cast<clang::LabelStmt>(part)) {
        Block before{labels_.extract(named->getDecl()).mapped().label, std::exchange(all, {})};
        all.push_back({std::move(before), out_.location});
        continue;
      }
      const auto* numbered = dyn_cast<clang::CaseStmt>(without_attributes(part));
      append(all, out_.collect([&] {
        set_if(entered, numbered != nullptr ? matches(*numbered) : unary(Op::kNot, matched));
      }));
      if (key->is_constant())
        is_reached |= numbered != nullptr ? holds(matches(*numbered)) : !has_match;
      --labels_left;
    }
    if (!is_reached && !isa<clang::DeclStmt>(part)) continue;
    const size_t pending = cleanups_.size();
    Body own = out_.collect([&] { statement(part); });
    if (!is_reached) {
      cleanups_.resize(pending);
      continue;
    }
    for (size_t i = 0; cleanups_.size() != pending && i < ahead.size(); ++i) {
      if (labels_.contains(ahead[i])) labels_[ahead[i]].cleanups = cleanups_.size();
    }
    is_reached =
        !key->is_constant() || own.empty() || !(own.back().is<Exit>() || own.back().is<Return>());
    append(run, std::move(own));
  }
  // No case follows the declaration of an object that needs destruction.
  append(run, out_.collect([&] { destroy_down_to(break_.cleanups); }));
  finish_run();
  cleanups_.resize(break_.cleanups);
  out_.emit(Block{end, std::move(all)});
  break_ = outer_break;
  if (labels_left != 0) refuse("a case label inside a nested statement");
}

void Lowering::return_from(const clang::ReturnStmt& stmt) {
  const Frame frame = frames_.back();
  const clang::Expr* result = stmt.getRetValue();
  const clang::VarDecl* named = stmt.getNRVOCandidate();
  // See declare().
  if (named != nullptr &&
      !(named->isNRVOVariable() && frame.result && needs_destruction(named->getType())))
    named = nullptr;
  if (!frame.result || result == nullptr) {
    statement(result);
  } else if (frame.returns_address) {
    full_expression([&] { write(*frame.result, address_of(place(result))); });
  } else if (named == nullptr) {
    full_expression([&] { initialise(*frame.result, *result); });
  }
  destroy_down_to(frame.cleanups, named);
  if (frame.end) return out_.emit(Exit{*frame.end});
  out_.emit(Return{});
}

}  // namespace sarek::ir::frontend
