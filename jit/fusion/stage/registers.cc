// A value occupies its registers from its first mention to its last, and through all of any loop
// that it enters from outside. Parameters stay in constant memory.
#include "jit/fusion/stage/registers.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "ir/fold.h"

namespace sarek::jit {
namespace {

// Compilers leave larger private arrays in memory.
constexpr uint64_t kMaxArrayBytesInRegisters = 1024;

class Lifetimes {
 public:
  explicit Lifetimes(const ir::Kernel& kernel) : kernel_(kernel) {
    for (ir::VarId id = 0; id < kernel.variables.size(); ++id)
      values_.push_back({kernel.is_parameter(id) ? 0 : words(kernel.variables[id].type.size())});
    for (const ir::Array& array : kernel.arrays) {
      const bool fits =
          array.space == ir::AddressSpace::kPrivate && array.bytes() <= kMaxArrayBytesInRegisters;
      values_.push_back({fits ? words(array.bytes()) : 0});
    }
    walk(kernel.body);
  }

  size_t peak() const {
    std::vector<int64_t> changes(now_ + 1);
    for (const Value& value : values_) {
      if (!value.first) continue;
      changes[*value.first] += value.words;
      changes[value.last] -= value.words;
    }
    int64_t live = 0;
    int64_t most = 0;
    for (const int64_t change : changes) most = std::max(most, live += change);
    return most;
  }

 private:
  struct Value {
    int64_t words;
    std::optional<size_t> first = std::nullopt;
    size_t last = 0;
  };

  static int64_t words(uint64_t bytes) { return static_cast<int64_t>(bytes + 3) / 4; }

  void mention(size_t index) {
    Value& value = values_[index];
    value.first = value.first.value_or(now_);
    value.last = now_;
  }

  void walk(const ir::Body& body) {
    for (const ir::Stmt& stmt : body) {
      const size_t start = ++now_;
      ir::for_each_operand(stmt, [&](const ir::Expr& operand) {
        ir::for_each<ir::ExprNode>(operand, [&](const ir::ExprNode& node) {
          if (node.kind == ir::ExprKind::kVariable) mention(node.variable());
          if (node.kind == ir::ExprKind::kArray) mention(kernel_.variables.size() + node.array());
        });
      });
      if (const ir::VarId* target = ir::parts_of(stmt).target) mention(*target);
      ir::for_each_body(stmt, [&](const ir::Body& inner) { walk(inner); });
      if (!stmt.is<ir::While>()) continue;
      for (Value& value : values_) {
        if (value.first < start && value.last >= start) value.last = now_;
      }
    }
  }

  const ir::Kernel& kernel_;
  std::vector<Value> values_;  // The variables, then the arrays.
  size_t now_ = 0;
};

}  // namespace

size_t estimate_registers(const ir::Kernel& kernel) { return Lifetimes(kernel).peak(); }

}  // namespace sarek::jit
