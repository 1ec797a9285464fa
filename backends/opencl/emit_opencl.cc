#include "backends/opencl/emit_opencl.h"

#include <algorithm>
#include <set>
#include <utility>

#include "backends/opencl/opencl_math.h"
#include "backends/source/align_barriers.h"
#include "backends/source/c_printer.h"
#include "backends/source/fences.h"
#include "backends/source/lowering.h"
#include "backends/source/vector_accesses.h"
#include "ir/analysis/requirements.h"
#include "ir/passes/passes.h"
#include "ir/passes/returned_threads.h"
#include "ir/passes/unroll.h"
#include "ir/rewrite.h"

namespace sarek::backends::opencl {
namespace {

using ir::AtomicOp;
using ir::Type;
using source::Function;
using source::Text;

constexpr Function kFunctions[] = {
    {"bits", "f32 f64", "as_$U"},
    {"from_bits", "f32 f64", "as_$T"},
    {"abs", "f32 f64", "fabs"},
    {"mul_high", "i32 u32 i64 u64", "mul_hi"},
    {"leading_zeros", "i32 u32 i64 u64", "clz"},
    // Storing a half needs no extension.
    {"from_f16", "f32", "$T @from_f16($f16 bits) { return vload_half(0, (const half*)&bits); }"},
    {"to_f16", "f32", R"(
$f16 @to_f16($T x) {
  $f16 bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
})"},
};

// Null where a loop must stand in. Of the 64-bit ones, only the base extension's are used.
const char* atomic_name(const ir::Atomic& atomic) {
  const Type type = atomic.value->type;
  const bool is_basic = type.is_integer();
  const bool is_extended = is_basic && type.size() == 4;
  switch (atomic.op) {
    case AtomicOp::kAdd: return is_basic ? "add" : nullptr;
    case AtomicOp::kSub: return is_basic ? "sub" : nullptr;
    case AtomicOp::kExchange: return type != ir::kF64 ? "xchg" : nullptr;
    case AtomicOp::kCompareExchange: return "cmpxchg";
    case AtomicOp::kMin: return is_extended ? "min" : nullptr;
    case AtomicOp::kMax: return is_extended ? "max" : nullptr;
    case AtomicOp::kAnd: return is_extended ? "and" : nullptr;
    case AtomicOp::kOr: return is_extended ? "or" : nullptr;
    case AtomicOp::kXor: return is_extended ? "xor" : nullptr;
    case AtomicOp::kIncrementWrap:
    case AtomicOp::kDecrementWrap:
    case AtomicOp::kClock:
    case AtomicOp::kAddHalves:
    case AtomicOp::kAddBfloats: break;
  }
  return nullptr;
}

ir::Kernel lower(ir::Kernel kernel, const Traits& traits) {
  kernel = source::tidy(ir::flatten_pointers(
      source::widen_atomics(source::split_misaligned_accesses(std::move(kernel)))));
  kernel = source::expand_atomics(
      source::without_private_atomics(std::move(kernel)),
      [](const ir::Atomic& atomic) { return atomic_name(atomic) != nullptr; });
  kernel = source::tidy(ir::keep_returned_threads(std::move(kernel)));
  // A processor's caches are coherent.
  if (!traits.is_processor) {
    kernel = source::bypass_caches_at_fences(std::move(kernel));
  } else if (traits.device_fence == DeviceFence::kNone || traits.is_llvmpipe) {
    kernel = source::back_fences_with_atomics(std::move(kernel));
  }
  if (traits.is_llvmpipe) kernel = source::without_fences_in_loops(std::move(kernel), false);
  return source::widen_operations(std::move(kernel));
}

bool computes_with_halves(const ir::ExprNode& node) {
  return node.kind == ir::ExprKind::kPacked && node.packed().is_float();
}

// So that every thread reaches the end of the function.
ir::Kernel without_returns(ir::Kernel kernel) {
  if (!ir::contains<ir::While>(kernel.body) || !ir::contains<ir::Return>(kernel.body))
    return kernel;
  const ir::Label end = ir::unused_label(kernel.body);
  ir::redirect_jumps(kernel.body, end, [](const ir::Exit* /*old*/, ir::Body& /*before*/) {});
  kernel.body = {{ir::Block{end, std::move(kernel.body)}}};
  return kernel;
}

// Once llvmpipe's one count of iterations has run out, every later loop ends after its first.
constexpr const char* kLoopCanary = R"(  uint canary = 1u;
  for (uint i = 0u; i < 2u + opaque_zero; ++i) canary = canary * 3u + i;
  if (canary != 10u) *loop_was_cut = 1u;
)";

class OpenClPrinter final : public source::CPrinter {
 public:
  OpenClPrinter(const CompileOptions& options, const Traits& traits)
      : CPrinter({.helper_prefix = "static inline ",
                  .hides_division = !traits.divides_exactly,
                  .hides_zeros = true,
                  .hides_constants = !traits.keeps_denormals || traits.is_llvmpipe,
                  .compares_with_bounds = traits.is_processor && traits.keeps_denormals,
                  .is_llvmpipe = traits.is_llvmpipe}),
        options_(options),
        traits_(traits) {}

  std::string print(std::span<const ir::Kernel* const> kernels) {
    std::set<std::string> pragmas = {
        absl::StrCat("#pragma OPENCL FP_CONTRACT ", options_.may_contract ? "ON" : "OFF", "\n")};
    std::string functions;
    source::EntryNames entries;
    for (const ir::Kernel* given : kernels) {
      if (ir::uses(*given, ir::Width::kFloat64))
        pragmas.insert("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
      if (ir::uses_64_bit_atomics(*given))
        pragmas.insert("#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n");
      row_ = source::row_of_subgroups(*given, options_.variant, traits_.subgroups);
      ir::Kernel lowered = source::lower_warps(
          source::align_barriers(legalise(*given), traits_.is_processor
                                                       ? source::BarrierRule::kSameTripCount
                                                       : source::BarrierRule::kSameIteration),
          options_.variant, traits_.subgroups);
      // PoCL puts its loop over threads inside a uniform loop, however short, and so spills all
      // values.
      if (traits_.is_processor && ir::contains<ir::While>(lowered) &&
          !ir::contains<ir::Barrier>(lowered))
        lowered =
            ir::clean_up(ir::unroll_short_loops(std::move(lowered)), ir::Folding::kIntegersOnly);
      if (traits_.is_processor && traits_.has_int64)
        lowered = source::version_interior(std::move(lowered));
      lowered = lower(std::move(lowered), traits_);
      if (options_.variant.facts.aligned_views)
        lowered = source::widen_operations(
            source::gather_vector_accesses(std::move(lowered), source::VectorsIn::kBuffers));
      if (options_.defects.cuts_loops) lowered = without_returns(std::move(lowered));
      if (ir::any_of<ir::ExprNode>(lowered, computes_with_halves))
        pragmas.insert("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
      begin_c(lowered, options_.variant.facts);
      const bool is_dynamic = std::ranges::any_of(given->arrays, &ir::Array::is_dynamic);
      absl::StrAppend(&functions, functions.empty() ? "" : "\n", heading(*given),
                      required_size(*given), kernel_function(entries.next(*given), is_dynamic));
    }
    return absl::StrCat(absl::StrJoin(pragmas, ""), "\n", helpers(), functions);
  }

 private:
  // llvmpipe gains nothing from it, and would fold the test for idle lanes.
  std::string required_size(const ir::Kernel& given) const {
    if (row_ != 0) return subgroup_attributes(traits_.subgroup_dialect, row_);
    const std::optional<ir::Extents> size =
        given.required_threads ? given.required_threads : options_.variant.group_size;
    if (!size || traits_.is_llvmpipe) return "";
    return absl::StrCat("__attribute__((reqd_work_group_size(", absl::StrJoin(*size, ", "),
                        ")))\n");
  }

  std::string kernel_function(const std::string& entry, bool has_dynamic_memory) {
    std::vector<std::string> parameters;
    std::string locals;
    for (ir::VarId id = 0; id < kernel().parameters.size(); ++id) {
      const std::string& name = variable_name(id);
      const Type type = kernel().variables[id].type;
      if (!type.is_pointer()) {
        // A bool cannot be an argument.
        parameters.push_back(absl::StrCat(type_name(type.is_bool() ? ir::kU8 : type), " ", name));
        continue;
      }
      // A sub-buffer would need a far stricter alignment than a view has.
      parameters.push_back(absl::StrCat("__global char* ", is_restrict(id) ? "restrict " : "", name,
                                        "_buffer, ", traits_.has_int64 ? "ulong " : "uint ", name,
                                        "_offset"));
      const std::string pointer = pointee_of(id) + "*";
      absl::StrAppend(&locals, "  ", pointer, " ", name, " = (", pointer, ")(", name, "_buffer + ",
                      name, "_offset);\n");
    }
    if (has_dynamic_memory)
      parameters.push_back(
          absl::StrCat("__local ", traits_.has_int64 ? "ulong" : "uint", "* dynamic_shared"));
    parameters.push_back(absl::StrCat("uint ", source::kOpaqueZero));

    for (ir::ArrayId id = 0; id < kernel().arrays.size(); ++id) {
      const ir::Array& array = kernel().arrays[id];
      if (array.is_dynamic()) {
        const std::string pointer = absl::StrCat("__local ", element_of(id), "*");
        absl::StrAppend(&locals, "  ", pointer, " ", array_name(id), " = (", pointer,
                        ")dynamic_shared;\n");
      } else if (traits_.has_libclc && traits_.has_int64 && array.element.size() < 8 &&
                 array_alignment(id) >= 8) {
        // rusticl aligns an array for its elements, whatever the attribute says.
        const std::string pointer = absl::StrCat(qualifier(array.space), element_of(id), "*");
        const std::string& name = array_name(id);
        absl::StrAppend(&locals, "  ", qualifier(array.space), "ulong ", name, "_words[",
                        (array.bytes() + 7) / 8, "];\n  ", pointer, " ", name, " = (", pointer, ")",
                        name, "_words;\n");
      } else {
        absl::StrAppend(&locals, "  ", qualifier(array.space), array_declarator(id), ";\n");
      }
    }
    // llvmpipe fills a row of threads up with idle lanes, which would keep its loops going.
    const bool loops_on_llvmpipe = traits_.is_llvmpipe && ir::contains<ir::While>(kernel().body);
    if (loops_on_llvmpipe) locals += "  if (get_local_id(0) >= get_local_size(0)) return;\n";
    if (traits_.is_llvmpipe) parameters.emplace_back("__global uint* loop_was_cut");
    return absl::StrCat("__kernel void ", entry, "(\n    ", absl::StrJoin(parameters, ",\n    "),
                        ") {\n", locals, body(),
                        loops_on_llvmpipe && options_.defects.cuts_loops ? kLoopCanary : "", "}\n");
  }

  std::string type_name(Type type) const override {
    if (type == ir::kF16) return "ushort";
    if (type.is_bool()) return "bool";
    if (type.is_float()) return type == ir::kF32 ? "float" : "double";
    // Without int64, only an index can still ask for it.
    if (type.size() == 8 && !traits_.has_int64) return type.is_signed() ? "ptrdiff_t" : "size_t";
    const int size = type.size();
    return absl::StrCat(type.is_signed() ? "" : "u", size == 1   ? "char"
                                                     : size == 2 ? "short"
                                                     : size == 4 ? "int"
                                                                 : "long");
  }

  std::string literal_suffix(Type type) const override {
    if (type.is_float()) return type == ir::kF32 ? "f" : "";
    return absl::StrCat(!type.is_signed() && type.size() >= 4 ? "u" : "",
                        type.size() == 8 ? "l" : "");
  }

  std::vector<std::span<const Function>> function_tables() const override {
    std::vector<std::span<const Function>> tables = math_functions(traits_);
    tables.emplace_back(kFunctions);
    for (const std::span<const Function> table : packed_functions(traits_)) tables.push_back(table);
    // libclc's emulation loses the sign of a zero.
    if (traits_.has_int64 &&
        (options_.defects.splits_fma || (traits_.has_libclc && !traits_.has_fma)))
      tables.insert(tables.begin(), source::integer_fma_functions());
    return tables;
  }

  std::string qualifier(ir::AddressSpace space) const override {
    if (space == ir::AddressSpace::kPrivate) return "";
    // __constant has limits of its own, which a fused kernel could exceed.
    return space == ir::AddressSpace::kShared ? "__local " : "__global ";
  }

  std::string vector_type(Type part, size_t count) override {
    return absl::StrCat(type_name(part), count);
  }

  Text position(ir::Position which, int axis, Type type) override {
    if (row_ != 0 && which == ir::Position::kLocalId && axis == 0)
      return cast(type, {spelling_of(traits_.subgroup_dialect).thread});
    // In the order of ir::Position.
    static constexpr const char* kNames[] = {"get_local_id", "get_group_id", "get_local_size",
                                             "get_num_groups", "get_global_id"};
    return cast(type, source::call(kNames[static_cast<int>(which)], {{absl::StrCat(axis)}}));
  }

  Text atomic(const ir::Stmt& stmt) override {
    const ir::Atomic& node = *stmt.as<ir::Atomic>();
    std::vector<Text> arguments = {address_for(stmt, node.value->type)};
    if (node.expected) arguments.push_back(expression(node.expected));
    arguments.push_back(atomic_operand(node.value));
    return source::call(
        absl::StrCat(node.value->type.size() == 8 ? "atom_" : "atomic_", atomic_name(node)),
        arguments);
  }

  Text warp(const ir::Warp& node) override {
    const source::SubgroupSpelling& spelling = spelling_of(traits_.subgroup_dialect);
    add_helper(spelling.helpers);
    return source::spell(spelling, node, [&](const ir::Expr& value) { return expression(value); });
  }

  std::string barrier(const ir::Barrier& stmt) override {
    return absl::StrCat("barrier(CLK_LOCAL_MEM_FENCE",
                        stmt.orders_global_memory ? " | CLK_GLOBAL_MEM_FENCE" : "", ");");
  }

  std::string fence(const ir::Fence& stmt) override {
    switch (stmt.scope <= ir::Scope::kGroup ? DeviceFence::kNone : traits_.device_fence) {
      case DeviceFence::kOpenCl2:
      case DeviceFence::kOpenCl3:
        return "atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, "
               "memory_order_seq_cst, memory_scope_device);";
      case DeviceFence::kPtx: return R"(__asm__ volatile("membar.gl;" ::: "memory");)";
      case DeviceFence::kNone: break;
    }
    return "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";
  }

  const CompileOptions& options_;
  const Traits traits_;
  uint32_t row_ = 0;  // Of the kernel at hand. See source::row_of_subgroups().
};

}  // namespace

std::string emit(std::span<const ir::Kernel* const> kernels, const CompileOptions& options,
                 const Traits& traits) {
  return OpenClPrinter(options, traits).print(kernels);
}

}  // namespace sarek::backends::opencl
