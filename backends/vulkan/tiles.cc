#include "backends/vulkan/tiles.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ir/passes/warps.h"
#include "ir/stmt.h"

namespace sarek::backends::vulkan {
namespace {

// The instructions are OpCooperativeMatrixLoadKHR, StoreKHR and MulAddKHR. Scope 3 is the subgroup,
// and access 32 is that of memory which other threads see.
constexpr const char* kTileDeclarations = R"(
#define @_$X spirv_type(extensions = ["SPV_KHR_cooperative_matrix"], capabilities = [6022], \
    id = $TYPE, uint($MARK), uint(3), uint($ROWS), uint($COLUMNS), uint($USE))
spirv_instruction(id = 4457) @_$X @_read_$X(
    spirv_by_reference uint first, int order, uint stride, spirv_literal int access);
#define @_load_$X(row, column) @_read_$X($STAGE[$PLACE], $ORDER, $STRIDEu, 32))";

constexpr const char* kTileBody = R"(
spirv_instruction(id = 4458) void @_write(
    spirv_by_reference uint first, @_d sums, int order, uint stride, spirv_literal int access);
spirv_instruction(id = 4459) @_d @_start(@_a a, @_b b, @_c c, spirv_literal int flags);
spirv_instruction(id = 4459) @_d @_go_on(@_a a, @_b b, @_d c, spirv_literal int flags);
void @() {
  for (uint tile = gl_SubgroupID; tile < $TILESu; tile += gl_NumSubgroups) {
    uint row = tile / $ACROSSu * $HEIGHTu, column = tile % $ACROSSu * $WIDTHu;
    @_d sums = @_start(@_load_a(row, 0u), @_load_b(0u, column), @_load_c(row, column), $FLAGS);
$REST    @_write($STAGE[$PLACE], sums, 0, $STRIDEu, 32);
  }
})";

}  // namespace

const Tile* tile_for(const ir::MatrixConfiguration& wanted, std::span<const Tile> tiles) {
  const auto found = std::ranges::find_if(tiles, [&](const Tile& tile) {
    ir::MatrixConfiguration own = tile.configuration;
    const auto fits = [](int part, int whole) { return part % 4 == 0 && whole % part == 0; };
    const ir::MatrixShape shape = std::exchange(own.shape, wanted.shape);
    const bool can_chain = own.addend == own.result && !own.saturates;
    return own == wanted && !(tile.has_unsigned_sums && own.saturates) &&
           fits(shape.m, wanted.shape.m) && fits(shape.n, wanted.shape.n) &&
           (can_chain ? fits(shape.k, wanted.shape.k) : shape.k == wanted.shape.k);
  });
  return found != tiles.end() ? &*found : nullptr;
}

TileFunction tile_function(const ir::MatrixConfiguration& wanted, const Tile& tile,
                           const std::string& stage) {
  const ir::MatrixMultiply whole{wanted, {true, false}, {}};
  const ir::MatrixMultiply part{tile.configuration, {true, false}, {}};
  using Replacements = std::vector<std::pair<std::string, std::string>>;
  std::string text;
  Replacements of_result;
  int flags = wanted.saturates ? 16 : 0;
  for (const size_t index : {1, 2, 3, 0}) {
    const ir::Fragment type = whole.type_of(index);
    const ir::Type element = type.element();
    const bool is_signed = element.is_signed() && (index % 3 != 0 || !tile.has_unsigned_sums);
    if (is_signed) flags |= 1 << (index + 3) % 4;
    const int length = type.is_column_major ? type.rows() : type.columns();
    of_result = {
        {"$X", std::string(1, "dabc"[index])},
        {"$TYPE", absl::StrCat(kOpTypeMatrix)},
        {"$MARK", absl::StrCat(element.bits() + (element.is_float() ? kFloatMark
                                                 : is_signed        ? kSignedMark
                                                                    : kUnsignedMark))},
        {"$ROWS", absl::StrCat(part.type_of(index).rows())},
        {"$COLUMNS", absl::StrCat(part.type_of(index).columns())},
        {"$USE", absl::StrCat(static_cast<int>(type.role))},
        {"$ORDER", type.is_column_major ? "1" : "0"},
        {"$STRIDE", absl::StrCat(length * element.size() / 4)},
        {"$PLACE", absl::StrCat(index * ir::kStagedMatrixBytes / 4, "u + (",
                                type.is_column_major ? "row + column * " : "column + row * ",
                                length, "u) * ", element.size(), "u / 4u")}};
    text += absl::StrReplaceAll(kTileDeclarations, of_result);
  }

  const ir::MatrixShape step = tile.configuration.shape;
  std::string rest;
  for (int k = step.k; k < wanted.shape.k; k += step.k) {
    absl::StrAppend(&rest, "    sums = @_go_on(@_load_a(row, ", k, "u), @_load_b(", k,
                    "u, column), sums, ", flags, ");\n");
  }
  const int across = wanted.shape.n / step.n;
  of_result.insert(of_result.end(), {{"$TILES", absl::StrCat(wanted.shape.m / step.m * across)},
                                     {"$ACROSS", absl::StrCat(across)},
                                     {"$HEIGHT", absl::StrCat(step.m)},
                                     {"$WIDTH", absl::StrCat(step.n)},
                                     {"$FLAGS", absl::StrCat(flags)},
                                     {"$REST", rest}});
  text += absl::StrReplaceAll(kTileBody, of_result);
  const std::string name = absl::StrCat(
      "multiply_", wanted.shape.m, "_", ir::name_of(wanted.factors), "_",
      ir::name_of(wanted.addend), "_", ir::name_of(wanted.result), wanted.saturates ? "_sat" : "");
  return {name, absl::StrReplaceAll(text, {{"@", name}, {"$STAGE", stage}})};
}

}  // namespace sarek::backends::vulkan
