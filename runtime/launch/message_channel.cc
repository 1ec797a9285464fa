#include "runtime/launch/message_channel.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

namespace sarek::detail {

void MessageChannel::add_texts(const std::vector<std::string>& texts) {
  const MutexLock lock(mutex_);
  for (const std::string& text : texts) texts_.try_emplace(ir::message_id(text), text);
}

std::string MessageChannel::spell(uint64_t text, uint64_t value, const Extras& extras) const {
  const auto text_of = [&](uint64_t id) {
    const MutexLock lock(mutex_);
    const auto found = texts_.find(id);
    return found != texts_.end() ? found->second : std::string();
  };
  std::string format = text_of(text);
  size_t letter = format.find('%');
  while (letter != std::string::npos && format[letter + 1] == '%')
    letter = format.find('%', letter + 2);
  if (letter != std::string::npos)
    letter = format.find_first_not_of("-+ #0123456789.*", letter + 1);
  std::string spelt;
  const auto with = [&](const auto&... argument) {
    // The text may be from an IR file, so it is not trusted to be a format.
    std::vector<absl::FormatArg> all(extras.numbers.begin(), extras.numbers.end());
    (all.emplace_back(argument), ...);
    if (!absl::FormatUntyped(&spelt, absl::UntypedFormatSpec(format), all)) spelt = format;
    return spelt;
  };
  if (letter == std::string::npos) return with();
  const char kind = format[letter];
  if (kind == 'h') return with(std::bit_cast<float>(static_cast<uint32_t>(value)));
  if (kind == 's') return with(value != 0 ? text_of(value) : extras.string);
  if (kind == 'p') return with(std::bit_cast<const void*>(value));
  if (kind == 'c') return with(static_cast<char>(value));
  if (kind == 'd' || kind == 'i') return with(static_cast<int64_t>(value));
  return absl::StrContains("ouxX", kind) ? with(value) : with(std::bit_cast<double>(value));
}

std::string MessageChannel::spell(std::span<const ir::MessageRecord> records) const {
  std::string whole;
  Extras extras;
  for (const auto& [text, value] : records) {
    if (text == ir::kMessageOfNumber) {
      constexpr int kMaxWidth = 1 << 16;
      extras.numbers.push_back(std::clamp(static_cast<int>(value), -kMaxWidth, kMaxWidth));
    } else if (text == ir::kMessageOfBytes) {
      for (uint64_t rest = value; rest != 0; rest >>= 8) extras.string += static_cast<char>(rest);
    } else {
      whole += spell(text, value, std::exchange(extras, {}));
    }
  }
  return whole;
}

}  // namespace sarek::detail
