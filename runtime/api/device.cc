#include "sarek/device.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "ir/opencl_features.h"
#include "runtime/api/checks.h"
#include "runtime/debug/transcriber.h"
#include "runtime/debug/verifier.h"
#include "runtime/execute/queue_state.h"

namespace sarek {
namespace {

DeviceInfo public_info(std::string name, const backends::TargetInfo& target) {
  const backends::Limits& limits = target.limits;
  return {std::move(name),
          target.description,
          true,
          {limits.group_threads, limits.threads, limits.groups, limits.shared_bytes},
          target.memory_bytes != 0
              ? target.memory_bytes
              : static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
          target.multiprocessors,
          target.multiprocessor.threads,
          std::max(target.multiprocessor.shared_bytes, limits.shared_bytes),
          target.is_nvidia ? target.architecture : 0,
          target.is_gpu};
}

ir::DeviceTraits traits_of(const jit::Engine& engine) {
  const backends::TargetInfo& target = engine.info();
  const auto has = [&](backends::Capability capability) {
    return std::ranges::count(target.missing_features, capability,
                              &backends::MissingFeature::capability) == 0;
  };
  return {.architecture = target.architecture,
          .has_float64 = has(backends::Capability::kFloat64),
          .has_float16 = has(backends::Capability::kFloat16),
          .has_int64 = has(backends::Capability::kInt64),
          .has_int64_atomics = has(backends::Capability::kInt64Atomics),
          .has_fma = target.has_fma && !engine.defects().splits_fma,
          .divides_exactly = target.divides_exactly};
}

policy::Compilation resolve(Compilation chosen) {
  switch (chosen) {
    case Compilation::kAutomatic: return policy::compilation_from_environment();
    case Compilation::kBackground: return policy::Compilation::kBackground;
    case Compilation::kSynchronous: return policy::Compilation::kSynchronous;
    case Compilation::kFrozen: return policy::Compilation::kFrozen;
  }
  detail::fail(ErrorCode::kInvalidArgument, "there is no such mode of compilation");
}

}  // namespace

namespace detail {

DeviceState::DeviceState(std::string name, std::shared_ptr<jit::Engine> started,
                         const DeviceOptions& chosen, policy::Policy& governing,
                         policy::Compilation compilation)
    : engine(std::move(started)),
      info(public_info(std::move(name), engine->info())),
      options(chosen),
      traits(traits_of(*engine)),
      policy(governing),
      transfers(engine),
      fuser(engine, policy,
            {engine->info().backend, engine->may_contract(),
             engine->defects().contracts && !engine->may_contract()},
            compilation),
      explainer(policy.environment().explains(), policy.environment().explains_detail()),
      transcriber(Transcriber::from_environment()),
      verify(policy.environment().verifies() ? &verify_fusion : nullptr) {}

Device make_device(std::string name, std::unique_ptr<backends::Device> device,
                   const DeviceOptions& options, policy::Policy& policy) {
  const policy::Compilation compilation = resolve(options.compilation);
  absl::StatusOr<std::shared_ptr<jit::Engine>> engine = jit::Engine::start(
      std::move(device), options.contraction == Contraction::kDriver,
      compilation == policy::Compilation::kFrozen, policy::CacheSettings::from_environment());
  if (!engine.ok())
    fail(ErrorCode::kNotFound, "cannot open the device '", name, "': ", engine.status().message());
  return Access::make<Device>(owned_by_this_process(
      new DeviceState(std::move(name), *std::move(engine), options, policy, compilation)));
}

const backends::Registration& find_backend(std::string_view name) {
  std::vector<std::string> names;
  for (const backends::Registration& backend : backends::registered_backends()) {
    if (backend.name == name) return backend;
    names.emplace_back(backend.name);
  }
  fail(ErrorCode::kNotFound, "there is no back end '", as_absl(name), "'; there are ",
       absl::StrJoin(names, ", "));
}

}  // namespace detail

namespace {

using detail::Access;
using detail::fail;

constexpr int kMaxListedIndex = 63;

Device wrap(std::string name, std::unique_ptr<backends::Device> device,
            const DeviceOptions& options) {
  return detail::make_device(std::move(name), std::move(device), options,
                             policy::Policy::of_process());
}

Device open_best(const DeviceOptions& options) {
  for (const backends::Registration& backend : backends::registered_backends()) {
    if (backend.sees_hardware == nullptr || !backend.sees_hardware()) continue;
    backends::Opened device = backend.open(0);
    if (!device.ok() || !(*device)->target().info().is_gpu) continue;
    try {
      return wrap(backend.name, *std::move(device), options);
    } catch (const Error&) {
      continue;  // A GPU that cannot run the probe is not the best.
    }
  }
  return Device::open("cpu", options);
}

// In the order in which devices are listed.
enum class Rank : uint8_t { kGpu, kCpu, kOther, kUnavailable };

void list_backend(const backends::Registration& backend, std::multimap<Rank, DeviceInfo>& devices) {
  if (backend.is_fragile && !backend.sees_hardware()) {
    devices.emplace(
        Rank::kUnavailable,
        DeviceInfo{backend.name, "this machine shows no GPU for it, so its driver was not loaded"});
    return;
  }
  for (int index = 0;; ++index) {
    const std::string name = index == 0 ? backend.name : absl::StrCat(backend.name, ":", index);
    backends::Opened device = backend.open(index);
    if (device.ok() && (*device)->target().info().is_gpu) {
      // open_best() passes over a GPU whose probe fails, and this is where a user learns why.
      try {
        devices.emplace(Rank::kGpu, wrap(name, *std::move(device), {}).info());
      } catch (const Error& error) {
        devices.emplace(Rank::kUnavailable, DeviceInfo{name, error.what()});
      }
      continue;
    }
    if (device.ok()) {
      devices.emplace(name == "cpu" ? Rank::kCpu : Rank::kOther,
                      public_info(name, (*device)->target().info()));
      continue;
    }
    const bool is_past_last = absl::IsNotFound(device.status());
    if (index == 0 || !is_past_last)
      devices.emplace(Rank::kUnavailable, DeviceInfo{name, std::string(device.status().message())});
    if (is_past_last || absl::IsUnavailable(device.status()) || index == kMaxListedIndex) return;
  }
}

Device open_named(std::string_view given, const DeviceOptions& options) {
  const std::string name =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(detail::as_absl(given)));
  const size_t colon = name.find(':');
  const backends::Registration& backend = detail::find_backend(name.substr(0, colon));
  int index = 0;
  if (colon != std::string::npos && !absl::SimpleAtoi(name.substr(colon + 1), &index)) {
    fail(ErrorCode::kInvalidArgument, "the index in the device name '", name, "' is not a number");
  }
  const bool sets_threads =
      options.cpu_threads != 0 && backend.open_with_threads != nullptr && index == 0;
  backends::Opened device =
      sets_threads ? backend.open_with_threads(options.cpu_threads) : backend.open(index);
  if (sets_threads) detail::check(device.status());
  if (!device.ok())
    fail(ErrorCode::kNotFound, "cannot open the device '", name, "': ", device.status().message());
  return wrap(name, *std::move(device), options);
}

}  // namespace

Device Device::open(std::string_view name, const DeviceOptions& options) {
  if (!name.empty()) return open_named(name, options);
  if (const char* chosen = std::getenv("SAREK_DEVICE"); chosen != nullptr && *chosen != '\0') {
    try {
      return open_named(chosen, options);
    } catch (const Error& error) {
      fail(error.code(), "SAREK_DEVICE: ", error.what());
    }
  }
  return open_best(options);
}

std::vector<DeviceInfo> Device::list() {
  std::multimap<Rank, DeviceInfo> ranked;
  for (const backends::Registration& backend : backends::registered_backends())
    list_backend(backend, ranked);
  std::vector<DeviceInfo> devices;
  devices.reserve(ranked.size());
  for (auto& [rank, info] : ranked) devices.push_back(std::move(info));
  return devices;
}

const DeviceInfo& Device::info() const { return Access::state(*this)->info; }

DeviceFeatures Device::features() const {
  const ir::DeviceTraits& traits = Access::state(*this)->traits;
  return {traits.has_fma, traits.divides_exactly, ir::opencl_features(traits)};
}

DeviceStatistics Device::statistics() const {
  const jit::Engine& engine = *Access::state(*this)->engine;
  return {engine.compilations, engine.proofs, engine.allocated_bytes, engine.cache_hits,
          engine.translations};
}

}  // namespace sarek
