#pragma once

#include "backends/target.h"
#include "backends/vulkan/context.h"
#include "backends/vulkan/spirv.h"

namespace sarek::backends::vulkan {

class VulkanTarget final : public Target {
 public:
  explicit VulkanTarget(const Hardware& hardware);

  const TargetInfo& info() const override { return info_; }
  absl::Status admit(const ir::Kernel& kernel, const ir::Features& features) const override;
  Variant variant_for(const ir::Geometry& geometry, LaunchFacts facts) const override;
  absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                 const CompileOptions& options) const override;

 private:
  TargetInfo info_;
  FloatRules rules_;
  bool has_float64_;
  bool has_exact_halves_;
  bool has_dot_product_;
  bool is_llvmpipe_;
  bool loads_without_lanes_;
  std::vector<Tile> tiles_;
  SubgroupSupport warps_;
};

}  // namespace sarek::backends::vulkan
