#include "backends/cuda/instructions.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "backends/cuda/tensor_instructions.h"

namespace sarek::backends::cuda {
namespace {

using ir::PackedOp;
using ir::Packing;

constexpr std::array kOperandNames = {"a", "b", "c"};

const char* register_type(ir::Type type) {
  return type == ir::kF32 ? "float" : type == ir::kU32 ? "unsigned" : "unsigned short";
}
const char* constraint_of(ir::Type type) {
  return type == ir::kF32 ? "f" : type == ir::kU32 ? "r" : "h";
}

// Its parameters are a, b and c.
Helper helper_with(const ir::ExprNode& node, const std::string& body) {
  const ir::Packed which = node.packed();
  std::vector<std::string> parameters;
  for (const char* name : std::span(kOperandNames).first(node.operands.size()))
    parameters.push_back(absl::StrCat(register_type(node.operands[0]->type), " ", name));
  const std::string name =
      absl::StrCat("sarek_", ir::name_of(which.op), "_", ir::name_of(which.packing), "x",
                   node.type.bits() / which.bits());
  return {name, absl::StrCat("static __device__ inline ", register_type(node.type), " ", name, "(",
                             absl::StrJoin(parameters, ", "), ") {\n", body, "}")};
}

Helper ptx_helper(const ir::ExprNode& node, const std::string& instruction) {
  std::vector<std::string> inputs;
  for (const char* name : std::span(kOperandNames).first(node.operands.size()))
    inputs.push_back(absl::StrCat("\"", constraint_of(node.operands[0]->type), "\"(", name, ")"));
  return helper_with(
      node, absl::Substitute("  $0 y;\n  asm(\"$1\" : \"=$2\"(y) : $3);\n  return y;\n",
                             register_type(node.type), instruction, constraint_of(node.type),
                             absl::StrJoin(inputs, ", ")));
}

// Ampere has only the multiply-add of bfloats.
std::string by_bfloat_fma(PackedOp op, bool is_pair) {
  const char* constant = op == PackedOp::kAdd ? "3f80" : op == PackedOp::kSub ? "bf80" : "8000";
  return absl::Substitute("{ .reg .b$0 k; mov.b$0 k, 0x$1$2; fma.rn.bf16$3 %0, $4; }",
                          is_pair ? 32 : 16, constant, is_pair ? constant : "", is_pair ? "x2" : "",
                          op == PackedOp::kMul ? "%1, %2, k" : "%2, k, %1");
}

// Without .rn the assembler would contract a product and a sum.
std::optional<Helper> nvidia_float_helper(const ir::ExprNode& node, const Architecture& gpu) {
  const auto [op, packing] = node.packed();
  const bool is_bfloat = packing == Packing::kBfloats;
  const bool is_pair = node.type == ir::kU32;
  const std::string type =
      absl::StrCat(ir::name_of(packing), is_pair || node.packed().bits() == 8 ? "x2" : "");
  const auto since = [&](int sm, const char* instruction) -> std::optional<Helper> {
    if (gpu.sm < sm) return std::nullopt;
    return ptx_helper(
        node, absl::Substitute(instruction, op == PackedOp::kNe ? "neu" : ir::name_of(op), type));
  };
  const int with_fp8 = gpu.nvrtc_version >= 1201 ? 89 : 90;
  if (op == PackedOp::kWiden) return since(with_fp8, "cvt.rn.f16x2.$1 %0, %1;");
  if (node.packed().bits() == 8) return since(with_fp8, "cvt.rn.satfinite.$1.f32 %0, %2, %1;");
  if (op == PackedOp::kNarrow) return since(80, "cvt.rn.$1.f32 %0, %2, %1;");
  if (op == PackedOp::kFma) return since(is_bfloat ? 80 : 53, "fma.rn.$1 %0, %1, %2, %3;");
  if (op == PackedOp::kMin || op == PackedOp::kMax) return since(80, "$0.$1 %0, %1, %2;");
  if (op >= PackedOp::kEq)
    return is_pair ? since(is_bfloat ? 90 : 53, "set.$0.u32.$1 %0, %1, %2;") : std::nullopt;
  if (is_bfloat && gpu.sm >= 80 && gpu.sm < 90) return ptx_helper(node, by_bfloat_fma(op, is_pair));
  return since(is_bfloat ? 90 : 53, "$0.rn.$1 %0, %1, %2;");
}

std::optional<Helper> nvidia_integer_helper(const ir::ExprNode& node, const Architecture& gpu) {
  // $0 is the signedness.
  static constexpr std::pair<PackedOp, const char*> kVideoFunctions[] = {
      {PackedOp::kAdd, "add"},
      {PackedOp::kSub, "sub"},
      {PackedOp::kMin, "min$0"},
      {PackedOp::kMax, "max$0"},
      {PackedOp::kEq, "cmpeq"},
      {PackedOp::kNe, "cmpne"},
      {PackedOp::kLt, "cmplt$0"},
      {PackedOp::kLe, "cmple$0"},
      {PackedOp::kSaturatingAdd, "add$0s"},
      {PackedOp::kSaturatingSub, "sub$0s"},
      {PackedOp::kAbsDiff, "absdiff$0"},
      {PackedOp::kAverage, "avg$0"},
      {PackedOp::kFloorAverage, "hadd$0"},
      {PackedOp::kSumAbsDiff, "sad$0"}};
  const ir::Packed which = node.packed();
  const char* sign = which.is_signed() ? "s" : "u";
  for (const auto& [op, stem] : kVideoFunctions) {
    if (op == which.op)
      return Helper{absl::StrCat("__v", absl::Substitute(stem, sign), 32 / which.bits())};
  }
  if (which.op == PackedOp::kPermute) return Helper{"__byte_perm"};
  if (gpu.sm < 61) return std::nullopt;
  return ptx_helper(node, absl::Substitute("dp4a.$032.$032 %0, %1, %2, %3;", sign));
}

std::optional<Helper> amd_dot_helper(const ir::ExprNode& node, const std::string& gfx) {
  const auto is_one_of = [&](std::initializer_list<const char*> families) {
    return std::ranges::any_of(families,
                               [&](const char* family) { return gfx.starts_with(family); });
  };
  const bool mixes_signs = is_one_of({"gfx11", "gfx12"});
  if (!mixes_signs &&
      !is_one_of({"gfx906", "gfx908", "gfx90a", "gfx94", "gfx95", "gfx1011", "gfx1012", "gfx103"}))
    return std::nullopt;
  return helper_with(node, absl::StrCat("  return __builtin_amdgcn_",
                                        !node.packed().is_signed() ? "udot4(a, b"
                                        : mixes_signs              ? "sudot4(true, a, true, b"
                                                                   : "sdot4(a, b",
                                        ", c, false);\n"));
}

std::optional<Helper> amd_helper(const ir::ExprNode& node, const std::string& gfx) {
  const auto [op, packing] = node.packed();
  if (op == PackedOp::kDot) return amd_dot_helper(node, gfx);
  if (packing != Packing::kHalves || op > PackedOp::kFma || gfx.starts_with("gfx7"))
    return std::nullopt;
  const bool is_pair = node.type == ir::kU32;
  const std::string result = op != PackedOp::kFma ? absl::StrCat("x ",
                                                                 op == PackedOp::kAdd   ? "+"
                                                                 : op == PackedOp::kSub ? "-"
                                                                                        : "*",
                                                                 " y")
                             : is_pair
                                 ? "{(_Float16)__builtin_fmaf16(x[0], y[0], z[0]),\n"
                                   "              (_Float16)__builtin_fmaf16(x[1], y[1], z[1])}"
                                 : "__builtin_fmaf16(x, y, z)";
  return helper_with(
      node, absl::Substitute("  typedef _Float16 T$0;\n  T x = __builtin_bit_cast(T, a), y = "
                             "__builtin_bit_cast(T, b)$1;\n"
                             "  T result = $2;\n  return __builtin_bit_cast($3, result);\n",
                             is_pair ? " __attribute__((vector_size(4)))" : "",
                             op == PackedOp::kFma ? ", z = __builtin_bit_cast(T, c)" : "", result,
                             register_type(node.type)));
}

}  // namespace

std::optional<Helper> packed_helper(const ir::ExprNode& node, const Architecture& architecture) {
  if (architecture.is_hip()) return amd_helper(node, architecture.gfx);
  return (node.packed().is_float() ? nvidia_float_helper : nvidia_integer_helper)(node,
                                                                                  architecture);
}

ir::Legality legality_of(const Architecture& architecture) {
  return {[&](const ir::ExprNode& node) {
            if (node.kind == ir::ExprKind::kPacked)
              return packed_helper(node, architecture).has_value();
            return architecture.sm >= (node.text && absl::StrContains(*node.text, "dp2a") ? 61 : 1);
          },
          [&](const ir::Atomic& atomic) {
            const bool is_private =
                ir::root_of(atomic.address)->type.space == ir::AddressSpace::kPrivate;
            return !is_private &&
                   architecture.sm >= (atomic.op == ir::AtomicOp::kAddBfloats ? 90 : 70);
          },
          [&](ir::WarpOp op) { return architecture.sm >= (op == ir::WarpOp::kMatch ? 70 : 80); },
          [&](const ir::WarpInstruction& instruction) {
            return has_instruction(instruction, architecture);
          },
          true};
}

Helper packed_atomic_helper(const ir::Atomic& atomic) {
  const ir::Type type = atomic.value->type;
  const std::string instruction = absl::StrCat(
      "atom", atomic.scope == ir::Scope::kSystem ? ".sys" : "", state_space_of(atomic.address),
      ".add.noftz.", atomic.op == ir::AtomicOp::kAddHalves ? "f16" : "bf16",
      type == ir::kU32 ? "x2" : "");
  std::string name = "sarek_" + instruction;
  std::ranges::replace(name, '.', '_');
  return {name, absl::Substitute("static __device__ inline $0 $1(char* address, $0 value) {\n"
                                 "  asm volatile(\"$2 %0, [%1], %0;\" : \"+$3\"(value) : $4 : "
                                 "\"memory\");\n  return value;\n}",
                                 register_type(type), name, instruction, constraint_of(type),
                                 address_operand(atomic.address))};
}

const char* state_space_of(const ir::Expr& address) {
  const ir::AddressSpace space = ir::root_of(address)->type.space;
  return space == ir::AddressSpace::kShared   ? ".shared"
         : space == ir::AddressSpace::kGlobal ? ".global"
                                              : "";
}

std::string address_operand(const ir::Expr& address) {
  const absl::string_view space = state_space_of(address);
  if (space == ".shared") return "\"r\"((unsigned)__cvta_generic_to_shared(address))";
  return space.empty() ? "\"l\"(address)" : "\"l\"(__cvta_generic_to_global(address))";
}

}  // namespace sarek::backends::cuda
