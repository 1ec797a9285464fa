#include "runtime/api/run_state.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "runtime/submission/replayer.h"

namespace sarek::detail {
namespace {

std::vector<Block> blocks_of(const CommandList& command_list) {
  std::vector<Block> blocks;
  blocks.reserve(command_list.steps.size());
  for (const CommandList::Step& step : command_list.steps)
    blocks.push_back(Access::make<Block>(step.layout));
  return blocks;
}

}  // namespace

RunState::RunState(SubmissionState& owner, uint64_t thread)
    : holder(thread), submission_id(owner.command_list.id), submission(owner) {
  std::ranges::copy(owner.command_list.bytes, bytes());
}

RunState::~RunState() = default;

void RunState::refuse_holder(uint64_t seen, const char* action) {
  fail(ErrorCode::kInvalidArgument, "cannot ", action, ": ",
       (seen & ~kFlags) == this_thread() ? "a submit of the run is under way"
                                         : "this thread has not taken the run");
}

SubmissionState::SubmissionState(CommandList recorded)
    : command_list(std::move(recorded)), blocks(blocks_of(command_list)) {}

SubmissionState::~SubmissionState() {
  for (RunState* run = first_; run != nullptr;) {
    RunState* const gone = std::exchange(run, run->next);
    gone->~RunState();
    munmap(gone, run_bytes());
  }
}

RunState& SubmissionState::take() {
  const uint64_t thread = RunState::this_thread();
  std::atomic<RunState*>* link = &first_;
  for (; RunState* run = link->load(); link = &run->next) {
    uint64_t seen = run->holder.load(std::memory_order_relaxed);
    if (seen == RunState::kFree && run->holder.compare_exchange_strong(seen, thread)) return *run;
  }
  void* const pages =
      mmap(nullptr, run_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    fail(ErrorCode::kOutOfMemory, "cannot map ", run_bytes(), " bytes for a run");
  auto* const fresh = new (pages) RunState(*this, thread);
  for (RunState* last = nullptr; !link->compare_exchange_strong(last, fresh); last = nullptr)
    link = &last->next;
  return *fresh;
}

}  // namespace sarek::detail
