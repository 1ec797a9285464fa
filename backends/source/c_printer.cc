#include "backends/source/c_printer.h"

#include <algorithm>
#include <set>

#include "backends/source/restrict.h"
#include "ir/analysis/accesses.h"
#include "ir/analysis/provenance.h"
#include "ir/fold.h"

namespace sarek::backends::source {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Type;

// The offsets of an address, from its root outwards.
std::vector<const ir::ExprNode*> steps_of(const Expr& address) {
  if (&ir::root_of(address) == &address) return {};
  std::vector<const ir::ExprNode*> steps = steps_of(address->operands[0]);
  if (address->kind == ExprKind::kOffset) steps.push_back(address.get());
  return steps;
}

}  // namespace

// Memory has no types in the IR, and two parameters may be one buffer. C would assume that accesses
// of different types are apart, unless one is of bytes or they differ only in sign.
void CPrinter::begin_c(const ir::Kernel& kernel, LaunchFacts facts, bool tells_alignment) {
  begin(kernel, facts);
  tells_alignment_ = tells_alignment;
  is_written_.assign(kernel.parameters.size(), false);
  for (const ir::Access& access : ir::accesses_of(kernel)) {
    if (access.writes) is_written_[access.parameter] = true;
  }
  is_restrict_ = find_restricted(kernel, facts.apart_views);
  const ir::ProvenanceAnalysis provenance(kernel);
  absl::flat_hash_map<int64_t, std::set<std::pair<int, bool>>> types_by_object;
  // Their fragments are moved by the word.
  mixes_types_ = ir::contains<ir::MatrixMultiply>(kernel.body);
  array_alignments_.assign(kernel.arrays.size(), mixes_types_ ? 32 : 1);
  ir::for_each<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    const Expr* address = ir::parts_of(stmt).address;
    if (address == nullptr) return;
    const Type type = ir::accessed_type(stmt);
    const ir::Provenance origin = provenance.of(*address);
    for (ir::ArrayId id = 0; id < kernel.arrays.size(); ++id) {
      const auto is_it = [&](ir::Base base) { return base.is_array && base.id == id; };
      if (!origin.may_be_unknown && std::ranges::none_of(origin.bases, is_it)) continue;
      array_alignments_[id] =
          std::max({array_alignments_[id], tells_alignment ? ir::wide_alignment(stmt) : 1,
                    type.size() > kernel.arrays[id].element.size() ? 8U : 1U});
    }
    if (type.size() == 1) return;
    mixes_types_ |= origin.may_be_unknown;
    for (const ir::Base base : origin.bases) {
      const ir::Array* array = base.is_array ? &kernel.arrays[base.id] : nullptr;
      auto& types = types_by_object[array == nullptr      ? -1
                                    : array->is_dynamic() ? -2
                                                          : int64_t{base.id}];
      types.emplace(type.size(), type.is_float() && type != ir::kF16);
      mixes_types_ |= types.size() > 1;
    }
  });
}

std::string CPrinter::stored_type(Type type) {
  if (!mixes_types_ || type.size() == 1) return type_name(type);
  std::string name = absl::StrCat("any_", ir::name_of(type));
  add_helper(absl::StrCat("typedef ", type_name(type), " __attribute__((may_alias)) ", name, ";"));
  return name;
}

std::optional<Type> CPrinter::element_type(const Expr& root) const {
  if (root->kind == ExprKind::kArray) return kernel().arrays[root->array()].element;
  if (root->kind != ExprKind::kVariable || !kernel().is_parameter(root->variable()))
    return std::nullopt;
  return kernel().parameters[root->variable()].pointee.value_or(ir::kU8);
}

std::string CPrinter::pointee_of(ir::VarId parameter) {
  return absl::StrCat(qualifier(ir::AddressSpace::kGlobal), is_written_[parameter] ? "" : "const ",
                      stored_type(kernel().parameters[parameter].pointee.value_or(ir::kU8)));
}

std::string CPrinter::element_of(ir::ArrayId array) {
  return stored_type(kernel().arrays[array].element);
}

std::string CPrinter::array_declarator(ir::ArrayId array, uint32_t least) {
  const uint32_t alignment = std::max(array_alignments_[array], least);
  return absl::StrCat(
      element_of(array), " ", array_name(array), "[", kernel().arrays[array].count, "]",
      alignment > 1 ? absl::StrCat(" __attribute__((aligned(", alignment, ")))") : "");
}

Text CPrinter::root_name(const Expr& root) {
  return {root->kind == ExprKind::kArray ? array_name(root->array())
                                         : variable_name(root->variable())};
}

// The IR widens an index before it scales it.
Text CPrinter::scaled(const Expr& index, int64_t factor) {
  if (factor == 1) return expression(index);
  const auto [low, high] = range_of(index);
  const bool is_small = factor <= ir::kI32.max() && std::max(-low, high) * factor <= ir::kI32.max();
  const Text value = expression(index);
  return infix(is_small || index->type.size() == 8 ? value : cast(ir::kI64, value), "*",
               {absl::StrCat(factor)}, Binds::kProduct);
}

// As a pointer to char.
Text CPrinter::pointer(const Expr& expr) {
  const ir::Operands& operands = expr->operands;
  if (expr->kind == ExprKind::kConvert) return pointer(operands[0]);
  if (expr->kind == ExprKind::kOffset)
    return infix(pointer(operands[0]), "+", scaled(operands[1], expr->scale()), Binds::kSum);
  if (expr->kind == ExprKind::kSelect)
    return choice(expression(operands[0]), pointer(operands[1]), pointer(operands[2]));
  if (expr->kind == ExprKind::kBitcast)
    return prefix(absl::StrCat("(", qualifier(expr->type.space), "char*)"),
                  expression(operands[0]));
  if (!expr->is_constant() && !element_type(expr)) return root_name(expr);
  return prefix(absl::StrCat("(", qualifier(expr->type.space), "char*)"),
                expr->is_constant() ? Text{"0"} : root_name(expr));
}

Text CPrinter::place(const ir::Stmt& stmt) {
  const Expr& address = *ir::parts_of(stmt).address;
  const Expr& root = ir::root_of(address);
  const Type type = ir::accessed_type(stmt);
  const std::string typed =
      absl::StrCat("(", qualifier(root->type.space), ir::is_volatile(stmt) ? "volatile " : "",
                   stored_type(type), "*)");
  const std::vector<const ir::ExprNode*> steps = steps_of(address);
  if (!element_type(root) || !std::ranges::all_of(steps, [&](const ir::ExprNode* step) {
        return step->scale() % type.size() == 0;
      })) {
    return prefix("*", prefix(typed, pointer(address)));
  }
  Text base = root_name(root);
  if (element_type(root) != type || ir::is_volatile(stmt)) base = prefix(typed, base);
  Text index{"0"};
  for (const ir::ExprNode* step : steps) {
    if (step != steps.front()) base = infix(base, "+", index, Binds::kSum);
    index = scaled(step->operands[1], step->scale() / type.size());
  }
  return {absl::StrCat(base.within(Binds::kAtom), "[", index.code, "]")};
}

Text CPrinter::aligned_place(const ir::Stmt& stmt) {
  const uint32_t alignment = tells_alignment_ ? ir::wide_alignment(stmt) : 1;
  if (alignment == 1 ||
      ir::root_of(*ir::parts_of(stmt).address)->type.space == ir::AddressSpace::kPrivate)
    return place(stmt);
  return prefix("*", prefix(absl::StrCat("(", stored_type(ir::accessed_type(stmt)), "*)"),
                            call("__builtin_assume_aligned",
                                 {prefix("&", place(stmt)), {absl::StrCat(alignment)}})));
}

std::optional<ir::VarId> CPrinter::parameter_behind(const ir::Stmt& access) const {
  const Expr& root = ir::root_of(*ir::parts_of(access).address);
  if (root->kind != ExprKind::kVariable || !kernel().is_parameter(root->variable()))
    return std::nullopt;
  return root->variable();
}

Text CPrinter::load_from(const ir::Stmt& load, const Text& place) {
  const std::string function = ir::is_volatile(load) ? "" : hinted_function(load);
  return function.empty() ? place : call(function, {prefix("&", place)});
}

std::string CPrinter::store_to(const ir::Stmt& store, const Text& place, const Text& value) {
  const std::string function = ir::is_volatile(store) ? "" : hinted_function(store);
  return function.empty() ? absl::StrCat(place.code, " = ", value.code, ";")
                          : call(function, {prefix("&", place), value}).code + ";";
}

std::string CPrinter::store(const ir::Stmt& stmt) {
  const Text target = aligned_place(stmt);
  return store_to(stmt, target, expression(stmt.as<ir::Store>()->value));
}

Text CPrinter::vector_place(const ir::Stmt& first, size_t count) {
  const std::string space = qualifier(ir::root_of(*ir::parts_of(first).address)->type.space);
  const std::string type = vector_type(ir::accessed_type(first), count);
  return prefix("*", prefix(absl::StrCat("(", space, type, "*)"), prefix("&", place(first))));
}

Text CPrinter::load_vector(const ir::Stmt& first, size_t count) {
  return load_from(first, vector_place(first, count));
}

std::string CPrinter::store_vector(const ir::Stmt& first, size_t count, const Text& value) {
  return store_to(first, vector_place(first, count), value);
}

std::string CPrinter::unroll_hint(uint32_t factor) const {
  return factor == ir::While::kUnrollFully ? "#pragma unroll"
                                           : absl::StrCat("#pragma unroll ", factor);
}

Text CPrinter::address_for(const ir::Stmt& atomic, Type type) {
  const Expr& root = ir::root_of(*ir::parts_of(atomic).address);
  Text address = prefix("&", place(atomic));
  if (type == ir::accessed_type(atomic) && !mixes_types_) return address;
  return prefix(absl::StrCat("(", qualifier(root->type.space), type_name(type), "*)"), address);
}

}  // namespace sarek::backends::source
