// Work collects in one command buffer until a flush. A barrier before each command orders it after
// all that was submitted to the queue before, by this stream or by another.
#include "backends/vulkan/vulkan_stream.h"

#include <cstring>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/driver/cut_loops.h"
#include "backends/vulkan/vulkan_code.h"
#include "backends/vulkan/vulkan_recording.h"

namespace sarek::backends::vulkan {
namespace {

constexpr uint64_t kStagingBytes = 16 << 20;
constexpr uint64_t kMaxStagedBytes = 4 * kStagingBytes;

// Filled in while its epoch is open, and constant afterwards.
class VulkanFence final : public Fence {
 public:
  explicit VulkanFence(const Context& context)
      : clock(context.device, context.api.destroy_query_pool), context_(context) {}

  bool is_done() override { return context_.is_done(submission); }

  absl::Status wait() override {
    SAREK_TRY(context_.wait(submission));
    for (const auto& [word, kernel] : loop_reports) {
      if (*word == std::byte{0}) continue;
      return driver::cut_loop_error(
          kernel, absl::StrCat("Vulkan driver (", context_.hardware.properties_12.driverInfo, ")"));
    }
    return fault;
  }

  absl::StatusOr<double> seconds_since(Fence& earlier) override {
    const uint32_t bits = context_.hardware.timestamp_bits;
    if (bits == 0) return absl::UnimplementedError("the device's queue has no clock");
    std::array<uint64_t, 2> ticks = {};
    for (const int i : {0, 1}) {
      const VulkanFence& fence = i == 0 ? static_cast<VulkanFence&>(earlier) : *this;
      SAREK_TRY(context_.api.get_query_results(context_.device, fence.clock.get(), 0U, 1U,
                                               sizeof(uint64_t), &ticks[i], sizeof(uint64_t),
                                               VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    }
    const int64_t elapsed =
        static_cast<int64_t>((ticks[1] - ticks[0]) << (64 - bits)) >> (64 - bits);
    return static_cast<double>(elapsed) * context_.hardware.properties.limits.timestampPeriod / 1e9;
  }

  uint64_t submission = 0;  // The last one of the epoch.
  absl::Status fault;
  ScratchSpace scratch;
  std::vector<std::pair<const std::byte*, std::string>> loop_reports;
  Owned<VkQueryPool> clock;

 private:
  const Context& context_;
};

class VulkanStream final : public Stream {
 public:
  VulkanStream(const Context& context, Heap& host)
      : context_(context), api_(context.api), host_(host), pool_(context) {}

  absl::Status start() { return pool_.create(); }

  absl::Status submit(const Dispatch& dispatch) override {
    const VulkanCode& code = VulkanCode::of(dispatch);
    uint64_t fault_address = 0;
    if (code.reports_cut_loops) {
      const absl::StatusOr<ScratchSpace::Piece> word =
          epoch_->scratch.take(host_, sizeof(uint32_t));
      SAREK_TRY(word.status());
      fault_address = word->address;
      epoch_->loop_reports.emplace_back(word->mapped, code.name);
    }
    SAREK_TRY(open_commands());
    return add_launch(context_, open_.commands, dispatch, host_, epoch_->scratch, fault_address);
  }

  std::unique_ptr<Recording> record(std::span<const Dispatch> dispatches) override {
    auto recording = std::make_unique<VulkanRecording>(context_, host_, dispatches);
    return recording->reel_for(dispatches) ? std::move(recording) : nullptr;
  }

  absl::StatusOr<size_t> replay(Recording& recording,
                                std::span<const Dispatch> dispatches) override {
    const std::shared_ptr<const Reel> reel =
        static_cast<VulkanRecording&>(recording).reel_for(dispatches);
    if (!reel || !open_commands().ok()) return 0;
    open_.held.push_back(reel);
    size_t done = 0;
    for (const auto& [commands, count] : reel->clips) {
      if (commands != VK_NULL_HANDLE) {
        api_.cmd_execute.raw(open_.commands, 1, &commands);
      } else if (!submit(dispatches[done]).ok()) {
        break;
      }
      done += count;
    }
    return done;
  }

  // The pool's blocks are long enough for the rounding.
  absl::Status clear(Memory& memory, uint64_t bytes) override {
    SAREK_TRY(begin_command());
    const Block& block = Block::of(memory);
    api_.cmd_fill_buffer.raw(open_.commands, block.buffer(), block.offset, (bytes + 3) / 4 * 4, 0);
    return absl::OkStatus();
  }

  absl::Status write(Memory& to, uint64_t offset, HostRange from) override {
    if (from.pinned != nullptr)
      return copy(pinned_side(from), {&Block::of(to), offset}, from.bytes.size());
    for (uint64_t done = 0; done < from.bytes.size(); done += kStagingBytes) {
      const uint64_t size = std::min(kStagingBytes, from.bytes.size() - done);
      if (staged_bytes_ + size > kMaxStagedBytes) SAREK_TRY(finish());
      absl::StatusOr<std::shared_ptr<Memory>> staging = host_.allocate(size);
      SAREK_TRY(staging.status());
      std::memcpy(Block::of(**staging).mapped(), &from.bytes[done], size);
      SAREK_TRY(copy({&Block::of(**staging), 0}, {&Block::of(to), offset + done}, size));
      open_.held.push_back(*std::move(staging));
      open_.staged_bytes += size;
      staged_bytes_ += size;
    }
    return absl::OkStatus();
  }

  absl::Status read(Memory& from, uint64_t offset, HostRange to) override {
    if (to.pinned != nullptr)
      return copy({&Block::of(from), offset}, pinned_side(to), to.bytes.size());
    const absl::StatusOr<std::shared_ptr<Memory>> staging =
        host_.allocate(std::min<uint64_t>(kStagingBytes, to.bytes.size()));
    SAREK_TRY(staging.status());
    for (uint64_t done = 0; done < to.bytes.size(); done += kStagingBytes) {
      const uint64_t size = std::min(kStagingBytes, to.bytes.size() - done);
      SAREK_TRY(copy({&Block::of(from), offset + done}, {&Block::of(**staging), 0}, size));
      SAREK_TRY(finish());
      std::memcpy(&to.bytes[done], Block::of(**staging).mapped(), size);
    }
    return absl::OkStatus();
  }

  // The other epoch has been submitted to the same queue.
  absl::Status wait(Fence& /*fence*/) override { return absl::OkStatus(); }

  void flush() override {
    if (open_.commands == VK_NULL_HANDLE) return;
    add_host_barrier(context_, open_.commands);
    const absl::Status status = api_.end_commands(open_.commands);
    const absl::StatusOr<uint64_t> number = status.ok() ? context_.submit(open_.commands) : status;
    if (!number.ok()) epoch_->fault.Update(absl::AbortedError(number.status().message()));
    open_.submission = last_submission_ = number.value_or(last_submission_);
    submitted_.push_back(std::exchange(open_, {}));
  }

  std::shared_ptr<Fence> end_epoch(bool timed) override {
    if (timed && context_.hardware.timestamp_bits != 0) epoch_->fault.Update(read_clock());
    flush();
    epoch_->submission = last_submission_;
    return std::exchange(epoch_, std::make_shared<VulkanFence>(context_));
  }

 private:
  struct Commands {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    uint64_t submission = 0;
    std::vector<std::shared_ptr<const void>> held;
    uint64_t staged_bytes = 0;
  };

  struct Side {
    const Block* block;
    uint64_t offset;
  };

  static Side pinned_side(HostRange range) {
    const Block& block = static_cast<const PinnedBlock*>(range.pinned)->block();
    return {&block, static_cast<uint64_t>(range.bytes.data() - block.mapped())};
  }

  void reclaim() {
    for (; !submitted_.empty() && context_.is_done(submitted_.front().submission);
         submitted_.pop_front()) {
      idle_.push_back(submitted_.front().commands);
      staged_bytes_ -= submitted_.front().staged_bytes;
    }
  }

  absl::Status finish() {
    flush();
    SAREK_TRY(context_.wait(last_submission_));
    reclaim();
    return epoch_->fault;
  }

  absl::Status open_commands() {
    if (open_.commands != VK_NULL_HANDLE) return absl::OkStatus();
    reclaim();
    if (idle_.empty()) {
      const absl::StatusOr<VkCommandBuffer> fresh = pool_.allocate(VK_COMMAND_BUFFER_LEVEL_PRIMARY);
      SAREK_TRY(fresh.status());
      idle_.push_back(*fresh);
    }
    auto info = make<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    SAREK_TRY(api_.begin_commands(idle_.back(), &info));
    open_.commands = idle_.back();
    idle_.pop_back();
    return absl::OkStatus();
  }

  absl::Status begin_command() {
    SAREK_TRY(open_commands());
    add_barrier(context_, open_.commands);
    return absl::OkStatus();
  }

  absl::Status copy(Side from, Side to, uint64_t size) {
    SAREK_TRY(begin_command());
    const VkBufferCopy region = {from.block->offset + from.offset, to.block->offset + to.offset,
                                 size};
    api_.cmd_copy_buffer.raw(open_.commands, from.block->buffer(), to.block->buffer(), 1, &region);
    return absl::OkStatus();
  }

  absl::Status read_clock() {
    auto info = make<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    info.queryType = VK_QUERY_TYPE_TIMESTAMP;
    info.queryCount = 1;
    SAREK_TRY(epoch_->clock.create(api_.create_query_pool, &info));
    SAREK_TRY(begin_command());
    api_.cmd_reset_queries.raw(open_.commands, epoch_->clock.get(), 0, 1);
    api_.cmd_write_timestamp.raw(open_.commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                 epoch_->clock.get(), 0);
    return absl::OkStatus();
  }

  const Context& context_;
  const Api& api_;
  Heap& host_;
  CommandPool pool_;
  std::shared_ptr<VulkanFence> epoch_ = std::make_shared<VulkanFence>(context_);
  Commands open_;
  std::deque<Commands> submitted_;
  std::vector<VkCommandBuffer> idle_;
  uint64_t last_submission_ = 0;
  uint64_t staged_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> make_stream(const Context& context, Heap& host) {
  auto stream = std::make_unique<VulkanStream>(context, host);
  SAREK_TRY(stream->start());
  return stream;
}

}  // namespace sarek::backends::vulkan
