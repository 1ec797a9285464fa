// The device for CUDA and HIP. module_stream.h says what `Context` is. It also has:
//   prepare(function)       readies a function that was just loaded;
//   check(geometry)         refuses what the driver's limits do not express;
//   check_owns(stream)      refuses a stream of another context;
//   native(), total_bytes.
#pragma once

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backends/driver/memory_pool.h"
#include "backends/driver/module_stream.h"
#include "backends/driver/rtc.h"
#include "backends/source/names.h"

namespace sarek::backends::driver {

template <typename Context>
class ModuleDevice final : public Device {
 public:
  using Api = typename Context::Api;
  using Scope = typename Context::Scope;

  ModuleDevice(std::unique_ptr<Context> context, std::unique_ptr<Target> target)
      : context_(std::move(context)),
        api_(context_->api),
        target_(std::move(target)),
        pool_(context_->total_bytes, [this](uint64_t bytes) { return allocate_block(bytes); }) {}

  const Target& target() const override { return *target_; }

  absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary,
                                             const ir::Kernel& kernel) override {
    absl::StatusOr<ModuleImages> unpacked = ModuleImages::unpack(binary);
    SAREK_TRY(unpacked.status());
    const Scope scope(*context_);
    SAREK_TRY(scope.status);
    const auto module = std::make_shared<Module>(*context_, *std::move(unpacked));
    absl::Status status;
    for (const std::string& image : module->compiled.images) {
      status = api_.module_load(&module->handle, image.c_str());
      if (status.ok()) return Function::find(module, kernel);
      module->handle = nullptr;
    }
    return status;
  }

  absl::StatusOr<std::shared_ptr<Memory>> allocate(uint64_t bytes) override {
    return pool_.acquire(bytes);
  }

  absl::StatusOr<std::unique_ptr<PinnedMemory>> allocate_pinned(uint64_t bytes) override {
    return allocate_on_host(bytes, 0);
  }
  absl::StatusOr<std::unique_ptr<PinnedMemory>> allocate_on_host(uint64_t bytes, unsigned flags) {
    const Scope scope(*context_);
    SAREK_TRY(scope.status);
    void* start = nullptr;
    SAREK_TRY(api_.host_allocate(&start, bytes, flags));
    return std::make_unique<Pinned>(*context_, start);
  }

  // With unified addressing, kernels reach mapped memory by the host's address.
  absl::StatusOr<HostVisibleMemory> allocate_host_visible(uint64_t bytes) override {
    absl::StatusOr<std::unique_ptr<PinnedMemory>> pinned = allocate_on_host(bytes, kMapped);
    SAREK_TRY(pinned.status());
    std::byte* const data = (*pinned)->data();
    const auto release = [kept = std::shared_ptr(*std::move(pinned))](Memory* memory) {
      delete memory;
    };
    return HostVisibleMemory{{new Memory({nullptr, std::bit_cast<uint64_t>(data)}), release}, data};
  }

  // It does not wait for the default stream, so the program's other work cannot stall it.
  absl::StatusOr<std::unique_ptr<Stream>> create_stream() override {
    const Scope scope(*context_);
    SAREK_TRY(scope.status);
    typename Api::Stream stream = nullptr;
    SAREK_TRY(api_.stream_create(&stream, Api::kNonBlockingStream));
    return std::make_unique<ModuleStream<Context>>(*context_, stream, true);
  }

  absl::StatusOr<NativeContext> native_context() const override { return context_->native(); }

  absl::StatusOr<std::unique_ptr<Stream>> adopt_stream(void* handle) override {
    const Scope scope(*context_);
    SAREK_TRY(scope.status);
    const auto stream = static_cast<typename Api::Stream>(handle);
    // A queue issues from any thread, and would scatter its work over those threads' streams.
    if (stream == Api::per_thread_stream())
      return absl::InvalidArgumentError("the per-thread default stream is not one stream");
    SAREK_TRY(context_->check_owns(stream));
    return std::make_unique<ModuleStream<Context>>(*context_, stream, false);
  }

  // One range may span several mappings, so only its ends are checked.
  absl::StatusOr<ForeignMemory> adopt_memory(void* handle, uint64_t offset,
                                             uint64_t bytes) override {
    const Scope scope(*context_);
    SAREK_TRY(scope.status);
    const uint64_t first = reinterpret_cast<uintptr_t>(handle) + offset;
    for (const uint64_t end : {first, first + bytes - 1}) {
      typename Api::Address base = {};
      size_t size = 0;
      const absl::Status status =
          api_.get_address_range(&base, &size, std::bit_cast<typename Api::Address>(end));
      if (!status.ok())
        return absl::InvalidArgumentError(
            absl::StrFormat("%#x is not device memory: %s", end, status.message()));
    }
    return ForeignMemory{std::make_shared<Memory>(DeviceAddress{}), first};
  }

  absl::StatusOr<std::shared_ptr<void>> map_host_memory(void* start, uint64_t bytes) override {
    if constexpr (requires { api_.host_register; }) {
      const Scope scope(*context_);
      SAREK_TRY(scope.status);
      SAREK_TRY(api_.host_register(start, bytes, kMapped));
      std::shared_ptr<void> mapping(start, [context = context_.get()](void* mapped) {
        if (const Scope own(*context); own.status.ok())
          context->api.host_unregister(mapped).IgnoreError();
      });
      typename Api::Address address = {};
      SAREK_TRY(api_.host_device_pointer(&address, start, 0));
      if (std::bit_cast<void*>(address) == start) return mapping;
      return absl::UnimplementedError("the driver maps it to another address");
    }
    return not_offered();
  }

  absl::Status call_out(absl::FunctionRef<void()> function) override {
    const Scope scope(*context_);
    if (scope.status.ok()) function();
    return scope.status;
  }

 private:
  // CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTREGISTER_DEVICEMAP and hipHostMallocMapped.
  static constexpr unsigned kMapped = 2;

  struct Module {
    Module(const Context& owner, ModuleImages unpacked)
        : context(owner), compiled(std::move(unpacked)) {}
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;
    ~Module() {
      const Scope scope(context);
      if (handle != nullptr) context.api.module_unload(handle).IgnoreError();
    }

    const Context& context;
    const ModuleImages compiled;  // Some versions of HIP go on reading the image.
    typename Api::Module handle = nullptr;
  };

  struct Function final : ModuleCode<Context> {
    static absl::StatusOr<std::unique_ptr<Code>> find(const std::shared_ptr<Module>& module,
                                                      const ir::Kernel& kernel) {
      const Scope scope(module->context);
      SAREK_TRY(scope.status);
      auto code = std::make_unique<Function>();
      code->module = module;
      code->takes_opaque_zero = !kernel.native;
      code->is_cooperative = kernel.is_cooperative;
      if (code->is_cooperative) code->argument_offsets = argument_offsets(kernel);
      const size_t index = kernel.native ? std::ranges::find(kernel.native->entries, kernel.name) -
                                               kernel.native->entries.begin()
                                         : 0;
      if (index >= module->compiled.symbols.size())
        return absl::InternalError("a compiled module lacks a kernel");
      SAREK_TRY(module->context.api.module_get_function(&code->function, module->handle,
                                                        module->compiled.symbols[index].c_str()));
      SAREK_TRY(module->context.prepare(code->function));
      code->written = written_parameters(kernel);
      SAREK_TRY(code->find_banks(kernel, module->compiled.symbols[index]));
      return code;
    }

    absl::Status find_banks([[maybe_unused]] const ir::Kernel& kernel,
                            [[maybe_unused]] const std::string& entry) {
      if constexpr (const Api& api = module->context.api; requires { api.module_get_global; }) {
        for (ir::VarId id = 0; id < kernel.parameters.size(); ++id) {
          if (kernel.parameters[id].constant_bytes == 0) continue;
          typename Api::Address address = {};
          size_t bytes = 0;
          const auto result = api.module_get_global.raw(&address, &bytes, module->handle,
                                                        source::constant_symbol(entry, id).c_str());
          if (result == Api::kNotFound) continue;  // This variant reads the buffer.
          SAREK_TRY(api.module_get_global.check(result));
          this->banks.add(id, address, bytes);
        }
      }
      return absl::OkStatus();
    }

    absl::StatusOr<std::unique_ptr<Code>> sibling(const ir::Kernel& kernel) const override {
      return find(module, kernel);
    }

    std::shared_ptr<Module> module;
  };

  class Block final : public Memory {
   public:
    Block(const Context& context, typename Api::Address address)
        : Memory({nullptr, std::bit_cast<uint64_t>(address)}), context_(context) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() override {
      const Scope scope(context_);
      context_.api.free(std::bit_cast<typename Api::Address>(start.offset)).IgnoreError();
    }

   private:
    const Context& context_;
  };

  class Pinned final : public PinnedMemory {
   public:
    Pinned(const Context& context, void* start) : context_(context), start_(start) {}
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;
    ~Pinned() override {
      const Scope scope(context_);
      context_.api.host_free(start_).IgnoreError();
    }

    std::byte* data() const override { return static_cast<std::byte*>(start_); }

   private:
    const Context& context_;
    void* const start_;
  };

  absl::StatusOr<std::unique_ptr<Memory>> allocate_block(uint64_t bytes) {
    const Scope scope(*context_);
    SAREK_TRY(scope.status);
    typename Api::Address address = {};
    if (const absl::Status status = api_.allocate(&address, bytes); !status.ok())
      return absl::Status(status.code(),
                          absl::StrCat("cannot allocate ", bytes, " bytes: ", status.message()));
    return std::make_unique<Block>(*context_, address);
  }

  const std::unique_ptr<Context> context_;
  const Api& api_;
  const std::unique_ptr<Target> target_;
  MemoryPool pool_;
};

}  // namespace sarek::backends::driver
