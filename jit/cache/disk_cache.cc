#include "jit/cache/disk_cache.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "jit/cache/digest.h"

namespace sarek::jit {
namespace {

namespace fs = std::filesystem;

// An entry is the file KEY.sarek. It holds this line, a digest of the key and the contents, and the
// contents. While it is written, its name has a further suffix.
constexpr absl::string_view kMagic = "sarek kernel cache 1\n";
constexpr const char* kSuffix = ".sarek";
constexpr const char* kUniqueSuffix = ".XXXXXX";

std::string header_for(const std::string& key, absl::string_view contents) {
  return absl::StrCat(kMagic, digest_of({key, contents}));
}

struct File {
  fs::path path;
  uint64_t bytes;
  std::pair<time_t, long> used;
};

bool is_cache_name(const std::string& name) {
  const absl::string_view suffix = kSuffix;
  const size_t length = kDigestLength + suffix.size();
  return (name.size() == length || name.size() == length + std::strlen(kUniqueSuffix)) &&
         std::all_of(name.begin(), name.begin() + kDigestLength, absl::ascii_isxdigit) &&
         name.substr(kDigestLength, suffix.size()) == suffix;
}

// Those that a killed writer left behind are among them.
std::vector<File> files_in(const fs::path& folder) {
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator item(folder, error), end; !error && item != end;
       item.increment(error)) {
    struct stat status = {};
    if (is_cache_name(item->path().filename()) && lstat(item->path().c_str(), &status) == 0 &&
        !S_ISDIR(status.st_mode) && status.st_uid == geteuid()) {
      files.push_back({item->path(),
                       static_cast<uint64_t>(status.st_size),
                       {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
    }
  }
  return files;
}

void create_private_folders(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& part : folder) mkdir((partial /= part).c_str(), S_IRWXU);
}

// `transfer` is read or write.
template <typename Transfer, typename Byte>
bool transfer_all(Transfer transfer, int file, Byte* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = transfer(file, bytes + done, size - done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

// Writing past the limit would raise SIGXFSZ, which ends the process.
bool exceeds_file_size_limit(uint64_t bytes) {
  rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur;
}

}  // namespace

std::optional<std::string> DiskCache::find(const std::string& key) const {
  if (!is_on()) return std::nullopt;
  const int file = open((folder_ / (key + kSuffix)).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  const absl::Cleanup closing = [&] { close(file); };
  // An entry is code, so it must be one that nobody else can have written.
  struct stat status = {};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return std::nullopt;
  }
  const auto size = static_cast<uint64_t>(status.st_size);
  std::string header(kMagic.size() + kDigestLength, 0);
  if (size < header.size() || size > max_bytes_) return std::nullopt;
  std::string contents(size - header.size(), 0);
  if (!transfer_all(read, file, header.data(), header.size()) ||
      !transfer_all(read, file, contents.data(), contents.size()) ||
      header != header_for(key, contents)) {
    return std::nullopt;
  }
  futimens(file, nullptr);  // It was used now.
  return contents;
}

void DiskCache::store(const std::string& key, const std::string& contents) {
  if (!is_on()) return;
  const std::string bytes = header_for(key, contents) + contents;
  if (exceeds_file_size_limit(bytes.size()) || !make_room(bytes.size())) return;
  create_private_folders(folder_);
  const std::string name = folder_ / (key + kSuffix);
  std::string draft = name + kUniqueSuffix;
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return;
  // There is no fsync: what a crash leaves incomplete fails its check.
  const bool written = transfer_all(write, file, bytes.data(), bytes.size());
  if (close(file) != 0 || !written || rename(draft.c_str(), name.c_str()) != 0)
    unlink(draft.c_str());
}

// Removes the entries that have gone unused the longest. Each look at the folder claims only a
// slice of the bound, which limits how far processes that write at once can overshoot it together.
bool DiskCache::make_room(uint64_t bytes) {
  if (bytes > max_bytes_) return false;
  const MutexLock lock(mutex_);
  if (room_ < bytes) {
    room_ = std::max(bytes, max_bytes_ / 32);
    std::vector<File> files = files_in(folder_);
    std::ranges::sort(files, std::greater(), &File::used);
    uint64_t total = room_;
    for (const File& file : files) {
      total += file.bytes;
      if (total > max_bytes_) unlink(file.path.c_str());
    }
  }
  room_ -= bytes;
  return true;
}

DiskCache::Usage DiskCache::usage() const {
  Usage usage;
  for (const File& file : files_in(folder_)) usage = {usage.entries + 1, usage.bytes + file.bytes};
  return usage;
}

absl::StatusOr<DiskCache::Usage> DiskCache::clear() const {
  Usage removed;
  for (const File& file : files_in(folder_)) {
    std::error_code error;
    if (fs::remove(file.path, error)) removed = {removed.entries + 1, removed.bytes + file.bytes};
    if (error) {
      return absl::PermissionDeniedError(
          absl::StrCat("cannot remove ", file.path.string(), ": ", error.message()));
    }
  }
  return removed;
}

}  // namespace sarek::jit
