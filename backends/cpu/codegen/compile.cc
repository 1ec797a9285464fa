#include "backends/cpu/codegen/compile.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "backends/cpu/abi.h"
#include "backends/cpu/codegen/emitter.h"
#include "backends/cpu/codegen/stencils.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

namespace sarek::backends::cpu {
namespace {

// The code is vectorised already, so this only tidies it. Each change to a loop makes LLVM forget
// what it knows of all others, so a kernel with many loops does without the passes that use that
// most.
std::string pipeline_for(const llvm::Function& function) {
  constexpr size_t kManyLoops = 48;
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> loops;
  llvm::FindFunctionBackedges(function, loops);
  return absl::StrCat(
      "function(sroa,adce,early-cse,simplifycfg,share-addresses,early-cse<memssa>,",
      "instcombine<no-verify-fixpoint>,",
      loops.size() > kManyLoops
          ? ""
          : "loop-mssa(loop-rotate,licm),simplifycfg,loop(indvars,loop-deletion,loop-unroll-full),",
      "sroa,gvn,correlated-propagation,instcombine<no-verify-fixpoint>,early-cse<memssa>,jump-"
      "threading,dse,",
      "loop-mssa(licm),adce,sink,simplifycfg,share-neighbours)");
}

// Neither of ours changes the control flow.
struct OwnPass : llvm::PassInfoMixin<OwnPass> {
  llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager&) const {
    change(function);
    return llvm::PreservedAnalyses::allInSet<llvm::CFGAnalyses>();
  }

  void (*change)(llvm::Function&);
};

bool add_own_pass(llvm::StringRef name, llvm::FunctionPassManager& passes,
                  llvm::ArrayRef<llvm::PassBuilder::PipelineElement> /*inner*/) {
  passes.addPass(OwnPass{{}, name == "share-addresses" ? share_addresses : share_neighbours});
  return name.starts_with("share-");
}

absl::Status optimise(llvm::Module& module, llvm::TargetMachine& target) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&target);
  builder.registerPipelineParsingCallback(add_own_pass);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error =
          builder.parsePassPipeline(passes, pipeline_for(*module.getFunction(kEntrySymbol)))) {
    return absl::InternalError(llvm::toString(std::move(error)));
  }
  passes.run(module, modules);
  return absl::OkStatus();
}

// LLVM's time grows with the square of a function's size, and most with values that take several
// registers. Code of such a size has parallelism enough without them. Emitting costs little.
std::unique_ptr<llvm::Module> emit(const ir::Kernel& kernel, const Variant& variant,
                                   const Machine& machine, const llvm::TargetMachine& target,
                                   llvm::LLVMContext& context) {
  const auto emit_with = [&](Economy economy) {
    auto module = std::make_unique<llvm::Module>("kernel", context);
    module->setTargetTriple(machine.triple);
    module->setDataLayout(target.createDataLayout());
    Emitter::emit(make_plan(kernel, variant, vector_bytes(machine.isa) / 4, economy), machine,
                  *module);
    return module;
  };
  constexpr unsigned kLarge = 20'000;  // Instructions.
  constexpr unsigned kHuge = 40'000;   // Above a product's register tiles, which need unrolling.
  std::unique_ptr<llvm::Module> module = emit_with(Economy::kNone);
  if (module->getInstructionCount() > kLarge) module = emit_with(Economy::kNarrow);
  if (module->getInstructionCount() <= kHuge) return module;
  std::unique_ptr<llvm::Module> rolled = emit_with(Economy::kRolled);
  const bool saves_much = 4 * rolled->getInstructionCount() < 3 * module->getInstructionCount();
  return saves_much ? std::move(rolled) : std::move(module);
}

}  // namespace

const Machine& host_machine() {
  static const Machine* const machine = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    // The scheduler's time is cubic in the stores that it keeps apart. This LLVM is ours alone.
    llvm::cl::getRegisteredOptions()["dag-maps-huge-region"]->addOccurrence(0, "", "64");
    std::string features;
    const llvm::StringMap<bool> known = llvm::sys::getHostCPUFeatures();
    for (const auto& feature : known) {
      absl::StrAppend(&features, features.empty() ? "" : ",", feature.second ? "+" : "-",
                      feature.first().str());
    }
    const VectorIsa isa = host_vector_isa();
    return new Machine{llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(), features,
                       isa, known.lookup(isa == VectorIsa::kAvx512 ? "avx512vnni" : "avxvnni")};
  }();
  return *machine;
}

Machine without_avx512(Machine machine) {
  if (machine.isa != VectorIsa::kAvx512) return machine;
  machine.features += ",-avx512f";  // And all that builds on it.
  machine.isa = VectorIsa::kAvx2;
  machine.has_vnni = false;
  return machine;
}

absl::StatusOr<Binary> compile(const ir::Kernel& kernel, const Variant& variant,
                               const Machine& machine) {
  std::string problem;
  const llvm::Target* architecture = llvm::TargetRegistry::lookupTarget(machine.triple, problem);
  if (architecture == nullptr) return absl::UnavailableError(problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  const std::unique_ptr<llvm::TargetMachine> target(architecture->createTargetMachine(
      machine.triple, machine.cpu, machine.features, options, llvm::Reloc::PIC_));

  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = emit(kernel, variant, machine, *target, context);
  if (llvm::raw_string_ostream messages(problem); llvm::verifyModule(*module, &messages)) {
    return absl::InternalError("the CPU code generator made invalid code: " + problem);
  }
  if (absl::Status status = optimise(*module, *target); !status.ok()) return status;

  llvm::SmallVector<char, 0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager code_generator;
  if (target->addPassesToEmitFile(code_generator, stream, nullptr,
                                  llvm::CodeGenFileType::ObjectFile)) {
    return absl::UnavailableError("LLVM cannot write object files for " + machine.triple);
  }
  code_generator.run(*module);
  return Binary(object.begin(), object.end());
}

}  // namespace sarek::backends::cpu
