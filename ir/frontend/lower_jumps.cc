// A goto leaves a block that ends at its label. One that leads back needs a loop, which holds no
// more than it must: threads may go round it unequally often, and then meet at a barrier. One that
// leads into a block or a branch goes to its start, and sets a flag that steers it from there.
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {
namespace {

void for_each_goto(const clang::Stmt* stmt,
                   absl::FunctionRef<void(const clang::LabelDecl*)> visit) {
  if (stmt == nullptr) return;
  if (const auto* jump = llvm::dyn_cast<clang::GotoStmt>(stmt)) visit(jump->getLabel());
  for (const clang::Stmt* inner : stmt->children()) for_each_goto(inner, visit);
}

}  // namespace

void Lowering::note_entered_statements(const clang::FunctionDecl& function) {
  if (!searched_for_entries_.insert(&function).second) return;
  EnteredStatements own = find_entered_statements(function);
  // In the order of the declarations, so that the IR is the same each time.
  for (const clang::Decl* declaration :
       own.empty() ? clang::DeclContext::decl_range({}, {}) : function.decls()) {
    if (const auto* label = llvm::dyn_cast<clang::LabelDecl>(declaration);
        label != nullptr && own.contains(label->getStmt()))
      sought_[label] = out_.kernel.read(out_.kernel.add_variable("seeks", kBool));
  }
  entered_.merge(own);
}

// Those in front of it, and those within it that a goto from outside leads to.
std::vector<const clang::LabelDecl*> Lowering::labels_of(const clang::Stmt* stmt) const {
  std::vector<const clang::LabelDecl*> labels;
  while (const auto* labelled = llvm::dyn_cast<clang::LabelStmt>(stmt)) {
    labels.push_back(labelled->getDecl());
    stmt = labelled->getSubStmt();
  }
  if (const auto inner = entered_.find(stmt); inner != entered_.end())
    labels.insert(labels.end(), inner->second.begin(), inner->second.end());
  return labels;
}

Expr Lowering::is_entering(const clang::Stmt* stmt) const {
  const auto found = entered_.find(stmt);
  if (found == entered_.end()) return nullptr;
  Expr any = boolean(false);
  for (const clang::LabelDecl* label : found->second) any = binary(Op::kOr, any, sought_.at(label));
  return any;
}

void Lowering::pass_label(const clang::LabelStmt& stmt) {
  if (const auto flag = sought_.find(stmt.getDecl()); flag != sought_.end())
    out_.assign(flag->second, boolean(false));
  statement(stmt.getSubStmt());
}

// For each statement, the last that leads back to it, plus one. Otherwise 0.
std::vector<size_t> Lowering::ends_of_loops(Statements parts) const {
  std::vector<size_t> ends(parts.size());
  absl::flat_hash_map<const clang::LabelDecl*, size_t> passed;
  for (size_t at = 0; at < parts.size(); ++at) {
    for (const clang::LabelDecl* label : labels_of(parts[at])) passed[label] = at;
    for_each_goto(parts[at], [&](const clang::LabelDecl* label) {
      if (const auto found = passed.find(label); found != passed.end())
        ends[found->second] = at + 1;
    });
  }
  return ends;
}

void Lowering::jump(const Jump& target) {
  destroy_down_to(target.cleanups);
  if (target.entry) out_.assign(target.entry, word(target.number));
  out_.emit(Exit{target.label});
}

void Lowering::go_to(const clang::GotoStmt& stmt) {
  const auto found = labels_.find(stmt.getLabel());
  if (found == labels_.end())
    refuse("a goto into a loop or a switch, or back among the cases of a switch");
  if (const auto flag = sought_.find(stmt.getLabel()); flag != sought_.end())
    out_.assign(flag->second, boolean(true));
  jump(Jump(found->second));
}

void Lowering::sequence(Statements parts) {
  if (std::ranges::any_of(parts, [&](const clang::Stmt* part) { return !labels_of(part).empty(); }))
    return labelled_sequence(parts);
  // The code after a jump may be the recursion that the jump ends.
  for (size_t at = 0; at < parts.size() && (at == 0 || !out_.has_left()); ++at)
    statement(parts[at]);
}

void Lowering::labelled_sequence(Statements parts) {
  struct Stretch {
    Statements parts;
    Label before;  // Of the block that ends where it starts.
    Expr entry;    // If it is a loop: the statement at which it is entered.
  };
  const std::vector<size_t> ends = ends_of_loops(parts);
  std::vector<Stretch> stretches;
  for (size_t first = 0, end = 0; first < parts.size(); first = end) {
    const bool loops = ends[first] != 0;
    end = first + 1;
    for (size_t at = first; loops && at < end; ++at) end = std::max(end, ends[at]);
    stretches.push_back({parts.slice(first, end - first), out_.new_label(),
                         loops ? out_.mutable_copy(word(0)) : nullptr});
  }
  // No goto passes the declaration of an object that needs destruction, so a jump ahead finds what
  // is pending now.
  const auto aim_ahead = [&](size_t from) {
    for (const Stretch& stretch : llvm::drop_begin(stretches, from)) {
      for (uint32_t at = 0; at < stretch.parts.size(); ++at) {
        for (const clang::LabelDecl* label : labels_of(stretch.parts[at]))
          labels_[label] = {stretch.before, cleanups_.size(), stretch.entry, at};
      }
    }
  };
  std::vector<std::pair<const clang::LabelDecl*, Jump>> outer;
  for (const clang::Stmt* part : parts) {
    for (const clang::LabelDecl* label : labels_of(part)) {
      if (const auto known = labels_.find(label); known != labels_.end())
        outer.emplace_back(*known);
    }
  }
  aim_ahead(0);
  // A block starts no earlier than it must, so that jumps which do not cross do not nest. Steps
  // count the stretches from 1, after the jumps of those who come from outside.
  absl::flat_hash_map<const clang::LabelDecl*, size_t> first_jumps;
  std::vector<std::pair<size_t, size_t>> starts = {
      {0, 0}};  // Of steps, in `done`, where no block has them.
  Body done = out_.collect([&] {
    for (const auto& [label, from_outside] : outer) {
      if (!sought_.contains(label)) continue;  // It is that of a recursion's outer call.
      first_jumps[label] = 0;
      out_.branch(sought_.at(label), [&, own = labels_.at(label)] { jump(own); });
    }
  });
  for (size_t step = 1; step <= stretches.size(); ++step) {
    const Stretch& stretch = stretches[step - 1];
    size_t earliest = step;
    for (const clang::Stmt* part : stretch.parts) {
      for (const clang::LabelDecl* label : labels_of(part))
        earliest = std::min(earliest, first_jumps.try_emplace(label, step).first->second);
      for_each_goto(part,
                    [&](const clang::LabelDecl* label) { first_jumps.try_emplace(label, step); });
    }
    if (earliest != step) {
      while (starts.back().first > earliest) starts.pop_back();
      const auto first = done.begin() + starts.back().second;
      Block before{stretch.before, {std::move_iterator(first), std::move_iterator(done.end())}};
      done.erase(first, done.end());
      done.push_back({std::move(before), out_.location});
    }
    starts.emplace_back(step, done.size());
    const auto lower_part = [&](const clang::Stmt* part) {
      const size_t pending = cleanups_.size();
      statement(part);
      if (cleanups_.size() != pending) aim_ahead(step);
    };
    append(done, out_.collect([&] {
      stretch.entry ? loop_of_gotos(stretch.parts, stretch.entry, lower_part)
                    : lower_part(stretch.parts.front());
    }));
  }
  out_.emit_all(std::move(done));
  for (const clang::Stmt* part : parts) {
    for (const clang::LabelDecl* label : labels_of(part)) labels_.erase(label);
  }
  labels_.insert(outer.begin(), outer.end());
}

void Lowering::loop_of_gotos(Statements parts, const Expr& entry,
                             absl::FunctionRef<void(const clang::Stmt*)> lower_part) {
  const Label again = out_.new_label();
  const Label end = out_.new_label();
  std::vector<Label> before(parts.size());
  Body done;
  for (uint32_t at = 1; at < parts.size(); ++at) {
    before[at] = out_.new_label();
    for (const clang::LabelDecl* label : labels_of(parts[at]))
      labels_[label] = {before[at], cleanups_.size()};
    if (!labels_of(parts[at]).empty())
      done.push_back(
          {If{binary(Op::kEq, entry, word(at)), {Stmt{Exit{before[at]}, out_.location}}, {}},
           out_.location});
  }
  for (uint32_t at = 0; at < parts.size(); ++at) {
    if (at != 0 && !labels_of(parts[at]).empty()) {
      Block block{before[at], std::exchange(done, {})};
      done.push_back({std::move(block), out_.location});
    }
    const size_t pending = cleanups_.size();
    for (const clang::LabelDecl* label : labels_of(parts[at]))
      labels_[label] = {again, pending, entry, at};
    append(done, out_.collect([&] { lower_part(parts[at]); }));
    if (cleanups_.size() != pending && at + 1 < parts.size() &&
        std::ranges::any_of(parts.drop_front(at + 1),
                            [&](const clang::Stmt* part) { return !labels_of(part).empty(); }))
      refuse("an object with a destructor between two labels of one loop of gotos");
  }
  done.push_back({Exit{end}, out_.location});
  out_.emit(Block{end,
                  {Stmt{While{boolean(true), {Stmt{Block{again, std::move(done)}, out_.location}}},
                        out_.location}}});
}

}  // namespace sarek::ir::frontend
