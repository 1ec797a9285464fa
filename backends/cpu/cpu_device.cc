#include "backends/cpu/cpu_device.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "backends/cpu/codegen/compile.h"
#include "backends/cpu/cpu_quota.h"
#include "backends/cpu/loader.h"
#include "backends/cpu/reuse_tracker.h"
#include "backends/cpu/thread_pool.h"
#include "backends/cpu/tile_runner.h"
#include "backends/host/host_device.h"
#include "backends/host/host_memory.h"
#include "backends/interpreter/interpreter_device.h"
#include "ir/text/text.h"
#include "policy/environment.h"

namespace sarek::backends::cpu {
namespace {

// Less work than this, in the unit of Needs::work_per_thread, is not worth handing to a thread.
constexpr uint64_t kWorkPerPiece = 1 << 19;

// LLVM is part of this build, and SLEEF's functions are looked up when code is loaded.
std::string fingerprint_of(const Machine& machine) {
  return absl::StrCat(machine.triple, " ", machine.cpu, " ", machine.features, " ",
                      static_cast<int>(machine.isa));
}

uint64_t own_cache_bytes() {
  constexpr int64_t kUsual = 512 << 10;
  if (const uint64_t given = policy::cpu_cache_bytes(); given != 0) return given;
  const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? bytes : kUsual;
}

// sysconf() gives that of the whole package, but on Zen each eight cores have one of their own.
uint64_t shared_cache_bytes(int threads) {
  constexpr uint64_t kUsual = 32 << 20;
  uint64_t kib = 0;
  std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> kib;
  return (kib > 0 ? kib << 10 : kUsual) * ((threads + 7) / 8);
}

class CpuTarget final : public Target {
 public:
  explicit CpuTarget(int threads)
      : info_{.backend = "cpu",
              .description = absl::StrCat(machine_.cpu, ", ", threads,
                                          threads == 1 ? " thread, " : " threads, ",
                                          8 * vector_bytes(machine_.isa), "-bit vectors"),
              .limits = kHostLimits,
              .fingerprint = fingerprint_of(machine_),
              .matrices = ir::all_matrix_configurations(),
              .lacks_lockstep = true,
              .runs_regions = true,
              .multiprocessors = static_cast<uint32_t>(threads),
              .tiling = Tiling{threads, own_cache_bytes()}} {}

  const TargetInfo& info() const override { return info_; }

  Variant variant_for(const ir::Geometry& geometry, LaunchFacts facts) const override {
    const uint64_t widest =
        std::max({geometry.global_size(0), geometry.global_size(1), geometry.global_size(2)});
    return {geometry.threads,
            widest <= Variant::kSmallGlobalSize,
            {.apart_views = facts.apart_views.if_whole()}};
  }

  absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                 const CompileOptions& options) const override {
    // In lockstep it could hang, but the interpreter's threads take turns.
    if (ir::Features(kernel).waiting_loop) return ir::print(kernel);
    const DefaultFloatMode mode;  // For folding constants.
    return cpu::compile(kernel, options.variant, machine_);
  }

 private:
  const Machine machine_ =
      policy::limits_cpu_to_avx2() ? without_avx512(host_machine()) : host_machine();
  const TargetInfo info_;
};

// This thread's scratch memory, which only grows. Null if there is not enough. Kernels still run
// while exit destroys thread_local objects, so a key frees it.
std::byte* thread_scratch(uint64_t bytes) {
  thread_local HostMemory* memory = nullptr;
  thread_local uint64_t capacity = 0;
  if (bytes <= capacity) return memory->data();
  static const std::optional<pthread_key_t> key = []() -> std::optional<pthread_key_t> {
    const auto release = [](void* /*owned*/) {
      delete std::exchange(memory, nullptr);
      capacity = 0;
    };
    pthread_key_t made = 0;
    return pthread_key_create(&made, release) == 0 ? std::optional(made) : std::nullopt;
  }();
  absl::StatusOr<std::unique_ptr<HostMemory>> larger = HostMemory::allocate(bytes);
  if (!larger.ok() || !key || pthread_setspecific(*key, larger->get()) != 0) return nullptr;
  delete std::exchange(memory, larger->release());
  capacity = bytes;
  return memory->data();
}

bool has_scratch(uint64_t bytes) { return bytes == 0 || thread_scratch(bytes) != nullptr; }

uint64_t group_count(const Dispatch& dispatch) {
  return static_cast<uint64_t>(ir::product(dispatch.geometry.groups));
}

class CpuCode final : public HostCode {
 public:
  CpuCode(LoadedKernel kernel, ThreadPool& pool, ReuseTracker& reuse)
      : kernel_(std::move(kernel)), pool_(pool), reuse_(reuse) {}

  uint64_t scratch_bytes(const Dispatch& dispatch) const {
    return kernel_.needs.scratch_bytes + dispatch.geometry.shared_bytes;
  }
  uint64_t work_per_group(const Dispatch& dispatch) const {
    return static_cast<uint64_t>(ir::product(dispatch.geometry.threads)) *
           kernel_.needs.work_per_thread;
  }
  // This thread has its scratch memory.
  void run_groups(const Dispatch& dispatch, uint64_t first, uint64_t last, uint32_t streams = 0,
                  bool is_tile = false) const {
    const uint64_t bytes = scratch_bytes(dispatch);
    kernel_.entry(dispatch.parameters.data(), &dispatch.geometry, first, last,
                  bytes != 0 ? thread_scratch(bytes) : nullptr, is_tile, streams);
  }

  absl::Status run(const Dispatch& dispatch) const override {
    const uint64_t bytes = scratch_bytes(dispatch);
    if (!has_scratch(bytes)) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot allocate ", bytes, " bytes of shared and private memory"));
    }
    if (group_count(dispatch) == 1) {
      run_groups(dispatch, 0, 1);
      return absl::OkStatus();
    }
    const auto share_out = [&](uint32_t streams) {
      pool_.run(
          group_count(dispatch), 1 + kWorkPerPiece / work_per_group(dispatch),
          [&](uint64_t first, uint64_t last) { run_groups(dispatch, first, last, streams); },
          [&] { return has_scratch(bytes); });
    };
    if (ReuseTracker::matters(dispatch)) {
      const auto start = std::chrono::steady_clock::now();
      share_out(reuse_.note_uses(dispatch));
      reuse_.note_traffic({&dispatch, 1}, std::chrono::steady_clock::now() - start);
    } else {
      share_out(0);
    }
    return absl::OkStatus();
  }

 private:
  LoadedKernel kernel_;
  ThreadPool& pool_;
  ReuseTracker& reuse_;
};

const CpuCode* code_of(const Dispatch& dispatch) {
  return static_cast<const CpuCode*>(dispatch.code);
}

bool are_compiled(std::span<const Dispatch> all) {
  return std::ranges::all_of(
      all, [](const Dispatch& one) { return typeid(*one.code) == typeid(CpuCode); });
}

class CpuDevice final : public HostDevice {
 public:
  explicit CpuDevice(int threads)
      : target_(threads), pool_(threads), reuse_(shared_cache_bytes(threads), threads) {}

  const Target& target() const override { return target_; }

  absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary,
                                             const ir::Kernel& /*kernel*/) override {
    // The host may be what it waits for, so it gets about a minute.
    if (binary.starts_with("sarek_ir "))
      return interpreter::load_code(binary, {.max_idle_turns = 1 << 30});
    absl::StatusOr<LoadedKernel> kernel = load_object(binary);
    if (!kernel.ok()) return kernel.status();
    return std::make_unique<CpuCode>(*std::move(kernel), pool_, reuse_);
  }

  // Each piece takes the same share of every launch. That balances whatever their work is, and data
  // stays with the core that it would have in separate launches. Launches of few groups are
  // staggered, so that they go to different pieces.
  bool run_region(std::span<const Dispatch> region) override {
    if (!are_compiled(region)) return false;
    uint64_t work = 0;
    uint64_t bytes = 0;
    for (const Dispatch& dispatch : region) {
      work += group_count(dispatch) * code_of(dispatch)->work_per_group(dispatch);
      bytes = std::max(bytes, code_of(dispatch)->scratch_bytes(dispatch));
    }
    if (work <= kWorkPerPiece || !has_scratch(bytes)) return false;
    absl::InlinedVector<uint32_t, 32> streams;
    for (const Dispatch& dispatch : region) streams.push_back(reuse_.note_uses(dispatch));
    const auto start = std::chrono::steady_clock::now();
    const auto run_piece = [&](uint64_t first, uint64_t last) {
      for (size_t i = 0; i < region.size(); ++i) {
        const ir::Wide stagger = ir::Wide{work} * (region.size() - i) / (region.size() + 1);
        const auto group_at = [&](uint64_t at) {
          return static_cast<uint64_t>((ir::Wide{at} * group_count(region[i]) + stagger) / work);
        };
        if (const uint64_t begin = group_at(first), end = group_at(last); begin < end)
          code_of(region[i])->run_groups(region[i], begin, end, streams[i]);
      }
    };
    pool_.run(work, kWorkPerPiece, run_piece, [&] { return has_scratch(bytes); });
    reuse_.note_traffic(region, std::chrono::steady_clock::now() - start);
    return true;
  }

  // A thread's scratch memory has the kernels' own, then its lines. This thread's has the seams
  // too.
  bool run_tiles(std::span<const Dispatch> launches, const TileSchedule& schedule,
                 std::span<const UsedLineBuffer> temporaries) override {
    if (!are_compiled(launches)) return false;
    uint64_t lines_at = 0;
    for (const Dispatch& launch : launches)
      lines_at = std::max(lines_at, code_of(launch)->scratch_bytes(launch));
    lines_at += -lines_at % LineBuffer::kAlignment;
    const TileRunner runner(launches, schedule, temporaries);
    const uint64_t bytes = lines_at + runner.line_bytes();
    if (!has_scratch(bytes + runner.seam_bytes())) return false;
    const auto scratch_from = [&](uint64_t offset) {
      return temporaries.empty() ? nullptr : thread_scratch(bytes) + offset;
    };
    std::byte* const seams = scratch_from(bytes);
    std::fill_n(seams, runner.seam_bytes(), std::byte{0});
    const auto run_tile = [](const Dispatch& launch, const TileSchedule::Tile& tile) {
      code_of(launch)->run_groups(launch, tile.first, tile.last, 0, true);
    };
    for (size_t phase = 0; phase < schedule.phases.size(); ++phase) {
      const auto run_tasks = [&](uint64_t begin, uint64_t end) {
        for (uint64_t task = begin; task < end; ++task)
          runner.run_task(phase, task, scratch_from(lines_at), seams, run_tile);
      };
      pool_.run(schedule.phases[phase].size(), 1, run_tasks, [&] { return has_scratch(bytes); });
    }
    return true;
  }

  void in_one_burst(absl::FunctionRef<void()> launches) override { pool_.keep_awake(launches); }

 private:
  CpuTarget target_;
  ThreadPool pool_;
  ReuseTracker reuse_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> open_device() {
  const uint32_t chosen = policy::cpu_threads();
  return std::make_unique<CpuDevice>(chosen != 0 ? static_cast<int>(chosen) : available_cpus());
}

absl::StatusOr<std::unique_ptr<Device>> open_with_threads(uint32_t threads) {
  if (threads > policy::kMaxCpuThreads)
    return absl::InvalidArgumentError(
        absl::StrCat("cpu_threads allows at most ", policy::kMaxCpuThreads, " threads"));
  return std::make_unique<CpuDevice>(static_cast<int>(threads));
}

}  // namespace sarek::backends::cpu
