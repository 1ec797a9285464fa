#include "ir/frontend/format.h"

#include <charconv>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/messages.h"

namespace sarek::ir::frontend {
namespace {

struct Conversion {
  std::string before;  // The text, then the %, its flags, its width and its precision.
  std::string length;  // With OpenCL's count of components.
  char letter;

  std::string flags() const { return before.substr(before.rfind('%')); }
};

// The text after the last conversion is left in `rest`.
std::vector<Conversion> find_conversions(const std::string& format, std::string& rest) {
  std::vector<Conversion> all;
  size_t start = 0;
  for (size_t at = format.find('%'); at != std::string::npos;) {
    const size_t length =
        std::min(format.size(), format.find_first_not_of("-+ #0123456789.*", at + 1));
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

Expr letter_at(const Expr& string, const Expr& index, Builder& builder) {
  constexpr Bits kNull = 0x296c'6c75'6e28;  // "(null)"
  Expr letter =
      builder.mutable_copy(convert(kU8, binary(Op::kShr, constant(kU64, kNull),
                                               convert(kU64, binary(Op::kMul, index, word(8))))));
  builder.branch(binary(Op::kNe, string, constant(string->type, 0)),
                 [&] { builder.assign(letter, builder.load(kU8, offset(string, index, 1), {})); });
  return letter;
}

Expr length_of(const FormatPiece& string, uint32_t most, Builder& builder) {
  Expr length = builder.mutable_copy(word(0));
  const Expr end = builder.mutable_copy(binary(Op::kMin, string.max_length, word(most)));
  builder.emit(While{binary(Op::kLt, length, end), builder.collect([&] {
                       const Expr letter = letter_at(string.value, length, builder);
                       builder.branch(
                           binary(Op::kEq, letter, constant(kU8, 0)),
                           [&] { builder.assign(end, length); },
                           [&] { builder.assign(length, binary(Op::kAdd, length, word(1))); });
                     })});
  return length;
}

Expr records_for(const Expr& length) {
  return binary(Op::kShr, binary(Op::kAdd, length, word(7)), word(3));
}

// Four bytes of a string, with zeros past its end.
Expr word_of(const Expr& string, const Expr& start, const Expr& length, Builder& builder) {
  Expr bytes = builder.mutable_copy(word(0));
  builder.for_range(
      start, builder.hold(binary(Op::kMin, binary(Op::kAdd, start, word(4)), length)),
      [&](const Expr& at) {
        const Expr letter = convert(kU32, letter_at(string, at, builder));
        builder.assign(
            bytes, binary(Op::kOr, bytes, binary(Op::kShl, letter, binary(Op::kMul, at, word(8)))));
      });
  return bytes;
}

}  // namespace

std::string conversion_letters(const std::string& format) {
  std::string rest;
  std::string letters;
  for (const Conversion& conversion : find_conversions(format, rest))
    letters += std::string(std::ranges::count(conversion.flags(), '*'), '*') + conversion.letter;
  return letters;
}

absl::StatusOr<std::vector<FormatPiece>> split_format(const std::string& format,
                                                      const std::vector<Operands>& arguments) {
  std::string rest;
  const std::vector<Conversion> conversions = find_conversions(format, rest);
  if (conversion_letters(format).size() > arguments.size())
    return absl::UnimplementedError("printf with too few arguments");
  std::vector<FormatPiece> pieces;
  size_t next = 0;
  const auto mismatch = [&] {
    return absl::UnimplementedError(
        absl::StrCat("printf with a conversion that does not suit its argument ", next));
  };
  for (const Conversion& conversion : conversions) {
    const std::string flags = conversion.flags();
    const size_t first_number = pieces.size();
    for (auto count = std::ranges::count(flags, '*'); count > 0; --count) {
      const Expr& number = arguments[next++].front();
      if (!number->type.is_integer()) return mismatch();
      pieces.push_back({"", convert(kI32, number), FormatPiece::Kind::kNumber});
    }
    const std::vector<FormatPiece> numbers(pieces.begin() + first_number, pieces.end());
    std::string before = conversion.before;
    for (Expr component : arguments[next++]) {
      if (before != conversion.before) pieces.insert(pieces.end(), numbers.begin(), numbers.end());
      if (conversion.letter == 's' && component->type.is_pointer()) {
        // With a precision, it need not end.
        uint32_t precision = flags.ends_with('.') ? 0 : ~0U;
        if (const size_t dot = flags.find('.'); dot != std::string::npos)
          std::from_chars(&flags[dot + 1], &flags[flags.size()], precision);
        pieces.push_back(
            {"", std::exchange(component, word(0)), FormatPiece::Kind::kString,
             flags.ends_with(".*") ? convert(kU32, numbers.back().value) : word(precision)});
      }
      std::optional<FormatPiece> piece = piece_for(before, conversion, component);
      if (!piece) return mismatch();
      pieces.push_back(*std::move(piece));
      before = "," + flags;
    }
  }
  if (pieces.empty()) pieces.push_back({"", nullptr});
  pieces.back().text += rest;
  return pieces;
}

// One atomic takes room for all the pieces, so that a line stays whole.
void emit_records(const std::vector<FormatPiece>& pieces, const Expr& buffer, uint32_t capacity,
                  Builder& builder) {
  const auto is_string = [](const FormatPiece& piece) {
    return piece.kind == FormatPiece::Kind::kString;
  };
  Expr count = word(pieces.size() - std::ranges::count_if(pieces, is_string));
  std::vector<Expr> lengths;
  for (const FormatPiece& piece : pieces) {
    lengths.push_back(is_string(piece) ? length_of(piece, 8 * capacity, builder) : nullptr);
    if (lengths.back()) count = binary(Op::kAdd, count, records_for(lengths.back()));
  }
  const Expr first = builder.kernel.read(builder.kernel.add_variable("record", kU32));
  builder.emit(Atomic{first->variable(), AtomicOp::kAdd, buffer, count, nullptr});
  Body stores = builder.collect([&] {
    Expr address = offset(buffer, first, sizeof(MessageRecord));
    uint32_t next = 1;
    const auto write = [&](const Expr& start, uint64_t text, const Expr& low, const Expr& high) {
      uint32_t index = next * sizeof(MessageRecord) / 4;
      for (const Expr& part : {word(text), word(text >> 32), low, high})
        builder.emit(Store{offset(start, word(index++), 4), convert(kU32, part), {4}});
    };
    for (size_t i = 0; i < pieces.size(); ++i) {
      const FormatPiece& piece = pieces[i];
      if (is_string(piece)) {
        builder.for_range(word(0), records_for(lengths[i]), [&](const Expr& record) {
          const Expr start = builder.hold(binary(Op::kMul, record, word(8)));
          const Expr low = word_of(piece.value, start, lengths[i], builder);
          const Expr high =
              word_of(piece.value, binary(Op::kAdd, start, word(4)), lengths[i], builder);
          write(offset(address, record, sizeof(MessageRecord)), kMessageOfBytes, low, high);
        });
        address = offset(address, records_for(lengths[i]), sizeof(MessageRecord));
        continue;
      }
      const Expr value = piece.value ? piece.value : word(0);
      // Shifting a signed number this far leaves its sign, and needs no 64 bits.
      const Expr high = value->type.size() == 8 ? binary(Op::kShr, value, constant(value->type, 32))
                        : value->type.is_signed()
                            ? binary(Op::kShr, convert(kI32, value), constant(kI32, 31))
                            : word(0);
      write(address,
            piece.kind == FormatPiece::Kind::kNumber ? kMessageOfNumber : message_id(piece.text),
            value, high);
      ++next;
    }
  });
  const Expr fits = binary(Op::kAnd, binary(Op::kLe, count, word(capacity)),
                           binary(Op::kLe, first, binary(Op::kSub, word(capacity), count)));
  builder.emit(If{fits, std::move(stores), {}});
}

}  // namespace sarek::ir::frontend
