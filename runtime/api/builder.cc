// The public side of recording.
#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "runtime/api/recorder.h"
#include "runtime/api/run_state.h"
#include "runtime/execute/queue_state.h"

namespace sarek {

using detail::Access;
using detail::fail;

std::string detail::BlockLayout::describe() const {
  return absl::StrCat("block ", index, " ('", name, "')");
}

size_t detail::BlockLayout::find(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  if (found != parameters.end()) return found - parameters.begin();
  fail(ErrorCode::kInvalidArgument, describe(), " has no parameter '", as_absl(parameter),
       "'; it has ", parameters.empty() ? "none" : "",
       absl::StrJoin(parameters, ", ",
                     [](std::string* out, const Parameter& each) { *out += each.name; }));
}

const std::string& Block::name() const { return Access::state(*this)->name; }
const std::vector<Parameter>& Block::parameters() const { return Access::state(*this)->parameters; }
std::size_t Block::parameter_bytes() const { return Access::state(*this)->parameter_bytes; }
std::size_t Block::offset_of(std::string_view parameter) const {
  return parameters()[Access::state(*this)->find(parameter)].offset;
}

SubmissionBuilder::SubmissionBuilder(const Device& device)
    : state_(std::make_shared<detail::Recorder>(Access::state(device))) {}

Block SubmissionBuilder::launch(const Kernel& kernel, const Geometry& geometry,
                                std::span<const Argument> arguments) {
  return Access::state(*this)->launch(kernel, geometry, arguments);
}

Block SubmissionBuilder::fill_with(const AnyBuffer& buffer, std::uint64_t pattern) {
  return Access::state(*this)->fill(buffer, pattern);
}

Block SubmissionBuilder::copy_bytes(const AnyBuffer& from, const AnyBuffer& to) {
  return Access::state(*this)->copy(from, to);
}

Block SubmissionBuilder::external(const ExternalUses& uses,
                                  std::function<void(const ExternalStep&)> callback) {
  return Access::state(*this)->external(uses, std::move(callback));
}

std::vector<Block> SubmissionBuilder::capture(Queue& queue, const std::function<void()>& calls) {
  const std::shared_ptr<detail::Recorder> recorder = Access::state(*this);
  const std::shared_ptr<detail::QueueState> captured = Access::state(queue);
  if (&captured->device() != &recorder->device())
    fail(ErrorCode::kInvalidArgument, "cannot capture a queue of another device");
  if (!calls) fail(ErrorCode::kInvalidArgument, "a capture needs a function to call");
  if (!captured->begin_capture(recorder))
    fail(ErrorCode::kInvalidArgument, "the queue is being captured already");
  const absl::Cleanup ending = [&] { captured->end_capture(); };
  return recorder->collect(calls);
}

detail::SlotId SubmissionBuilder::add_slot(const AnyBuffer& buffer) {
  return Access::state(*this)->add_slot(buffer);
}

void SubmissionBuilder::temporary(const AnyBuffer& buffer) {
  Access::state(*this)->add_temporary(buffer);
}

void SubmissionBuilder::share(std::string_view name, const Block& block,
                              std::string_view parameter) {
  Access::state(*this)->share(name, Access::state(block).get(), parameter);
}

void SubmissionBuilder::share(std::string_view name) {
  Access::state(*this)->share(name, nullptr, name);
}

void SubmissionBuilder::keep_unfused() { Access::state(*this)->keep_unfused(); }

Submission SubmissionBuilder::finish() {
  return Access::make<Submission>(
      owned_by_this_process(new detail::SubmissionState(Access::state(*this)->finish())));
}

}  // namespace sarek
