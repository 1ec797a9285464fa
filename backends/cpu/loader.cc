#include "backends/cpu/loader.h"

#include <utility>

#include "backends/host/math_library.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"

namespace sarek::backends::cpu {
namespace {

namespace orc = llvm::orc;

// Code calls SLEEF, and whatever LLVM leaves to the C library and the compiler's run time.
class HostSymbols : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/,
                            orc::JITDylib& library, orc::JITDylibLookupFlags /*flags*/,
                            const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      if (void* address = find_host_symbol((*name).str().c_str())) {
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      }
    }
    return found.empty() ? llvm::Error::success()
                         : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

// Each kernel has a session of its own, so freeing it needs no lock and outlives nothing.
struct Session {
  explicit Session(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session(std::move(process)), linker(session) {
    // The default prints.
    session.setErrorReporter(
        [this](llvm::Error error) { errors += llvm::toString(std::move(error)) + "; "; });
  }
  ~Session() { llvm::consumeError(session.endSession()); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  std::string errors;
  orc::ExecutionSession session;
  orc::ObjectLinkingLayer linker;
};

}  // namespace

absl::StatusOr<LoadedKernel> load_object(const Binary& object) {
  auto process = orc::SelfExecutorProcessControl::Create();
  if (!process) return absl::InternalError(llvm::toString(process.takeError()));
  const auto jit = std::make_shared<Session>(std::move(*process));
  const auto failure = [&](llvm::Error error) {
    return absl::InternalError("cannot load compiled code: " + jit->errors +
                               llvm::toString(std::move(error)));
  };

  orc::JITDylib& library = jit->session.createBareJITDylib("kernel");
  library.addGenerator(std::make_unique<HostSymbols>());
  if (llvm::Error error = jit->linker.add(library, llvm::MemoryBuffer::getMemBufferCopy(object))) {
    return failure(std::move(error));
  }
  auto entry = jit->session.lookup({&library}, kEntrySymbol);
  if (!entry) return failure(entry.takeError());
  auto needs = jit->session.lookup({&library}, kNeedsSymbol);
  if (!needs) return failure(needs.takeError());
  return LoadedKernel{entry->getAddress().toPtr<KernelFunction>(),
                      *needs->getAddress().toPtr<const Needs*>(), jit};
}

}  // namespace sarek::backends::cpu
