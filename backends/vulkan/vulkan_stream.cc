// Work collects in one command buffer until a flush. A barrier before each command orders it after
// all that was submitted to the queue before, by this stream or by another.
#include "backends/vulkan/vulkan_stream.h"

#include <cstring>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/vulkan/vulkan_code.h"

namespace sarek::backends::vulkan {
namespace {

constexpr uint64_t kStagingBytes = 16 << 20;
constexpr uint64_t kMaxStagedBytes = 4 * kStagingBytes;
constexpr uint64_t kScratchBytes = 16 << 10;

constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

// Host memory that a shader can reach.
struct Scratch {
  std::byte* mapped;
  uint64_t address;
};

// Filled in while its batch is open, and constant afterwards.
class VulkanToken final : public Token {
 public:
  explicit VulkanToken(const Context& context)
      : clock(context.device, context.api.destroy_query_pool), context_(context) {}

  bool is_done() override { return context_.is_done(submission); }

  absl::Status wait() override {
    SAREK_TRY(context_.wait(submission));
    for (const auto& [word, kernel] : loop_reports) {
      if (*word == std::byte{0}) continue;
      return absl::AbortedError(absl::StrCat("kernel '", kernel,
                                             "' gave wrong results: this Vulkan driver (",
                                             context_.hardware.properties_12.driverInfo,
                                             ") silently ends loops after 65,535 iterations in "
                                             "all. Use a newer driver, or another device"));
    }
    return fault;
  }

  absl::StatusOr<double> seconds_since(Token& earlier) override {
    const uint32_t bits = context_.hardware.timestamp_bits;
    if (bits == 0) return absl::UnimplementedError("the device's queue has no clock");
    std::array<uint64_t, 2> ticks = {};
    for (const int i : {0, 1}) {
      const VulkanToken& token = i == 0 ? static_cast<VulkanToken&>(earlier) : *this;
      SAREK_TRY(context_.api.get_query_results(context_.device, token.clock.get(), 0U, 1U,
                                               sizeof(uint64_t), &ticks[i], sizeof(uint64_t),
                                               VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    }
    const int64_t elapsed =
        static_cast<int64_t>((ticks[1] - ticks[0]) << (64 - bits)) >> (64 - bits);
    return static_cast<double>(elapsed) * context_.hardware.properties.limits.timestampPeriod / 1e9;
  }

  uint64_t submission = 0;  // The last one of the batch.
  absl::Status fault;
  std::vector<std::shared_ptr<Memory>> scratch;
  std::vector<std::pair<const std::byte*, std::string>> loop_reports;
  Owned<VkQueryPool> clock;

 private:
  const Context& context_;
};

class VulkanStream final : public Stream {
 public:
  VulkanStream(const Context& context, Heap& host)
      : context_(context),
        api_(context.api),
        host_(host),
        pool_(context.device, api_.destroy_command_pool) {}

  absl::Status start() {
    auto info = make<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    info.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
    info.queueFamilyIndex = context_.hardware.queue_family;
    return pool_.create(api_.create_command_pool, &info);
  }

  absl::Status submit(const Dispatch& dispatch) override {
    const auto& code = static_cast<const VulkanCode&>(*dispatch.code);
    const absl::StatusOr<VkPipeline> pipeline = code.pipeline_for(dispatch.geometry);
    SAREK_TRY(pipeline.status());
    struct {
      LaunchHeader header;
      std::array<std::byte, kPushConstantBytes - sizeof(LaunchHeader)> rest;
    } pushed = {{{}, 0, dispatch.geometry.groups, 0}, {}};
    if (code.layout.is_pushed()) {
      code.pack_arguments(dispatch.parameters, pushed.rest.data());
    } else {
      const absl::StatusOr<Scratch> block = take_scratch(code.layout.size);
      SAREK_TRY(block.status());
      code.pack_arguments(dispatch.parameters, block->mapped);
      std::memcpy(pushed.rest.data(), &block->address, sizeof(block->address));
    }
    if (code.reports_cut_loops) {
      const absl::StatusOr<Scratch> word = take_scratch(sizeof(uint32_t));
      SAREK_TRY(word.status());
      pushed.header.fault_address = word->address;
      batch_->loop_reports.emplace_back(word->mapped, code.name);
    }

    SAREK_TRY(begin_command());
    api_.cmd_bind_pipeline.raw(open_.commands, VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline);
    const uint32_t* most = context_.hardware.properties.limits.maxComputeWorkGroupCount;
    const ir::Extents& groups = dispatch.geometry.groups;
    ir::Extents pieces = {};
    for (const int axis : {0, 1, 2}) pieces[axis] = (groups[axis] - 1) / most[axis] + 1;
    for (uint64_t piece = 0; piece < ir::product(pieces); ++piece) {
      ir::Extents& first = pushed.header.first_group = ir::coordinates(piece, pieces);
      ir::Extents counts = {};
      for (const int axis : {0, 1, 2}) {
        first[axis] *= most[axis];
        counts[axis] = std::min(most[axis], groups[axis] - first[axis]);
      }
      api_.cmd_push_constants.raw(open_.commands, context_.pipeline_layout->get(),
                                  VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(pushed), &pushed);
      api_.cmd_dispatch.raw(open_.commands, counts[0], counts[1], counts[2]);
    }
    return absl::OkStatus();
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
      open_.staging.push_back(*std::move(staging));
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

  // The other batch has been submitted to the same queue.
  absl::Status follow(Token& /*token*/) override { return absl::OkStatus(); }

  void flush() override {
    if (open_.commands == VK_NULL_HANDLE) return;
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    const absl::Status status = api_.end_commands(open_.commands);
    const absl::StatusOr<uint64_t> number = status.ok() ? context_.submit(open_.commands) : status;
    if (!number.ok()) batch_->fault.Update(absl::AbortedError(number.status().message()));
    open_.submission = last_submission_ = number.value_or(last_submission_);
    submitted_.push_back(std::exchange(open_, {}));
  }

  std::shared_ptr<Token> end_batch(bool timed) override {
    if (timed && context_.hardware.timestamp_bits != 0) batch_->fault.Update(read_clock());
    flush();
    batch_->submission = last_submission_;
    scratch_left_ = 0;
    return std::exchange(batch_, std::make_shared<VulkanToken>(context_));
  }

 private:
  struct Recording {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    uint64_t submission = 0;
    std::vector<std::shared_ptr<Memory>> staging;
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
    return batch_->fault;
  }

  void barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) const {
    const VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
    api_.cmd_barrier.raw(open_.commands, kStages, stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
  }

  absl::Status begin_command() {
    if (open_.commands == VK_NULL_HANDLE) {
      reclaim();
      if (idle_.empty()) {
        const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                  nullptr, pool_.get(),
                                                  VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        VkCommandBuffer fresh = VK_NULL_HANDLE;
        SAREK_TRY(api_.allocate_commands(context_.device, &info, &fresh));
        idle_.push_back(fresh);
      }
      auto info = make<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
      info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
      SAREK_TRY(api_.begin_commands(idle_.back(), &info));
      open_.commands = idle_.back();
      idle_.pop_back();
    }
    barrier(kStages, kReads | kWrites);
    return absl::OkStatus();
  }

  absl::Status copy(Side from, Side to, uint64_t size) {
    SAREK_TRY(begin_command());
    const VkBufferCopy region = {from.block->offset + from.offset, to.block->offset + to.offset,
                                 size};
    api_.cmd_copy_buffer.raw(open_.commands, from.block->buffer(), to.block->buffer(), 1, &region);
    return absl::OkStatus();
  }

  // Zeros that last as long as the batch's token.
  absl::StatusOr<Scratch> take_scratch(uint64_t bytes) {
    bytes = (bytes + 7) / 8 * 8;
    if (scratch_left_ < bytes) {
      absl::StatusOr<std::shared_ptr<Memory>> fresh = host_.allocate(kScratchBytes);
      SAREK_TRY(fresh.status());
      batch_->scratch.push_back(*std::move(fresh));
      scratch_left_ = kScratchBytes;
    }
    scratch_left_ -= bytes;
    const Block& block = Block::of(*batch_->scratch.back());
    std::memset(block.mapped() + scratch_left_, 0, bytes);
    return Scratch{block.mapped() + scratch_left_, block.start.offset + scratch_left_};
  }

  absl::Status read_clock() {
    auto info = make<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    info.queryType = VK_QUERY_TYPE_TIMESTAMP;
    info.queryCount = 1;
    SAREK_TRY(batch_->clock.create(api_.create_query_pool, &info));
    SAREK_TRY(begin_command());
    api_.cmd_reset_queries.raw(open_.commands, batch_->clock.get(), 0, 1);
    api_.cmd_write_timestamp.raw(open_.commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                 batch_->clock.get(), 0);
    return absl::OkStatus();
  }

  const Context& context_;
  const Api& api_;
  Heap& host_;
  Owned<VkCommandPool> pool_;
  std::shared_ptr<VulkanToken> batch_ = std::make_shared<VulkanToken>(context_);
  uint64_t scratch_left_ = 0;
  Recording open_;
  std::deque<Recording> submitted_;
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
