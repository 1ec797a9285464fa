// Writes a program file piece by piece. It is whole after each, so that a crash leaves what led to
// it.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "ir/kernel.h"

namespace sarek::detail {

// Not thread-safe. Its calls throw std::runtime_error, also when the program outgrows a limit.
class ProgramWriter {
 public:
  // Takes the first of program.json, program-2.json and so on that the folder does not have.
  explicit ProgramWriter(std::filesystem::path folder);
  ~ProgramWriter();
  ProgramWriter(const ProgramWriter&) = delete;
  ProgramWriter& operator=(const ProgramWriter&) = delete;

  const std::filesystem::path& path() const { return path_; }

  static void check_size(uint64_t data_bytes);

  // Each returns the name by which the program knows it. Those are ASCII.
  std::string add_kernel(ir::Kernel kernel);
  std::string add_data(std::span<const std::byte> bytes);
  // Of bytes. It holds zeros if `data` is empty.
  std::string add_buffer(uint64_t count, const std::string& data);

  // `object` is JSON text.
  void add_step(const std::string& object);

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  // Leaves `room` bytes for the buffers, so that a new one need not move the steps.
  void write_whole(size_t room);

  const std::filesystem::path folder_;
  std::filesystem::path path_;
  File program_{nullptr, std::fclose};
  File kernels_{nullptr, std::fclose};
  std::string opening_;
  std::string buffers_;
  std::string steps_;
  size_t room_ = 0;
  size_t buffer_count_ = 0;
  size_t step_count_ = 0;
  uint64_t data_bytes_ = 0;
  std::set<std::string> kernel_names_;
};

}  // namespace sarek::detail
