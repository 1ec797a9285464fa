// What the forms of the prologue rule ask of a producer, whose work they repeat.
#pragma once

#include "jit/fusion/rules/id_strides.h"
#include "jit/fusion/stage/proof_context.h"

namespace sarek::jit {

// Those of `writer` whose views overlap `view`.
std::vector<const ir::Access*> stores_to(const View& view, const Operand& writer);

// Why the producer could not run again while the consumer does. Empty if it can.
std::string find_interference(const Operand& producer, const Operand& consumer);
// The same for one of its threads alone, in any thread of the consumer.
std::string find_impurity(const Operand& producer, const Operand& consumer);

// An element-wise producer in a form whose thread t stores element t, if it has one.
class NumberedProducer {
 public:
  // The threads are numbered by the first of `stores`. See linearise() for `is_recomputed`.
  NumberedProducer(ProofContext& proof, Operand& producer,
                   std::span<const ir::Access* const> stores, bool is_recomputed);

  // Empty unless it has no such form.
  std::string objection() const;
  bool is_linearised() const { return &operand != &original_; }

  // Where a load's elements come from: element i of its view from `store` in thread `i - shift`.
  struct Supply {
    const ir::Access* store;
    ir::affine::Number shift;
    bool is_complete;  // It certainly stores all that the load may read.
  };
  // Nothing unless one store alone writes that view, in elements that line up with the load's.
  std::optional<Supply> find_supply(const Operand& consumer,
                                    const ir::affine::Footprint& load) const;
  // The reason for a load without one.
  std::string describe_lack(const Operand& consumer, const ir::Access& load) const;

  Operand& operand;

 private:
  bool covers(const ir::Access& store, ir::affine::Number origin,
              const ir::affine::Footprint& load) const;

  Operand& original_;
};

}  // namespace sarek::jit
