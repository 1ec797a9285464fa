// A __constant__ variable is a buffer like any other, but CUDA's constant memory belongs to one
// module, and each compiled kernel is a module of its own. So a kernel reads a copy, its *bank*,
// which a stream renews before a launch if the variable has changed.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "backends/backend.h"
#include "ir/support/mutex.h"

namespace sarek::backends::driver {

// A number that no other call gives, and never 0.
uint64_t next_version();

// A stream calls this for all that it writes.
inline void note_write(Memory& memory) {
  if (memory.version.load(std::memory_order_relaxed) != 0) memory.version = next_version();
}

// Those of one compiled kernel, all of whose launches bind the same variables.
// Thread-safe once they have been added.
class ConstantBanks {
 public:
  // Queues a copy of so many bytes, to the first address from the second.
  using Copy = absl::FunctionRef<absl::Status(uint64_t, uint64_t, uint64_t)>;

  void add(ir::VarId parameter, uint64_t address, uint64_t bytes);

  // `stream` is a number that stands for it. Each stream makes its own copy of each version, so
  // that none has to wait for another. The runtime keeps the readers of two versions apart.
  absl::Status renew(const Dispatch& dispatch, uint64_t stream, Copy copy) const;

  // Whether one of them is a copy of that memory.
  bool copies(const Dispatch& dispatch, const Memory* memory) const;
  bool empty() const { return banks_.empty(); }

 private:
  struct Bank {
    ir::VarId parameter;
    uint64_t address;
    uint64_t bytes;
  };
  struct Contents {
    uint64_t version = 0;
    uint64_t source = 0;
    std::vector<uint64_t> streams = {};  // That have copied these.
  };

  std::vector<Bank> banks_;
  mutable Mutex mutex_;  // It is held across the driver's call.
  mutable std::vector<Contents> contents_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sarek::backends::driver
