#include "runtime/execute/message_log.h"

#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "ir/messages.h"
#include "runtime/execute/queue_state.h"

namespace sarek::detail {

size_t MessageLog::bytes_for(bool of_failures) {
  return (ir::message_capacity(of_failures) + 1) * sizeof(ir::MessageRecord);
}

void MessageLog::add_texts(const std::vector<std::string>& texts) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& text : texts) texts_.try_emplace(ir::message_id(text), text);
}

std::string MessageLog::spell(uint64_t text, uint64_t value) const {
  const auto text_of = [&](uint64_t id) {
    const std::scoped_lock lock(mutex_);
    const auto found = texts_.find(id);
    return found != texts_.end() ? found->second : std::string();
  };
  std::string format = text_of(text);
  size_t letter = format.find('%');
  while (letter != std::string::npos && format[letter + 1] == '%')
    letter = format.find('%', letter + 2);
  if (letter != std::string::npos) letter = format.find_first_not_of("-+ #0123456789.", letter + 1);
  std::string spelt;
  const auto with = [&](const auto&... argument) {
    // The text may be from an IR file, so it is not trusted to be a format.
    if (!absl::FormatUntyped(&spelt, absl::UntypedFormatSpec(format),
                             {absl::FormatArg(argument)...}))
      spelt = format;
    return spelt;
  };
  if (letter == std::string::npos) return with();
  const char kind = format[letter];
  if (kind == 'h') return with(std::bit_cast<float>(static_cast<uint32_t>(value)));
  if (kind == 's') return with(text_of(value));
  if (kind == 'p') return with(std::bit_cast<const void*>(value));
  if (kind == 'c') return with(static_cast<char>(value));
  if (kind == 'd' || kind == 'i') return with(static_cast<int64_t>(value));
  return absl::StrContains("ouxX", kind) ? with(value) : with(std::bit_cast<double>(value));
}

absl::StatusOr<std::string> MessageLog::take(QueueState& queue) const {
  const auto move = [&](std::vector<ir::MessageRecord>& records, bool to_device) {
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(records));
    const absl::StatusOr<QueueState::Fence> fence =
        queue.transfer({Access::view(buffer.view(0, bytes.size())), to_device}, {bytes});
    if (fence.ok()) queue.await(*fence);
    return fence.status();
  };
  std::vector<ir::MessageRecord> records(1);
  if (absl::Status status = move(records, false); !status.ok()) return status;
  const auto count = static_cast<uint32_t>(records[0].text);
  if (count == 0) return "";
  records.resize(std::min(count, ir::message_capacity(holds_failures)) + 1);
  if (absl::Status status = move(records, false); !status.ok()) return status;
  std::string whole;
  for (const auto& [text, value] : std::span(records).subspan(1)) whole += spell(text, value);
  if (count >= records.size()) whole += "[the rest of the kernels' output did not fit]\n";
  std::ranges::fill(records, ir::MessageRecord{});
  if (absl::Status status = move(records, true); !status.ok()) return status;
  return whole;
}

}  // namespace sarek::detail
