#pragma once

#include <atomic>
#include <memory>

#include "backends/backend.h"
#include "ir/frontend/frontend.h"
#include "jit/cache/disk_cache.h"
#include "policy/environment.h"

namespace sarek::jit {

// A device, what is known of its driver, and the way from a source to its code. Thread-safe.
class Engine {
 public:
  // Probes the driver, unless the cache has the answer. A frozen engine never adds to the cache.
  static absl::StatusOr<std::shared_ptr<Engine>> start(std::unique_ptr<backends::Device> device,
                                                       bool in_driver_mode, bool is_frozen,
                                                       const policy::CacheSettings& cache);

  const backends::TargetInfo& info() const { return info_; }
  bool is_frozen() const { return is_frozen_; }
  bool may_contract() const { return may_contract_; }
  const backends::DriverDefects& defects() const { return defects_; }

  // Runs the front end, unless the cache has its result. See ir::translate_instance for `instance`.
  absl::StatusOr<ir::Translation> translate(ir::Source source, const std::string& instance = "");

  struct Built {
    absl::StatusOr<std::unique_ptr<backends::Code>> code;
    bool is_final = true;  // A compiler's verdict is. A driver may fail to load only for now.
  };
  // Unless it `may_compile`, a kernel that the cache lacks is not found.
  Built build(const ir::Kernel& kernel, const backends::Variant& variant, bool may_compile);

  // The disk cache, for what else is known of kernels here. A key is a digest of the pieces, the
  // build, the device and its driver. It is empty if nothing is kept.
  bool keeps_entries() const { return cache_.is_on() && !info().fingerprint.empty(); }
  std::string key_for(std::initializer_list<absl::string_view> pieces) const;
  std::optional<std::string> recall(const std::string& key) const;
  void keep(const std::string& key, const std::string& contents);

  const std::unique_ptr<backends::Device> device;
  std::atomic<uint64_t> compilations = 0;
  std::atomic<uint64_t> cache_hits = 0;
  std::atomic<uint64_t> proofs = 0;
  std::atomic<uint64_t> allocated_bytes = 0;
  std::atomic<uint64_t> translations = 0;

 private:
  Engine(std::unique_ptr<backends::Device> opened, bool in_driver_mode, bool is_frozen,
         const policy::CacheSettings& cache);

  absl::Status find_defects();
  Built load_or_compile(const ir::Kernel& kernel, const backends::Variant& variant,
                        bool may_compile);

  const backends::TargetInfo& info_ = device->target().info();
  const bool may_contract_;
  const bool is_frozen_;
  DiskCache cache_;
  backends::DriverDefects defects_;
};

}  // namespace sarek::jit
