#include "jit/compile/engine.h"

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/support/process.h"
#include "jit/cache/cache_key.h"
#include "jit/cache/digest.h"
#include "jit/cache/stored_translation.h"
#include "jit/compile/exit_gate.h"
#include "jit/compile/probe.h"
#include "policy/trace.h"

namespace sarek::jit {
namespace {

absl::Status exiting() { return absl::UnavailableError("the process is exiting"); }

}  // namespace

Engine::Engine(std::unique_ptr<backends::Device> opened, bool in_driver_mode, bool is_frozen,
               const policy::CacheSettings& cache)
    : device(std::move(opened)),
      may_contract_(in_driver_mode && info().contracts_in_driver_mode),
      is_frozen_(is_frozen),
      cache_(cache.folder, cache.max_bytes) {}

absl::StatusOr<std::shared_ptr<Engine>> Engine::start(std::unique_ptr<backends::Device> device,
                                                      bool in_driver_mode, bool is_frozen,
                                                      const policy::CacheSettings& cache) {
  std::shared_ptr<Engine> engine =
      owned_by_this_process(new Engine(std::move(device), in_driver_mode, is_frozen, cache));
  if (const absl::Status status = engine->find_defects(); !status.ok())
    return absl::Status(status.code(), absl::StrCat("its probe failed: ", status.message()));
  return engine;
}

absl::Status Engine::find_defects() {
  if (!info().has_driver) return absl::OkStatus();
  auto& [contracts, splits_fma, cuts_loops] = defects_;
  const std::optional<std::string> key = probe_key(info());
  if (const auto known = key ? cache_.find(*key) : std::nullopt; known && known->size() == 3) {
    ++cache_hits;
    defects_ = {(*known)[0] == 'y', (*known)[1] == 'y', (*known)[2] == 'y'};
    return absl::OkStatus();
  }
  ++compilations;
  const absl::StatusOr<backends::DriverDefects> found = probe_driver(*device);
  if (!found.ok()) return found.status();
  defects_ = *found;
  const auto letter = [](bool present) { return present ? 'y' : 'n'; };
  if (key && !is_frozen_)
    cache_.store(*key, {letter(contracts), letter(splits_fma), letter(cuts_loops)});
  return absl::OkStatus();
}

// The description has the number of cores, on which timings depend.
std::string Engine::key_for(std::initializer_list<absl::string_view> pieces) const {
  const std::optional<std::string> device_key = keeps_entries() ? probe_key(info()) : std::nullopt;
  if (!device_key) return "";
  const auto& [contracts, splits_fma, cuts_loops] = defects_;
  return digest_of({*device_key, info().description,
                    absl::StrCat(may_contract_, contracts, splits_fma, cuts_loops),
                    digest_of(pieces)});
}

std::optional<std::string> Engine::recall(const std::string& key) const {
  return key.empty() ? std::nullopt : cache_.find(key);
}

void Engine::keep(const std::string& key, const std::string& contents) {
  if (!key.empty() && !is_frozen_) cache_.store(key, contents);
}

absl::StatusOr<ir::Translation> Engine::translate(ir::Source source, const std::string& instance) {
  const ExitPass pass;
  if (!pass.is_valid()) return exiting();
  const policy::Span span("load", source.path);
  if (std::error_code error; source.working_directory.empty())
    source.working_directory = std::filesystem::current_path(error);
  const std::optional<std::string> key =
      cache_.is_on() ? translation_key(source, instance) : std::nullopt;
  if (const std::optional<std::string> entry = key ? cache_.find(*key) : std::nullopt) {
    if (std::optional<ir::Translation> kept = restore_translation(*entry)) return *std::move(kept);
  }
  ++translations;
  absl::StatusOr<ir::Translation> translation =
      instance.empty() ? ir::translate(source) : ir::translate_instance(source, instance);
  if (key && !is_frozen_ && translation.ok()) {
    if (const std::optional<std::string> entry = store_translation(source, *translation))
      cache_.store(*key, *entry);
  }
  return translation;
}

// A queue's own thread may be the caller, and has nobody to throw to.
Engine::Built Engine::build(const ir::Kernel& kernel, const backends::Variant& variant,
                            bool may_compile) {
  const ExitPass pass;
  if (!pass.is_valid()) return {exiting(), false};
  try {
    return load_or_compile(kernel, variant, may_compile);
  } catch (const std::bad_alloc&) {
    return {absl::ResourceExhaustedError("the host ran out of memory while compiling"), false};
  } catch (const std::exception& error) {
    return {absl::InternalError(absl::StrCat("the compiler threw: ", error.what()))};
  }
}

Engine::Built Engine::load_or_compile(const ir::Kernel& kernel, const backends::Variant& variant,
                                      bool may_compile) {
  const policy::Span span("compile", kernel.name);
  const backends::CompileOptions options{variant, may_contract_, defects_};
  const std::optional<std::string> key = binary_key(info(), kernel, options);
  if (const std::optional<backends::Binary> kept = key ? cache_.find(*key) : std::nullopt) {
    // A binary that the driver no longer takes is a miss, too.
    if (auto code = device->load(*kept, kernel); code.ok()) {
      ++cache_hits;
      return {std::move(code)};
    }
  }
  if (!may_compile) return {absl::NotFoundError("the frozen cache does not hold it"), is_frozen_};
  ++compilations;
  const absl::StatusOr<backends::Binary> binary = device->target().compile(kernel, options);
  if (!binary.ok()) return {binary.status(), !absl::IsResourceExhausted(binary.status())};
  auto code = device->load(*binary, kernel);
  if (!code.ok()) return {code.status(), false};
  // The compiler reads native code's includes itself, and they may have changed meanwhile.
  if (key && !is_frozen_ && (!kernel.native || key == binary_key(info(), kernel, options)))
    cache_.store(*key, *binary);
  return {std::move(code)};
}

}  // namespace sarek::jit
