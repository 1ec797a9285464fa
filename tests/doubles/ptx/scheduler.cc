// Runs a grid. Groups start in order. A thread runs until it waits, ends or has used up its turn;
// only in the last case does another group start beside its own, so that waits between them end.
#include <algorithm>
#include <list>

#include "tests/doubles/ptx/memory.h"

namespace sarek::doubles::ptx {
namespace {

using State = Thread::State;
using Index = std::array<unsigned, 3>;

constexpr int kStepsPerTurn = 1 << 13;
constexpr size_t kResidentGroups = 8;  // A cooperative launch has no limit.
// For so many turns, lanes at an activemask wait for those that are still running.
constexpr int kPatience = 64;

Index index_in(const Index& size, uint64_t number) {
  return {static_cast<unsigned>(number % size[0]),
          static_cast<unsigned>(number / size[0] % size[1]),
          static_cast<unsigned>(number / size[0] / size[1])};
}

uint64_t volume(const Index& size) { return uint64_t{size[0]} * size[1] * size[2]; }

bool waits_in(const Thread& thread, Meeting::Kind kind) {
  return thread.state == State::kWaiting && thread.meeting->kind == kind;
}

bool can_meet(const Thread& a, const Thread& b) {
  return b.state == State::kWaiting && a.key == b.key &&
         (a.meeting == b.meeting || (!a.meeting->is_aligned && !b.meeting->is_aligned &&
                                     a.current().opcode == b.current().opcode));
}

class Group {
 public:
  Group(const Kernel& kernel, const Grid& grid, Memory& memory)
      : kernel_(kernel),
        grid_(grid),
        memory_(memory),
        threads_(volume(grid.threads)),
        shared_(kernel.dynamic_start + grid.dynamic_bytes) {}

  void start(uint64_t number) {
    index_ = index_in(grid_.groups, number);
    std::ranges::fill(shared_, kGarbage);
    for (Thread& thread : threads_) thread.state = State::kNew;
  }

  // Returns whether the group has ended.
  bool take_turn() {
    ++turns_;
    for (Thread& thread : threads_) thread.steps_left = kStepsPerTurn;
    try {
      do {
        bool is_running = false;
        for (size_t first = 0; first < threads_.size(); first += kLanes) {
          is_running |= run_warp(std::span(threads_).subspan(
              first, std::min<size_t>(kLanes, threads_.size() - first)));
        }
        if (is_running) return false;
      } while (release_barrier());
      return true;
    } catch (const Violation& violation) {
      throw Violation(describe(*blamed_) + ": " + violation.what());
    }
  }

 private:
  std::string describe(const Thread& thread) const {
    const auto text = [](const Index& index) {
      return std::to_string(index[0]) + ", " + std::to_string(index[1]) + ", " +
             std::to_string(index[2]);
    };
    return kernel_.function->name + ", group (" + text(index_) + "), thread (" +
           text(index_in(grid_.threads, &thread - threads_.data())) + "), PTX line " +
           std::to_string(thread.current().line) + ", " + thread.current().opcode;
  }

  void begin(Thread& thread) {
    thread.stack = std::move(spare_);
    thread.stack.registers.clear();
    thread.stack.local.clear();
    thread.stack.frames.clear();
    thread.enter(*kernel_.function);
    thread.state = State::kReady;
    thread.memory = &memory_;
    thread.shared = shared_;

    const size_t number = &thread - threads_.data();
    const auto put = [&](Slot first, const auto& values) {
      std::ranges::copy(values, thread.registers + first);
    };
    put(kThreadSlots, index_in(grid_.threads, number));
    put(kThreadCountSlots, grid_.threads);
    put(kGroupSlots, index_);
    put(kGroupCountSlots, grid_.groups);
    const Bits own = Bits{1} << number % kLanes;
    put(kLaneMaskSlots, std::array{own, own - 1, 2 * own - 1, -2 * own, -own});
    put(kWorkspaceSlots, std::array{memory_.workspace() >> 32, memory_.workspace()});
    thread.set(kZeroSlot, 0);
    thread.set(kLaneSlot, number % kLanes);
    thread.set(kWarpSlot, number / kLanes);
    thread.set(kDynamicStartSlot, kernel_.dynamic_start);
    thread.set(kDynamicBytesSlot, grid_.dynamic_bytes);
  }

  void run_thread(Thread& thread) {
    if (thread.state == State::kNew) begin(thread);
    if (thread.state != State::kReady) return;
    blamed_ = &thread;
    for (; thread.state == State::kReady && thread.steps_left > 0; --thread.steps_left) {
      const Instruction& instruction = *thread.next++;
      if (thread.get(instruction.guard) != 0) instruction.action(thread);
    }
    // Threads that never wait thus share one stack.
    if (thread.state == State::kEnded) spare_ = std::move(thread.stack);
  }

  // Returns whether a lane could go on, but has used up its turn.
  bool run_warp(std::span<Thread> warp) {
    while (true) {
      for (Thread& thread : warp) run_thread(thread);
      const bool is_running = std::ranges::count(warp, State::kReady, &Thread::state) != 0;
      if (release_masked(warp)) continue;
      if ((is_running && turns_ % kPatience != 0) || !release_converged(warp)) return is_running;
    }
  }

  void release(Party party) {
    for (Thread* thread : party) {
      if (thread == nullptr) continue;
      blamed_ = thread;
      if (thread->meeting->finish) thread->meeting->finish(*thread, party);
      thread->state = State::kReady;
    }
  }

  // As on the hardware, a thread that has ended holds up neither its warp nor a barrier.
  bool release_masked(std::span<Thread> warp) {
    for (const Thread& first : warp) {
      if (!waits_in(first, Meeting::Kind::kMasked)) continue;
      std::array<Thread*, kLanes> party = {};
      bool is_complete = true;
      for (size_t lane = 0; lane < warp.size() && is_complete; ++lane) {
        if ((first.key >> lane & 1) == 0 || warp[lane].state == State::kEnded) continue;
        party[lane] = &warp[lane];
        is_complete = can_meet(first, warp[lane]);
      }
      if (is_complete) return release(party), true;
    }
    return false;
  }

  // Those that are furthest behind go first, and so may catch up with the others.
  bool release_converged(std::span<Thread> warp) {
    const Instruction* earliest = nullptr;
    for (const Thread& thread : warp) {
      if (waits_in(thread, Meeting::Kind::kConverged) &&
          (earliest == nullptr || std::less<>()(thread.next, earliest)))
        earliest = thread.next;
    }
    if (earliest == nullptr) return false;
    std::array<Thread*, kLanes> party = {};
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      if (warp[lane].state == State::kWaiting && warp[lane].next == earliest)
        party[lane] = &warp[lane];
    }
    return release(party), true;
  }

  // No thread can go on by itself. Returns false if all have ended.
  bool release_barrier() {
    party_.clear();
    for (Thread& thread : threads_) {
      if (thread.state == State::kEnded) continue;
      blamed_ = party_.emplace_back(&thread);
      if (!waits_in(thread, Meeting::Kind::kBarrier))
        throw Violation("it waits for ever for the lanes of its mask");
      if (!can_meet(*party_.front(), thread))
        throw Violation("the barrier is divergent: another waits in " + describe(*party_.front()));
    }
    release(party_);
    return !party_.empty();
  }

  const Kernel& kernel_;
  const Grid& grid_;
  Memory& memory_;
  std::vector<Thread> threads_;
  std::vector<char> shared_;
  Index index_ = {};
  Stack spare_;
  std::vector<Thread*> party_;
  const Thread* blamed_ = nullptr;
  unsigned turns_ = 0;
};

}  // namespace

Ending run(const Module& module, const Kernel& kernel, const Grid& grid) {
  Memory memory(module, kernel, grid);
  std::list<Group> resident;
  std::list<Group> idle;
  try {
    for (uint64_t started = 0; started < volume(grid.groups) || !resident.empty();) {
      if (started < volume(grid.groups) &&
          (grid.is_cooperative || resident.size() < kResidentGroups)) {
        if (idle.empty()) idle.emplace_back(kernel, grid, memory);
        resident.splice(resident.end(), idle, idle.begin());
        resident.back().start(started++);
      }
      for (auto next = resident.begin(); next != resident.end();) {
        const auto group = next++;
        if (group->take_turn()) idle.splice(idle.begin(), resident, group);
      }
    }
  } catch (const Stop& stop) {
    return stop.ending;
  }
  return Ending::kCompleted;
}

}  // namespace sarek::doubles::ptx
