#include "backends/source/vector_accesses.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::backends::source {
namespace {

// An address, as the sum of its constant steps and the rest.
struct SplitAddress {
  explicit SplitAddress(const ir::Expr& address) : base(without_constants(address)) {}

  ir::Expr without_constants(const ir::Expr& address) {
    if (address->kind != ir::ExprKind::kOffset) return address;
    ir::Expr inner = without_constants(address->operands[0]);
    const ir::Expr& index = address->operands[1];
    if (!index->is_constant()) return ir::offset(std::move(inner), index, address->scale());
    bytes += ir::to_integer(index->type, index->bits()) * address->scale();
    return inner;
  }

  ir::Wide bytes = 0;
  ir::Expr base;
};

bool is_in_private_array(const ir::Stmt& access) {
  return ir::root_of(*ir::parts_of(access).address)->type.space == ir::AddressSpace::kPrivate;
}

bool starts_vector(const ir::Stmt& stmt) {
  return ir::wide_alignment(stmt) > 1 && !is_in_private_array(stmt);
}

bool steers(const ir::Stmt& stmt, const ir::Stmt& access) {
  const ir::VarId* target = ir::parts_of(stmt).target;
  bool found = false;
  ir::for_each_read(*ir::parts_of(access).address,
                    [&](ir::VarId id) { found |= target != nullptr && id == *target; });
  return found;
}

class VectorGatherer {
 public:
  explicit VectorGatherer(ir::Kernel& kernel) : kernel_(kernel) {}

  void rewrite(ir::Body& body) {
    ir::Body out;
    std::vector<ir::Body> after(body.size());  // A vector's stores come after its last part.
    for (size_t i = 0; i < body.size(); ++i) {
      ir::for_each_body(body[i], [&](ir::Body& inner) { rewrite(inner); });
      // An asynchronous copy is whole already, and must stay recognisable.
      if (starts_vector(body[i]) && ir::attributes_of(body[i])->hint != ir::CacheHint::kAsync &&
          find_parts(std::span(body).subspan(i))) {
        const ir::Stmt first = body[i];
        first.is<ir::Load>() ? join_loads(first, out)
                             : join_stores(first, after[parts_.back().stmt - body.data()]);
      }
      out.push_back(std::move(body[i]));
      ir::append(out, std::move(after[i]));
    }
    body = std::move(out);
  }

 private:
  struct Part {
    ir::Stmt* stmt;
    int start;
    ir::Type type;
  };

  // Loads move up to the first, past other loads. Stores move down to the last, past no access.
  bool find_parts(std::span<ir::Stmt> rest) {
    constexpr size_t kMaxDistance = 96;
    const ir::Stmt& first = rest.front();
    parts_.clear();
    uint32_t covered = 0;
    for (ir::Stmt& stmt : rest.first(std::min(rest.size(), kMaxDistance))) {
      if (const std::optional<int> start = place_in_vector(first, stmt)) {
        const ir::Type type = ir::accessed_type(stmt);
        const uint32_t own = ((1U << type.size()) - 1) << *start;
        if (first.is<ir::Store>() && (covered & own) != 0) break;
        covered |= own;
        parts_.push_back({&stmt, *start, type});
      } else if (!may_pass(first, stmt)) {
        break;
      }
      if (steers(stmt, first)) break;
    }
    bytes_ = static_cast<int>(std::bit_ceil<uint32_t>(std::bit_width(covered)));
    if (parts_.size() < 2 || (first.is<ir::Store>() && covered + 1 != 1U << bytes_)) return false;
    const ir::Type type = parts_.front().type;
    const bool is_uniform =
        std::ranges::all_of(parts_, [&](const Part& part) { return part.type == type; });
    unit_ = is_uniform && type.size() >= 4 ? type : ir::integer_type(std::min(bytes_, 4), false);
    return std::ranges::all_of(parts_,
                               [&](const Part& part) { return part.type.size() <= unit_.size(); });
  }

  static bool may_pass(const ir::Stmt& access, const ir::Stmt& other) {
    if (ir::attributes_of(other) == nullptr || ir::is_volatile(other))
      return other.is<ir::Assign>();
    return (access.is<ir::Load>() && other.is<ir::Load>()) || is_in_private_array(other);
  }

  ir::Expr address_of(const ir::Stmt& first, int unit) const {
    const ir::Expr& start = *ir::parts_of(first).address;
    return unit == 0 ? start : ir::offset(start, ir::constant(ir::kI32, unit), unit_.size());
  }

  ir::MemoryAttributes attributes_of(const ir::Stmt& first, int unit) const {
    return {static_cast<uint32_t>(unit == 0 ? bytes_ : unit_.size()), false,
            ir::attributes_of(first)->hint};
  }

  void join_loads(const ir::Stmt& first, ir::Body& out) {
    std::vector<ir::Expr> units;
    for (int unit = 0; unit < bytes_ / unit_.size(); ++unit) {
      units.push_back(kernel_.read(kernel_.add_variable("", unit_)));
      out.push_back({ir::Load{units.back()->variable(), unit_, address_of(first, unit),
                              attributes_of(first, unit)},
                     first.location});
    }
    for (const auto& [stmt, start, type] : parts_) {
      ir::Expr value = units[start / unit_.size()];
      if (const int shift = 8 * (start % unit_.size()); shift != 0)
        value = ir::binary(ir::Op::kShr, value, ir::constant(unit_, shift));
      if (type != unit_)
        value = ir::bitcast(type, ir::convert(ir::integer_type(type.size(), false), value));
      stmt->node = ir::Assign{stmt->as<ir::Load>()->target, value};
    }
  }

  void join_stores(const ir::Stmt& first, ir::Body& out) {
    std::vector<ir::Expr> units(bytes_ / unit_.size());
    for (const auto& [stmt, start, type] : parts_) {
      ir::Expr value = kernel_.read(kernel_.add_variable("", type));
      stmt->node = ir::Assign{value->variable(), stmt->as<ir::Store>()->value};
      if (type != unit_)
        value = ir::convert(unit_, ir::bitcast(ir::integer_type(type.size(), false), value));
      if (const int shift = 8 * (start % unit_.size()); shift != 0)
        value = ir::binary(ir::Op::kShl, value, ir::constant(unit_, shift));
      ir::Expr& unit = units[start / unit_.size()];
      unit = unit ? ir::binary(ir::Op::kOr, unit, value) : value;
    }
    for (int unit = 0; std::cmp_less(unit, units.size()); ++unit)
      out.push_back({ir::Store{address_of(first, unit), units[unit], attributes_of(first, unit)},
                     first.location});
  }

  ir::Kernel& kernel_;
  // Of the vector at hand.
  std::vector<Part> parts_;
  int bytes_ = 0;
  ir::Type unit_;
};

}  // namespace

std::optional<int> place_in_vector(const ir::Stmt& first, const ir::Stmt& other) {
  if (other.node.index() != first.node.index() || ir::is_volatile(other) ||
      ir::attributes_of(other)->hint != ir::attributes_of(first)->hint)
    return std::nullopt;
  const SplitAddress start(*ir::parts_of(first).address);
  const SplitAddress own(*ir::parts_of(other).address);
  const ir::Wide distance = own.bytes - start.bytes;
  if (distance < 0 || distance >= ir::wide_alignment(first) ||
      distance % ir::accessed_type(other).size() != 0 || !ir::equal(own.base, start.base))
    return std::nullopt;
  return static_cast<int>(distance);
}

ir::Kernel gather_vector_accesses(ir::Kernel kernel, VectorsIn where) {
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    if (where == VectorsIn::kBuffers && starts_vector(stmt) &&
        ir::root_of(*ir::parts_of(stmt).address)->kind == ir::ExprKind::kArray)
      (stmt.is<ir::Load>() ? stmt.as<ir::Load>()->attributes : stmt.as<ir::Store>()->attributes)
          .alignment = ir::accessed_type(stmt).size();
    out.push_back(std::move(stmt));
  });
  VectorGatherer(kernel).rewrite(kernel.body);
  return kernel;
}

size_t vector_length(std::span<const ir::Stmt> statements) {
  const ir::Stmt& first = statements.front();
  if (!starts_vector(first)) return 1;
  const ir::Type type = ir::accessed_type(first);
  const size_t count = ir::wide_alignment(first) / type.size();
  if (type.size() < 4 || count > statements.size()) return 1;
  for (size_t i = 1; i < count; ++i) {
    if (place_in_vector(first, statements[i]) != static_cast<int>(i) * type.size() ||
        ir::accessed_type(statements[i]) != type || steers(statements[i - 1], first))
      return 1;
  }
  return count;
}

}  // namespace sarek::backends::source
