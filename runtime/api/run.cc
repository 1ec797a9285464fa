// Taking and releasing runs, and their setters. What succeeds here allocates nothing.
#include <algorithm>
#include <cstring>

#include "runtime/api/run_state.h"

namespace sarek {
namespace {

using detail::Access;
using detail::BlockLayout;
using detail::RunState;

constexpr uint64_t kMaxExtent = 0xffffffff;
constexpr const char* kAction = "change a run";

// One block of a run that this thread may change.
struct Opened {
  Opened(const Run& handle, const Block& block) : layout(*Access::state(block)) {
    RunState& run = *Access::state(handle);
    const uint64_t holder = run.holder.load(std::memory_order_relaxed);
    if (holder != RunState::this_thread()) RunState::refuse_holder(holder, kAction);
    if (layout.submission != run.submission_id) refuse("it belongs to another submission");
    parameters = run.bytes() + layout.start;
  }

  template <typename... Pieces>
  [[noreturn, gnu::cold, gnu::noinline]] static void refuse_in(const BlockLayout& layout,
                                                               Pieces... pieces) {
    detail::fail(ErrorCode::kInvalidArgument, "cannot change ", layout.describe(), ": ", pieces...);
  }
  template <typename... Pieces>
  [[noreturn]] void refuse(Pieces... pieces) const {
    refuse_in(layout, pieces...);
  }

  template <typename T>
  void store(size_t at, T value) const {
    if (at > layout.parameter_bytes || sizeof(T) > layout.parameter_bytes - at) {
      refuse(sizeof(T), " bytes at byte ", static_cast<int64_t>(at), " lie outside its ",
             layout.parameter_bytes, " bytes of parameters");
    }
    std::memcpy(parameters + at, &value, sizeof(T));
  }

  // One word at a time: a wider load of words that were just stored would stall.
  void store_geometry(size_t field, int64_t value) const {
    if (layout.kind != detail::BlockKind::kLaunch) refuse("only a launch has a geometry");
    const auto word = static_cast<uint32_t>(value);
    std::memcpy(parameters - BlockLayout::kGeometryBytes + field, &word, sizeof(word));
  }
  void store_geometry(size_t field, Dim3 along) const {
    store_geometry(field, along.x);
    store_geometry(field + sizeof(uint32_t), along.y);
    store_geometry(field + 2 * sizeof(uint32_t), along.z);
  }

  void check_extents(const Dim3& along, const char* what) const {
    if (static_cast<uint64_t>(along.x | along.y | along.z) > kMaxExtent) {
      refuse("an extent is negative or above 2^32 - 1 in ", along.x, " x ", along.y, " x ", along.z,
             what);
    }
  }

  const BlockLayout& layout;
  std::byte* parameters;
};

}  // namespace

const std::vector<Block>& Submission::blocks() const { return Access::state(*this)->blocks; }

Run Submission::take() const {
  return Access::make<Run>(std::shared_ptr<RunState>(state_, &Access::state(*this)->take()));
}

Submission Run::submission() const {
  return Access::make<Submission>(
      std::shared_ptr<detail::SubmissionState>(state_, &Access::state(*this)->submission));
}

// From within its own submit, that takes effect when the submit ends.
void Run::release() const noexcept {
  if (!state_) return;
  const uint64_t holder = state_->holder.load(std::memory_order_relaxed);
  if ((holder & ~RunState::kFlags) != RunState::this_thread()) return;
  state_->holder.store(
      (holder & RunState::kSubmitting) != 0 ? holder | RunState::kToBeReleased : RunState::kFree,
      std::memory_order_release);
}

void Run::set_groups(const Block& block, const Dim3& groups) const {
  const Opened opened(*this, block);
  opened.check_extents(groups, " groups");
  opened.store_geometry(offsetof(ir::Geometry, groups), groups);
}

void Run::set_threads(const Block& block, const Dim3& threads) const {
  const Opened opened(*this, block);
  opened.check_extents(threads, " threads");
  if (ir::Wide{threads.x} * threads.y * threads.z > opened.layout.max_threads &&
      opened.layout.kernel) {
    opened.refuse("a group of ", threads.x, " x ", threads.y, " x ", threads.z,
                  " threads exceeds its kernel's limit of ", opened.layout.max_threads);
  }
  opened.store_geometry(offsetof(ir::Geometry, threads), threads);
}

void Run::set_shared_bytes(const Block& block, std::size_t bytes) const {
  const Opened opened(*this, block);
  if (bytes > kMaxExtent) {
    opened.refuse(static_cast<int64_t>(bytes),
                  " bytes of shared memory are negative or above 2^32 - 1");
  }
  opened.store_geometry(offsetof(ir::Geometry, shared_bytes), static_cast<int64_t>(bytes));
}

void Run::set_int32(const Block& block, std::size_t at, std::int64_t value) const {
  Opened(*this, block).store(at, static_cast<int32_t>(value));
}

void Run::set_int64(const Block& block, std::size_t at, std::int64_t value) const {
  Opened(*this, block).store(at, value);
}

void Run::set_float32(const Block& block, std::size_t at, double value) const {
  Opened(*this, block).store(at, static_cast<float>(value));
}

void Run::set_float64(const Block& block, std::size_t at, double value) const {
  Opened(*this, block).store(at, value);
}

void Run::set(const Block& block, std::string_view parameter, const Argument& number) const {
  const Opened opened(*this, block);
  const size_t id = opened.layout.find(parameter);
  const auto& [name, kind, offset, size] = opened.layout.parameters[id];
  if (kind != Parameter::Kind::kNumber) {
    opened.refuse("'", name.c_str(), "' is ",
                  kind == Parameter::Kind::kBufferRef ? "a buffer ref, which set_offset() moves"
                                                      : "an entry ref, which each submit writes");
  }
  ir::Type type = opened.layout.details[id].type;
  // A buffer does not know whether its integers are signed.
  if (opened.layout.kind == detail::BlockKind::kFill && id == detail::kTransferSource &&
      !type.is_float())
    type = ir::integer_type(type.size(), Access::is_negative(number));
  ir::Bits bits = 0;
  if (const absl::Status status = detail::convert_number(number, type, bits); !status.ok())
    opened.refuse("'", name.c_str(), "': ", status.message());
  std::memcpy(opened.parameters + offset, &bits, size);
}

void Run::set(std::string_view shared, const Argument& number) const {
  RunState& run = *Access::state(*this);
  const uint64_t holder = run.holder.load(std::memory_order_relaxed);
  if (holder != RunState::this_thread()) RunState::refuse_holder(holder, kAction);
  const auto& all = run.submission.command_list.shared;
  const auto found = std::ranges::find(all, shared, &detail::CommandList::SharedParameter::name);
  if (found == all.end())
    detail::fail(ErrorCode::kInvalidArgument, "the submission shares no parameter '",
                 detail::as_absl(shared), "'");
  // Nothing is stored unless it suits them all.
  for (const bool stores : {false, true}) {
    for (const auto& [type, places] : found->places) {
      ir::Bits bits = 0;
      if (const absl::Status status = detail::convert_number(number, type, bits); !status.ok())
        detail::fail(ErrorCode::kInvalidArgument, "cannot change '", found->name,
                     "': ", status.message());
      for (size_t i = 0; stores && i < places.size(); ++i)
        std::memcpy(run.bytes() + places[i], &bits, type.size());
    }
  }
}

void Run::set_offset(const Block& block, std::string_view parameter, std::size_t elements) const {
  const Opened opened(*this, block);
  const size_t id = opened.layout.find(parameter);
  const char* const name = opened.layout.parameters[id].name.c_str();
  const size_t size = opened.layout.details[id].element_bytes;
  if (size == 0) opened.refuse("'", name, "' refers to no buffer");
  if (elements > ir::affine::kMaxOffset / size)
    opened.refuse("the offset ", static_cast<int64_t>(elements), " of '", name,
                  "' is in no buffer");
  opened.store(opened.layout.parameters[id].offset, uint64_t{elements * size});
}

std::span<const std::byte> Run::parameters(const Block& block) const {
  RunState& run = *Access::state(*this);
  const BlockLayout& layout = *Access::state(block);
  if (const uint64_t holder = run.holder; (holder & ~RunState::kFlags) != RunState::this_thread())
    RunState::refuse_holder(holder, "read a run");
  if (layout.submission != run.submission_id)
    detail::fail(ErrorCode::kInvalidArgument, layout.describe(), " belongs to another submission");
  return {run.bytes() + layout.start, layout.parameter_bytes};
}

}  // namespace sarek
