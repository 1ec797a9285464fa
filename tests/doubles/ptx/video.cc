// The video instructions: on a word or a part of it, on two halves, or on four bytes. vmad is
// missing.
#include <algorithm>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

using VideoOperation = std::function<int64_t(int64_t, int64_t)>;

VideoOperation take_video_operation(Decoder& in, std::string_view name) {
  if (name == "vadd") return std::plus<>();
  if (name == "vsub") return std::minus<>();
  if (name == "vabsdiff") return [](int64_t a, int64_t b) { return std::abs(a - b); };
  if (name == "vmin") return [](int64_t a, int64_t b) { return std::min(a, b); };
  if (name == "vmax") return [](int64_t a, int64_t b) { return std::max(a, b); };
  // Halves round away from zero.
  if (name == "vavrg") return [](int64_t a, int64_t b) { return (a + b + (a + b >= 0)) >> 1; };
  if (name == "vset") {
    return [which = in.take_one({"eq", "ne", "lt", "le", "gt", "ge"})](int64_t a, int64_t b) {
      return std::array{a == b, a != b, (a < b), a <= b, (a > b), a >= b}[which];
    };
  }
  if (name != "vshl" && name != "vshr") return {};
  return [is_left = name == "vshl", clamps = in.take_one({"wrap", "clamp"}) == 1](int64_t a,
                                                                                  int64_t b) {
    const int64_t by = clamps ? std::min<int64_t>(b, 32) : b % 32;
    return is_left ? extend(static_cast<Bits>(a) << by, 34, true) : a >> by;
  };
}

// An operand without its suffix, and what that says: .b31 is the parts 1 and 3, of 8 bits.
struct Selection {
  Selection(Decoder& in, std::string_view usual) : term(in.term()) {
    const std::string_view suffix = term.suffix.empty() ? usual : term.suffix;
    term.suffix = {};
    if (suffix.empty()) return;
    bits = suffix[0] == 'b' ? 8 : 16;
    parts.clear();
    for (size_t i = suffix.size() - 1; i > 0; --i) parts.push_back(suffix[i] - '0');
    const auto is_beyond = [&](unsigned part) { return part >= (usual.empty() ? 32 : 64) / bits; };
    if ((suffix[0] != 'b' && suffix[0] != 'h') || (!usual.empty() && suffix[0] != usual[0]) ||
        parts.empty() || std::ranges::any_of(parts, is_beyond))
      in.refuse("the selection ." + std::string(suffix) + " is unknown");
  }

  int64_t read(Bits from, size_t index, bool is_signed) const {
    return extend(from >> bits * parts.at(index), bits, is_signed);
  }

  Term term;
  unsigned bits = 32;
  std::vector<unsigned> parts = {0};
};

}  // namespace

Action decode_video(Decoder& in) {
  const std::string_view stem = in.name().substr(0, in.name().find_first_of("24"));
  const std::string_view count = in.name().substr(stem.size());
  if (count.size() > 1) return {};
  const VideoOperation operation = take_video_operation(in, stem);
  if (!operation) return {};
  const bool is_scalar = count.empty();
  const bool is_signed = stem != "vset" && in.take_type("u32 s32").is_signed();
  const bool is_a_signed = in.take_type("u32 s32").is_signed();
  const bool is_b_signed = in.take_type("u32 s32").is_signed();
  const bool saturates = in.take("sat");
  const std::optional<size_t> second =
      is_scalar ? in.take_any({"add", "min", "max"}) : in.take_any({"add"});

  const Selection d(in, is_scalar ? "" : count == "2" ? "h10" : "b3210");
  const Selection a(in, is_scalar ? "" : count == "2" ? "h10" : "b3210");
  const Selection b(in, is_scalar ? "" : count == "2" ? "h32" : "b7654");
  const Slot to = in.result(d.term);
  const std::array from = {in.source(a.term, kU32), in.source(b.term, kU32),
                           second || d.bits != 32 ? in.source(is_signed ? kS32 : kU32) : Operand{}};
  return [=](Thread& thread) {
    // A vector's selections number the parts of both sources together.
    const Bits both = thread.get(from[1]) << 32 | thread.get(from[0]);
    auto result = static_cast<int64_t>(thread.get(from[2]));
    for (const unsigned part : d.parts) {
      const unsigned index = is_scalar ? 0 : part;
      int64_t one = operation(a.read(both, index, is_a_signed),
                              b.read(is_scalar ? both >> 32 : both, index, is_b_signed));
      if (saturates) one = static_cast<int64_t>(saturate(one, d.bits, is_signed));
      const Bits mask = low_bits(d.bits) << d.bits * part;
      result = second
                   ? std::array{result + one, std::min(result, one), std::max(result, one)}[*second]
                   : static_cast<int64_t>((result & ~mask) | (one << d.bits * part & mask));
    }
    thread.set(to, result);
  };
}

}  // namespace sarek::doubles::ptx
