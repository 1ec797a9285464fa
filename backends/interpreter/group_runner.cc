#include "backends/interpreter/group_runner.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backends/interpreter/race_detector.h"
#include "ir/analysis/requirements.h"

namespace sarek::backends::interpreter {
namespace {

using ir::Bits;

// A pointer is a host address under a tag, which says what it was derived from: 0 for null, then
// the parameters, then the arrays. That is what an access is checked against.
constexpr int kTagShift = 48;
constexpr Bits kAddressMask = (Bits{1} << kTagShift) - 1;
constexpr Bits tagged(size_t tag, Bits address) {
  return tag << kTagShift | (address & kAddressMask);
}

constexpr size_t kUnknownTag = 0xffff;  // Made from an integer, and so not checked.

// Of memory that has `alignment` - 1 bytes to spare.
std::span<std::byte> aligned_part(std::span<std::byte> memory, uint32_t alignment) {
  return memory.subspan(-std::bit_cast<Bits>(memory.data()) % alignment,
                        memory.size() - (alignment - 1));
}

struct Thread {
  enum class State : uint8_t { kRunning, kAtWarp, kAtBarrier, kReturned, kAtEnd };

  ir::Extents id = {};
  std::vector<Bits> variables;
  std::vector<std::vector<std::byte>> arrays;  // Empty for shared ones.
  size_t step = 0;
  uint64_t warp_epoch = 0;
  State state = State::kRunning;
};

class GroupRunner {
 public:
  GroupRunner(const Program& program, const Dispatch& dispatch,
              const policy::InterpreterSettings& settings, std::mt19937_64* shuffler)
      : program_(program),
        kernel_(program.kernel),
        dispatch_(dispatch),
        initial_(kernel_.variables.size()),
        shared_(kernel_.arrays.size()),
        dynamic_alignment_(ir::dynamic_memory_alignment(kernel_)),
        dynamic_shared_(dispatch.geometry.shared_bytes + dynamic_alignment_ - 1),
        threads_(static_cast<size_t>(ir::product(dispatch.geometry.threads))),
        order_(threads_.size()),
        finds_races_(settings.finds_races && !program.talks_beyond_fences),
        max_idle_turns_(settings.max_idle_turns),
        shuffler_(shuffler) {
    std::iota(order_.begin(), order_.end(), 0);
    const ir::ParameterLayout layout(kernel_);
    for (ir::VarId id = 0; id < kernel_.parameters.size(); ++id) {
      const ir::Type type = kernel_.variables[id].type;
      const Bits value = read(&dispatch.parameters[layout.offsets[id]], type);
      initial_[id] = type.is_pointer() ? tagged(1 + id, value) : value;
    }
  }

  absl::Status run(uint64_t group) {
    start(group);
    while (fault_.ok()) {
      bool any_running = false;
      if (shuffler_ != nullptr) std::ranges::shuffle(order_, *shuffler_);
      for (const uint32_t index : order_) {
        Thread& thread = threads_[index];
        if (thread.state == Thread::State::kRunning) take_turn(thread);
        any_running |= thread.state == Thread::State::kRunning;
      }
      if (!any_running && !pass_warp_operations() && !pass_barrier()) break;
    }
    return fault_;
  }

 private:
  static Bits read(const std::byte* from, ir::Type type) {
    Bits bits = 0;
    std::memcpy(&bits, from, type.size());
    return ir::wrap(type, bits);
  }

  void write(std::byte* to, ir::Type type, Bits bits) {
    if (read(to, type) != bits) idle_turns_ = 0;
    std::memcpy(to, &bits, type.size());
  }

  void start(uint64_t group) {
    group_index_ = group;
    group_ = ir::coordinates(group, dispatch_.geometry.groups);
    shared_races_.forget();
    idle_turns_ = 0;
    std::ranges::fill(dynamic_shared_, std::byte{0});
    const auto clear = [&](std::vector<std::vector<std::byte>>& arrays, ir::AddressSpace space) {
      arrays.resize(kernel_.arrays.size());
      for (size_t id = 0; id < arrays.size(); ++id) {
        const ir::Array& array = kernel_.arrays[id];
        if (array.space == space) arrays[id].assign(array.bytes() + array.alignment - 1, {});
      }
    };
    clear(shared_, ir::AddressSpace::kShared);
    for (size_t index = 0; index < threads_.size(); ++index) {
      Thread& thread = threads_[index];
      thread.id = ir::coordinates(index, dispatch_.geometry.threads);
      thread.variables = initial_;
      thread.step = 0;
      thread.state = Thread::State::kRunning;
      clear(thread.arrays, ir::AddressSpace::kPrivate);
    }
  }

  static std::string describe(const ir::Extents& id) {
    return absl::StrCat("(", absl::StrJoin(id, ", "), ")");
  }

  void fail(const Thread& thread, ir::Location where, absl::string_view problem) {
    fault_.Update(absl::AbortedError(absl::StrCat(kernel_.place(where), ": kernel '", kernel_.name,
                                                  "', thread ", describe(thread.id), " of group ",
                                                  describe(group_), ": ", problem)));
  }

  std::span<std::byte> array_of(Thread& thread, ir::ArrayId id) {
    const ir::Array& array = kernel_.arrays[id];
    if (array.is_dynamic()) return aligned_part(dynamic_shared_, dynamic_alignment_);
    return aligned_part(array.space == ir::AddressSpace::kPrivate ? thread.arrays[id] : shared_[id],
                        array.alignment);
  }

  void look_for_race(RaceDetector& detector, const Thread& thread, const ir::Stmt& stmt,
                     const std::byte* at, const std::string& name) {
    using Kind = RaceDetector::Kind;
    const Kind kind = stmt.is<ir::Load>()    ? Kind::kRead
                      : stmt.is<ir::Store>() ? Kind::kWrite
                                             : Kind::kAtomic;
    const auto other = detector.record(
        at, ir::accessed_type(stmt).size(), kind,
        {group_index_, static_cast<uint32_t>(&thread - threads_.data()), &stmt, thread.warp_epoch});
    if (!other) return;
    fail(thread, stmt.location,
         absl::StrCat("data race on '", name, "' with thread ",
                      describe(threads_[other->thread].id), " of group ",
                      describe(ir::coordinates(other->group, dispatch_.geometry.groups)), " at ",
                      kernel_.place(other->stmt->location)));
  }

  void tell_detectors(void (RaceDetector::*pass)(RaceDetector::Access), const Thread& thread) {
    if (!finds_races_) return;
    for (RaceDetector* detector : {&global_races_, &shared_races_})
      (detector->*pass)({group_index_, static_cast<uint32_t>(&thread - threads_.data())});
  }

  // Null after a fault.
  std::byte* locate(Thread& thread, const ir::Stmt& stmt, const ir::Expr& address, ir::Type type) {
    const Bits pointer = value_of(thread, *address);
    const size_t tag = pointer >> kTagShift;
    const char* verb = stmt.is<ir::Load>() ? "reads " : "writes ";
    if (tag == 0 || (tag == kUnknownTag && (pointer & kAddressMask) < 4096)) {
      fail(thread, stmt.location, absl::StrCat(verb, "through a null pointer"));
      return nullptr;
    }
    if (tag == kUnknownTag) return std::bit_cast<std::byte*>(pointer & kAddressMask);
    const size_t id = tag - 1;
    const bool is_parameter = id < kernel_.parameters.size();
    const auto array = static_cast<ir::ArrayId>(id - kernel_.parameters.size());
    const std::span<std::byte> object =
        is_parameter ? std::span(std::bit_cast<std::byte*>(initial_[id] & kAddressMask),
                                 dispatch_.bindings[id].size)
                     : array_of(thread, array);
    const Bits distance = pointer - std::bit_cast<Bits>(object.data());
    const int64_t offset = static_cast<int64_t>(distance << (64 - kTagShift)) >> (64 - kTagShift);
    const std::string& name =
        is_parameter ? kernel_.variables[id].name : kernel_.arrays[array].name;
    if (offset >= 0 && offset + type.size() <= std::ssize(object)) {
      const bool is_private =
          !is_parameter && kernel_.arrays[array].space == ir::AddressSpace::kPrivate;
      if (finds_races_ && !is_private && !ir::is_volatile(stmt))
        look_for_race(is_parameter ? global_races_ : shared_races_, thread, stmt, &object[offset],
                      name);
      return &object[offset];
    }
    fail(thread, stmt.location,
         absl::StrCat("out of bounds: ", verb, "element ", offset / type.size(), " of '", name,
                      "', which holds ", object.size() / type.size(), " ", ir::name_of(type),
                      " elements"));
    return nullptr;
  }

  Bits value_of(Thread& thread, const ir::ExprNode& node) {
    const auto operand = [&](size_t i) -> Bits {
      return i < node.operands.size() ? value_of(thread, *node.operands[i]) : 0;
    };
    // Two pointers to one byte are equal, whatever they were derived from.
    const auto untagged = [&](size_t i) {
      return node.operands[0]->type.is_pointer() ? operand(i) & kAddressMask : operand(i);
    };
    switch (node.kind) {
      case ir::ExprKind::kConstant: return node.bits();
      case ir::ExprKind::kVariable: return thread.variables[node.variable()];
      case ir::ExprKind::kPosition:
        return dispatch_.geometry.position(node.position(), node.axis(), group_, thread.id);
      case ir::ExprKind::kArray:
        return tagged(1 + kernel_.parameters.size() + node.array(),
                      std::bit_cast<Bits>(array_of(thread, node.array()).data()));
      case ir::ExprKind::kOffset: {
        const Bits base = operand(0);
        return tagged(base >> kTagShift, base + operand(1) * node.scale());
      }
      case ir::ExprKind::kConvert:
        return ir::evaluate_conversion(node.operands[0]->type, node.type, operand(0));
      case ir::ExprKind::kBitcast:
        return node.type.is_pointer() ? tagged(kUnknownTag, operand(0))
                                      : ir::wrap(node.type, untagged(0));
      case ir::ExprKind::kSelect: return operand(operand(0) != 0 ? 1 : 2);
      case ir::ExprKind::kOperation:
        return ir::evaluate(node.op(), node.operands[0]->type, untagged(0), untagged(1),
                            operand(2));
      case ir::ExprKind::kMath:
        return program_.call(node.math(), node.type, operand(0), operand(1));
      case ir::ExprKind::kPacked:  // These two have been expanded.
      case ir::ExprKind::kLibrary:
      case ir::ExprKind::kAssembly: break;  // The gate refuses it.
    }
    return 0;
  }

  // Returns whether the thread's turn goes on.
  bool execute(Thread& thread, const Program::Step& step) {
    const auto jump_unless = [&](bool stays) {
      if (!stays) thread.step = step.target;
      return true;
    };
    const auto stop = [&](Thread::State state) {
      thread.state = state;
      return false;
    };
    if (step.stmt == nullptr) return jump_unless(false);
    const ir::Stmt& stmt = *step.stmt;
    return stmt.match(
        [&](const ir::Assign& s) {
          thread.variables[s.target] = value_of(thread, *s.value);
          return true;
        },
        [&](const ir::Load& s) {
          const std::byte* from = locate(thread, stmt, s.address, s.type);
          if (from != nullptr) thread.variables[s.target] = read(from, s.type);
          return !s.attributes.is_volatile;
        },
        [&](const ir::Store& s) {
          std::byte* to = locate(thread, stmt, s.address, s.value->type);
          if (to != nullptr) write(to, s.value->type, value_of(thread, *s.value));
          return !s.attributes.is_volatile;
        },
        [&](const ir::Atomic& s) {
          const ir::Type type = s.value->type;
          std::byte* at = locate(thread, stmt, s.address, type);
          if (at == nullptr) return false;
          const Bits old = read(at, type);
          write(at, type,
                ir::evaluate_atomic(s.op, type, old, value_of(thread, *s.value),
                                    s.expected ? value_of(thread, *s.expected) : 0));
          thread.variables[s.target] = old;
          if (program_.features.talk_between_groups)
            tell_detectors(&RaceDetector::pass_atomic, thread);
          return false;
        },
        [&](const ir::If& s) { return jump_unless(value_of(thread, *s.condition) != 0); },
        [&](const ir::While& s) { return jump_unless(value_of(thread, *s.condition) != 0); },
        [&](const ir::Exit&) { return jump_unless(false); },
        [&](const ir::Return&) { return stop(Thread::State::kReturned); },
        [&](const ir::Barrier&) { return stop(Thread::State::kAtBarrier); },
        [&](const ir::Warp& s) {
          if (s.op != ir::WarpOp::kLane) return stop(Thread::State::kAtWarp);
          thread.variables[s.target] = (&thread - threads_.data()) % ir::kWarpSize;
          return true;
        },
        // The program has expanded these three.
        [](const ir::MatrixAccess&) { return true; },
        [](const ir::MatrixMultiply&) { return true; },
        [](const ir::WarpInstruction&) { return true; }, [](const ir::Block&) { return true; },
        [&](const ir::Fence& s) {
          if (s.scope > ir::Scope::kGroup) tell_detectors(&RaceDetector::pass_fence, thread);
          return true;
        });
  }

  void take_turn(Thread& thread) {
    if (program_.features.waiting_loop && ++idle_turns_ > max_idle_turns_) {
      fail(
          thread, *program_.features.waiting_loop,
          "waits for ever: groups run in order, so it can wait only for its own or an earlier one");
    }
    while (fault_.ok()) {
      if (thread.step == program_.steps.size()) {
        thread.state = Thread::State::kAtEnd;
        return;
      }
      if (!execute(thread, program_.steps[thread.step++])) return;
    }
  }

  const ir::Stmt& waits_in(const Thread& thread) const {
    return *program_.steps[thread.step - 1].stmt;
  }

  // `present` has a bit for each lane that runs it.
  void run_warp_operation(std::span<Thread> warp, const ir::Warp& node, uint32_t present) {
    std::array<uint32_t, ir::kWarpSize> values = {};
    uint32_t votes = 0;
    const auto for_each_present = [&](const auto& function) {
      for (uint32_t rest = present; rest != 0; rest &= rest - 1)
        function(warp[std::countr_zero(rest)], std::countr_zero(rest));
    };
    for_each_present([&](Thread& thread, int lane) {
      values[lane] = node.operands.size() > 1 ? value_of(thread, *node.operands[1]) : 0;
      votes |= (values[lane] & 1) << lane;
    });
    ++warp_epoch_;
    for_each_present([&](Thread& thread, int /*lane*/) {
      thread.state = Thread::State::kRunning;
      if (node.op == ir::WarpOp::kSync) {
        thread.warp_epoch = warp_epoch_;
        return;
      }
      thread.variables[node.target] = node.op == ir::WarpOp::kActive ? present
                                      : node.op == ir::WarpOp::kBallot
                                          ? votes & value_of(thread, *node.operands[0])
                                          : values[value_of(thread, *node.operands[2])];
    });
  }

  // Runs the first operation for which all lanes have come. Returns whether any lane was waiting.
  bool pass_operation_of(std::span<Thread> warp) {
    std::map<std::pair<size_t, uint32_t>, uint32_t> waiting;  // The lanes, by step and mask.
    uint32_t alive = 0;
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      if (Thread& thread = warp[lane]; thread.state == Thread::State::kAtWarp) {
        const ir::Operands& operands = waits_in(thread).as<ir::Warp>()->operands;
        waiting[{thread.step, operands.empty() ? 0 : value_of(thread, *operands[0])}] |= 1U << lane;
      }
      if (warp[lane].state <= Thread::State::kAtBarrier) alive |= 1U << lane;
    }
    std::optional<std::pair<const Thread*, int>> stuck;
    for (const auto& [meeting, present] : waiting) {
      const ir::Warp& node = *program_.steps[meeting.first - 1].stmt->as<ir::Warp>();
      const uint32_t missing = meeting.second & alive & ~present;
      if (missing == 0) {
        run_warp_operation(warp, node, present);
        return true;
      }
      if (!stuck) stuck = {&warp[std::countr_zero(present)], std::countr_zero(missing)};
    }
    if (!stuck) return false;
    fail(*stuck->first, waits_in(*stuck->first).location,
         absl::StrCat("divergent warp operation: its mask names lane ", stuck->second,
                      ", which waits at ", kernel_.place(waits_in(warp[stuck->second]).location)));
    return true;
  }

  // For these two, no thread is running. They return whether any was waiting.

  bool pass_warp_operations() {
    bool any_waited = false;
    for (size_t first = 0; program_.features.warp && first < threads_.size();
         first += ir::kWarpSize)
      any_waited |= pass_operation_of(std::span(threads_).subspan(
          first, std::min<size_t>(ir::kWarpSize, threads_.size() - first)));
    return any_waited;
  }

  bool pass_barrier() {
    const auto first = std::ranges::find(threads_, Thread::State::kAtBarrier, &Thread::state);
    if (first == threads_.end()) return false;
    const auto barrier_of = [&](const Thread& thread) { return waits_in(thread).location; };
    shared_races_.pass_barrier();
    if (waits_in(*first).as<ir::Barrier>()->orders_global_memory) global_races_.pass_barrier();
    for (Thread& thread : threads_) {
      if (thread.state == Thread::State::kReturned) continue;
      if (thread.state == Thread::State::kAtEnd || thread.step != first->step) {
        fail(*first, barrier_of(*first),
             absl::StrCat("divergent barrier: it waits here, but thread ", describe(thread.id),
                          thread.state == Thread::State::kAtEnd
                              ? " skipped the barrier and ran to the kernel's end"
                              : " waits at " + kernel_.place(barrier_of(thread))));
        return false;
      }
      thread.state = Thread::State::kRunning;
    }
    return true;
  }

  const Program& program_;
  const ir::Kernel& kernel_;
  const Dispatch& dispatch_;
  std::vector<Bits> initial_;  // Every thread's variables at the start.
  std::vector<std::vector<std::byte>> shared_;
  const uint32_t dynamic_alignment_;
  std::vector<std::byte> dynamic_shared_;
  std::vector<Thread> threads_;
  std::vector<uint32_t> order_;  // In which the threads take their turns.
  const bool finds_races_;
  const uint64_t max_idle_turns_;
  std::mt19937_64* const shuffler_;
  RaceDetector global_races_;
  RaceDetector shared_races_;
  uint64_t group_index_ = 0;
  ir::Extents group_ = {};
  uint64_t idle_turns_ = 0;
  uint64_t warp_epoch_ = 0;
  absl::Status fault_;
};

}  // namespace

absl::Status run_groups(const Program& program, const Dispatch& dispatch,
                        const policy::InterpreterSettings& settings) {
  // Such groups order their accesses in ways of their own, and may wait for earlier ones.
  const bool talks = program.talks_beyond_fences;
  std::optional<std::mt19937_64> shuffler;
  if (settings.shuffle_seed != 0) shuffler.emplace(settings.shuffle_seed);
  GroupRunner runner(program, dispatch, settings, shuffler ? &*shuffler : nullptr);
  // A step that is coprime to the count visits each group once.
  const auto count = static_cast<uint64_t>(ir::product(dispatch.geometry.groups));
  uint64_t group = 0;
  uint64_t step = 1;
  if (shuffler && !talks) {
    group = (*shuffler)() % count;
    for (step = (*shuffler)() % count; std::gcd(step, count) != 1;) ++step;
  }
  for (uint64_t done = 0; done < count; ++done, group = (group + step) % count) {
    if (absl::Status status = runner.run(group); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace sarek::backends::interpreter
