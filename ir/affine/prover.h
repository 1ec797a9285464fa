// Answers questions about one launch with the cheapest method that can. questions.h defines them.
#pragma once

#include <span>

#include "absl/container/flat_hash_map.h"
#include "ir/affine/enumerator.h"

namespace sarek::ir::affine {

class Prover {
 public:
  // The kernel must outlive the prover.
  Prover(const Kernel& kernel, Launch launch, bool may_enumerate = true)
      : kernel_(&kernel), launch_(std::move(launch)), may_enumerate_(may_enumerate) {}

  // Always has an answer, if only that any thread may get there.
  Threads threads(const Access& access);
  // These need direct accesses.
  Answer<Reach> reach(const Access& access);
  Answer<Number> origin(const Access& access, int width = 1);
  Answer<Runs> coverage(std::span<const Target> stores);
  Answer<Precedence> precedence(std::span<const Target> anchors, std::span<const Target> others);

  const Launch& launch() const { return launch_; }

 private:
  using Key = std::vector<std::tuple<const Access*, Number::Identity, int>>;
  template <typename T>
  using Memo = absl::flat_hash_map<Key, Answer<T>>;

  template <typename T, typename Question>
  Answer<T> ask(Memo<T>& memo, std::span<const Target> targets, Slice::Goal goal,
                const Question& question, int64_t variant = 0);

  const Kernel* kernel_;
  Launch launch_;
  bool may_enumerate_;
  Enumerator enumerator_;
  Memo<Threads> threads_;
  Memo<Reach> reaches_;
  Memo<Number> origins_;
  Memo<Runs> coverages_;
  Memo<Precedence> precedences_;
};

}  // namespace sarek::ir::affine
