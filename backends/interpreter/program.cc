#include "backends/interpreter/program.h"

#include <utility>

#include "backends/host/lower_math.h"
#include "backends/host/math_library.h"
#include "ir/fold.h"
#include "ir/passes/legalise.h"
#include "ir/passes/warps.h"
#include "ir/rewrite.h"

namespace sarek::backends::interpreter {
namespace {

template <typename Float>
Float invoke(void* function, int arity, double a, double b) {
  if (arity == 1) return reinterpret_cast<Float (*)(Float)>(function)(static_cast<Float>(a));
  return reinterpret_cast<Float (*)(Float, Float)>(function)(static_cast<Float>(a),
                                                             static_cast<Float>(b));
}

bool talks_without_fences(ir::Kernel kernel) {
  if (ir::any_of<ir::Stmt>(kernel.body, [](const ir::Stmt& stmt) {
        return stmt.is<ir::While>() && ir::contains<ir::Fence>(stmt);
      }))
    return true;
  ir::rewrite_statements(kernel.body, [](ir::Stmt stmt, ir::Body& out) {
    if (!stmt.is<ir::Fence>()) out.push_back(std::move(stmt));
  });
  return ir::Features(kernel).talk_between_groups.has_value();
}

}  // namespace

Program::Program(ir::Kernel source)
    : kernel(
          ir::normalise_shuffles(ir::expand_matrices(lower_math(ir::legalise(std::move(source)))))),
      features(kernel),
      talks_beyond_fences(features.talk_between_groups && talks_without_fences(kernel)) {
  flatten(kernel.body);
}

void Program::flatten(const ir::Body& body) {
  for (const ir::Stmt& stmt : body) {
    const size_t here = steps.size();
    if (const auto* block = stmt.as<ir::Block>()) {
      flatten(block->body);
      for (const size_t exit : exits_[block->label]) steps[exit].target = steps.size();
      continue;
    }
    steps.push_back({&stmt});
    if (const auto* exit = stmt.as<ir::Exit>()) exits_[exit->label].push_back(here);
    if (const auto* loop = stmt.as<ir::While>()) {
      flatten(loop->body);
      steps.push_back({nullptr, here});
      steps[here].target = steps.size();
    }
    if (const auto* branch = stmt.as<ir::If>()) {
      flatten(branch->then_body);
      const size_t jump = steps.size();
      steps.push_back({nullptr});
      steps[here].target = steps.size();
      flatten(branch->else_body);
      steps[jump].target = steps.size();
    }
  }
}

absl::Status Program::link() {
  return ir::fold(
      kernel.body, absl::OkStatus(), [&](absl::Status& status, const ir::ExprNode& node) {
        if (node.kind != ir::ExprKind::kMath) return;
        const std::string symbol = math_symbol(host_vector_isa(), node.math(), node.type, false);
        void* function = find_host_symbol(symbol.c_str());
        functions_[{node.math(), node.type.kind}] = function;
        if (function == nullptr) status = absl::UnavailableError("SLEEF lacks " + symbol);
      });
}

ir::Bits Program::call(ir::Math function, ir::Type type, ir::Bits a, ir::Bits b) const {
  void* const address = functions_.at({function, type.kind});
  const int arity = ir::arity_of(function);
  const double x = ir::to_double(type, a);
  const double y = ir::to_double(type, b);
  return ir::from_double(type, type == ir::kF32 ? invoke<float>(address, arity, x, y)
                                                : invoke<double>(address, arity, x, y));
}

}  // namespace sarek::backends::interpreter
