#include "backends/vulkan/spirv.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <glslang/SPIRV/spirv.hpp>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <spirv-tools/libspirv.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "backends/vulkan/emit_glsl.h"
#include "backends/vulkan/shader_interface.h"
#include "backends/vulkan/vulkan_device.h"

namespace sarek::backends::vulkan {
namespace {

using Words = std::vector<uint32_t>;

constexpr size_t kBoundWord = 3;  // Above every id.
constexpr size_t kHeaderWords = 5;

void append(Words& out, spv::Op op, std::initializer_list<uint32_t> operands) {
  out.push_back(static_cast<uint32_t>(operands.size() + 1) << spv::WordCountShift | op);
  out.insert(out.end(), operands);
}

// Calls `function` with each instruction's opcode and all its words.
template <typename Function>
void for_each_instruction(const Words& module, const Function& function) {
  for (size_t at = kHeaderWords; at < module.size(); at += module[at] >> spv::WordCountShift)
    function(module[at] & spv::OpCodeMask,
             std::span(&module[at], module[at] >> spv::WordCountShift));
}

// Mesa reads the decoration on a comparison or a conversion as a ban on assuming that there is no
// NaN, and on merging it with its neighbours.
bool computes_with_floats(uint32_t op) {
  return op == spv::OpFNegate || op == spv::OpFAdd || op == spv::OpFSub || op == spv::OpFMul ||
         op == spv::OpFDiv || op == spv::OpVectorTimesScalar || op == spv::OpExtInst ||
         (op >= spv::OpConvertFToU && op <= spv::OpConvertUToF) || op == spv::OpFConvert ||
         (op >= spv::OpFOrdEqual && op <= spv::OpFUnordGreaterThanEqual);
}

// What GLSL cannot ask for. `precise` reaches neither fma() nor a value that is only stored or
// compared, and there is no word for the float controls.
class Additions {
 public:
  Additions(const Words& module, const FloatRules& rules) {
    std::set<uint32_t> decorated;
    uint32_t entry = 0;
    uint32_t body = 0;
    bool is_exact = true;
    for_each_instruction(module, [&](uint32_t op, std::span<const uint32_t> words) {
      if (op == spv::OpEntryPoint) entry = words[2];
      if (op == spv::OpName && absl::StartsWith(reinterpret_cast<const char*>(&words[2]),
                                                absl::StrCat(kBodyFunction, "(")))
        body = words[1];
      if (op == spv::OpDecorate && words[2] == spv::DecorationNoContraction)
        decorated.insert(words[1]);
      if (op == spv::OpTypeFloat)
        control(entry, words[2],
                words[2] == 16   ? FloatControls()
                : words[2] == 32 ? rules.of_f32
                                 : rules.of_f64);
      if (op == spv::OpFunction) is_exact = words[2] != body || !rules.body_may_contract;
      if (is_exact && computes_with_floats(op) && !decorated.contains(words[2]))
        append(decorations_, spv::OpDecorate, {words[2], spv::DecorationNoContraction});
    });
  }

  // Each goes into its own section of the module, none of which a shader lacks.
  Words apply_to(const Words& module) && {
    Words out(module.begin(), module.begin() + kHeaderWords);
    for (const uint32_t capability : capabilities_) append(out, spv::OpCapability, {capability});
    for_each_instruction(module, [&](uint32_t op, std::span<const uint32_t> words) {
      Words* due = op == spv::OpExecutionMode ? &modes_
                   : op == spv::OpDecorate    ? &decorations_
                                              : nullptr;
      if (due != nullptr) {
        out.insert(out.end(), due->begin(), due->end());
        due->clear();
      }
      out.insert(out.end(), words.begin(), words.end());
    });
    return out;
  }

 private:
  void control(uint32_t entry, uint32_t width, const FloatControls& controls) {
    const auto ask = [&](bool can, spv::Capability capability, spv::ExecutionMode mode) {
      if (!can) return;
      capabilities_.insert(capability);
      append(modes_, spv::OpExecutionMode, {entry, mode, width});
    };
    ask(controls.keeps_denormals, spv::CapabilityDenormPreserve, spv::ExecutionModeDenormPreserve);
    ask(controls.keeps_signed_zero_infinity_and_nan, spv::CapabilitySignedZeroInfNanPreserve,
        spv::ExecutionModeSignedZeroInfNanPreserve);
    ask(controls.rounds_to_even, spv::CapabilityRoundingModeRTE, spv::ExecutionModeRoundingModeRTE);
  }

  std::set<uint32_t> capabilities_;
  Words modes_;
  Words decorations_;
};

// Replaces the marks of tiles.h. A type may be declared once only, and before its use.
Words with_matrix_components(const Words& module) {
  const auto mark_of = [](uint32_t op, std::span<const uint32_t> words) {
    if (op == spv::OpTypeFloat) return kFloatMark + words[2];
    return op != spv::OpTypeInt ? 0 : words[2] + (words[3] != 0 ? kSignedMark : kUnsignedMark);
  };
  std::map<uint32_t, uint32_t> constants;
  std::map<uint32_t, uint32_t> types;  // By mark.
  std::set<uint32_t> used;
  for_each_instruction(module, [&](uint32_t op, std::span<const uint32_t> words) {
    if (op == spv::OpConstant) constants[words[2]] = words[3];
    if (const uint32_t mark = mark_of(op, words); mark != 0) types[mark] = words[1];
    if (op == kOpTypeMatrix) used.insert(constants[words[2]]);
  });
  Words out(module.begin(), module.begin() + kHeaderWords);
  if (used.contains(kFloatMark + 16)) append(out, spv::OpCapability, {spv::CapabilityFloat16});
  if (used.contains(kSignedMark + 8) || used.contains(kUnsignedMark + 8))
    append(out, spv::OpCapability, {spv::CapabilityInt8});
  std::set<uint32_t> declared;
  const auto declare = [&](uint32_t mark) {
    const uint32_t id = types.contains(mark) ? types[mark] : types[mark] = out[kBoundWord]++;
    const uint32_t bits = mark & 0xff;
    if (!declared.insert(mark).second) return id;
    if (mark - bits == kFloatMark) {
      append(out, spv::OpTypeFloat, {id, bits});
    } else {
      append(out, spv::OpTypeInt, {id, bits, mark - bits == kSignedMark ? 1U : 0U});
    }
    return id;
  };
  for_each_instruction(module, [&](uint32_t op, std::span<const uint32_t> words) {
    Words copy(words.begin(), words.end());
    if (op == kOpTypeMatrix) copy[2] = declare(constants[words[2]]);
    if (const uint32_t mark = mark_of(op, words); mark != 0) {
      declare(mark);
    } else {
      out.insert(out.end(), copy.begin(), copy.end());
    }
  });
  return out;
}

}  // namespace

absl::StatusOr<Words> compile_to_spirv(const std::string& glsl, const FloatRules& rules) {
  static std::once_flag started;
  std::call_once(started, glslang::InitializeProcess);

  glslang::TShader shader(EShLangCompute);
  const char* text = glsl.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
  const auto messages = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  if (!shader.parse(GetDefaultResources(), 450, false, messages))
    return absl::InternalError(absl::StrCat("glslang: ", shader.getInfoLog()));
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(messages))
    return absl::InternalError(absl::StrCat("glslang: ", program.getInfoLog()));

  Words module;
  spv::SpvBuildLogger log;
  glslang::SpvOptions options;
  options.disableOptimizer = true;  // That is the driver's job.
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), module, &log, &options);
  if (const std::string problems = log.getAllMessages(); !problems.empty())
    return absl::InternalError("glslang: " + problems);
  return with_matrix_components(Additions(module, rules).apply_to(module));
}

std::string compiler_version() {
  const glslang::Version version = glslang::GetVersion();
  return absl::StrCat("glslang ", version.major, ".", version.minor, ".", version.patch);
}

absl::StatusOr<std::string> disassemble(const ir::Kernel& kernel, const CompileOptions& options) {
  const absl::StatusOr<std::string> glsl = emit(kernel, options);
  if (!glsl.ok()) return glsl.status();
  const absl::StatusOr<Words> module = compile_to_spirv(*glsl, {{}, {}, options.may_contract});
  if (!module.ok()) return module.status();
  std::string text;
  if (!spvtools::SpirvTools(SPV_ENV_VULKAN_1_2)
           .Disassemble(
               *module, &text,
               SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_INDENT))
    return absl::InternalError("cannot disassemble the SPIR-V");
  return text;
}

}  // namespace sarek::backends::vulkan
