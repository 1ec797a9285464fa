// When the epilogue rule holds. Wherever two members touch the same bytes and one writes, both must
// touch only "their" element of one stream. Then every dependence joins two accesses to element i,
// and it is kept if the head's accesses to element i all lie in the thread that runs the others'
// thread i, before it does.
#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/fusion/rules/epilogue.h"
#include "jit/fusion/rules/rules.h"

namespace sarek::jit {
namespace {

using ir::affine::Footprints;
using ir::affine::Number;
using ir::affine::Runs;
using ir::affine::Stretch;
using ir::affine::Target;

constexpr int kMaxWidth = 16;

struct Stream {
  const Storage* storage;
  int size;
  int width;      // As a Target has it.
  Number origin;  // Of element 0, in the allocation.

  friend bool operator==(const Stream&, const Stream&) = default;
};

// Which access of which member. `access` indexes Kernel::accesses.
struct AccessRef {
  size_t member;
  size_t access;
};

// One access of one member.
struct Site {
  AccessRef ref;
  const ir::Access* access;
  const View* view;
  std::optional<Stretch> bytes = std::nullopt;  // In the allocation, once it is needed.
  std::optional<int> width = std::nullopt;      // The same.

  bool in_head() const { return ref.member == 0; }
};

// The head's part in a stream.
struct HeadStream {
  std::vector<Target> stores;
  std::vector<Target> loads;
  const Site* last_store = nullptr;
  Runs stored;
  bool value_is_at_hand = false;  // At the anchor, the last store was to the anchor's element.
};

class Proof {
 public:
  Proof(ProofContext& proof, std::vector<StagePtr> stages)
      : proof_(proof), stages_(std::move(stages)) {
    for (size_t member = 0; member < stages_.size(); ++member) {
      const Operand& operand = *members_.emplace_back(&proof.operand(stages_[member]));
      const std::vector<ir::Access>& accesses = operand.kernel.accesses;
      plan_.members.push_back({std::vector<EpiloguePlan::Access>(accesses.size())});
      for (size_t i = 0; i < accesses.size(); ++i)
        sites_.push_back({{member, i}, &accesses[i], &operand.view(accesses[i])});
    }
  }

  Joint run() && {
    const bool holds =
        shares_data() && kernels_qualify() && find_streams() && head_covers() && choose_anchor();
    if (holds) forward_loads();
    if (holds && !proof_.keeps_stores) find_overwritten_stores();
    if (!refusal_.empty()) return {nullptr, Rule::kEpilogue, std::move(refusal_)};
    const Argument link = stages_[source_->ref.member]->arguments[source_->access->parameter];
    const bool stores_tiles = stages_[0]->demands.private_bytes > 0 || plan_.anchors.size() > 1;
    StagePtr stage = write_epilogue(proof_.lazy_kernels, stages_, std::move(plan_));
    if (stores_tiles && followers_divide())
      stage = resolve_quotients(proof_, stage, stages_[0]->arguments.size());
    return {std::move(stage), Rule::kEpilogue, std::move(reason_), link};
  }

 private:
  const Kernel& kernel_of(size_t member) const { return members_[member]->kernel; }
  ir::affine::Prover& prover_of(const Site& site) const {
    return members_[site.ref.member]->prover;
  }
  EpiloguePlan::Access& plan_of(const Site& site) {
    return plan_.members[site.ref.member].accesses[site.ref.access];
  }
  size_t last() const { return members_.size() - 1; }

  bool followers_divide() const {
    return std::ranges::any_of(std::span(members_).subspan(1), [](const Operand* follower) {
      return divides_integers(follower->kernel.ir);
    });
  }

  template <typename... Pieces>
  bool refuse(const Pieces&... pieces) {
    if (refusal_.empty()) refusal_ = absl::StrCat(pieces...);
    return false;
  }

  std::string describe(const Site& site) const {
    return members_[site.ref.member]->describe(*site.access);
  }

  bool refuse_independent() {
    return refuse(kernel_of(last()).ir.name, " reads nothing that ", kernel_of(last() - 1).ir.name,
                  last() > 1 ? " or the kernels fused with it write" : " writes");
  }

  // The usual refusal needs no prover.
  bool shares_data() {
    for (const Site& reader : sites_) {
      if (reader.ref.member != last() || !reader.access->reads) continue;
      for (const Site& writer : sites_) {
        if (writer.ref.member != last() && writer.access->writes &&
            writer.view->overlaps(*reader.view))
          return true;
      }
    }
    return refuse_independent();
  }

  bool kernels_qualify() {
    const Operand& consumer = *members_.back();
    const auto lacks = [&](const std::optional<ir::Location>& feature, const char* problem) {
      return !feature || refuse(consumer.kernel.ir.name, " is not element-wise: ", problem,
                                consumer.at(*feature));
    };
    const ir::Features& features = consumer.kernel.features;
    // A thread of the head may run many of the consumer's.
    const bool limits_loops = proof_.lazy_kernels.engine->defects().cuts_loops;
    return lacks(features.barrier, "it has a barrier") &&
           lacks(features.shared_memory, "it uses shared memory") &&
           lacks(features.warp, "it has a warp operation") &&
           lacks(features.atomic, "it has an atomic") &&
           (!limits_loops ||
            lacks(features.loop, "this driver limits a kernel's iterations, and it has a loop"));
  }

  Stretch view_of(const Site& site) {
    return members_[site.ref.member]->bytes(site.access->parameter);
  }
  Number start_of(const Site& site) { return view_of(site).begin; }

  Stretch bytes_of(Site& site) {
    if (site.bytes) return *site.bytes;
    const Stretch view = view_of(site);
    site.bytes = view;
    if (!site.access->is_direct) return *site.bytes;
    if (const auto reach = prover_of(site).reach(*site.access).value) {
      const Stretch bytes = reach->bytes.shifted(view.begin);
      // Fusing could hide the fault from the interpreter.
      if (reach->attained && !view.contains(bytes)) refuse(describe(site), " leaves its buffer");
      site.bytes = bytes.intersect(view);
    }
    return *site.bytes;
  }

  // A thread that has several accesses through one pointer may have as many elements in a row.
  int width_of(Site& site) {
    if (site.width) return *site.width;
    const auto is_alike = [&](const ir::Access& other) {
      return other.parameter == site.access->parameter && other.writes == site.access->writes;
    };
    const auto count =
        static_cast<int>(std::ranges::count_if(kernel_of(site.ref.member).accesses, is_alike));
    const bool is_wide = !site.in_head() && site.access->is_direct && count > 1 &&
                         count <= kMaxWidth && std::has_single_bit<unsigned>(count) &&
                         !prover_of(site).origin(*site.access).value &&
                         prover_of(site).origin(*site.access, count).value;
    return *(site.width = is_wide ? count : 1);
  }

  bool overlap(Site& a, Site& b) {
    if (!a.view->overlaps(*b.view) || !bytes_of(a).overlaps(bytes_of(b))) return false;
    if (width_of(a) == 1 && width_of(b) == 1) return true;
    const Footprints first = members_[a.ref.member]->footprints({&a.access, 1});
    const Footprints second = members_[b.ref.member]->footprints({&b.access, 1});
    return !first.all.empty() && !second.all.empty() &&
           may_meet(first.all[0], second.all[0], ir::affine::Scope::kAnywhere);
  }

  bool refuse_pair(const Site& earlier, const Site& later, absl::string_view problem) {
    return refuse(describe(later), " meets ", describe(earlier), ", and ", problem);
  }

  // Puts a site of an element-wise member into its stream.
  bool join_own_stream(Site& site, const Site& other) {
    if (plan_of(site).stream) return true;
    const ir::affine::Answer<Number> origin = prover_of(site).origin(*site.access, width_of(site));
    if (!origin.value)
      return refuse(describe(site), " meets ", describe(other), ", but ", origin.reason);
    const Stream stream{site.view->storage.get(), site.access->type.size(), width_of(site),
                        start_of(site) + *origin.value};
    const auto found = std::ranges::find(streams_, stream);
    plan_of(site).stream = found - streams_.begin();
    if (found == streams_.end()) streams_.push_back(stream);
    return true;
  }

  bool align(Site& earlier, Site& later) {
    if (!earlier.access->is_direct || !later.access->is_direct) {
      return refuse_pair(earlier, later,
                         "one goes through a pointer with several possible origins");
    }
    if (!earlier.access->is_plain()) return refuse_pair(earlier, later, "any thread may come last");
    if (earlier.access->type.size() != later.access->type.size()) {
      return refuse_pair(earlier, later, "their elements differ in width");
    }
    if (!join_own_stream(later, earlier)) return false;
    if (earlier.in_head() && !plan_of(earlier).stream)
      plan_of(earlier).stream = plan_of(later).stream;
    if (!earlier.in_head() && !join_own_stream(earlier, later)) return false;
    return plan_of(earlier).stream == plan_of(later).stream ||
           refuse_pair(earlier, later, "one element would belong to two threads");
  }

  bool find_streams() {
    for (Site& later : sites_) {
      for (Site& earlier : sites_) {
        if (earlier.ref.member == later.ref.member) break;
        if (!(earlier.access->writes || later.access->writes) || !overlap(earlier, later)) continue;
        if (!align(earlier, later)) return false;
        if (later.ref.member != last() || !later.access->reads) continue;
        source_ = &earlier;
        reason_ =
            absl::StrCat(describe(later), " takes only its own element of ", describe(earlier));
      }
    }
    return !reason_.empty() || refuse_independent();
  }

  Stretch threads_of(const Site& site) const {
    return prover_of(site).threads(*site.access).possible;
  }

  // Each thread with an effect must run exactly once, and find its elements stored.
  bool head_covers() {
    Stretch needed;
    for (const Site& site : sites_) {
      if (!site.in_head()) {
        if (site.access->writes) needed = needed.hull(threads_of(site));
      } else if (const std::optional<uint32_t> stream = plan_of(site).stream) {
        HeadStream& part = head_[*stream];
        const Target target{site.access, streams_[*stream].origin - start_of(site),
                            streams_[*stream].width};
        if (!target.origin.is_multiple_of(target.size())) {
          return refuse(describe(site), " is shifted against its readers by part of an element");
        }
        (site.access->writes ? part.stores : part.loads).push_back(target);
        if (site.access->writes) part.last_store = &site;
      }
    }
    for (auto& [stream, part] : head_) {
      if (part.stores.empty()) continue;
      ir::affine::Answer<Runs> runs = members_[0]->prover.coverage(part.stores);
      if (!runs.value) return refuse(describe(*part.last_store), " cannot lead: ", runs.reason);
      if (!ir::affine::covers(*runs.value, needed)) {
        return refuse(describe(*part.last_store), " does not cover all of the elements that ",
                      kernel_of(last()).ir.name, " may work on");
      }
      part.stored = *std::move(runs.value);
    }
    return true;
  }

  // Returns the reason if some access of the head does not come before these stores.
  std::optional<std::string> try_anchor(const HeadStream& anchor) {
    for (auto& [stream, part] : head_) {
      std::vector<Target> others = part.loads;
      if (&part != &anchor) others.insert(others.end(), part.stores.begin(), part.stores.end());
      part.value_is_at_hand = &part == &anchor;
      if (others.empty()) continue;
      const ir::affine::Answer<ir::affine::Precedence> order =
          members_[0]->prover.precedence(anchor.stores, others);
      if (!order.value) {
        const auto site = std::ranges::find(sites_, others.back().access, &Site::access);
        return absl::StrCat(kernel_of(last()).ir.name, " would run at ",
                            describe(*anchor.last_store), ", and needs ", describe(*site),
                            " done by then, but ", order.reason);
      }
      part.value_is_at_hand |= order.value->immediate;
    }
    return std::nullopt;
  }

  static Stretch hull_of(const Runs& runs) {
    return runs.empty() ? Stretch{} : runs.front().hull(runs.back());
  }

  bool choose_anchor() {
    std::vector<const HeadStream*> candidates;
    for (const auto& [stream, part] : head_) {
      if (!part.stores.empty()) candidates.push_back(&part);
    }
    // The store that comes last in the source is the likeliest to come last in time.
    std::ranges::sort(candidates, std::greater{}, &HeadStream::last_store);
    std::string problem;
    for (const HeadStream* anchor : candidates) {
      if (const std::optional<std::string> obstacle = try_anchor(*anchor)) {
        if (problem.empty()) problem = *obstacle;
        continue;
      }
      for (const Target& store : anchor->stores) {
        plan_.anchors.push_back({static_cast<size_t>(store.access - kernel_of(0).accesses.data()),
                                 store.origin.divided_by(store.stride()).formula(), store.width});
      }
      for (size_t member = 1; member < members_.size(); ++member) {
        const Stretch threads{0, members_[member]->launch().global_size(0)};
        plan_.members[member].needs_guard = !threads.contains(hull_of(anchor->stored));
      }
      return true;
    }
    return problem.empty() ? refuse_independent() : refuse(problem);
  }

  // The first element-wise member in [first, end) that certainly stores all of `elements`.
  std::optional<size_t> find_writer(uint32_t stream, Stretch elements, size_t first, size_t end) {
    for (const Site& site : sites_) {
      if (site.ref.member >= first && site.ref.member < end && site.access->writes &&
          plan_of(site).stream == stream &&
          prover_of(site).threads(*site.access).certain.contains(elements)) {
        return site.ref.member;
      }
    }
    return std::nullopt;
  }

  // Once one store to an element is certain, any other store to it conflicts with that one, and so
  // is in the stream as well. The stream's last stored value is then the element's.
  void forward_loads() {
    for (const Site& site : sites_) {
      const std::optional<uint32_t> stream = plan_of(site).stream;
      if (site.in_head() || site.access->writes || !stream) continue;
      const Stretch elements = threads_of(site);
      const auto part = head_.find(*stream);
      plan_of(site).forwarded = (part != head_.end() && part->second.value_is_at_hand &&
                                 ir::affine::covers(part->second.stored, elements)) ||
                                find_writer(*stream, elements, 1, site.ref.member);
    }
  }

  void find_overwritten_stores() {
    for (Site& store : sites_) {
      if (!store.access->writes || !plan_of(store).stream) continue;
      size_t first_reader = members_.size();
      for (Site& load : sites_) {
        const bool reads_memory = load.access->reads && !plan_of(load).forwarded;
        if (load.ref.member < store.ref.member || !reads_memory || !overlap(store, load)) continue;
        first_reader = load.ref.member;
        break;
      }
      EpiloguePlan::Access& plan = plan_of(store);

      const Stretch elements =
          store.in_head() ? hull_of(head_[*plan.stream].stored) : threads_of(store);
      plan.overwritten =
          find_writer(*plan.stream, elements, store.ref.member + 1, first_reader).has_value();
    }
  }

  ProofContext& proof_;
  std::vector<StagePtr> stages_;
  std::vector<Operand*> members_;
  std::vector<Site> sites_;  // By member, then in program order.
  std::vector<Stream> streams_;
  std::map<uint32_t, HeadStream> head_;
  EpiloguePlan plan_ = {};
  const Site* source_ = nullptr;  // A store whose value the last member reads.
  std::string reason_;
  std::string refusal_;
};

// Any other with several dimensions is refused for what it does.
bool has_rows(const Operand& consumer) {
  return can_be_mapped(consumer) && !consumer.launch().is_one_dimensional();
}

Joint join_linearised(ProofContext& proof, const StagePtr& producer, const StagePtr& consumer,
                      const char* how) {
  const Kernel& kernel = consumer->kernel();
  const auto store = std::ranges::find_if(kernel.accesses, &ir::Access::writes);
  if (store == kernel.accesses.end()) return {nullptr, Rule::kEpilogue, ""};
  const StagePtr linear = linearise(proof, consumer, *store, false);
  if (linear == consumer)
    return {nullptr, Rule::kEpilogue,
            kernel.ir.name +
                " is not element-wise: its threads do not store one element each, row by row"};
  Joint joint = join_as_epilogue(proof, producer, linear);
  if (joint.stage) absl::StrAppend(&joint.reason, ", once its threads are ", how);
  return joint;
}

}  // namespace

Joint join_as_epilogue(ProofContext& proof, const StagePtr& producer, const StagePtr& consumer) {
  if (has_rows(proof.operand(consumer))) return {nullptr, Rule::kEpilogue, ""};
  std::vector<StagePtr> stages = taken_apart(producer, Writing::kEpilogue);
  stages.push_back(consumer);
  return Proof(proof, std::move(stages)).run();
}

// A vector stays whole if it can.
Joint join_elements_as_epilogue(ProofContext& proof, const StagePtr& producer,
                                const StagePtr& consumer) {
  Joint joint{nullptr, Rule::kEpilogue, ""};
  if (has_rows(proof.operand(consumer)))
    joint = join_linearised(proof, producer, consumer, "numbered along rows");
  if (joint.stage) return joint;
  const StagePtr split = split_threads(proof, consumer);
  return split == consumer
             ? joint
             : join_linearised(proof, producer, split, "split into one for each element");
}

}  // namespace sarek::jit
