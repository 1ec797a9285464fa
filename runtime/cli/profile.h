// --profile: has the library record what runs, and makes a page and a table of that.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>

namespace sarek::cli {

// While it lives, the queues that this process makes are profiled, and those of its children.
class ProfileSession {
 public:
  // Throws if the page cannot be written, so that no run is wasted.
  explicit ProfileSession(std::filesystem::path page);
  ~ProfileSession();
  ProfileSession(const ProfileSession&) = delete;
  ProfileSession& operator=(const ProfileSession&) = delete;

  // Once those queues are gone. `title` says what ran.
  void finish(const std::string& title, std::ostream& table) const;

 private:
  const std::filesystem::path page_;
  std::string records_;  // A temporary file.
};

}  // namespace sarek::cli
