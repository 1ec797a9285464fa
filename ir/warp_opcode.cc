#include "ir/warp_opcode.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace sarek::ir {
namespace {

bool is_byte(absl::string_view type) { return type == "s8" || type == "u8"; }
bool is_fp8(absl::string_view type) { return type == "e4m3" || type == "e5m2"; }

bool is_valid_product(const WarpOpcode& opcode) {
  const auto& [d, a, b, c] = opcode.types;
  const auto [m, n, k] = opcode.shape;
  if (d != c || (opcode.saturates && d != "s32")) return false;
  if (is_byte(a)) return is_byte(b) && d == "s32" && (k == 16 || (m == 16 && k == 32));
  if (is_fp8(a)) return is_fp8(b) && d == "f32" && m == 16 && (k == 16 || k == 32);
  if (a != b) return false;
  if (a == "f64") return d == "f64" && m == 8 && k == 4;
  if (a == "tf32") return d == "f32" && m == 16 && (k == 4 || k == 8);
  return m == 16 && (k == 8 || k == 16) && (a == "f16" || a == "bf16") &&
         (d == "f32" || (d == "f16" && a == d));
}

}  // namespace

int bits_of_element(absl::string_view type) {
  if (is_byte(type) || is_fp8(type)) return 8;
  if (type == "f16" || type == "bf16") return 16;
  return type == "f64" ? 64 : 32;
}

std::optional<WarpOpcode> WarpOpcode::parse(absl::string_view text) {
  std::vector<std::string> words = absl::StrSplit(text, '.');
  const auto take = [&](const std::string& word) { return std::erase(words, word) != 0; };
  if (!take("sync") || !take("aligned")) return std::nullopt;
  if (take("mma")) {
    WarpOpcode opcode{.kind = Kind::kMultiply, .saturates = take("satfinite")};
    for (const uint8_t m : {8, 16}) {
      for (const uint8_t k : {4, 8, 16, 32}) {
        if (take(absl::StrCat("m", m, "n8k", k))) opcode.shape = {m, 8, k};
      }
    }
    if (opcode.shape.m == 0 || words.size() != 6 || words[0] != "row" || words[1] != "col")
      return std::nullopt;
    std::copy(words.begin() + 2, words.end(), opcode.types.begin());
    return is_valid_product(opcode) ? std::optional(opcode) : std::nullopt;
  }
  WarpOpcode opcode{take("ldmatrix") ? Kind::kLoad : Kind::kTranspose};
  opcode.transposes = take("trans");
  if (opcode.kind == Kind::kLoad) {
    opcode.matrices = take("x4") ? 4 : take("x2") ? 2 : take("x1") ? 1 : 0;
    if (!take("shared")) take("shared::cta");
  } else if (!take("movmatrix") || !opcode.transposes) {
    return std::nullopt;
  }
  if (opcode.matrices == 0 || !take("m8n8") || !take("b16") || !words.empty()) return std::nullopt;
  return opcode;
}

std::string WarpOpcode::text() const {
  if (kind == Kind::kTranspose) return "movmatrix.sync.aligned.m8n8.trans.b16";
  if (kind == Kind::kLoad)
    return absl::StrCat("ldmatrix.sync.aligned.m8n8.x", matrices, transposes ? ".trans" : "",
                        ".shared.b16");
  return absl::StrCat("mma.sync.aligned.m", shape.m, "n8k", shape.k, ".row.col.",
                      saturates ? "satfinite." : "", absl::StrJoin(types, "."));
}

std::array<int, 4> WarpOpcode::words() const {
  if (kind != Kind::kMultiply) return {matrices, kind == Kind::kLoad ? 0 : 1, 0, 0};
  const auto of = [&](int index, int count) {
    return count * bits_of_element(types[index]) / 1024;
  };
  return {of(0, shape.m * 8), of(1, shape.m * shape.k), of(2, shape.k * 8), of(3, shape.m * 8)};
}

int WarpOpcode::oldest_architecture() const {
  if (is_fp8(types[1])) return 89;
  const bool is_turings = kind != Kind::kMultiply || (types[1] == "f16" && shape.k == 8) ||
                          (is_byte(types[1]) && shape.m == 8);
  return is_turings ? 75 : 80;
}

}  // namespace sarek::ir
