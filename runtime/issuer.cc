#include "runtime/issuer.h"

#include <array>
#include <bit>
#include <cstring>

namespace sarek::detail {

static_assert(std::endian::native == std::endian::little, "a scalar's low bytes come first");

absl::Status Issuer::issue(const jit::Launch& launch) {
  const jit::Kernel& kernel = *launch.kernel;
  const absl::StatusOr<const backends::Code*> code = kernel.code_for(launch.geometry);
  if (!code.ok()) return code.status();

  parameters_.assign(kernel.layout.size, {});
  bindings_.assign(launch.views.size(), {});
  for (size_t id = 0; id < launch.views.size(); ++id) {
    ir::Bits value = launch.scalars[id];
    if (const jit::View& view = launch.views[id]; view.storage && kernel.uses[id].mentioned) {
      const absl::StatusOr<backends::Memory*> memory = view.storage->memory();
      if (!memory.ok()) return memory.status();
      bindings_[id] = {*memory, static_cast<uint64_t>(view.bytes.begin),
                       static_cast<uint64_t>(view.bytes.end - view.bytes.begin)};
      value = (*memory)->address() + view.bytes.begin;
    }
    std::memcpy(&parameters_[kernel.layout.offsets[id]], &value,
                kernel.ir.variables[id].type.size());
  }

  const absl::StatusOr<backends::Token> token = stream_->submit(
      std::array{backends::Dispatch{*code, launch.geometry, parameters_, bindings_}});
  if (token.ok()) keep_alive(*token, launch);
  return token.status();
}

void Issuer::keep_alive(backends::Token token, const jit::Launch& launch) {
  last_ = token;
  while (!in_flight_.empty() && stream_->is_complete(in_flight_.front().first))
    in_flight_.pop_front();
  if (!stream_->is_complete(token)) in_flight_.emplace_back(token, launch);
}

absl::Status Issuer::write(const jit::View& to, std::span<const std::byte> bytes) {
  const absl::StatusOr<backends::Memory*> memory = to.storage->memory();
  if (!memory.ok()) return memory.status();
  const absl::StatusOr<backends::Token> token = stream_->write(**memory, to.bytes.begin, bytes);
  if (token.ok()) keep_alive(*token, {nullptr, {}, {}, {to}});
  return token.status();
}

absl::Status Issuer::read(const jit::View& from, std::span<std::byte> bytes) {
  const absl::StatusOr<backends::Memory*> memory = from.storage->memory();
  return memory.ok() ? stream_->read(**memory, from.bytes.begin, bytes) : memory.status();
}

bool Issuer::is_idle() { return stream_->is_complete(last_); }

absl::Status Issuer::wait() {
  absl::Status status = stream_->wait(last_);
  in_flight_.clear();
  return status;
}

}  // namespace sarek::detail
