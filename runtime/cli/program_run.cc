#include "runtime/cli/program_run.h"

#include <algorithm>
#include <list>
#include <memory>
#include <utility>

#include "absl/strings/str_join.h"
#include "runtime/cli/failure.h"
#include "runtime/cli/json_node.h"
#include "runtime/cli/npy.h"
#include "runtime/tooling.h"

namespace sarek::cli {
namespace {

// Calls `function` with a zero of the unsigned type of `size` bytes.
template <typename Function>
auto with_unsigned(size_t size, const Function& function) {
  if (size == 1) return function(uint8_t{});
  if (size == 2) return function(uint16_t{});
  return size == 4 ? function(uint32_t{}) : function(uint64_t{});
}

Kernel find_kernel(const std::string& name, const std::vector<Module>& modules) {
  std::vector<std::string> all;
  const Module* owner = nullptr;
  for (const Module& module : modules) {
    const std::vector<std::string> names = module.kernel_names();
    const auto is_meant = [&](const std::string& own) {
      const size_t stem = name.find_first_of("<(");
      return stem == std::string::npos
                 ? own == name
                 : own.substr(0, own.find_first_of("<(")) == name.substr(0, stem);
    };
    if (std::ranges::any_of(names, is_meant) && std::exchange(owner, &module) != nullptr) {
      fail("two sources define the kernel '", name, "'");
    }
    all.insert(all.end(), names.begin(), names.end());
  }
  if (owner == nullptr)
    fail("there is no kernel '", name, "'; the sources have ",
         all.empty() ? "none" : absl::StrJoin(all, ", "), suggestion(name, all));
  return (*owner)[name];
}

Buffer<std::byte> find_variable(const std::string& name, const std::vector<Module>& modules) {
  for (const Module& module : modules) {
    try {
      return module.variable<std::byte>(name);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNotFound) throw;
    }
  }
  fail("there is no variable '", name, "'");
}

// A kernel that is to be passed through is in only one of a program's sources.
ModuleOptions options_for(const std::filesystem::path& source, ModuleOptions options) {
  const std::vector<std::string> wanted = std::exchange(options.pass_through, {});
  if (wanted.empty() || source.extension() == ".sir") return options;
  options.pass_through = {"*"};
  const std::vector<std::string> names =
      Device::open("interpreter").load(source, options).kernel_names();
  options.pass_through = wanted;
  std::erase_if(options.pass_through, [&](const std::string& name) {
    return name != "*" && std::ranges::count(names, name) == 0;
  });
  return options;
}

// By name, so that adding a buffer does not change the others.
uint64_t seed_for(const std::string& name, uint64_t seed) {
  for (const char letter : name) seed = seed * 1099511628211 + static_cast<unsigned char>(letter);
  return seed;
}

}  // namespace

ProgramRun::ProgramRun(Program program, const Device& device, const ModuleOptions& options,
                       std::filesystem::path inputs, uint64_t seed)
    : program_(std::move(program)), inputs_(std::move(inputs)), seed_(seed) {
  for (const Program::BufferSpec& spec : program_.buffers) {
    buffers_.push_back(device.alloc<std::byte>(spec.count * spec.type.size));
  }
  load(device, options);
}

ProgramRun ProgramRun::with_kernels(const Device& device, const ModuleOptions& options) const {
  ProgramRun copy = without_replay();
  copy.load(device, options);
  return copy;
}

ProgramRun ProgramRun::without_replay() const {
  ProgramRun copy = *this;
  copy.replay_.clear();
  return copy;
}

void ProgramRun::load(const Device& device, const ModuleOptions& options) {
  Loaded loaded;
  std::vector<Module>& modules = loaded.modules;
  modules.reserve(program_.sources.size());
  for (const std::filesystem::path& source : program_.sources)
    modules.push_back(device.load(source, options_for(source, options)));
  for (const std::string& name : options.pass_through) {
    if (name != "*") at("--pass-through", [&] { return find_kernel(name, modules); });
  }
  actions_.clear();
  for (const Program::Step& step : program_.steps) {
    actions_.push_back(at(place_of(actions_.size()), [&] { return prepare(step, loaded); }));
  }
  modules_ = std::move(modules);
}

std::string ProgramRun::place_of(size_t step) const {
  return absl::StrCat(program_.path.string(), ": ", program_.places[step]);
}

Buffer<std::byte> ProgramRun::bytes_of(const Program::View& view) const {
  const size_t size = program_.buffers[view.buffer].type.size;
  return buffers_[view.buffer].view(view.offset * size, view.count * size);
}

ProgramRun::Action ProgramRun::prepare(const Program::Launch& launch, Loaded& loaded) const {
  if (!loaded.kernels.contains(launch.kernel))
    loaded.kernels.emplace(launch.kernel, find_kernel(launch.kernel, loaded.modules));
  // Arguments refer to these, which therefore must not move.
  const auto views = std::make_shared<std::list<Buffer<std::byte>>>();
  const auto structs = std::make_shared<std::list<Fields>>();
  const auto convert = [&](const auto& self,
                           const std::vector<Program::Value>& values) -> std::vector<Argument> {
    std::vector<Argument> arguments;
    for (const auto& [content] : values) {
      if (const auto* view = std::get_if<Program::View>(&content)) {
        arguments.emplace_back(views->emplace_back(bytes_of(*view)));
      } else if (const auto* fields = std::get_if<std::vector<Program::Value>>(&content)) {
        arguments.emplace_back(structs->emplace_back(Fields{self(self, *fields)}));
      } else if (const auto* local = std::get_if<Local>(&content)) {
        arguments.emplace_back(*local);
      } else if (std::holds_alternative<std::nullptr_t>(content)) {
        arguments.emplace_back(nullptr);
      } else {
        std::visit([&](auto number) { arguments.emplace_back(number); }, std::get<Number>(content));
      }
    }
    return arguments;
  };
  return [kernel = loaded.kernels.at(launch.kernel), geometry = launch.geometry, views, structs,
          arguments = convert(convert, launch.arguments)](Queue& queue) {
    queue.launch(kernel, geometry, arguments);
  };
}

ProgramRun::Action ProgramRun::prepare(const Program::Step& step, Loaded& loaded) const {
  if (const auto* launch = std::get_if<Program::Launch>(&step)) return prepare(*launch, loaded);
  if (const auto* fill = std::get_if<Program::Fill>(&step)) {
    return with_unsigned(program_.buffers[fill->buffer].type.size, [&]<typename T>(T) -> Action {
      return [to = buffers_[fill->buffer].as<T>(),
              value = static_cast<T>(fill->pattern)](Queue& queue) { queue.fill(to, value); };
    });
  }
  if (const auto* copy = std::get_if<Program::Copy>(&step)) {
    return with_unsigned(program_.buffers[copy->from].type.size, [&]<typename T>(T) -> Action {
      return [from = buffers_[copy->from].as<T>(), to = buffers_[copy->to].as<T>()](Queue& queue) {
        queue.copy(from, to);
      };
    });
  }
  if (const auto* copy = std::get_if<Program::VariableCopy>(&step)) {
    Buffer<std::byte> from = find_variable(copy->variable, loaded.modules);
    Buffer<std::byte> to = buffers_[copy->buffer];
    from = from.view(0, to.size());
    if (copy->sets_variable) std::swap(from, to);
    return [from, to](Queue& queue) { queue.copy(from, to); };
  }
  if (const auto* upload = std::get_if<Program::Upload>(&step)) {
    const ElementType type = program_.buffers[upload->to.buffer].type;
    std::shared_ptr<const Bytes>& array =
        loaded.arrays[{upload->file, type.name(), upload->to.count}];
    if (!array)
      array = std::make_shared<const Bytes>(read_npy(upload->file, type, upload->to.count));
    return [to = bytes_of(upload->to), array](Queue& queue) { queue.upload(to, *array); };
  }
  if (const auto* discard = std::get_if<Program::Discard>(&step))
    return [view = bytes_of(discard->view)](Queue& queue) { queue.discard(view); };
  return [](Queue& queue) { queue.finish(); };
}

void ProgramRun::remember_variables(Queue& queue) {
  for (const Module& module : modules_) {
    for (const Buffer<std::byte>& variable : tooling::used_variables(module))
      variables_.emplace_back(variable, queue.read(variable));
  }
}

void ProgramRun::reset(Queue& queue) {
  for (const auto& [variable, contents] : variables_) queue.upload(variable, contents);
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const Program::BufferSpec& spec = program_.buffers[i];
    const std::filesystem::path input = inputs_ / (spec.name + ".npy");
    if (!inputs_.empty() && std::filesystem::exists(input)) {
      queue.upload(buffers_[i], read_npy(input, spec.type, spec.count));
    } else if (const auto* file = std::get_if<std::filesystem::path>(&spec.contents)) {
      queue.upload(buffers_[i], read_npy(*file, spec.type, spec.count));
    } else if (const auto* value = std::get_if<Number>(&spec.contents)) {
      queue.upload(buffers_[i], spec.type.repeat(*value, spec.count));
    } else if (const auto* range = std::get_if<Program::Random>(&spec.contents)) {
      queue.upload(buffers_[i], spec.type.random(range->low, range->high, spec.count,
                                                 seed_for(spec.name, seed_)));
    } else if (buffers_[i].has_storage()) {
      queue.upload(buffers_[i], Bytes(buffers_[i].size()));
    }
  }
}

void ProgramRun::upload(Queue& queue, const std::map<std::string, Bytes>& contents) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (!program_.buffers[i].is_temporary()) {
      queue.upload(buffers_[i], contents.at(program_.buffers[i].name));
    } else if (buffers_[i].has_storage()) {
      queue.upload(buffers_[i], Bytes(buffers_[i].size()));
    }
  }
}

// The temporaries are discarded after the last step.
void ProgramRun::call(Queue& queue, size_t first, size_t end) const {
  size_t step = first;
  try {
    for (; step < end; ++step) actions_[program_.order[step]](queue);
  } catch (const Error& error) {
    // Any other error is an earlier launch's, and names that itself.
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    fail(place_of(program_.order[step]), ": ", error.what());
  }
  for (size_t i = 0; end == program_.order.size() && i < buffers_.size(); ++i) {
    if (program_.buffers[i].is_temporary()) queue.discard(buffers_[i]);
  }
}

void ProgramRun::record(const Device& device) {
  Queue queue(device);
  const std::vector<uint32_t>& order = program_.order;
  for (size_t first = 0, end = 0; end <= order.size(); ++end) {
    const Program::Step* const step = end < order.size() ? &program_.steps[order[end]] : nullptr;
    const bool is_upload = std::get_if<Program::Upload>(step) != nullptr;
    if (step != nullptr && !is_upload && !std::holds_alternative<Program::Sync>(*step)) continue;
    SubmissionBuilder builder(device);
    builder.capture(queue, [&] { call(queue, first, end); });
    replay_.emplace_back([submission = builder.finish()](Queue& given) {
      given.submit(RunGuard(submission));
      given.finish();
    });
    if (is_upload) replay_.push_back(actions_[order[end]]);
    first = end + 1;
  }
}

void ProgramRun::pass(Queue& queue) const {
  for (const Action& action : replay_) action(queue);
  if (!replay_.empty()) return;
  const Batch batch = queue.batch();
  call(queue, 0, program_.order.size());
  queue.finish();
}

uint64_t ProgramRun::temporary_bytes() const {
  uint64_t total = 0;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (program_.buffers[i].is_temporary() && buffers_[i].has_storage())
      total += buffers_[i].size();
  }
  return total;
}

void ProgramRun::for_each_output(
    Queue& queue, const std::function<void(const Program::BufferSpec&, Bytes)>& function) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (!program_.buffers[i].is_temporary()) function(program_.buffers[i], queue.read(buffers_[i]));
  }
}

}  // namespace sarek::cli
