#include "ir/frontend/format.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/messages.h"

namespace sarek::ir::frontend {
namespace {

struct Conversion {
  std::string before;  // The text, then the %, its flags, its width and its precision.
  std::string length;  // With OpenCL's count of components.
  char letter;
};

// The text after the last conversion is left in `rest`.
std::vector<Conversion> find_conversions(const std::string& format, std::string& rest) {
  std::vector<Conversion> all;
  size_t start = 0;
  for (size_t at = format.find('%'); at != std::string::npos;) {
    const size_t length =
        std::min(format.size(), format.find_first_not_of("-+ #0123456789.", at + 1));
    const size_t letter =
        std::min(format.size(), format.find_first_not_of("v0123456789hljztL", length));
    if (format[letter] != '%') {
      all.push_back({format.substr(start, length - start), format.substr(length, letter - length),
                     format[letter]});
      start = std::min(format.size(), letter + 1);
    }
    at = format.find('%', letter + 1);
  }
  rest = format.substr(start);
  return all;
}

std::optional<FormatPiece> piece_for(const std::string& before, const Conversion& conversion,
                                     Expr value) {
  const char letter = conversion.letter;
  const std::string spelling(1, letter);
  if (value->type.is_pointer()) value = bitcast(kU64, value);
  if (absl::StrContains("aAeEfFgG", letter)) {
    if (!value->type.is_float()) return std::nullopt;
    if (value->type == kF64) return FormatPiece{before + spelling, bitcast(kU64, value)};
    return FormatPiece{absl::StrCat(before, "h", spelling), bitcast(kU32, convert(kF32, value))};
  }
  if (letter == 0 || !absl::StrContains("cdiopsuxX", letter) || value->type.is_float())
    return std::nullopt;
  int size = std::max(4, value->type.size());
  if (absl::EndsWith(conversion.length, "h"))
    size = absl::EndsWith(conversion.length, "hh") ? 1 : 2;
  return FormatPiece{before + spelling,
                     convert(integer_type(size, letter == 'd' || letter == 'i'), value)};
}

}  // namespace

std::string conversion_letters(const std::string& format) {
  std::string rest;
  std::string letters;
  for (const Conversion& conversion : find_conversions(format, rest)) letters += conversion.letter;
  return letters;
}

absl::StatusOr<std::vector<FormatPiece>> split_format(const std::string& format,
                                                      const std::vector<Operands>& arguments) {
  std::string rest;
  const std::vector<Conversion> conversions = find_conversions(format, rest);
  if (conversions.size() > arguments.size())
    return absl::UnimplementedError("printf with too few arguments");
  std::vector<FormatPiece> pieces;
  for (size_t i = 0; i < conversions.size(); ++i) {
    std::string before = conversions[i].before;
    for (const Expr& component : arguments[i]) {
      std::optional<FormatPiece> piece = piece_for(before, conversions[i], component);
      if (!piece)
        return absl::UnimplementedError(
            absl::StrCat("printf with a conversion that does not suit its argument ", i + 1));
      pieces.push_back(*std::move(piece));
      before = "," + before.substr(before.rfind('%'));
    }
  }
  if (pieces.empty()) pieces.push_back({"", nullptr});
  pieces.back().text += rest;
  return pieces;
}

// One atomic takes room for all the pieces, so that a line stays whole.
void emit_records(const std::vector<FormatPiece>& pieces, const Expr& buffer, uint32_t capacity,
                  Builder& builder) {
  const Expr first = builder.kernel.read(builder.kernel.add_variable("record", kU32));
  builder.emit(Atomic{first->variable(), AtomicOp::kAdd, buffer, word(pieces.size()), nullptr});
  Body stores = builder.collect([&] {
    Expr address = offset(buffer, first, sizeof(MessageRecord));
    uint32_t index = sizeof(MessageRecord) / 4;
    for (const auto& [text, given] : pieces) {
      const Expr value = given ? given : word(0);
      // Shifting a signed number this far leaves its sign, and needs no 64 bits.
      const Expr high = value->type.size() == 8 ? binary(Op::kShr, value, constant(value->type, 32))
                        : value->type.is_signed()
                            ? binary(Op::kShr, convert(kI32, value), constant(kI32, 31))
                            : word(0);
      for (const Expr& part : {word(message_id(text)), word(message_id(text) >> 32), value, high})
        builder.emit(Store{offset(address, word(index++), 4), convert(kU32, part), {4}});
    }
  });
  const Expr fits = pieces.size() <= capacity
                        ? binary(Op::kLe, first, word(capacity - pieces.size()))
                        : boolean(false);
  builder.emit(If{fits, std::move(stores), {}});
}

}  // namespace sarek::ir::frontend
