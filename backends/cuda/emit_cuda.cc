#include "backends/cuda/emit_cuda.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "backends/cuda/wmma.h"
#include "backends/source/c_printer.h"
#include "backends/source/lowering.h"
#include "ir/analysis/requirements.h"
#include "ir/passes/warps.h"
#include "ir/ptx.h"
#include "ir/rewrite.h"

namespace sarek::backends::cuda {
namespace {

using ir::AtomicOp;
using ir::Type;
using source::Function;
using source::Text;

constexpr Function kShared[] = {
    {"bits", "f32", "__float_as_uint"},
    {"bits", "f64", "($U)__double_as_longlong"},
    {"from_bits", "f32", "__uint_as_float"},
    {"from_bits", "f64", "__longlong_as_double"},
    {"abs", "f32 f64", "fabs$[f|]"},
    {"mul_high", "i32 i64", "__mul$[|64]hi"},
    {"mul_high", "u32 u64", "__umul$[|64]hi"},
    {"popcount", "i32 u32 i64 u64", "($T)__popc$[|ll]"},
    {"leading_zeros", "i32 u32 i64 u64", "($T)__clz$[|ll]"},
    {"fast_exp", "f32", "__expf"},
    {"fast_exp10", "f32", "__exp10f"},
    {"fast_log", "f32", "__logf"},
    {"fast_log2", "f32", "__log2f"},
    {"fast_log10", "f32", "__log10f"},
    {"fast_sin", "f32", "__sinf"},
    {"fast_cos", "f32", "__cosf"},
    {"fast_tan", "f32", "__tanf"},
    {"fast_pow", "f32", "__powf"},
};

// PTX defines these as the IR does, which C++ does not.
constexpr Function kCudaOnly[] = {
    {"opaque", "f32 f64", R"(
$T @opaque($T x) {
  asm("" : "+$[f|d]"(x));
  return x;
})"},
    {"min", "f32 f64", R"(
$T @min($T a, $T b) {
  asm("min.$[f32|f64] %0, %1, %2;" : "=$[f|d]"(a) : "$[f|d]"(a), "$[f|d]"(b));
  return a;
})"},
    {"max", "f32 f64", R"(
$T @max($T a, $T b) {
  asm("max.$[f32|f64] %0, %1, %2;" : "=$[f|d]"(a) : "$[f|d]"(a), "$[f|d]"(b));
  return a;
})"},
    {"to_i32", "f32", "__float2int_rz"},
    {"to_u32", "f32", "__float2uint_rz"},
    {"from_f16", "f32", R"(
$T @from_f16($f16 bits) {
  $T x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
})"},
    {"to_f16", "f32", R"(
$f16 @to_f16($T x) {
  $f16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
})"},
};

constexpr Function kHipOnly[] = {
    {"opaque", "f32 f64", R"(
$T @opaque($T x) {
  asm("" : "+v"(x));
  return x;
})"},
    // A wavefront runs in lockstep, and is one warp or two.
    {"shuffle", "u32",
     "$T @shuffle($T, $T value, $T lane, $T) { return __shfl(value, lane, 32); }"},
    {"ballot", "u32",
     "$T @ballot($T mask, bool vote) { return mask & __ballot(vote) >> (__lane_id() & 32); }"},
    {"active", "u32", "$T @active() { return @ballot(~0u, true); }"},
    {"sync", "u32", R"(
void @sync($T) {
  __threadfence_block();
  __builtin_amdgcn_wave_barrier();
  __threadfence_block();
})"},
    // Older headers compare 64-bit numbers as ints.
    {"min", "i32 u32 i64 u64", "$T @min($T a, $T b) { return b < a ? b : a; }"},
    {"max", "i32 u32 i64 u64", "$T @max($T a, $T b) { return a < b ? b : a; }"},
    {"from_f16", "f32", "$T @from_f16($f16 bits) { return __builtin_bit_cast(_Float16, bits); }"},
    {"to_f16", "f32", R"(
// Merged with the operation before it, as v_fma_mixlo_f16, this would round once and lose -0.
$f16 @to_f16($T x) { return __builtin_bit_cast($f16, (_Float16)@opaque(x)); })"},
};

// Null where a loop must stand in.
const char* atomic_name(const ir::Atomic& atomic, Flavour flavour) {
  const Type type = atomic.value->type;
  const bool can_compare = type != ir::kI64 || flavour == Flavour::kCuda;
  const bool can_wrap = atomic.scope != ir::Scope::kSystem || flavour == Flavour::kCuda;
  switch (atomic.op) {
    case AtomicOp::kAdd: return "atomicAdd";
    case AtomicOp::kSub: return type.size() == 4 ? "atomicSub" : nullptr;
    case AtomicOp::kMin: return can_compare ? "atomicMin" : nullptr;
    case AtomicOp::kMax: return can_compare ? "atomicMax" : nullptr;
    case AtomicOp::kAnd: return "atomicAnd";
    case AtomicOp::kOr: return "atomicOr";
    case AtomicOp::kXor: return "atomicXor";
    case AtomicOp::kExchange: return type != ir::kF64 ? "atomicExch" : nullptr;
    case AtomicOp::kCompareExchange: return "atomicCAS";
    case AtomicOp::kIncrementWrap: return can_wrap ? "atomicInc" : nullptr;
    case AtomicOp::kDecrementWrap: return can_wrap ? "atomicDec" : nullptr;
  }
  return nullptr;
}

bool is_nonzero_constant(const ir::Expr& expr) {
  return expr->is_constant() && ir::to_double(expr->type, expr->bits()) != 0;
}

// NVRTC turns x < 0 ? x : 0 into a minimum, which gives -0 for -0, wherever it finds that zero; and
// fusion changes what it finds. So x goes through an empty statement, which costs no instruction,
// before it is compared.
ir::Kernel with_opaque_comparisons(ir::Kernel kernel) {
  ir::rewrite_expressions(kernel.body, [](const ir::Expr& expr) {
    if ((!expr->is(ir::Op::kLt) && !expr->is(ir::Op::kLe)) || !expr->operands[0]->type.is_float() ||
        std::ranges::any_of(expr->operands, is_nonzero_constant))
      return expr;
    ir::Operands operands = expr->operands;
    for (ir::Expr& operand : operands) {
      if (!operand->is_constant()) operand = ir::assembly(operand->type, "", {operand});
    }
    return ir::with_operands(*expr, std::move(operands));
  });
  return kernel;
}

class CudaPrinter final : public source::CPrinter {
 public:
  CudaPrinter(const CompileOptions& options, Flavour flavour)
      : CPrinter({.helper_prefix = "static __device__ inline ",
                  .hides_division = flavour == Flavour::kHip,
                  .hides_zeros = flavour == Flavour::kHip}),
        options_(options),
        flavour_(flavour) {}

  // The hardware counts a thread that has returned as arrived, as the IR does.
  std::string print(std::span<const ir::Kernel* const> kernels) {
    std::string functions;
    source::EntryNames entries;
    for (const ir::Kernel* given : kernels) {
      const ir::Kernel lowered = lower(*given);
      begin_c(lowered, options_.variant.facts, options_.variant.facts.aligned_views);
      absl::StrAppend(&functions, functions.empty() ? "" : "\n", heading(*given),
                      kernel_function(entries.next(*given)));
    }
    return helpers() + functions;
  }

 private:
  ir::Kernel lower(ir::Kernel kernel) const {
    // Fragments that are only moved need no particular hardware.
    if (flavour_ == Flavour::kHip || !ir::contains<ir::MatrixMultiply>(kernel.body))
      kernel = ir::expand_matrices(std::move(kernel));
    if (flavour_ == Flavour::kHip) kernel = ir::normalise_shuffles(std::move(kernel));
    kernel =
        source::widen_atomics(source::split_misaligned_accesses(source::tidy(std::move(kernel))));
    kernel = source::widen_operations(source::expand_atomics(
        source::without_private_atomics(std::move(kernel)),
        [&](const ir::Atomic& atomic) { return atomic_name(atomic, flavour_) != nullptr; }));
    return with_opaque_comparisons(std::move(kernel));
  }

  // The source's own bounds only guide the allocation of registers, so a larger group overrides
  // them.
  std::string launch_bounds() const {
    const uint32_t threads =
        options_.variant.max_threads != 0 ? options_.variant.max_threads : 1024;
    const auto [most, groups] = kernel().bounds;
    if (most >= threads) {
      // HIP reads the second number as wavefronts for each execution unit.
      const bool says_groups = groups != 0 && flavour_ == Flavour::kCuda;
      return absl::StrCat("__launch_bounds__(", std::min(most, 1024U),
                          says_groups ? absl::StrCat(", ", groups) : "", ") ");
    }
    // Up to 256 threads can have all the registers that a thread can name.
    return threads <= 256 ? "" : absl::StrCat("__launch_bounds__(", threads, ") ");
  }

  std::string kernel_function(const std::string& entry) {
    std::vector<std::string> parameters;
    for (ir::VarId id = 0; id < kernel().parameters.size(); ++id) {
      const Type type = kernel().variables[id].type;
      parameters.push_back(absl::StrCat(type.is_pointer() ? pointee_of(id) + "*" : type_name(type),
                                        is_restrict(id) ? " __restrict__ " : " ",
                                        variable_name(id)));
    }
    parameters.push_back(absl::StrCat("unsigned ", source::kOpaqueZero));

    std::string locals;
    for (ir::ArrayId id = 0; id < kernel().arrays.size(); ++id) {
      const ir::Array& array = kernel().arrays[id];
      if (array.is_dynamic()) {
        const uint32_t alignment = ir::dynamic_memory_alignment(kernel());
        const std::string memory = absl::StrCat("dynamic_shared_", alignment);
        add_helper(absl::StrCat("extern __shared__ char ", memory, "[] __attribute__((aligned(",
                                alignment, ")));"));
        absl::StrAppend(&locals, "  ", element_of(id), "* ", array_name(id), " = (", element_of(id),
                        "*)", memory, ";\n");
      } else {
        absl::StrAppend(&locals, array.space == ir::AddressSpace::kShared ? "  __shared__ " : "  ",
                        array_declarator(id, array.alignment), ";\n");
      }
    }
    return absl::StrCat("extern \"C\" __global__ void ", launch_bounds(), entry, "(\n    ",
                        absl::StrJoin(parameters, ",\n    "), ") {\n", locals, body(), "}\n");
  }

  std::string type_name(Type type) const override {
    if (type.is_pointer()) return "char*";
    if (type.is_bool()) return "bool";
    if (type.is_float() && type != ir::kF16) return type == ir::kF32 ? "float" : "double";
    if (type.size() == 1) return type.is_signed() ? "signed char" : "unsigned char";
    if (type.size() == 4) return type.is_signed() ? "int" : "unsigned";
    return absl::StrCat(type.is_signed() ? "" : "unsigned ",
                        type.size() == 2 ? "short" : "long long");
  }

  std::string literal_suffix(Type type) const override {
    if (type.is_float()) return type == ir::kF32 ? "f" : "";
    return absl::StrCat(!type.is_signed() && type.size() >= 4 ? "u" : "",
                        type.size() == 8 ? "ll" : "");
  }

  std::vector<std::span<const Function>> function_tables() const override {
    if (flavour_ == Flavour::kHip) return {kHipOnly, kShared};
    return {kCudaOnly, kShared};
  }

  std::string default_function(absl::string_view name, Type type) const override {
    return absl::StrCat(name, type == ir::kF32 ? "f" : "");
  }

  std::string qualifier(ir::AddressSpace /*space*/) const override { return ""; }

  Text position(ir::Position which, int axis, Type type) override {
    const auto along = [&](const char* name) {
      return Text{absl::StrCat(name, ".", std::string(1, "xyz"[axis]))};
    };
    if (which != ir::Position::kGlobalId) {
      // In the order of ir::Position.
      static constexpr const char* kNames[] = {"threadIdx", "blockIdx", "blockDim", "gridDim"};
      const Text value = along(kNames[static_cast<int>(which)]);
      // HIP's are objects that merely convert to a number.
      return type == ir::kU32 && flavour_ == Flavour::kCuda ? value : cast(type, value);
    }
    const Text group = type.size() == 8 ? cast(ir::kU64, along("blockIdx")) : along("blockIdx");
    const Text id = infix(infix(group, "*", along("blockDim"), source::Binds::kProduct), "+",
                          along("threadIdx"), source::Binds::kSum);
    return type.is_signed() ? cast(type, id) : id;
  }

  Text atomic(const ir::Stmt& stmt) override {
    const ir::Atomic& node = *stmt.as<ir::Atomic>();
    // Of the 64-bit ones, only those that compare come with a sign.
    const Type own = node.value->type;
    const bool compares = node.op == AtomicOp::kMin || node.op == AtomicOp::kMax;
    const Type type = own == ir::kI64 && !compares ? ir::kU64 : own;
    std::vector<Text> arguments = {address_for(stmt, type)};
    for (const ir::Expr& value : {node.expected, node.value}) {
      if (value)
        arguments.push_back(type == own ? expression(value) : cast(type, expression(value)));
    }
    const Text old = source::call(absl::StrCat(atomic_name(node, flavour_),
                                               node.scope == ir::Scope::kSystem ? "_system" : ""),
                                  arguments);
    return type == own ? old : cast(own, old);
  }

  Text warp(const ir::Warp& node) override {
    if (node.op == ir::WarpOp::kLane)
      return expression(ir::binary(ir::Op::kAnd, ir::linear_thread_id(),
                                   ir::constant(ir::kU32, ir::kWarpSize - 1)));
    std::vector<Text> arguments;
    for (const ir::Expr& operand : node.operands) arguments.push_back(expression(operand));
    // In the order of ir::WarpOp.
    static constexpr const char* kNames[] = {
        nullptr,       "__activemask",   "__syncwarp",       "__ballot_sync",
        "__shfl_sync", "__shfl_up_sync", "__shfl_down_sync", "__shfl_xor_sync"};
    return source::call(flavour_ == Flavour::kCuda ? kNames[static_cast<int>(node.op)]
                                                   : function(ir::name_of(node.op), ir::kU32),
                        arguments);
  }

  Text matrix(const ir::Stmt& stmt) override {
    add_helper(
        "typedef unsigned __attribute__((may_alias)) wmma_word;\n"
        "typedef float __attribute__((may_alias)) wmma_float;\n"
        "typedef double __attribute__((may_alias)) wmma_double;");
    const auto* access = stmt.as<ir::MatrixAccess>();
    const WmmaHelper helper =
        access != nullptr ? wmma_helper(*access) : wmma_helper(*stmt.as<ir::MatrixMultiply>());
    add_helper(helper.text);
    if (access != nullptr)
      return source::call(helper.name, {pointer(access->fragment), pointer(access->address),
                                        expression(access->stride)});
    std::vector<Text> fragments;
    for (const ir::Expr& fragment : stmt.as<ir::MatrixMultiply>()->fragments)
      fragments.push_back(pointer(fragment));
    return source::call(helper.name, fragments);
  }

  // Its floats are hidden like a math function's, since the assembler folds constants, too.
  Text assembly(const ir::ExprNode& node) override {
    if (node.assembly->empty() && node.operands.size() == 1 && node.type.is_float())
      return source::call(function("opaque", node.type), {expression(node.operands[0])});
    const std::string text =
        options_.may_contract ? *node.assembly : ir::with_explicit_rounding(*node.assembly);
    const auto constraint = [](Type type) {
      return type.is_float()    ? (type == ir::kF32 ? "f" : "d")
             : type.size() == 2 ? "h"
             : type.size() == 4 ? "r"
                                : "l";
    };
    std::vector<std::string> parameters;
    std::vector<std::string> inputs;
    std::vector<Text> arguments;
    for (const ir::Expr& operand : node.operands) {
      const std::string name = absl::StrCat("x", arguments.size());
      parameters.push_back(absl::StrCat(type_name(operand->type), " ", name));
      inputs.push_back(absl::StrCat("\"", constraint(operand->type), "\"(", name, ")"));
      arguments.push_back(operand->type.is_float() ? hidden(operand) : expression(operand));
    }
    const std::string result = type_name(node.type);
    const std::string definition =
        absl::StrCat("(", absl::StrJoin(parameters, ", "), ") {\n  ", result, " y;\n  asm(\"",
                     absl::CEscape(text), "\" : \"=", constraint(node.type),
                     "\"(y) : ", absl::StrJoin(inputs, ", "), ");\n  return y;\n}");
    const std::string& name =
        assembly_names_.try_emplace(definition, absl::StrCat("sarek_ptx", assembly_names_.size()))
            .first->second;
    add_helper(absl::StrCat("static __device__ inline ", result, " ", name, definition));
    return source::call(name, arguments);
  }

  std::string barrier(const ir::Barrier& /*stmt*/) override { return "__syncthreads();"; }

  std::string fence(const ir::Fence& stmt) override {
    if (stmt.scope == ir::Scope::kThread) return R"(asm volatile("" ::: "memory");)";
    return stmt.scope == ir::Scope::kGroup    ? "__threadfence_block();"
           : stmt.scope == ir::Scope::kDevice ? "__threadfence();"
                                              : "__threadfence_system();";
  }

  const CompileOptions& options_;
  const Flavour flavour_;
  absl::flat_hash_map<std::string, std::string> assembly_names_;
};

}  // namespace

std::string emit(std::span<const ir::Kernel* const> kernels, const CompileOptions& options,
                 Flavour flavour) {
  return CudaPrinter(options, flavour).print(kernels);
}

}  // namespace sarek::backends::cuda
