#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "backends/source/printer.h"
#include "backends/source/vector_accesses.h"
#include "ir/analysis/liveness.h"
#include "ir/analysis/requirements.h"
#include "ir/fold.h"

namespace sarek::backends::source {
namespace {

using ir::Body;
using ir::Stmt;

// The bodies around a statement, outermost first, each with its statement that leads on.
using Path = std::vector<std::pair<const Body*, const Stmt*>>;

// Leaves each variable's path to its first mention, cut to the bodies that hold all mentions.
void find_scopes(const Body& body, Path& path, std::vector<Path>& scopes) {
  for (const Stmt& stmt : body) {
    path.emplace_back(&body, &stmt);
    const auto mention = [&](ir::VarId id) {
      Path& scope = scopes[id];
      if (scope.empty()) scope = path;
      const auto same_body = [](const auto& a, const auto& b) { return a.first == b.first; };
      scope.erase(std::ranges::mismatch(scope, path, same_body).in1, scope.end());
    };
    ir::for_each_operand(stmt,
                         [&](const ir::Expr& operand) { ir::for_each_read(operand, mention); });
    if (const ir::VarId* target = ir::parts_of(stmt).target) mention(*target);
    ir::for_each_body(stmt, [&](const Body& inner) { find_scopes(inner, path, scopes); });
    path.pop_back();
  }
}

bool reads(const Stmt& stmt, ir::VarId id) {
  bool found = false;
  ir::for_each_read(stmt, [&](ir::VarId read) { found |= read == id; });
  return found;
}

bool compares_floats(const ir::Kernel& kernel) {
  return ir::any_of<ir::ExprNode>(kernel.body, [](const ir::ExprNode& node) {
    return node.kind == ir::ExprKind::kOperation && node.operands[0]->type.is_float() &&
           (node.type.is_bool() || node.is(ir::Op::kMin) || node.is(ir::Op::kMax));
  });
}

}  // namespace

std::string Printer::heading(const ir::Kernel& kernel) {
  const std::string needs = ir::describe_requirements(kernel);
  // The full stop keeps a backslash from continuing the comment.
  return absl::StrCat("// ", absl::StrReplaceAll(absl::CEscape(kernel.name), {{"+", " + "}}), ".",
                      needs.empty() ? "" : absl::StrCat(" It uses ", needs, "."), "\n");
}

void Printer::begin(const ir::Kernel& kernel, LaunchFacts facts) {
  kernel_ = &kernel;
  ranges_.emplace(kernel, facts);
  breaks_.emplace(kernel.body);
  joins_vectors_ = facts.aligned_views;
  inputs_.emplace(kernel);
  hides_made_floats_ = style_.hides_constants || (style_.hides_zeros && compares_floats(kernel));
  Names names;
  variables_.clear();
  arrays_.clear();
  for (const ir::Variable& variable : kernel.variables)
    variables_.push_back(names.fresh(variable.name));
  for (const ir::Array& array : kernel.arrays) arrays_.push_back(names.fresh(array.name));
  is_needed_.assign(kernel.variables.size(), false);
  ir::for_each_read(kernel.body, [&](ir::VarId id) { is_needed_[id] = true; });
  ir::for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    if (stmt.is<ir::Assign>() || stmt.is<ir::Load>()) is_needed_[*ir::parts_of(stmt).target] = true;
  });
  place_declarations();
}

// As late and as far inside as can be. One whose value survives from one visit of a body to the
// next goes to the outermost.
void Printer::place_declarations() {
  std::vector<Path> scopes(kernel_->variables.size());
  Path path;
  find_scopes(kernel_->body, path, scopes);
  const ir::Liveness liveness = ir::Liveness::of_effects(kernel_->body);
  declared_before_.clear();
  for (auto id = static_cast<ir::VarId>(kernel_->parameters.size()); id < scopes.size(); ++id) {
    Path& scope = scopes[id];
    while (scope.size() > 1 && liveness.live_into(*scope.back().first).contains(id))
      scope.pop_back();
    if (!scope.empty() && is_needed_[id]) declared_before_[scope.back().second].push_back(id);
  }
}

std::string Printer::body() {
  print(kernel_->body, 1);
  return std::exchange(out_, {});
}

void Printer::line(int depth, absl::string_view text) {
  absl::StrAppend(&out_, std::string(size_t{2} * depth, ' '), text, "\n");
}

// Returns whether the statement itself is to declare its target.
bool Printer::declare_before(const Stmt& stmt, int depth) {
  const auto due = declared_before_.find(&stmt);
  if (due == declared_before_.end()) return false;
  const ir::VarId* target = ir::parts_of(stmt).target;
  bool declares = false;
  for (const ir::VarId id : due->second) {
    if (target != nullptr && *target == id && !reads(stmt, id)) {
      declares = true;
    } else {
      assign(id, expression(ir::constant(kernel_->variables[id].type, 0)), depth, true);
    }
  }
  return declares;
}

void Printer::assign(ir::VarId id, const Text& value, int depth, bool declares) {
  const std::string type = declares ? declaration_of(kernel_->variables[id].type) + " " : "";
  line(depth, absl::StrCat(type, variables_[id], " = ", value.code, ";"));
}

void Printer::print_vector(std::span<const Stmt> parts, int depth) {
  const Stmt& first = parts.front();
  const bool declares = declare_before(first, depth);
  const std::string name = absl::StrCat("sarek_vector", vector_count_++);
  const std::string declaration =
      absl::StrCat(vector_type(ir::accessed_type(first), parts.size()), " ", name);
  line(depth, first.is<ir::Load>()
                  ? absl::StrCat(declaration, " = ", load_vector(first, parts.size()).code, ";")
                  : declaration + ";");
  for (size_t i = 0; i < parts.size(); ++i) {
    const bool is_first_use = i == 0 ? declares : declare_before(parts[i], depth);
    const Text part{name + vector_part(i)};
    if (const auto* load = parts[i].as<ir::Load>()) {
      assign(load->target, part, depth, is_first_use);
    } else {
      line(depth,
           absl::StrCat(part.code, " = ", expression(parts[i].as<ir::Store>()->value).code, ";"));
    }
  }
  if (first.is<ir::Store>()) line(depth, store_vector(first, parts.size(), {name}));
}

void Printer::print(const Body& body, int depth) {
  for (std::span<const Stmt> rest = body; !rest.empty();) {
    if (const auto [joint, text] = joint_statement(rest); joint != 0) {
      for (const Stmt& part : rest.first(joint)) declare_before(part, depth);
      line(depth, text);
      rest = rest.subspan(joint);
      continue;
    }
    const size_t count = joins_vectors_ ? vector_length(rest) : 1;
    if (count == 1) {
      print(rest.front(), depth, declare_before(rest.front(), depth));
    } else {
      print_vector(rest.first(count), depth);
    }
    rest = rest.subspan(count);
  }
}

void Printer::print_branch(const ir::If& branch, int depth, absl::string_view opening) {
  line(depth, absl::StrCat(opening, "if (", expression(branch.condition).code, ") {"));
  print(branch.then_body, depth + 1);
  const Body& rest = branch.else_body;
  if (rest.size() == 1 && rest[0].is<ir::If>() && !declared_before_.contains(rest.data()))
    return print_branch(*rest[0].as<ir::If>(), depth, "} else ");
  if (!rest.empty()) line(depth, "} else {");
  print(rest, depth + 1);
  line(depth, "}");
}

void Printer::print(const Stmt& stmt, int depth, bool declares) {
  const auto set = [&](ir::VarId id, const Text& value) { assign(id, value, depth, declares); };
  stmt.match(
      [&](const ir::Assign& s) {
        set(s.target,
            ranges_->is_safe_step(stmt) ? arithmetic(s.value, false) : expression(s.value));
      },
      [&](const ir::Load& s) { set(s.target, load(stmt)); },
      [&](const ir::Store& /*s*/) { line(depth, store(stmt)); },
      [&](const ir::Atomic& s) {
        if (is_needed_[s.target]) return set(s.target, atomic(stmt));
        line(depth, atomic(stmt).code + ";");
      },
      [&](const ir::Warp& s) {
        if (s.op != ir::WarpOp::kSync && is_needed_[s.target]) return set(s.target, warp(s));
        line(depth, warp(s).code + ";");
      },
      [&](const ir::MatrixAccess& /*s*/) { line(depth, matrix(stmt).code + ";"); },
      [&](const ir::MatrixMultiply& /*s*/) { line(depth, matrix(stmt).code + ";"); },
      [&](const ir::WarpInstruction& /*s*/) { line(depth, matrix(stmt).code + ";"); },
      [&](const ir::If& s) { print_branch(s, depth, ""); },
      [&](const ir::While& s) {
        if (const std::string hint = s.unroll != 0 ? unroll_hint(s.unroll) : ""; !hint.empty())
          line(depth, hint);
        line(depth, absl::StrCat("while (", expression(s.condition).code, ") {"));
        print(s.body, depth + 1);
        line(depth, "}");
      },
      [&](const ir::Block& s) {
        if (!breaks_->labels_for_goto().contains(s.label)) return print(s.body, depth);
        // The braces keep a goto from jumping past declarations.
        line(depth, "{");
        print(s.body, depth + 1);
        line(depth, absl::StrCat("} after", s.label, ":;"));
      },
      [&](const ir::Exit& s) {
        line(depth, breaks_->is_break(stmt) ? "break;" : absl::StrCat("goto after", s.label, ";"));
      },
      [&](const ir::Return& /*s*/) { line(depth, "return;"); },
      [&](const ir::Barrier& s) { line(depth, barrier(s)); },
      [&](const ir::Fence& s) { line(depth, fence(s)); });
}

}  // namespace sarek::backends::source
