#include "runtime/debug/program_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "ir/text/text.h"
#include "jit/cache/digest.h"
#include "runtime/npy_header.h"

namespace sarek::detail {
namespace {

constexpr size_t kMaxCapturedSteps = 100'000;
constexpr uint64_t kMaxCapturedBytes = uint64_t{16} << 30;

// The frame is written by hand, so that entries can be added in place.
constexpr absl::string_view kMiddle = "\n },\n \"steps\": [";
constexpr absl::string_view kEnding = "\n ]}\n";

std::string ir_heading() { return ir::print(std::span<const ir::Kernel* const>()); }

void require_io(bool has_worked, const std::filesystem::path& path) {
  if (!has_worked)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

bool put(std::FILE* file, absl::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
}

bool put_at(std::FILE* file, size_t offset, absl::string_view text) {
  return std::fseek(file, static_cast<long>(offset), SEEK_SET) == 0 && put(file, text);
}

}  // namespace

ProgramWriter::ProgramWriter(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::filesystem::create_directories(folder_ / "data");
  std::string suffix;
  for (int number = 1; !program_; ++number) {
    suffix = number == 1 ? "" : absl::StrCat("-", number);
    path_ = folder_ / ("program" + suffix + ".json");
    program_.reset(std::fopen(path_.c_str(), "wxe"));
    require_io(program_ || errno == EEXIST, path_);
  }
  const std::string source = "program" + suffix + ".sir";
  kernels_.reset(std::fopen((folder_ / source).c_str(), "we"));
  require_io(kernels_ && put(kernels_.get(), ir_heading()), folder_ / source);
  opening_ = absl::StrCat("{\"sources\": ", nlohmann::ordered_json::array({source}).dump(),
                          ",\n \"buffers\": {");
  write_whole(0);
}

ProgramWriter::~ProgramWriter() {
  try {
    write_whole(buffers_.size());
  } catch (const std::exception&) {
    return;  // That only takes the spare room out.
  }
}

void ProgramWriter::write_whole(size_t room) {
  room_ = room;
  const std::string text = absl::StrCat(
      opening_, buffers_, std::string(room - buffers_.size(), ' '), kMiddle, steps_, kEnding);
  require_io(
      put_at(program_.get(), 0, text) && ftruncate(fileno(program_.get()), std::ssize(text)) == 0,
      path_);
}

std::string ProgramWriter::add_kernel(ir::Kernel kernel) {
  // JSON cannot spell a name that is not UTF-8, and the IR text must have the same one.
  std::ranges::replace_if(
      kernel.name, [](char letter) { return !absl::ascii_isprint(letter); }, '_');
  const std::string stem = kernel.name;
  for (int number = 2; !kernel_names_.insert(kernel.name).second; ++number)
    kernel.name = absl::StrCat(stem, "#", number);
  require_io(put(kernels_.get(), ir::print(kernel).substr(ir_heading().size())), folder_);
  return kernel.name;
}

void ProgramWriter::check_size(uint64_t data_bytes) {
  if (data_bytes > kMaxCapturedBytes) throw std::runtime_error("its data would exceed 16 GiB");
}

// Named by their digest, equal contents are kept once.
std::string ProgramWriter::add_data(std::span<const std::byte> bytes) {
  const absl::string_view contents(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  std::string name = "data/" + jit::digest_of({contents}).substr(0, 32) + ".npy";
  if (!exists(folder_ / name)) {
    check_size(data_bytes_ += bytes.size());
    // Other devices and processes may share the folder.
    const std::filesystem::path draft = std::filesystem::path(path_).replace_extension(".draft");
    const File file(std::fopen(draft.c_str(), "we"), std::fclose);
    require_io(file && put(file.get(), tooling::npy_header('u', 1, bytes.size())) &&
                   put(file.get(), contents),
               draft);
    rename(draft, folder_ / name);
  }
  return name;
}

std::string ProgramWriter::add_buffer(uint64_t count, const std::string& data) {
  std::string name = absl::StrCat("b", buffer_count_++);
  nlohmann::ordered_json buffer = {{"type", "u8"}, {"count", count}};
  if (!data.empty()) buffer["file"] = data;
  const size_t start = buffers_.size();
  absl::StrAppend(&buffers_, start == 0 ? "" : ",", "\n  ", nlohmann::ordered_json(name).dump(),
                  ": ", buffer.dump());
  if (buffers_.size() > room_) {
    write_whole(2 * buffers_.size());
  } else {
    require_io(put_at(program_.get(), opening_.size() + start, buffers_.substr(start)), path_);
  }
  return name;
}

void ProgramWriter::add_step(const std::string& object) {
  if (++step_count_ > kMaxCapturedSteps)
    throw std::runtime_error(absl::StrCat("it has ", kMaxCapturedSteps, " steps"));
  const size_t start = steps_.size();
  absl::StrAppend(&steps_, start == 0 ? "" : ",", "\n  ", object);
  require_io(put_at(program_.get(), opening_.size() + room_ + kMiddle.size() + start,
                    absl::StrCat(steps_.substr(start), kEnding)),
             path_);
}

}  // namespace sarek::detail
