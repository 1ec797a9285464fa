#include "backends/vulkan/emit_glsl.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "backends/source/align_barriers.h"
#include "backends/source/fences.h"
#include "backends/source/lowering.h"
#include "backends/source/vector_accesses.h"
#include "backends/vulkan/array_cells.h"
#include "backends/vulkan/coherence.h"
#include "backends/vulkan/glsl_functions.h"
#include "backends/vulkan/glsl_subgroups.h"
#include "backends/vulkan/shader_interface.h"
#include "ir/analysis/requirements.h"
#include "ir/passes/passes.h"
#include "ir/passes/returned_threads.h"
#include "ir/passes/warps.h"

namespace sarek::backends::vulkan {
namespace {

using ir::AtomicOp;
using ir::Expr;
using ir::Stmt;
using ir::Type;
using source::Binds;
using source::Text;

// The driver's count of iterations is one for all loops of a shader, and once it has run out, every
// later loop ends after its first. So one more loop at the end tells whether any was cut.
constexpr const char* kGuardedMain = R"(
layout(buffer_reference) buffer Fault { uint is_set; };

void main() {
  run();
  uint canary = 1u;
  for (uint i = 0u; i < 2u + opaque_zero; ++i) canary = canary * 3u + i;
  if (canary != 10u) Fault(fault_address).is_set = 1u;
}
)";

// llvmpipe fills its last vector of threads up with idle lanes, whose loads give 0. It goes round a
// loop while any lane would, and then that vector meets more barriers than the others, or never
// ends.
constexpr const char* kDropIdleLanes = R"(  if (group_size.x % gl_SubgroupSize != 0u) {
    if ((subgroupBallot(true).x >> gl_SubgroupInvocationID & 1u) == 0u) return;
  }
)";

// Null where a loop must stand in.
const char* atomic_name(const ir::Atomic& atomic) {
  if (atomic.value->type.is_float()) return nullptr;
  switch (atomic.op) {
    case AtomicOp::kAdd: return "atomicAdd";
    case AtomicOp::kMin: return "atomicMin";
    case AtomicOp::kMax: return "atomicMax";
    case AtomicOp::kAnd: return "atomicAnd";
    case AtomicOp::kOr: return "atomicOr";
    case AtomicOp::kXor: return "atomicXor";
    case AtomicOp::kExchange: return "atomicExchange";
    case AtomicOp::kCompareExchange: return "atomicCompSwap";
    case AtomicOp::kSub:
    case AtomicOp::kIncrementWrap:
    case AtomicOp::kDecrementWrap:
    case AtomicOp::kClock:
    case AtomicOp::kAddHalves:
    case AtomicOp::kAddBfloats: break;
  }
  return nullptr;
}

absl::StatusOr<ir::Kernel> lower(ir::Kernel kernel, const Variant& variant, const Traits& traits) {
  const ir::Products products = traits.tiles.empty() ? ir::Products::kExpand : ir::Products::kKeep;
  kernel = source::align_barriers(std::move(kernel), traits.is_llvmpipe
                                                         ? source::BarrierRule::kSameTripCount
                                                         : source::BarrierRule::kSameIteration);
  kernel =
      source::tidy(ir::flatten_pointers(source::widen_atomics(source::split_misaligned_accesses(
          source::lower_warps(std::move(kernel), variant, traits.subgroups, products)))));
  kernel = source::expand_atomics(
      source::without_private_atomics(std::move(kernel)),
      [](const ir::Atomic& atomic) { return atomic_name(atomic) != nullptr; });
  absl::StatusOr<ir::Kernel> typed = make_array_cells(ir::keep_returned_threads(std::move(kernel)));
  if (!typed.ok()) return typed;
  if (traits.is_llvmpipe)
    typed =
        source::without_fences_in_loops(source::back_fences_with_atomics(*std::move(typed)), true);
  if (variant.facts.aligned_views)
    typed = source::gather_vector_accesses(*std::move(typed), source::VectorsIn::kBuffers);
  return source::widen_operations(source::flatten_exits(*std::move(typed)));
}

bool is_known_to_miss(const Expr& address, const ir::Array& array) {
  ir::Wide byte = 0;
  for (const ir::ExprNode* step = address.get(); step->kind == ir::ExprKind::kOffset;
       step = step->operands[0].get()) {
    const Expr& index = step->operands[1];
    if (!index->is_constant()) return false;
    byte += ir::to_integer(index->type, index->bits()) * step->scale();
  }
  return byte < 0 || (!array.is_dynamic() && byte >= array.bytes());
}

// Each array may be padded to the alignment of the widest element.
uint64_t count_shared_bytes(const ir::Kernel& kernel) {
  uint64_t unit = 4;
  for (const ir::Array& array : kernel.arrays) {
    if (array.space == ir::AddressSpace::kShared && array.element.size() == 8) unit = 8;
  }
  uint64_t bytes = 0;
  for (const ir::Array& array : kernel.arrays) {
    if (array.space == ir::AddressSpace::kShared) bytes += (array.bytes() + unit - 1) / unit * unit;
  }
  return bytes;
}

// GLSL has no volatile arrays. A private one has no observer, and a memory barrier keeps a compiler
// from moving or merging the accesses to a shared one.
bool is_volatile_in_shared_memory(const Stmt& stmt) {
  return ir::is_volatile(stmt) &&
         ir::root_of(*ir::parts_of(stmt).address)->type.space == ir::AddressSpace::kShared;
}

class GlslPrinter final : public source::Printer {
 public:
  GlslPrinter(const CompileOptions& options, const Traits& traits)
      : Printer({.is_glsl = true,
                 .hides_division = true,
                 .hides_zeros = true,
                 .hides_constants = !traits.keeps_denormals || traits.is_llvmpipe,
                 .is_llvmpipe = traits.is_llvmpipe}),
        options_(options),
        traits_(traits) {}

  using Printer::legalise;

  std::string print(const ir::Kernel& given, const ir::Kernel& lowered) {
    begin(lowered, options_.variant.facts);
    on_subgroups_ = source::row_of_subgroups(given, options_.variant, traits_.subgroups) != 0;
    coherence_.emplace(lowered, options_.variant.facts);
    // glslang makes invalid code of && and || between specialisation constants.
    std::string locals = "  uvec3 group_size = gl_WorkGroupSize;\n";
    if (drops_idle_lanes()) locals += kDropIdleLanes;
    const std::string interface = declare_interface(locals);
    const std::string shared = declare_arrays(locals);
    const std::string statements = body();
    return absl::StrCat("#version 450\n", heading(given), extensions(), "\n", interface, shared,
                        "\n", helpers(), "void ", kBodyFunction, "() {\n", locals, statements,
                        "}\n",
                        options_.defects.cuts_loops ? kGuardedMain : "\nvoid main() { run(); }\n");
  }

 private:
  bool drops_idle_lanes() const {
    return traits_.is_llvmpipe && !on_subgroups_ && ir::contains<ir::While>(kernel().body);
  }

  std::string extensions() const {
    std::string text = ir::contains<ir::MatrixMultiply>(kernel().body) ? kTileDirectives : "";
    if (drops_idle_lanes()) text += "#extension GL_KHR_shader_subgroup_ballot : require\n";
    const auto require = [&](const char* name, bool is_needed) {
      if (is_needed) absl::StrAppend(&text, "#extension GL_EXT_", name, " : require\n");
    };
    require("buffer_reference", true);
    require("shader_explicit_arithmetic_types_int64", true);  // For addresses.
    require("shader_8bit_storage", ir::accesses_buffers_by(kernel(), 1));
    require("shader_16bit_storage", ir::accesses_buffers_by(kernel(), 2));
    const auto has_packed = [&](bool is_float) {
      return ir::any_of<ir::ExprNode>(kernel(), [&](const ir::ExprNode& node) {
        return node.kind == ir::ExprKind::kPacked && node.packed().is_float() == is_float;
      });
    };
    require("shader_explicit_arithmetic_types_float16", has_packed(true));
    require("spirv_intrinsics", has_packed(false));
    require("shader_atomic_int64", ir::uses_64_bit_atomics(kernel()));
    require("control_flow_attributes", ir::any_of<Stmt>(kernel(), [&](const Stmt& stmt) {
              return stmt.is<ir::While>() && !unroll_hint(stmt.as<ir::While>()->unroll).empty();
            }));
    return on_subgroups_ ? text + subgroup_directives(traits_.reconvergence) : text;
  }

  std::string declare_interface(std::string& locals) const {
    const bool is_pushed = ArgumentLayout(kernel()).is_pushed();
    std::string members;
    for (ir::VarId id = 0; id < kernel().parameters.size(); ++id) {
      const Type type = kernel().variables[id].type;
      const std::string& name = variable_name(id);
      const std::string member = type.is_bool() ? name + "_bit" : name;
      absl::StrAppend(&members, "  ", type_name(type.is_bool() ? ir::kU32 : type), " ", member,
                      ";\n");
      if (is_pushed && !type.is_bool()) continue;
      absl::StrAppend(&locals, "  ", type_name(type), " ", name, " = ",
                      is_pushed ? "" : "arguments.", member, type.is_bool() ? " != 0u;\n" : ";\n");
    }
    return absl::StrCat(
        "layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;\n\n",
        is_pushed ? ""
                  : absl::StrCat("layout(buffer_reference, buffer_reference_align = 8) readonly "
                                 "buffer Arguments {\n",
                                 members, "};\n\n"),
        "layout(push_constant) uniform Launch {\n  uvec3 first_group;\n  uint ",
        source::kOpaqueZero, ";\n  uvec3 group_count;\n  uint64_t fault_address;\n",
        is_pushed ? members : "  Arguments arguments;\n", "};\n");
  }

  std::string declare_arrays(std::string& locals) const {
    std::string shared;
    for (ir::ArrayId id = 0; id < kernel().arrays.size(); ++id) {
      const ir::Array& array = kernel().arrays[id];
      std::string count = absl::StrCat(array.count);
      if (array.is_dynamic()) {
        absl::StrAppend(&shared, "layout(constant_id = ", kSharedBytesConstant,
                        ") const uint dynamic_bytes = 8;\n");
        count = absl::StrCat("dynamic_bytes / ", array.element.size());
      }
      const std::string declaration =
          absl::StrCat(type_name(array.element), " ", array_name(id), "[", count, "];\n");
      if (array.space == ir::AddressSpace::kShared) {
        absl::StrAppend(&shared, "shared ", declaration);
      } else {
        absl::StrAppend(&locals, "  ", declaration);
      }
    }
    return shared;
  }

  // A narrow number is held in 32 bits.
  std::string type_name(Type type) const override {
    if (type.is_bool()) return "bool";
    if (type.is_float() && type != ir::kF16) return type == ir::kF32 ? "float" : "double";
    return absl::StrCat(type.is_signed() ? "int" : "uint", type.size() == 8 ? "64_t" : "");
  }

  std::string declaration_of(Type type) const override {
    const bool is_precise = !options_.may_contract && type.is_float() && type != ir::kF16;
    return absl::StrCat(is_precise ? "precise " : "", type_name(type));
  }

  std::string stored_type(Type type) const {
    if (type.size() >= 4) return type_name(type);
    return absl::StrCat(type.is_signed() ? "int" : "uint", type.bits(), "_t");
  }

  std::string literal_suffix(Type type) const override {
    if (type.is_float()) return type == ir::kF64 ? "lf" : "";
    return absl::StrCat(type.is_signed() ? "" : "u", type.size() == 8 ? "l" : "");
  }

  std::vector<std::span<const source::Function>> function_tables() const override {
    std::vector<std::span<const source::Function>> tables;
    if (options_.defects.splits_fma)
      tables.push_back(traits_.has_float64 ? exact_fma_functions()
                                           : source::integer_fma_functions());
    if (traits_.has_exact_halves) tables.push_back(half_functions());
    if (traits_.has_dot_product) tables.push_back(dot_product_functions());
    tables.insert(tables.end(), {glsl_functions(), glsl_math_functions()});
    return tables;
  }

  std::string expand_more(std::string text, Type type) const override {
    return expand_glsl(std::move(text), type);
  }

  Text position(ir::Position which, int axis, Type type) override {
    const auto along = [&](const char* name) {
      return Text{absl::StrCat(name, ".", std::string(1, "xyz"[axis]))};
    };
    const auto as = [&](Type wanted, const Text& value) {
      return wanted == ir::kU32 ? value : cast(wanted, value);
    };
    const Text group = infix(along("first_group"), "+", along("gl_WorkGroupID"), Binds::kSum);
    switch (which) {
      case ir::Position::kLocalId:
        return as(type, on_subgroups_ && axis == 0 ? Text{kGlslSubgroups.thread}
                                                   : along("gl_LocalInvocationID"));
      case ir::Position::kGroupId: return as(type, group);
      case ir::Position::kGroupSize: return as(type, along("group_size"));
      case ir::Position::kGroupCount: return as(type, along("group_count"));
      case ir::Position::kGlobalId: break;
    }
    const Type bits = ir::integer_type(type.size(), false);
    const Text id =
        infix(infix(as(bits, group), "*", as(bits, along("group_size")), Binds::kProduct), "+",
              as(bits, along("gl_LocalInvocationID")), Binds::kSum);
    return type == bits ? id : cast(type, id);
  }

  // A parameter or a number, or its offsets.
  Text pointer(const Expr& expr) override {
    if (expr->kind == ir::ExprKind::kBitcast) return expression(expr->operands[0]);
    if (expr->is_constant()) return integer(ir::kU64, 0);
    if (expr->kind != ir::ExprKind::kOffset) return {variable_name(expr->variable())};
    Text distance = cast(ir::kU64, expression(expr->operands[1]));
    if (expr->operands[1]->type.is_signed() && expr->operands[1]->type.size() < 8)
      distance = cast(ir::kU64, cast(ir::kI64, expression(expr->operands[1])));
    if (expr->scale() != 1)
      distance = infix(distance, "*", integer(ir::kU64, expr->scale()), Binds::kProduct);
    return infix(pointer(expr->operands[0]), "+", distance, Binds::kSum);
  }

  // An array is small, so 32 bits suffice.
  Text element_index(const Expr& address, int size) {
    const auto divides = [&](const ir::ExprNode* step) { return step->scale() % size == 0; };
    std::vector<const ir::ExprNode*> steps;
    for (const ir::ExprNode* node = address.get(); node->kind == ir::ExprKind::kOffset;
         node = node->operands[0].get())
      steps.insert(steps.begin(), node);
    const int unit = std::ranges::all_of(steps, divides) ? size : 1;
    Text sum{"0"};
    for (const ir::ExprNode* step : steps) {
      Text term = expression(step->operands[1]);
      if (step->operands[1]->type != ir::kI32) term = cast(ir::kI32, term);
      if (step->scale() != unit)
        term = infix(term, "*", integer(ir::kI32, ir::wrap(ir::kI32, step->scale() / unit)),
                     Binds::kProduct);
      sum = step == steps.front() ? term : infix(sum, "+", term, Binds::kSum);
    }
    return unit == size ? sum : infix(sum, "/", {absl::StrCat(size)}, Binds::kProduct);
  }

  // Of so many neighbours, which only a buffer can have.
  Text place(const Stmt& stmt, size_t count = 1) {
    const Expr& address = *ir::parts_of(stmt).address;
    const Type type = ir::accessed_type(stmt);
    if (!is_in_buffer(stmt)) {
      const ir::ArrayId array = ir::root_of(address)->array();
      // glslang refuses a constant index that is out of range, even where it is never reached.
      const bool is_refused = is_known_to_miss(address, kernel().arrays[array]);
      return {absl::StrCat(
          array_name(array), "[",
          is_refused ? source::kOpaqueZero : element_index(address, type.size()).code, "]")};
    }
    const bool is_volatile = ir::is_volatile(stmt);
    const bool is_coherent = coherence_->is_needed_by(stmt);
    const std::string name = absl::StrCat(is_volatile   ? "Volatile"
                                          : is_coherent ? "Coherent"
                                                        : "",
                                          absl::AsciiStrToUpper(ir::name_of(type)),
                                          count > 1 ? absl::StrCat("x", count) : "");
    add_helper(absl::StrCat(
        "layout(buffer_reference, buffer_reference_align = ", count * type.size(), ") ",
        is_volatile   ? "volatile "
        : is_coherent ? "coherent "
                      : "",
        "buffer ", name, " { ", count > 1 ? vector_type(type, count) : stored_type(type),
        " value; };"));
    const char* varying = traits_.loads_without_lanes && stmt.is<ir::Load>()
                              ? " + uint64_t(gl_LocalInvocationIndex & opaque_zero)"
                              : "";
    return {absl::StrCat(name, "(", pointer(address).code, varying, ").value")};
  }

  Text load(const Stmt& stmt) override {
    const Type type = ir::accessed_type(stmt);
    if (is_volatile_in_shared_memory(stmt))
      return {absl::StrCat("(memoryBarrierShared(), ", place(stmt).code, ")")};
    return is_in_buffer(stmt) && type.size() < 4 ? source::call(type_name(type), {place(stmt)})
                                                 : place(stmt);
  }

  std::string store(const Stmt& stmt) override {
    const Type type = ir::accessed_type(stmt);
    const std::string target = place(stmt).code;
    Text value = expression(stmt.as<ir::Store>()->value);
    if (is_in_buffer(stmt) && type.size() < 4) value = source::call(stored_type(type), {value});
    return absl::StrCat(target, " = ", value.code, ";",
                        is_volatile_in_shared_memory(stmt) ? " memoryBarrierShared();" : "");
  }

  std::string vector_type(Type part, size_t count) override {
    const char* kind = part.is_float()    ? (part == ir::kF32 ? "" : "d")
                       : part.is_signed() ? "i"
                                          : "u";
    return absl::StrCat(kind, part.is_integer() && part.size() == 8 ? "64" : "", "vec", count);
  }
  Text load_vector(const Stmt& first, size_t count) override { return place(first, count); }
  std::string store_vector(const Stmt& first, size_t count, const Text& value) override {
    return absl::StrCat(place(first, count).code, " = ", value.code, ";");
  }

  Text atomic(const Stmt& stmt) override {
    const ir::Atomic& node = *stmt.as<ir::Atomic>();
    std::vector<Text> arguments = {place(stmt)};
    if (node.expected) arguments.push_back(expression(node.expected));
    arguments.push_back(atomic_operand(node.value));
    return source::call(atomic_name(node), arguments);
  }

  Text matrix(const Stmt& stmt) override {
    const auto& product = *stmt.as<ir::MatrixMultiply>();
    const TileFunction helper =
        tile_function(product.configuration, *tile_for(product.configuration, traits_.tiles),
                      array_name(product.fragments[0]->array()));
    add_helper(helper.text);
    return {helper.name + "()"};
  }

  Text warp(const ir::Warp& node) override {
    return source::spell(kGlslSubgroups, node,
                         [&](const Expr& value) { return expression(value); });
  }

  std::string barrier(const ir::Barrier& stmt) override {
    return stmt.orders_global_memory && coherence_->is_needed() ? "groupMemoryBarrier(); barrier();"
                                                                : "barrier();";
  }

  std::string fence(const ir::Fence& stmt) override {
    return stmt.scope > ir::Scope::kGroup ? "memoryBarrier();" : "groupMemoryBarrier();";
  }

  std::string unroll_hint(uint32_t factor) const override {
    return factor == ir::While::kUnrollFully ? "[[unroll]]" : factor == 1 ? "[[dont_unroll]]" : "";
  }

  const CompileOptions& options_;
  const Traits traits_;
  std::optional<Coherence> coherence_;
  bool on_subgroups_ = false;
};

}  // namespace

absl::StatusOr<Shader> emit_shader(const ir::Kernel& kernel, const CompileOptions& options,
                                   const Traits& traits) {
  GlslPrinter printer(options, traits);
  const absl::StatusOr<ir::Kernel> lowered =
      lower(printer.legalise(kernel), options.variant, traits);
  if (!lowered.ok()) return lowered.status();
  return Shader{printer.print(kernel, *lowered), count_shared_bytes(*lowered)};
}

absl::StatusOr<std::string> emit(const ir::Kernel& kernel, const CompileOptions& options) {
  absl::StatusOr<Shader> shader = emit_shader(kernel, options, {});
  if (!shader.ok()) return shader.status();
  return std::move(shader->text);
}

}  // namespace sarek::backends::vulkan
