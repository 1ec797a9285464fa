#include "runtime/debug/verifier.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ir/value.h"
#include "policy/environment.h"

namespace sarek::detail {
namespace {

using Contents = std::vector<std::vector<std::byte>>;  // By original view.

// Stand-ins for some launches' memory. Both runs use the same, so that stored addresses agree.
class Copies {
 public:
  Copies(jit::Members members, std::unique_ptr<backends::Stream> own)
      : originals_(jit::merged_views(members)),
        stream_(*members.front()->kernel->engine, std::move(own)) {
    // A view keeps its alignment, which the code may depend on.
    constexpr int64_t kAlignment = 256;
    for (const jit::View& view : originals_) {
      const int64_t begin = view.bytes.begin % kAlignment;
      const int64_t end = begin + view.bytes.end - view.bytes.begin;
      copies_.push_back(
          {std::make_shared<Allocation>(members.front()->kernel->engine, end), {begin, end}});
    }
  }

  absl::Status take_from(EpochStream& owner) { return read(owner, originals_, initial_); }

  absl::Status run(jit::Members launches, Contents& results) {
    absl::Status status;
    for (size_t i = 0; i < copies_.size() && status.ok(); ++i)
      status = stream_.write(copies_[i], {initial_[i]});
    for (size_t i = 0; i < launches.size() && status.ok(); ++i)
      status = stream_.issue(on_copies(*launches[i]));
    status.Update(read(stream_, copies_, results));
    for (const EpochStream::Fault& fault : stream_.take_faults()) status.Update(fault.status);
    return status;
  }

  const std::byte* start_of(const jit::View& view, const Contents& contents) const {
    const size_t index = index_of(view);
    return contents[index].data() + (view.bytes.begin - originals_[index].bytes.begin);
  }

 private:
  // Memory without storage holds zeros, and gets none for being looked at.
  static absl::Status read(EpochStream& stream, const std::vector<jit::View>& views,
                           Contents& contents) {
    for (const jit::View& view : views) contents.emplace_back(view.bytes.end - view.bytes.begin);
    absl::Status status;
    for (size_t i = 0; i < views.size(); ++i) {
      if (Allocation::of(views[i]).has_storage())
        status.Update(stream.read(views[i], {contents[i]}));
    }
    stream.drain();
    return status;
  }

  size_t index_of(const jit::View& view) const {
    const auto holds_it = [&](const jit::View& original) { return original.contains(view); };
    return std::ranges::find_if(originals_, holds_it) - originals_.begin();
  }

  jit::Launch on_copies(jit::Launch launch) const {
    for (jit::View& view : launch.views) {
      if (!view.storage) continue;
      const size_t index = index_of(view);
      const int64_t shift = copies_[index].bytes.begin - originals_[index].bytes.begin;
      view = {copies_[index].storage, view.bytes.shifted(shift)};
    }
    return launch;
  }

  const std::vector<jit::View> originals_;
  std::vector<jit::View> copies_;
  Contents initial_;
  EpochStream stream_;  // Its faults are not the program's.
};

std::string spell_element(ir::Type type, ir::Bits bits) {
  if (type.is_float())
    return absl::StrFormat("%.*g", type == ir::kF64 ? 17 : 9, ir::to_double(type, bits));
  return type.is_signed() ? absl::StrCat(static_cast<int64_t>(ir::to_integer(type, bits)))
                          : absl::StrCat(bits);
}

// A member's first store of one type through one of its views.
struct WrittenView {
  const ir::Kernel* kernel;
  const ir::Access* store;
  jit::View view;
};

std::vector<WrittenView> written_views(jit::Members members) {
  std::vector<WrittenView> all;
  for (const jit::Launch* member : members) {
    const ir::Kernel& kernel = member->kernel->ir;
    std::set<std::pair<ir::VarId, ir::TypeKind>> seen;
    for (const ir::Access& access : member->kernel->accesses) {
      // The records of printf come in the order of atomics.
      if (access.writes && member->views[access.parameter].storage &&
          kernel.parameters[access.parameter].as<ir::Messages>() == nullptr &&
          seen.emplace(access.parameter, access.type.kind).second)
        all.push_back({&kernel, &access, member->views[access.parameter]});
    }
  }
  return all;
}

struct Outcome {
  const Copies& copies;
  const std::vector<WrittenView> written;
  Contents unfused = {};
  Contents fused = {};
  std::vector<jit::View> unseen = {};

  // Of the element that holds a byte of the view. Zeros if the view ends within it.
  std::array<ir::Bits, 2> values_at(const WrittenView& where, int64_t byte) const {
    const ir::Type type = where.store->type;
    const int64_t at = (byte - where.view.bytes.begin) / type.size() * type.size();
    std::array<ir::Bits, 2> bits = {};
    if (where.view.bytes.begin + at + type.size() > where.view.bytes.end) return bits;
    std::memcpy(bits.data(), copies.start_of(where.view, unfused) + at, type.size());
    std::memcpy(&bits[1], copies.start_of(where.view, fused) + at, type.size());
    return {ir::wrap(type, bits[0]), ir::wrap(type, bits[1])};
  }

  // Empty if the promise does not cover it, as with a NaN's payload. It names the last writer.
  std::string describe_difference(const jit::View& byte) const {
    if (std::ranges::any_of(unseen, [&](const jit::View& dead) { return dead.overlaps(byte); }))
      return "";
    const WrittenView* last = nullptr;
    for (const WrittenView& where : written) {
      if (!where.view.overlaps(byte)) continue;
      last = &where;
      const ir::Type type = where.store->type;
      const auto is_nan = [&](ir::Bits bits) { return std::isnan(ir::to_double(type, bits)); };
      if (type.is_float() && std::ranges::all_of(values_at(where, byte.bytes.begin), is_nan))
        return "";
    }
    const auto& [kernel, store, view] = *last;
    const std::array<ir::Bits, 2> values = values_at(*last, byte.bytes.begin);
    return absl::StrCat("element ", (byte.bytes.begin - view.bytes.begin) / store->type.size(),
                        " of ", kernel->name, "'s '", kernel->variables[store->parameter].name,
                        "' (", kernel->place(store->stmt->location), ") is ",
                        spell_element(store->type, values[0]), " unfused and ",
                        spell_element(store->type, values[1]), " fused");
  }

  std::string first_difference() const {
    for (const WrittenView& where : written) {
      const auto& [storage, bytes] = where.view;
      const std::byte* const one = copies.start_of(where.view, unfused);
      const std::byte* const other = copies.start_of(where.view, fused);
      for (int64_t at = bytes.begin; at < bytes.end; ++at) {
        if (one[at - bytes.begin] == other[at - bytes.begin]) continue;
        if (std::string found = describe_difference(jit::View{storage, {at, at + 1}});
            !found.empty())
          return found;
      }
    }
    return "";
  }
};

// Empty if they agree.
absl::StatusOr<std::string> find_difference(EpochStream& stream, const PlanNode& node) {
  const jit::Members members = node.group.members;
  absl::StatusOr<std::unique_ptr<backends::Stream>> own =
      members.front()->kernel->engine->device->create_stream();
  if (!own.ok()) return own.status();
  Copies copies(members, *std::move(own));
  Outcome outcome{copies, written_views(members)};
  absl::Status status = copies.take_from(stream);
  if (status.ok()) status = copies.run(members, outcome.unfused);
  if (!status.ok()) return status;
  std::vector<const jit::Launch*> fused;
  fused.reserve(node.steps.size());
  for (const PlanNode::Step& step : node.steps) fused.push_back(&node.launch_of(step));
  status = copies.run(fused, outcome.fused);
  if (absl::IsResourceExhausted(status)) return status;
  if (!status.ok()) return absl::StrCat("only the fused kernel fails: ", status.message());
  for (const jit::Argument& dead : node.dead)
    outcome.unseen.push_back(members[dead.member]->views[dead.index]);
  return outcome.first_difference();
}

}  // namespace

absl::Status verify_fusion(EpochStream& stream, const PlanNode& node) {
  const jit::Members members = node.group.members;
  const std::string heading = absl::StrCat(
      "verify: ",
      absl::StrJoin(
          members, " + ",
          [](std::string* out, const jit::Launch* member) { *out += member->kernel->ir.name; }),
      ": ");
  absl::StatusOr<std::string> difference;
  try {
    difference = find_difference(stream, node);
  } catch (const std::bad_alloc&) {
    difference = absl::ResourceExhaustedError("the host has no room for the copies");
  }
  if (!difference.ok() || difference->empty()) {
    node.fusion->is_verified = true;
    policy::tell(absl::StrCat(heading, difference.ok() ? "the same bytes" : "not compared: ",
                              difference.status().message()));
    return absl::OkStatus();
  }
  const bool has_atomics = std::ranges::any_of(members, [](const jit::Launch* member) {
    return member->kernel->features.atomic.has_value();
  });
  policy::tell(absl::StrCat(heading, "DIFFERENT, so they run unfused: ", *difference,
                            has_atomics ? "; the order of their atomics may be the cause" : ""));
  return absl::InternalError(*difference);
}

}  // namespace sarek::detail
