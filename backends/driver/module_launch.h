// How CUDA and HIP are told of launches: one by one, or as a graph. module_stream.h says what
// `Context` is.
#pragma once

#include <array>
#include <vector>

#include "backends/dispatch_copy.h"
#include "backends/driver/constant_banks.h"
#include "backends/driver/library.h"

namespace sarek::backends::driver {

template <typename Context>
struct ModuleCode : Code {
  static const ModuleCode& of(const Dispatch& dispatch) {
    return static_cast<const ModuleCode&>(*dispatch.code);
  }

  uint64_t native_handle() const override { return reinterpret_cast<uintptr_t>(function); }

  typename Context::Api::Function function = nullptr;
  bool takes_opaque_zero = true;
  bool is_cooperative = false;
  std::vector<uint32_t> argument_offsets;  // In the block of parameters, if it is cooperative.
  std::vector<ir::VarId> written;          // The parameters through which it may write.
  ConstantBanks banks;
};

template <typename Context>
class PackedArguments {
 public:
  // The driver's list of extra options, which lasts until the next call.
  void** pack(const Dispatch& dispatch) {
    block_.assign(dispatch.parameters.begin(), dispatch.parameters.end());
    if (ModuleCode<Context>::of(dispatch).takes_opaque_zero)
      block_.resize((block_.size() + 3) / 4 * 4 + 4);
    size_ = block_.size();
    extra_ = Context::Api::packed_arguments(block_.data(), &size_);
    return size_ != 0 ? extra_.data() : nullptr;
  }

  // The same as a pointer to each argument, which is all that a cooperative launch takes.
  void** list(const Dispatch& dispatch) {
    block_.assign(dispatch.parameters.begin(), dispatch.parameters.end());
    block_.resize(block_.size() + sizeof(uint32_t));
    pointers_.clear();
    for (const uint32_t offset : ModuleCode<Context>::of(dispatch).argument_offsets)
      pointers_.push_back(&block_[offset]);
    if (ModuleCode<Context>::of(dispatch).takes_opaque_zero)
      pointers_.push_back(&block_[dispatch.parameters.size()]);
    return pointers_.data();
  }

 private:
  std::vector<void*> pointers_;
  std::vector<std::byte> block_;
  size_t size_ = 0;
  std::array<void*, 5> extra_ = {};
};

// A chain of kernel nodes. Its calls need a Scope.
template <typename Context>
class ModuleGraph final : public Recording {
 public:
  using Api = typename Context::Api;

  explicit ModuleGraph(const Context& context) : context_(context), api_(context.api) {}
  ModuleGraph(const ModuleGraph&) = delete;
  ModuleGraph& operator=(const ModuleGraph&) = delete;

  ~ModuleGraph() override {
    const typename Context::Scope scope(context_);
    if (executable_ != nullptr) api_.executable_destroy(executable_).IgnoreError();
    if (graph_ != nullptr) api_.graph_destroy(graph_).IgnoreError();
  }

  absl::Status build(std::span<const Dispatch> dispatches) {
    typename Api::Graph graph = nullptr;
    SAREK_TRY(api_.graph_create(&graph, 0U));
    graph_ = graph;
    for (const Dispatch& dispatch : dispatches) {
      SAREK_TRY(Context::check(dispatch.geometry));
      if (ModuleCode<Context>::of(dispatch).is_cooperative) return not_offered();
      const auto parameters = describe(dispatch);
      typename Api::Node node = nullptr;
      SAREK_TRY(api_.graph_add_kernel(&node, graph_, nodes_.empty() ? nullptr : &nodes_.back(),
                                      nodes_.empty() ? 0U : 1U, &parameters));
      nodes_.push_back(node);
      copies_.emplace_back(dispatch);
    }
    typename Api::Executable executable = nullptr;
    SAREK_TRY(api_.graph_instantiate(&executable, graph_, 0U));
    executable_ = executable;
    return absl::OkStatus();
  }

  // Launches that are queued already keep their values.
  bool update(std::span<const Dispatch> dispatches) {
    for (size_t i = 0; i < dispatches.size(); ++i) {
      const Dispatch& dispatch = dispatches[i];
      if (copies_[i].equals(dispatch)) continue;
      if (!copies_[i].has_code_of(dispatch) || !Context::check(dispatch.geometry).ok())
        return false;
      const auto parameters = describe(dispatch);
      if (!api_.executable_set_kernel(executable_, nodes_[i], &parameters).ok()) return false;
      copies_[i].update(dispatch);
      ++updates_;
    }
    return true;
  }

  bool is_worn_out() const override {
    constexpr size_t kUpdatesPerNode = 1024;
    return Context::kUpdatesLeak && updates_ > kUpdatesPerNode * nodes_.size();
  }

  typename Api::Executable executable() const { return executable_; }

 private:
  auto describe(const Dispatch& dispatch) {
    return Api::kernel_node(ModuleCode<Context>::of(dispatch).function, dispatch.geometry,
                            arguments_.pack(dispatch));
  }

  const Context& context_;
  const Api& api_;
  typename Api::Graph graph_ = nullptr;  // Kept because its nodes name the executable's.
  typename Api::Executable executable_ = nullptr;
  std::vector<typename Api::Node> nodes_;
  std::vector<DispatchCopy> copies_;
  size_t updates_ = 0;
  PackedArguments<Context> arguments_;
};

}  // namespace sarek::backends::driver
