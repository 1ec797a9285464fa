#include "backends/cuda/emit_cuda.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "backends/cuda/functions.h"
#include "backends/cuda/instructions.h"
#include "backends/cuda/tensor_instructions.h"
#include "backends/cuda/wmma.h"
#include "backends/source/align_barriers.h"
#include "backends/source/c_printer.h"
#include "backends/source/lowering.h"
#include "backends/source/vector_accesses.h"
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

// Null where a loop must stand in.
const char* atomic_name(const ir::Atomic& atomic, bool is_hip) {
  const Type type = atomic.value->type;
  const bool can_compare = type != ir::kI64 || !is_hip;
  const bool can_wrap = atomic.scope != ir::Scope::kSystem || !is_hip;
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
    case AtomicOp::kClock: return "clock64";
    case AtomicOp::kAddHalves:
    case AtomicOp::kAddBfloats: return "atom.add.noftz";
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
  CudaPrinter(const CompileOptions& options, const Architecture& architecture)
      : CPrinter({.helper_prefix = "static __device__ inline ",
                  .keeps_nans = true,
                  .hides_division = architecture.is_hip(),
                  .hides_zeros = architecture.is_hip()}),
        options_(options),
        architecture_(architecture),
        is_hip_(architecture.is_hip()) {}

  // The hardware counts a thread that has returned as arrived, as the IR does.
  std::string print(std::span<const ir::Kernel* const> kernels) {
    std::string functions;
    source::EntryNames entries;
    for (const ir::Kernel* given : kernels) {
      const ir::Kernel lowered = lower(*given);
      may_part_at_barriers_ =
          architecture_.sm >= 70 && source::may_break(*given, source::BarrierRule::kSameTripCount);
      reads_.assign(lowered.variables.size(), 0);
      ir::for_each_read(lowered.body, [&](ir::VarId id) { ++reads_[id]; });
      begin_c(lowered, options_.variant.facts, options_.variant.facts.aligned_views);
      absl::StrAppend(&functions, functions.empty() ? "" : "\n", heading(*given),
                      kernel_function(entries.next(*given)));
    }
    return helpers() + functions;
  }

 private:
  ir::Kernel lower(ir::Kernel kernel) const {
    kernel = ir::legalise(std::move(kernel), legality_of(architecture_));
    // Fragments that are only moved need no particular hardware.
    if (is_hip_ || !ir::contains<ir::MatrixMultiply>(kernel.body))
      kernel = ir::expand_matrices(std::move(kernel));
    if (is_hip_) kernel = ir::normalise_shuffles(std::move(kernel));
    kernel =
        source::widen_atomics(source::split_misaligned_accesses(source::tidy(std::move(kernel))));
    kernel = source::widen_operations(source::expand_atomics(
        source::without_private_atomics(std::move(kernel)),
        [&](const ir::Atomic& atomic) { return atomic_name(atomic, is_hip_) != nullptr; }));
    if (options_.variant.facts.aligned_views)
      kernel = source::gather_vector_accesses(std::move(kernel),
                                              source::VectorsIn::kBuffersAndSharedMemory);
    return with_opaque_comparisons(std::move(kernel));
  }

  // Those variables that it only loads from, as far as there is room. AMD has no such memory.
  void choose_constant_memory() {
    std::vector<int> other_uses(kernel().parameters.size());
    ir::for_each_read(kernel().body, [&](ir::VarId id) {
      if (kernel().is_parameter(id)) ++other_uses[id];
    });
    ir::for_each<ir::Stmt>(kernel().body, [&](const ir::Stmt& stmt) {
      if (const auto id =
              stmt.is<ir::Load>() && !ir::is_volatile(stmt) ? parameter_behind(stmt) : std::nullopt)
        --other_uses[*id];
    });
    uint64_t room = is_hip_ ? 0 : 63 << 10;  // The math library may want the rest.
    in_constant_memory_.clear();
    for (ir::VarId id = 0; id < other_uses.size(); ++id) {
      const uint64_t bytes = (uint64_t{kernel().parameters[id].constant_bytes} + 15) / 16 * 16;
      in_constant_memory_.push_back(bytes != 0 && bytes <= room && other_uses[id] == 0 &&
                                    is_read_only(id));
      if (in_constant_memory_.back()) room -= bytes;
    }
  }

  // The source's own bounds only guide the allocation of registers, so a larger group overrides
  // them.
  std::string launch_bounds() const {
    const uint32_t threads =
        options_.variant.max_threads != 0 ? options_.variant.max_threads : 1024;
    const auto [most, groups] = kernel().bounds;
    if (most >= threads) {
      // HIP reads the second number as wavefronts for each execution unit.
      const bool says_groups = groups != 0 && !is_hip_;
      return absl::StrCat("__launch_bounds__(", std::min(most, 1024U),
                          says_groups ? absl::StrCat(", ", groups) : "", ") ");
    }
    // On NVIDIA's GPUs, up to 256 threads can have all the registers that a thread can name. HIP's
    // compiler would leave room for 1,024.
    if (threads <= 256 && !is_hip_) return "";
    return absl::StrCat("__launch_bounds__(", threads, ") ");
  }

  std::string kernel_function(const std::string& entry) {
    choose_constant_memory();
    std::vector<std::string> parameters;
    std::string locals;
    for (ir::VarId id = 0; id < kernel().parameters.size(); ++id) {
      const Type type = kernel().variables[id].type;
      if (in_constant_memory_[id]) {
        const std::string symbol = source::constant_symbol(entry, id);
        const std::string pointer = pointee_of(id) + "*";
        add_helper(absl::StrCat("__constant__ uint4 ", symbol, "[",
                                (kernel().parameters[id].constant_bytes + 15) / 16, "];"));
        absl::StrAppend(&locals, "  ", pointer, " ", variable_name(id), " = (", pointer, ")",
                        symbol, ";\n");
        parameters.push_back(pointer);
        continue;
      }
      parameters.push_back(absl::StrCat(type.is_pointer() ? pointee_of(id) + "*" : type_name(type),
                                        is_restrict(id) ? " __restrict__ " : " ",
                                        variable_name(id)));
    }
    parameters.push_back(absl::StrCat("unsigned ", source::kOpaqueZero));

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
    return functions_of(architecture_);
  }

  std::string default_function(absl::string_view name, Type type) const override {
    return absl::StrCat(name, type == ir::kF32 ? "f" : "");
  }

  std::string qualifier(ir::AddressSpace /*space*/) const override { return ""; }

  std::string vector_type(Type part, size_t count) override {
    if (!is_hip_) {
      const char* integer = part.size() == 4 ? "int" : "longlong";
      return absl::StrCat(
          part.is_float() ? type_name(part) : absl::StrCat(part.is_signed() ? "" : "u", integer),
          count);
    }
    const std::string name = absl::StrCat("any_", ir::name_of(part), "x", count);
    add_helper(absl::StrCat("typedef ", type_name(part), " __attribute__((vector_size(",
                            count * part.size(), "), may_alias)) ", name, ";"));
    return name;
  }

  std::string vector_part(size_t index) const override {
    return is_hip_ ? absl::StrCat("[", index, "]") : CPrinter::vector_part(index);
  }

  // Fusion may bring a store to memory that its source promised to be read-only.
  std::string hinted_function(const ir::Stmt& access) override {
    using ir::CacheHint;
    const CacheHint hint = ir::attributes_of(access)->hint;
    const std::optional<ir::VarId> id = parameter_behind(access);
    const bool loads = access.is<ir::Load>();
    if (hint == CacheHint::kNone || hint == CacheHint::kAsync || !id || in_constant_memory_[*id])
      return "";
    if (is_hip_) return hint == CacheHint::kStreaming ? streaming_function(loads) : "";
    if (hint == CacheHint::kReadOnly) return loads && is_read_only(*id) ? "__ldg" : "";
    const bool suits = hint == CacheHint::kGlobalLevel || hint == CacheHint::kStreaming ||
                       loads == (hint != CacheHint::kWriteThrough);
    return suits
               ? absl::StrCat(loads ? "__ld" : "__st", ir::kCacheHintNames[static_cast<int>(hint)])
               : "";
  }

  std::string streaming_function(bool loads) {
    if (loads) return "__builtin_nontemporal_load";
    add_helper(
        "#define sarek_store_streaming(address, value) __builtin_nontemporal_store(value, "
        "address)");
    return "sarek_store_streaming";
  }

  Text call(const Helper& helper, absl::Span<const Text> arguments) {
    if (!helper.text.empty()) add_helper(helper.text);
    return source::call(helper.name, arguments);
  }

  Text packed(const ir::ExprNode& node) override {
    return call(packed_helper(node, architecture_).value_or(Helper{}), packed_operands(node));
  }

  Text position(ir::Position which, int axis, Type type) override {
    const auto along = [&](const char* name) {
      return Text{absl::StrCat(name, ".", std::string(1, "xyz"[axis]))};
    };
    if (which != ir::Position::kGlobalId) {
      // In the order of ir::Position.
      static constexpr const char* kNames[] = {"threadIdx", "blockIdx", "blockDim", "gridDim"};
      const Text value = along(kNames[static_cast<int>(which)]);
      // HIP's are objects that merely convert to a number.
      return type == ir::kU32 && !is_hip_ ? value : cast(type, value);
    }
    const Text group = type.size() == 8 ? cast(ir::kU64, along("blockIdx")) : along("blockIdx");
    const Text id = infix(infix(group, "*", along("blockDim"), source::Binds::kProduct), "+",
                          along("threadIdx"), source::Binds::kSum);
    return type.is_signed() ? cast(type, id) : id;
  }

  Text atomic(const ir::Stmt& stmt) override {
    const ir::Atomic& node = *stmt.as<ir::Atomic>();
    if (node.op == AtomicOp::kClock) return cast(ir::kU64, source::call("clock64", {}));
    if (ir::is_packed(node.op))
      return call(packed_atomic_helper(node), {pointer(node.address), expression(node.value)});
    // Of the 64-bit ones, only those that compare come with a sign.
    const Type own = node.value->type;
    const bool compares = node.op == AtomicOp::kMin || node.op == AtomicOp::kMax;
    const Type type = own == ir::kI64 && !compares ? ir::kU64 : own;
    std::vector<Text> arguments = {address_for(stmt, type)};
    for (const ir::Expr& value : {node.expected, node.value}) {
      if (value)
        arguments.push_back(type == own ? expression(value) : cast(type, expression(value)));
    }
    const Text old = source::call(
        absl::StrCat(atomic_name(node, is_hip_), node.scope == ir::Scope::kSystem ? "_system" : ""),
        arguments);
    return type == own ? old : cast(own, old);
  }

  Text warp(const ir::Warp& node) override {
    if (node.op == ir::WarpOp::kLane)
      return expression(ir::binary(ir::Op::kAnd, ir::linear_thread_id(),
                                   ir::constant(ir::kU32, ir::kWarpSize - 1)));
    std::vector<Text> arguments;
    for (const ir::Expr& operand : node.operands) arguments.push_back(expression(operand));
    if (node.op == ir::WarpOp::kReduceSignedMin || node.op == ir::WarpOp::kReduceSignedMax)
      arguments.back() = cast(ir::kI32, arguments.back());
    // In the order of ir::WarpOp.
    static constexpr const char* kNames[] = {nullptr,
                                             "__activemask",
                                             "__syncwarp",
                                             "__ballot_sync",
                                             "__shfl_sync",
                                             "__shfl_up_sync",
                                             "__shfl_down_sync",
                                             "__shfl_xor_sync",
                                             "__match_any_sync",
                                             "__reduce_add_sync",
                                             "__reduce_min_sync",
                                             "__reduce_max_sync",
                                             "(unsigned)__reduce_min_sync",
                                             "(unsigned)__reduce_max_sync",
                                             "__reduce_and_sync",
                                             "__reduce_or_sync",
                                             "__reduce_xor_sync"};
    return source::call(
        !is_hip_ ? kNames[static_cast<int>(node.op)] : function(ir::name_of(node.op), ir::kU32),
        arguments);
  }

  // The loads of up to 16 bytes, and then the stores of just those.
  std::pair<size_t, std::string> joint_statement(std::span<const ir::Stmt> rest) override {
    const size_t words = architecture_.sm >= 80 ? async_copy_length(rest, reads_) : 0;
    if (words == 0) return {};
    const ir::Expr& to = rest[words].as<ir::Store>()->address;
    const ir::Expr& from = rest[0].as<ir::Load>()->address;
    return {2 * words, call(async_copy_helper(4 * words), {pointer(to), pointer(from)}).code + ";"};
  }

  Text matrix(const ir::Stmt& stmt) override {
    if (const auto* instruction = stmt.as<ir::WarpInstruction>()) {
      std::vector<Text> arguments = {pointer(instruction->registers)};
      if (instruction->address) arguments.push_back(pointer(instruction->address));
      return call(instruction_helper(*instruction), arguments);
    }
    add_helper(
        "typedef unsigned __attribute__((may_alias)) wmma_word;\n"
        "typedef float __attribute__((may_alias)) wmma_float;\n"
        "typedef double __attribute__((may_alias)) wmma_double;");
    if (const auto* access = stmt.as<ir::MatrixAccess>())
      return call(wmma_helper(*access), {pointer(access->fragment), pointer(access->address),
                                         expression(access->stride)});
    std::vector<Text> fragments;
    for (const ir::Expr& fragment : stmt.as<ir::MatrixMultiply>()->fragments)
      fragments.push_back(pointer(fragment));
    return call(wmma_helper(*stmt.as<ir::MatrixMultiply>()), fragments);
  }

  // Its floats are hidden like a math function's, since the assembler folds constants, too.
  Text assembly(const ir::ExprNode& node) override {
    if (node.text->empty() && node.operands.size() == 1 && node.type.is_float())
      return source::call(function("opaque", node.type), {expression(node.operands[0])});
    const std::string text =
        options_.may_contract ? *node.text : ir::with_explicit_rounding(*node.text);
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
      arguments.push_back(unfoldable(operand));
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

  std::string barrier(const ir::Barrier& /*stmt*/) override {
    return may_part_at_barriers_ ? R"(asm volatile("barrier.sync 0;" ::: "memory");)"
                                 : "__syncthreads();";
  }

  std::string fence(const ir::Fence& stmt) override {
    if (stmt.copies != ir::Fence::Copies::kNone && architecture_.sm >= 80)
      return absl::StrCat("asm volatile(\"cp.async.",
                          stmt.copies == ir::Fence::Copies::kCommit
                              ? "commit_group"
                              : absl::StrCat("wait_group ", stmt.batches_left),
                          ";\" ::: \"memory\");");
    if (stmt.scope == ir::Scope::kThread) return R"(asm volatile("" ::: "memory");)";
    return stmt.scope == ir::Scope::kGroup    ? "__threadfence_block();"
           : stmt.scope == ir::Scope::kDevice ? "__threadfence();"
                                              : "__threadfence_system();";
  }

  const CompileOptions& options_;
  const Architecture& architecture_;
  const bool is_hip_;
  // NVRTC may unroll a loop so that lanes wait at different copies of a barrier, which PTX allows
  // only of the barrier that is not aligned.
  bool may_part_at_barriers_ = false;
  std::vector<int> reads_;                // By variable.
  std::vector<bool> in_constant_memory_;  // By parameter.
  absl::flat_hash_map<std::string, std::string> assembly_names_;
};

}  // namespace

std::string emit(std::span<const ir::Kernel* const> kernels, const CompileOptions& options,
                 const Architecture& architecture) {
  return CudaPrinter(options, architecture).print(kernels);
}

}  // namespace sarek::backends::cuda
