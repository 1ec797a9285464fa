// Runs, and who holds them.
#pragma once

#include <atomic>
#include <memory>

#include "runtime/api/errors.h"
#include "runtime/submission/command_list.h"

namespace sarek::detail {

class Replayer;

// The head of a run's mapped pages. The blocks' bytes follow it.
struct alignas(64) RunState {
  // `holder` is kFree, or a thread's number with these flags.
  static constexpr uint64_t kFree = 0;
  static constexpr uint64_t kSubmitting = 1;
  static constexpr uint64_t kToBeReleased = 2;
  static constexpr uint64_t kFlags = 3;

  // No other thread ever gets the same number, even after this one has ended.
  static uint64_t this_thread() {
    static std::atomic<uint64_t> count = 0;
    thread_local uint64_t number = 0;
    return number != 0 ? number : number = count += kFlags + 1;
  }

  RunState(SubmissionState& owner, uint64_t thread);
  ~RunState();

  std::byte* bytes() { return reinterpret_cast<std::byte*>(this + 1); }

  // Throws the reason why this thread may not `action`, given that it saw `seen` as the holder.
  [[noreturn]] static void refuse_holder(uint64_t seen, const char* action);

  std::atomic<uint64_t> holder;
  const uint64_t submission_id;
  SubmissionState& submission;
  std::atomic<RunState*> next = nullptr;
  std::unique_ptr<Replayer> replayer;  // Made by the first submit.
};

// Thread-safe.
class SubmissionState {
 public:
  explicit SubmissionState(CommandList recorded);
  ~SubmissionState();
  SubmissionState(const SubmissionState&) = delete;
  SubmissionState& operator=(const SubmissionState&) = delete;

  RunState& take();

  const CommandList command_list;
  const std::vector<Block> blocks;

 private:
  size_t run_bytes() const { return sizeof(RunState) + command_list.bytes.size(); }

  std::atomic<RunState*> first_ = nullptr;  // The oldest. The list only grows, at its end.
};

}  // namespace sarek::detail
