// A program on a device: its kernels loaded and its buffers made.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "runtime/cli/program.h"
#include "sarek/sarek.h"

namespace sarek::cli {

class ProgramRun {
 public:
  // `inputs` is a folder of .npy files that override buffers' initial contents, or empty.
  ProgramRun(Program program, const Device& device, const ModuleOptions& options,
             std::filesystem::path inputs, uint64_t seed);

  // The same program on the same buffers, with its sources loaded otherwise.
  ProgramRun with_kernels(const Device& device, const ModuleOptions& options) const;

  // From now on, a pass submits what this records: one submission for the steps up to each sync or
  // upload.
  void record(const Device& device);
  ProgramRun without_replay() const;

  // Has reset() also restore the sources' variables, to what they hold now.
  void remember_variables(Queue& queue);
  // Gives every buffer its initial contents.
  void reset(Queue& queue);
  // The same from bytes at hand, which are there for each buffer that is not temporary.
  void upload(Queue& queue, const std::map<std::string, Bytes>& contents) const;

  // Queues one step, and does not wait.
  void issue(Queue& queue, size_t step) const { actions_.at(step)(queue); }

  // Runs all the steps, discards the temporaries and waits for the device.
  void pass(Queue& queue) const;

  uint64_t temporary_bytes() const;

  // Calls `function` with each buffer that is not temporary.
  void for_each_output(
      Queue& queue, const std::function<void(const Program::BufferSpec&, Bytes)>& function) const;

 private:
  using Action = std::function<void(Queue&)>;

  // What several steps may share.
  struct Loaded {
    std::vector<Module> modules;
    std::map<std::string, Kernel> kernels = {};
    std::map<std::tuple<std::filesystem::path, std::string, size_t>, std::shared_ptr<const Bytes>>
        arrays = {};
  };

  void load(const Device& device, const ModuleOptions& options);
  Buffer<std::byte> bytes_of(const Program::View& view) const;
  Action prepare(const Program::Launch& launch, Loaded& loaded) const;
  Action prepare(const Program::Step& step, Loaded& loaded) const;
  void call(Queue& queue, size_t first, size_t end) const;
  std::string place_of(size_t step) const;

  const Program program_;
  const std::filesystem::path inputs_;
  const uint64_t seed_;
  std::vector<Buffer<std::byte>> buffers_;
  std::vector<Module> modules_;
  std::vector<std::pair<Buffer<std::byte>, Bytes>> variables_;
  std::vector<Action> actions_;  // One per step.
  std::vector<Action> replay_;   // Stands in for those, unless it is empty.
};

}  // namespace sarek::cli
