// Drivers are loaded at run time, so that one binary works with any of them, or none.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace sarek::backends::driver {

// For a driver that cannot name its own results.
struct NamedError {
  int result;
  const char* name;
  absl::StatusCode code = absl::StatusCode::kInternal;
};
#define SAREK_NAMED(result) result, #result

absl::Status explain_by(std::span<const NamedError> errors, const std::string& call, int result);

// Never unloaded: drivers leave threads and exit handlers behind.
class Library {
 public:
  // Turns a call's result, which is not 0, into an error that names the call.
  using Explain = std::function<absl::Status(const std::string& call, int result)>;

  // Takes the first of `names` that loads. `what` says in an error what they are.
  static absl::StatusOr<Library> open(const std::vector<std::string>& names, const char* what);

  // Null if the symbol is absent, which status() then reports.
  void* find(const char* symbol);
  absl::Status status() const;
  std::string path() const;
  const std::string& name() const { return name_; }  // As it was opened.

  Explain explain;

 private:
  Library(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}

  void* handle_;
  std::string name_;
  std::string missing_;
};

// A driver's function. The library must stay where it is.
template <typename Signature>
class Entry {
 public:
  Entry(Library& library, const char* symbol)
      : raw(reinterpret_cast<Signature*>(library.find(symbol))),
        library_(library),
        symbol_(symbol) {}

  // For a function whose result is 0 on success.
  template <typename... Arguments>
  absl::Status operator()(Arguments&&... arguments) const {
    return check(raw(std::forward<Arguments>(arguments)...));
  }

  absl::Status check(int result) const {
    if (result == 0) return absl::OkStatus();
    const std::string symbol = symbol_;
    return library_.explain(symbol.substr(0, symbol.find("_v2")), result);
  }

  Signature* raw;

 private:
  const Library& library_;
  const char* symbol_;
};

// Declares a member of a struct that starts with `Library library`. The type comes from the real
// header, and so does the symbol, which that may rename.
#define SAREK_QUOTE(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a declarator.
#define SAREK_ENTRY(member, function) \
  ::sarek::backends::driver::Entry<decltype(function)> member { library, SAREK_QUOTE(function) }
// NOLINTEND(bugprone-macro-parentheses)

// Builds the struct of entries. It fails if the library lacks one.
template <typename Api>
absl::StatusOr<std::unique_ptr<Api>> find_entries(Library library) {
  auto api = std::unique_ptr<Api>(new Api{std::move(library)});
  if (absl::Status status = api->library.status(); !status.ok()) return status;
  api->library.explain = [own = api.get()](const std::string& call, int result) {
    return own->explain(call, result);
  };
  return api;
}

// The same once for the process, which remembers the outcome. `names` is called for the first time
// only.
template <typename Api, typename Names>
absl::StatusOr<const Api*> load_once(const Names& names, const char* what) {
  static const auto* const loaded =
      new absl::StatusOr<const Api*>([&]() -> absl::StatusOr<const Api*> {
        absl::StatusOr<Library> library = Library::open(names(), what);
        if (!library.ok()) return library.status();
        absl::StatusOr<std::unique_ptr<Api>> api = find_entries<Api>(*std::move(library));
        if (!api.ok()) return api.status();
        return api->release();
      }());
  return *loaded;
}

// The same message, as the reason why a whole back end cannot be used.
inline absl::Status unavailable(const absl::Status& cause) {
  return absl::UnavailableError(cause.message());
}

}  // namespace sarek::backends::driver

#define SAREK_TRY(...) \
  if (absl::Status tried = (__VA_ARGS__); !tried.ok()) return tried
