#include "runtime/debug/transcriber.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "ir/rewrite.h"
#include "ir/value.h"

namespace sarek::detail {
namespace {

using Json = nlohmann::ordered_json;

bool is_log(const ir::Parameter& parameter) { return parameter.as<ir::Messages>() != nullptr; }

// A captured launch's arguments are those of the IR. Only its logs are still supplied, and come
// last.
ir::Kernel with_plain_parameters(const ir::Kernel& given) {
  ir::Kernel kernel = given;
  std::vector<ir::VarId> places(given.parameters.size());
  ir::VarId next = 0;
  for (const bool takes_logs : {false, true}) {
    for (ir::VarId id = 0; id < places.size(); ++id) {
      if (is_log(given.parameters[id]) != takes_logs) continue;
      places[id] = next;
      kernel.variables[next] = given.variables[id];
      kernel.parameters[next] = given.parameters[id];
      if (!takes_logs) kernel.parameters[next].role = {};
      kernel.parameters[next].constant_bytes = 0;  // Only a variable can be in constant memory.
      ++next;
    }
  }
  ir::rename_variables(kernel.body,
                       [&](ir::VarId id) { return id < places.size() ? places[id] : id; });
  return kernel;
}

// The library spells a double so that it reads back to the bit.
Json spell_scalar(ir::Type type, ir::Bits bits) {
  if (type.is_pointer()) return nullptr;
  if (type.is_signed()) return static_cast<int64_t>(ir::to_integer(type, bits));
  if (!type.is_float()) return ir::wrap(type, bits);
  const double value = ir::to_double(type, bits);
  if (std::isfinite(value)) return value;
  return {
      {"float", absl::StrCat(std::signbit(value) ? "-" : "", std::isnan(value) ? "nan" : "inf")}};
}

}  // namespace

std::shared_ptr<Transcriber> Transcriber::from_environment() {
  std::filesystem::path folder = policy::capture_folder();
  return folder.empty() ? nullptr : std::make_shared<Transcriber>(std::move(folder));
}

void Transcriber::attempt(absl::FunctionRef<void()> work) {
  const CriticalSection section;
  const MutexLock lock(mutex_);
  if (has_ended_) return;
  try {
    work();
  } catch (const std::exception& error) {
    has_ended_ = true;
    policy::warn(absl::StrCat("SAREK_CAPTURE: the capture ends here: ", error.what()));
  }
}

std::string Transcriber::contents_of(QueueState& queue, const jit::View& view) {
  ProgramWriter::check_size(view.bytes.end - view.bytes.begin);
  std::vector<std::byte> bytes(view.bytes.end - view.bytes.begin);
  const absl::StatusOr<EventState> read = queue.transfer({view, false}, {bytes}, true);
  if (!read.ok()) throw std::runtime_error(std::string(read.status().message()));
  queue.await(*read);
  return writer_->add_data(bytes);
}

const Transcriber::Known* Transcriber::find(const jit::View& view) const {
  for (auto [known, end] = buffers_.equal_range(Allocation::of(view).id); known != end; ++known) {
    if (jit::View{view.storage, known->second.bytes}.contains(view)) return &known->second;
  }
  return nullptr;
}

void Transcriber::forget(const jit::View& view) {
  for (auto [known, end] = buffers_.equal_range(Allocation::of(view).id); known != end;)
    known = known->second.bytes.overlaps(view.bytes) ? buffers_.erase(known) : std::next(known);
}

void Transcriber::add_buffer_for(QueueState& queue, const jit::View& view) {
  if (find(view) != nullptr) return;
  const Allocation& allocation = Allocation::of(view);
  const jit::View whole = {view.storage,
                           allocation.is_foreign()
                               ? view.bytes
                               : ir::affine::Interval{0, static_cast<int64_t>(allocation.bytes())}};
  forget(whole);  // The new one starts with all that those have been given.
  const std::string data = allocation.has_storage() ? contents_of(queue, whole) : "";
  buffers_.emplace(
      allocation.id,
      Known{whole.bytes, writer_->add_buffer(whole.bytes.end - whole.bytes.begin, data)});
}

std::string Transcriber::spell_view(const Known& buffer, ir::affine::Interval bytes) {
  if (bytes == buffer.bytes) return Json(buffer.name).dump();
  const Json view = {{"buffer", buffer.name},
                     {"offset", bytes.begin - buffer.bytes.begin},
                     {"count", bytes.end - bytes.begin}};
  return view.dump();
}

std::vector<std::pair<jit::View, std::string>> Transcriber::known_parts(
    const jit::View& view) const {
  std::vector<std::pair<jit::View, std::string>> parts;
  for (auto [known, end] = buffers_.equal_range(Allocation::of(view).id); known != end; ++known) {
    const ir::affine::Interval bytes = view.bytes.intersect(known->second.bytes);
    if (!bytes.empty())
      parts.emplace_back(jit::View{view.storage, bytes}, spell_view(known->second, bytes));
  }
  return parts;
}

// Releasing a buffer lets stores go, as a discard does.
void Transcriber::discard_released() {
  std::erase_if(written_, [&](const Written& written) {
    mutex_.assert_held();
    const auto allocation = std::static_pointer_cast<Allocation>(written.storage.lock());
    if (allocation && (!allocation->is_released() || allocation->is_exported())) return false;
    writer_->add_step(Json{{"discard", written.name}}.dump());
    return true;
  });
}

void Transcriber::add_step(const std::string& object) {
  writer_->add_step(object);
  has_waited_ = false;
}

void Transcriber::add_launch(const jit::Launch& launch) {
  const jit::Kernel& kernel = *launch.kernel;
  std::string& name = kernels_[kernel.id];
  if (name.empty()) name = writer_->add_kernel(with_plain_parameters(kernel.ir));
  Json arguments = Json::array();
  for (size_t id = 0; id < launch.views.size(); ++id) {
    if (is_log(kernel.ir.parameters[id])) continue;
    const jit::View& view = launch.views[id];
    if (!view.storage) {
      arguments.push_back(spell_scalar(kernel.ir.variables[id].type, launch.scalars[id]));
      continue;
    }
    const Known& buffer = *find(view);
    arguments.push_back(Json::parse(spell_view(buffer, view.bytes)));
    // A submission's views own nothing, so they cannot tell of a release.
    if (kernel.uses[id].writes && view.storage.use_count() != 0 &&
        !Allocation::of(view).is_exported() &&
        std::ranges::count(written_, buffer.name, &Written::name) == 0)
      written_.push_back({view.storage, buffer.name});
  }
  while (written_.size() > QueueOptions().window) written_.pop_front();
  const auto& [groups, threads, shared_bytes, dimensions] = launch.geometry;
  Json step = {{"launch", name}, {"groups", groups}, {"threads", threads}};
  if (shared_bytes != 0) step["shared"] = shared_bytes;
  step["args"] = std::move(arguments);
  add_step(step.dump());
}

void Transcriber::note_launches(QueueState& queue, jit::Members launches,
                                absl::FunctionRef<void()> submit) {
  const auto is_opaque = [](const jit::Launch* launch) {
    return launch->kernel->may_reach_anywhere();
  };
  if (std::ranges::any_of(launches, is_opaque)) {
    submit();
    queue.flush();  // So that what it writes has storage.
    std::vector<jit::View> touched = jit::merged_views(launches);
    // Adopted memory that no argument names may be gone.
    std::ranges::remove_copy_if(
        queue.device().addresses.escaped(), std::back_inserter(touched),
        [](const jit::View& view) { return Allocation::of(view).is_foreign(); });
    return note_changes(queue, touched);
  }
  attempt([&] {
    mutex_.assert_held();
    if (!writer_) policy::tell("capturing launches in " + writer_.emplace(folder_).path().string());
    discard_released();
    std::vector<jit::Launch> given;
    std::vector<const jit::Launch*> pointers;
    given.reserve(launches.size());
    for (const jit::Launch* launch : launches) {
      pointers.push_back(&given.emplace_back(*launch));
      for (size_t id = 0; id < launch->views.size(); ++id) {
        if (is_log(launch->kernel->ir.parameters[id])) given.back().views[id] = {};
      }
    }
    // Twice, since a range of adopted memory may displace the one that held an earlier view.
    const std::vector<jit::View> views = jit::merged_views(pointers);
    for (int round = 0; round < 2; ++round) {
      for (const jit::View& view : views) add_buffer_for(queue, view);
    }
    for (const jit::Launch* launch : launches) add_launch(*launch);
  });
  submit();
}

// What the program does not have yet, it will get with its first launch.
void Transcriber::note_changes(QueueState& queue, std::span<const jit::View> views) {
  attempt([&] {
    mutex_.assert_held();
    for (const jit::View& view : views) {
      for (const auto& [part, spelt] : known_parts(view))
        add_step(Json{{"upload", contents_of(queue, part)}, {"to", Json::parse(spelt)}}.dump());
    }
  });
}

void Transcriber::note_adoption(const jit::View& view) {
  if (Allocation::of(view).is_foreign())
    attempt([&] {
      mutex_.assert_held();
      forget(view);
    });
}

void Transcriber::note_discard(const jit::View& view) {
  attempt([&] {
    mutex_.assert_held();
    if (Allocation::of(view).is_exported()) return;
    for (const auto& [part, spelt] : known_parts(view))
      add_step(Json{{"discard", Json::parse(spelt)}}.dump());
  });
}

void Transcriber::note_wait() {
  attempt([&] {
    mutex_.assert_held();
    if (has_waited_) return;
    discard_released();
    written_.clear();
    writer_->add_step(Json{{"sync", true}}.dump());
    has_waited_ = true;
  });
}

}  // namespace sarek::detail
