// Multiply-adds through VK_KHR_cooperative_matrix. A subgroup need not be a warp, so the matrices
// lie in shared memory, as ir::emulate_warps stages them, and the subgroups share out their tiles.
#pragma once

#include <span>
#include <string>

#include "ir/matrix.h"

namespace sarek::backends::vulkan {

// A multiply-add that a device offers.
struct Tile {
  ir::MatrixConfiguration configuration;
  bool has_unsigned_sums;
};

// The first of which `wanted` can be made, or null.
const Tile* tile_for(const ir::MatrixConfiguration& wanted, std::span<const Tile> tiles);

// Debian's glslang lacks the extension, so the shader spells its instructions by number. It cannot
// name a type there, so it gives one of these plus the bits, which compile_to_spirv() replaces.
inline constexpr uint32_t kFloatMark = 0x100;
inline constexpr uint32_t kSignedMark = 0x200;
inline constexpr uint32_t kUnsignedMark = 0x300;
inline constexpr uint32_t kOpTypeMatrix = 4456;

inline constexpr const char* kTileDirectives =
    "#pragma use_vulkan_memory_model\n"
    "#extension GL_KHR_memory_scope_semantics : require\n"
    "#extension GL_KHR_shader_subgroup_basic : require\n"
    "#extension GL_EXT_spirv_intrinsics : require\n";

struct TileFunction {
  std::string name;
  std::string text;
};

// `stage` is the shared array of words.
TileFunction tile_function(const ir::MatrixConfiguration& wanted, const Tile& tile,
                           const std::string& stage);

}  // namespace sarek::backends::vulkan
