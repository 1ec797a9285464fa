#pragma once

#include <map>

#include "backends/backend.h"
#include "backends/vulkan/context.h"
#include "backends/vulkan/shader_interface.h"
#include "ir/support/mutex.h"

namespace sarek::backends::vulkan {

// A shader, and a pipeline for each shape of group that it has been launched with.
class VulkanCode final : public Code {
 public:
  static absl::StatusOr<std::unique_ptr<Code>> load(const Context& context, const Binary& binary,
                                                    const ir::Kernel& kernel);

  static const VulkanCode& of(const Dispatch& dispatch) {
    return static_cast<const VulkanCode&>(*dispatch.code);
  }

  absl::StatusOr<VkPipeline> pipeline_for(const ir::Geometry& geometry) const;
  absl::Status make_ready(const ir::Geometry& geometry) const override {
    return pipeline_for(geometry).status();
  }
  // Writes `layout.size` bytes.
  void pack_arguments(std::span<const std::byte> parameters, std::byte* out) const;

  const std::string name;
  const ArgumentLayout layout;
  const bool reports_cut_loops;

 private:
  using Constants = std::array<uint32_t, kSharedBytesConstant + 1>;

  VulkanCode(const Context& context, const ir::Kernel& kernel, BinaryTrailer trailer);

  const Context& context_;
  const ir::ParameterLayout given_;
  std::vector<ir::Type> types_;  // By parameter.
  const bool has_dynamic_memory_;
  const bool multiplies_;
  const uint32_t row_of_subgroups_;
  const uint64_t static_shared_bytes_;
  Owned<VkShaderModule> module_;
  mutable Mutex mutex_;
  // None is ever dropped, since a recording or a running launch may hold it.
  mutable std::map<Constants, Owned<VkPipeline>> pipelines_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sarek::backends::vulkan
