#include "runtime/compat/cuda/runtime/registry.h"

#include <algorithm>
#include <array>
#include <bit>
#include <list>

#include "absl/container/flat_hash_map.h"
#include "runtime/compat/cuda/image.h"
#include "runtime/compat/cuda/runtime/allocations.h"

namespace sarek::cuda {
namespace {

// An image that an object has registered. It is never destroyed.
struct Embedded {
  explicit Embedded(const char* its_start) : start(its_start) {}

  const char* const start;
  int registrations = 0;       // A unit registers twice. See sarek_unit.h.
  std::optional<Image> image;  // It never changes once it is read.
  std::map<const Context*, Module> modules;
  std::map<const Context*, Module> native_modules;
  std::map<std::string, void*> managed;  // The host's copies, by their mangled names.
};

struct Symbol {
  Embedded* owner;
  const char* name;  // Mangled.
};

struct Registry {
  // Guards what is in each Embedded. It is never taken under table_mutex(), which guards the rest.
  std::mutex loading;
  std::list<Embedded> embedded;
  absl::flat_hash_map<const char*, Embedded*> by_start;
  std::vector<Embedded*> linked;
  absl::flat_hash_map<const void*, Symbol> symbols;
  absl::flat_hash_map<std::pair<const void*, const Context*>, std::unique_ptr<const LoadedKernel>>
      kernels;
};

Registry& registry() {
  static auto* const all = new Registry;
  return *all;
}

Symbol find_symbol(const void* stand_in, cudaError_t otherwise, const char* what) {
  const std::lock_guard lock(table_mutex());
  const auto found = registry().symbols.find(stand_in);
  if (found == registry().symbols.end())
    fail(otherwise, "that is no ", what, " that sarek-nvcc has compiled");
  return found->second;
}

// The rest of these need Registry::loading.
const Image& image_of(Embedded& embedded) {
  if (!embedded.image) embedded.image = read_image(embedded.start);
  if (!embedded.image)
    fail(cudaErrorInvalidKernelImage, "its object file is damaged, or is not from sarek-nvcc");
  return *embedded.image;
}

// A linked image, if one has the unit.
std::pair<Embedded&, const tooling::UnitCode&> code_for(Embedded& own) {
  const Image& image = image_of(own);
  std::unique_lock lock(table_mutex());
  const std::vector<Embedded*> linked =
      image.unit_ids.empty() ? std::vector<Embedded*>() : registry().linked;
  lock.unlock();
  for (Embedded* other : linked) {
    const std::vector<std::string>& ids = image_of(*other).unit_ids;
    if (const auto id = std::ranges::find(ids, image.unit_ids.front()); id != ids.end())
      return {*other, other->image->code.units[id - ids.begin()]};
  }
  return {own, image.code.units.front()};
}

void bind_managed_variables(const Module& module, const Embedded& of, Context& context) {
  for (Embedded& own : registry().embedded) {
    if (own.managed.empty()) continue;
    const auto [embedded, unit] = code_for(own);
    if (&embedded != &of) continue;
    for (const auto& [symbol, start] : own.managed) {
      const std::string& name = unit.variables.at(symbol);
      const Range range = find_range(start, unit.managed_variables.at(symbol).bytes);
      if (range.owner != &context)
        fail(cudaErrorNotSupported,
             "only the first device that is used can reach the __managed__ variable '", name, "'");
      if (!range.buffer)
        fail(cudaErrorNotSupported, "kernels on '", context.device.info().name,
             "' cannot reach the __managed__ variable '", name, "'");
      module.bind_variable(name, *range.buffer);
    }
  }
}

const Module& module_of(Embedded& embedded, Context& context) {
  if (!embedded.modules.contains(&context)) {
    claim_managed_variables(context);
    const Module module = context.device.load_source(embedded.image->code.ir_text, Language::kIr);
    bind_managed_variables(module, embedded, context);
    embedded.modules.emplace(&context, module);
  }
  return embedded.modules.at(&context);
}

Module load_natively(const tooling::UnitSource& source, const Device& device) {
  const auto whole = [&](const std::string& path) {
    return (std::filesystem::path(source.working_directory) / path).lexically_normal().string();
  };
  ModuleOptions options{.build_options = source.build_options};
  for (size_t at = 1; at < source.command.size(); ++at) {
    const std::string& word = source.command[at];
    if (word.starts_with("-D") && !word.starts_with("-D__"))
      options.defines.push_back(word.substr(2));
    if (source.command[at - 1] == "-I") options.include_directories.emplace_back(whole(word));
  }
  for (const auto& [path, text] : source.files) options.headers[whole(path)] = text;
  return device.load_source(absl::StrCat("#include \"", whole(source.command.back()), "\"\n"),
                            Language::kCuda, options);
}

// Native code would have variables of its own.
Kernel native_kernel(Embedded& embedded, const tooling::UnitCode& unit,
                     const tooling::UnitCode::Kernel& facts, Context& context) {
  const std::string& device = context.device.info().name;
  if (unit.source.command.empty() || !unit.variables.empty() ||
      !(device.starts_with("cuda") || device.starts_with("hip")))
    fail(cudaErrorNoKernelImageForDevice, facts.refusal);
  try {
    if (!embedded.native_modules.contains(&context))
      embedded.native_modules.emplace(&context, load_natively(unit.source, context.device));
    return embedded.native_modules.at(&context)[facts.name];
  } catch (const Error& error) {
    fail(cudaErrorNoKernelImageForDevice, facts.refusal,
         "; nor can it be native code: ", error.what());
  }
}

Embedded& add_image(const char* start) {
  const std::lock_guard loading(registry().loading);
  const std::lock_guard lock(table_mutex());
  Embedded*& known = registry().by_start[start];
  if (known == nullptr || known->registrations == 0)
    known = &registry().embedded.emplace_back(start);
  ++known->registrations;
  return *known;
}

// It changes whenever a kernel leaves Registry::kernels.
std::atomic<uint64_t> unloads = 1;

const LoadedKernel& look_up_kernel(Context& context, const void* stub) {
  {
    const std::lock_guard lock(table_mutex());
    if (const auto known = registry().kernels.find(std::pair{stub, &context});
        known != registry().kernels.end())
      return *known->second;
  }
  const auto [owner, name] = find_symbol(stub, cudaErrorInvalidDeviceFunction, "kernel");
  const std::lock_guard loading(registry().loading);
  const auto [embedded, unit] = code_for(*owner);
  const auto found = unit.kernels.find(name);
  if (found == unit.kernels.end())
    fail(cudaErrorInvalidDeviceFunction, "only the host's pass saw the kernel ", name,
         ", so __CUDA_ARCH__ hides it or its launch");
  const tooling::UnitCode::Kernel& facts = found->second;
  auto loaded = std::make_unique<const LoadedKernel>(
      LoadedKernel{facts.refusal.empty() ? module_of(embedded, context)[facts.name]
                                         : native_kernel(embedded, unit, facts, context),
                   facts});
  const std::lock_guard lock(table_mutex());
  return *registry()
              .kernels.try_emplace(std::pair{stub, &context}, std::move(loaded))
              .first->second;
}

}  // namespace

// Each thread remembers some, to spare a launch the lock.
const LoadedKernel& find_kernel(Context& context, const void* stub) {
  struct Recent {
    const void* stub;
    const Context* context;
    uint64_t unloads;
    const LoadedKernel* kernel;
  };
  static thread_local std::array<Recent, 61> recent;
  Recent& own = recent[std::bit_cast<uintptr_t>(stub) % recent.size()];
  if (const uint64_t now = unloads;
      own.stub != stub || own.context != &context || own.unloads != now)
    own = {stub, &context, now, &look_up_kernel(context, stub)};
  return *own.kernel;
}

Buffer<std::byte> find_variable(Context& context, const void* symbol) {
  const auto [owner, name] = find_symbol(symbol, cudaErrorInvalidSymbol, "variable of a device");
  const std::lock_guard loading(registry().loading);
  const auto [embedded, unit] = code_for(*owner);
  const auto variable = unit.variables.find(name);
  if (variable == unit.variables.end())
    fail(cudaErrorInvalidSymbol, "Sarek could not lower the variable ", name);
  return module_of(embedded, context).variable<std::byte>(variable->second);
}

void bind_texture(Context& context, const void* reference,
                  const std::optional<sarek::Image>& image) {
  const auto [owner, name] =
      find_symbol(reference, cudaErrorInvalidTexture, "texture or surface reference");
  const std::lock_guard loading(registry().loading);
  const auto [embedded, unit] = code_for(*owner);
  const Module& module = module_of(embedded, context);
  try {
    if (unit.textures.contains(name)) module.bind_texture(unit.textures.at(name), image);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;  // Otherwise no kernel uses it.
  }
}

void unload_modules(Context& context) {
  const std::lock_guard loading(registry().loading);
  const std::lock_guard lock(table_mutex());
  ++unloads;
  absl::erase_if(registry().kernels,
                 [&](const auto& entry) { return entry.first.second == &context; });
  for (Embedded& embedded : registry().embedded) {
    embedded.modules.erase(&context);
    embedded.native_modules.erase(&context);
  }
}

// Objects call these as they are loaded and unloaded. NOLINTBEGIN(readability-identifier-naming)
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  struct Wrapper {
    int magic;
    int version;
    const char* image;
  };
  return reinterpret_cast<void**>(&add_image(static_cast<Wrapper*>(wrapper)->image));
}

void __cudaRegisterFatBinaryEnd(void** /*owner*/) {}

// It is read at once, since nothing says when its library goes.
void __cudaSarekRegisterLinkedImage(const char* start) {
  serve([&] {
    Embedded& embedded = add_image(start);
    const std::lock_guard loading(registry().loading);
    embedded.registrations = 0;
    image_of(embedded);
    const std::lock_guard lock(table_mutex());
    registry().linked.push_back(&embedded);
  });
}

// Another library may come to have the same addresses. The modules stay for pending work.
void __cudaUnregisterFatBinary(void** owner) {
  std::unique_lock loading(registry().loading);
  if (--reinterpret_cast<Embedded*>(owner)->registrations != 0) return;
  const auto managed = std::exchange(reinterpret_cast<Embedded*>(owner)->managed, {});
  loading.unlock();
  for (const auto& variable : managed) serve([&] { remove_managed_variable(variable.second); });
  const std::lock_guard lock(table_mutex());
  Registry& all = registry();
  absl::erase_if(all.symbols, [&](const auto& symbol) {
    return symbol.second.owner == reinterpret_cast<Embedded*>(owner);
  });
  ++unloads;
  absl::erase_if(all.kernels,
                 [&](const auto& entry) { return !all.symbols.contains(entry.first.first); });
}

void __cudaRegisterFunction(void** owner, const char* stub, char* /*host_name*/, const char* name) {
  const std::lock_guard lock(table_mutex());
  registry().symbols.try_emplace(stub, Symbol{reinterpret_cast<Embedded*>(owner), name});
}

void __cudaRegisterTexture(void** owner, char* stand_in, char* host_name, const char* name) {
  __cudaRegisterFunction(owner, stand_in, host_name, name);
}

void __cudaRegisterSurface(void** owner, char* stand_in, char* host_name, const char* name) {
  __cudaRegisterFunction(owner, stand_in, host_name, name);
}

void __cudaRegisterVar(void** owner, char* stand_in, char* host_name, const char* name) {
  __cudaRegisterFunction(owner, stand_in, host_name, name);
  // Most programs need not have their image read this early. See __managed__ in sarek_unit.h.
  if (std::bit_cast<uintptr_t>(stand_in) % 4096 != 0) return;
  serve([&] {
    Embedded& embedded = *reinterpret_cast<Embedded*>(owner);
    const std::lock_guard loading(registry().loading);
    const auto& all = image_of(embedded).code.units.front().managed_variables;
    const auto found = all.find(name);
    if (found == all.end() || !embedded.managed.emplace(name, stand_in).second) return;
    std::ranges::copy(found->second.contents, stand_in);
    add_managed_variable(stand_in, found->second.bytes);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace sarek::cuda
