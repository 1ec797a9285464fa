#include "jit/fusion/rules/producer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "jit/fusion/rules/rules.h"

namespace sarek::jit {
namespace {

// A launch in rows, or one that finds its row by dividing, runs again in a simpler form.
Operand& number_threads(ProofContext& proof, Operand& producer,
                        std::span<const ir::Access* const> stores, bool is_recomputed) {
  if ((is_recomputed && stores.size() != 1) ||
      (producer.launch().is_one_dimensional() && !divides_integers(producer.kernel.ir)))
    return producer;
  return proof.operand(linearise(proof, producer.stage, *stores.front(), is_recomputed));
}

}  // namespace

std::vector<const ir::Access*> stores_to(const View& view, const Operand& writer) {
  std::vector<const ir::Access*> stores;
  for (const ir::Access& access : writer.kernel.accesses) {
    if (access.writes && writer.view(access).overlaps(view)) stores.push_back(&access);
  }
  return stores;
}

std::string find_interference(const Operand& producer, const Operand& consumer) {
  for (const ir::Access& own : producer.kernel.accesses) {
    if (!own.is_plain()) return producer.describe(own) + " cannot be repeated";
    for (const Operand* other : {&producer, &consumer}) {
      const std::vector<const ir::Access*> stores = stores_to(producer.view(own), *other);
      if (!stores.empty() && (other == &consumer || own.reads))
        return absl::StrCat(other->describe(*stores.front()), " may overwrite the bytes of ",
                            producer.describe(own));
    }
  }
  return "";
}

std::string find_impurity(const Operand& producer, const Operand& consumer) {
  const Kernel& kernel = producer.kernel;
  if (!can_be_mapped(producer) || kernel.features.atomic || !kernel.ir.arrays.empty())
    return kernel.ir.name + " is not element-wise";
  return find_interference(producer, consumer);
}

NumberedProducer::NumberedProducer(ProofContext& proof, Operand& producer,
                                   std::span<const ir::Access* const> stores, bool is_recomputed)
    : operand(number_threads(proof, producer, stores, is_recomputed)), original_(producer) {}

std::string NumberedProducer::objection() const {
  if (operand.launch().is_one_dimensional()) return "";
  return operand.kernel.ir.name + " does not store one element for each thread, row by row";
}

std::optional<NumberedProducer::Supply> NumberedProducer::find_supply(
    const Operand& consumer, const ir::affine::Footprint& load) const {
  const std::vector<const ir::Access*> stores = stores_to(consumer.view(*load.access), operand);
  const int size = load.size();
  if (stores.size() != 1 || !load.access->is_plain() || stores.front()->type.size() != size ||
      !steps_by_whole_elements(*load.access) || load.certainly_leaves_its_view())
    return std::nullopt;
  const ir::Access& store = *stores.front();
  const std::optional<ir::affine::Number> own = operand.prover.origin(store).value;
  if (!own) return std::nullopt;
  const ir::affine::Number origin = operand.bytes(store.parameter).begin + *own;
  const ir::affine::Number shift = origin - load.view.begin;
  if (!shift.is_multiple_of(size)) return std::nullopt;
  return Supply{&store, shift.divided_by(size), covers(store, origin, load)};
}

// The linearised form finds its ids by dividing, so its guards are read in the original.
bool NumberedProducer::covers(const ir::Access& store, ir::affine::Number origin,
                              const ir::affine::Footprint& load) const {
  const ir::affine::Stretch view = operand.bytes(store.parameter);
  if (!is_linearised()) {
    const auto [first, end] = operand.prover.threads(store).certain;
    const ir::affine::Stretch stored{origin + first * load.size(), origin + end * load.size()};
    return stored.contains(load.bytes()) && view.contains(stored);
  }
  const ir::affine::Footprints own =
      original_.footprints(stores_to(operand.view(store), original_));
  const std::optional<IdStrides> stored =
      own.all.size() == 1 ? IdStrides::of(own.all.front()) : std::nullopt;
  return stored && stored->covers(load) && view.contains(load.bytes());
}

std::string NumberedProducer::describe_lack(const Operand& consumer, const ir::Access& load) const {
  const std::vector<const ir::Access*> stores = stores_to(consumer.view(load), original_);
  return absl::StrCat(consumer.describe(load), " may read what ",
                      original_.describe(*stores.front()), " has not put there");
}

}  // namespace sarek::jit
