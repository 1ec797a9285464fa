// What the background may spend on a fusion: as much time as that would save over the next minutes,
// if the program went on as it does now. It goes by estimates and not by a clock, so that a program
// that repeats gets the same answer each time.
#pragma once

#include "ir/support/bounded_cache.h"
#include "jit/compile/worker.h"
#include "jit/kernel/launch.h"

namespace sarek::jit {

// In seconds, from the cost of a launch and the bytes that are moved. Arithmetic is left out, which
// errs towards fusing.
double estimate_time(const Launch& launch);
// The most that the last member can save by joining the others.
double estimate_gain(Members members);

// `share` is the part of the program's time that may be saved. Thread-safe.
class Budget {
 public:
  // Of a proof for the last member. Earlier proofs for the same kernels count against it.
  Worker::Priority for_proof(Members members, double share);
  void charge_proof(Members members, double seconds);

  static Worker::Priority for_compilation(Members members, double share);

 private:
  Mutex mutex_;
  BoundedCache<double> spent_ ABSL_GUARDED_BY(mutex_){4096};
};

}  // namespace sarek::jit
