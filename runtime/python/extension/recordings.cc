#include "runtime/python/extension/recordings.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "runtime/python/extension/arguments.h"
#include "runtime/python/extension/bindings.h"
#include "runtime/python/extension/routes.h"

namespace sarek::python {
namespace {

using Numbers = std::vector<std::pair<std::string, Argument>>;

Numbers numbers_from(const nb::dict& values) {
  Numbers numbers;
  for (const auto& [key, value] : values) {
    const auto name = nb::cast<std::string>(key);
    const std::optional<Argument> number = number_from(value);
    if (!number)
      refuse("'" + name + "' takes a number of up to 64 bits, not " + nb::inst_name(value).c_str());
    numbers.emplace_back(name, *number);
  }
  return numbers;
}

const std::shared_ptr<RecordingState>& finished(const RecordingHandle& self) {
  self.state->device->check_process();
  if (!self.state->submission)
    refuse("the recording is not complete: its `with` block has not ended, or has failed");
  return self.state;
}

template <typename Use>
void with_run(RecordingState& recording, const Use& use) {
  const std::lock_guard lock(recording.run_mutex);
  use(RunGuard(*recording.submission));
}

template <typename Change>
void change_launch(const RecordingHandle& self, size_t index, Change change) {
  interruptibly([recording = finished(self), block = self.state->launches.at(index), change] {
    with_run(*recording, [&](const Run& run) { change(run, block); });
  });
}

void end_recording(const RecordingHandle& self, bool has_succeeded) {
  RecordingState& recording = *self.state;
  recording.is_open = false;
  const std::vector<RecordingState::Allocated> allocated = std::exchange(recording.allocated, {});
  if (!has_succeeded) return;
  recording.device->check_process();
  for (const auto& [memory, bytes] : allocated) {
    if (memory.expired() && bytes.size() != 0) recording.builder.temporary(bytes);
  }
  std::erase_if(recording.used, [](const auto& memory) { return memory.expired(); });
  std::ranges::sort(recording.used, std::owner_less());
  const auto repeats = std::ranges::unique(
      recording.used, [](const auto& one, const auto& other) { return !one.owner_before(other); });
  recording.used.erase(repeats.begin(), repeats.end());
  recording.submission = recording.builder.finish();
}

// `arrays` stand for the first inputs.
void replay(const RecordingHandle& self, const nb::list& arrays, const nb::dict& values,
            bool only_prepares) {
  const std::shared_ptr<RecordingState>& recording = finished(self);
  Route route(*recording->device, nullptr);
  if (route.recording() != nullptr) refuse("cannot replay a recording while another is being made");
  std::vector<Buffer<std::byte>> buffers;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const View& view = nb::cast<const View&>(arrays[i]);
    const bool is_written = recording->inputs.at(i).is_written;
    if (is_written && view.memory->is_read_only)
      refuse("array " + std::to_string(i + 1) + " is read-only, and the recording writes it");
    route.note(view.memory, is_written);
    buffers.push_back(view.bytes);
  }
  if (recording->is_always_shared) route.note_shared();
  for (const std::weak_ptr<Memory>& used : recording->used) {
    if (const std::shared_ptr<Memory> memory = used.lock()) route.note(memory, true);
  }
  route.run([recording, buffers, numbers = numbers_from(values), only_prepares](Queue& queue) {
    std::vector<Binding> bindings;
    bindings.reserve(buffers.size());
    for (const auto& buffer : buffers)
      bindings.emplace_back(recording->inputs[bindings.size()].slot, buffer);
    with_run(*recording, [&](const Run& run) {
      for (const auto& [name, number] : numbers) run.set(name, number);
      only_prepares ? queue.prepare(run, bindings) : queue.submit(run, bindings);
    });
  });
}

}  // namespace

void RecordingState::note(const std::shared_ptr<Memory>& memory, bool is_written) {
  is_always_shared |= memory->is_foreign;
  used.push_back(memory);
  for (Input& input : inputs) {
    // Another library's array has another Memory each time that it is passed.
    const bool may_be_it =
        input.memory == memory || (input.memory->is_shared() && memory->is_shared());
    input.is_written |= is_written && may_be_it && !input.memory->is_read_only;
  }
}

// A fill's or copy's own numbers are not shared, since a kernel's may have their names.
void RecordingState::add_launch(const Block& block) {
  launches.push_back(block);
  for (const Parameter& parameter : block.parameters()) {
    if (parameter.kind == Parameter::Kind::kNumber)
      builder.share(parameter.name, block, parameter.name);
  }
}

void bind_recordings(nb::module_& module) {
  nb::class_<RecordingHandle>(module, "Recording")
      .def("__init__",
           [](RecordingHandle* self, const DeviceHandle& device) {
             new (self) RecordingHandle{std::make_shared<RecordingState>(*device.open)};
           })
      .def("_add_input",
           [](const RecordingHandle& self, const View& view) {
             self.state->inputs.push_back({self.state->builder.slot(view.bytes), view.memory});
           })
      .def("_end", end_recording)
      .def("_replay", replay)
      .def("_launch_names",
           [](const RecordingHandle& self) {
             nb::list names;
             for (const Block& block : self.state->launches) names.append(block.name());
             return names;
           })
      .def("_set_numbers",
           [](const RecordingHandle& self, size_t index, const nb::dict& values) {
             change_launch(self, index,
                           [numbers = numbers_from(values)](const Run& run, const Block& block) {
                             for (const auto& [name, number] : numbers)
                               run.set(block, name, number);
                           });
           })
      .def("_set_offset",
           [](const RecordingHandle& self, size_t index, const std::string& name, size_t elements) {
             change_launch(self, index, [=](const Run& run, const Block& block) {
               run.set_offset(block, name, elements);
             });
           })
      .def("_set_geometry", [](const RecordingHandle& self, size_t index, nb::handle groups,
                               nb::handle threads, size_t shared_bytes) {
        const Geometry to{extents_from(groups, "groups"), extents_from(threads, "threads")};
        change_launch(self, index, [=](const Run& run, const Block& block) {
          run.set_threads(block, to.threads);
          run.set_groups(block, to.groups);
          run.set_shared_bytes(block, shared_bytes);
        });
      });
}

}  // namespace sarek::python
