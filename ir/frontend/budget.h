// Clang recurses as deeply, and expands macros and templates as far, as its input says. This stops
// it in time.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "clang/Lex/Preprocessor.h"

namespace clang {
class Sema;
}

namespace sarek::ir::frontend {

// Calls `work` on a thread whose stack holds whatever a Budget lets through.
absl::Status with_deep_stack(absl::FunctionRef<void()> work);

// Of one parse. It is made near the bottom of that stack.
class Budget {
 public:
  // For every token of the preprocessor. Once a limit is passed, each becomes the end of the file.
  void charge(clang::Token& token, bool reaches_parser, size_t errors,
              const clang::Preprocessor& preprocessor);

  // Counts the work on templates from the first call on. Once a limit is passed, that work fails.
  void watch(clang::Sema& sema);

  // As if a limit had been passed.
  void stop() { excess_ = "stopped"; }

  // Which limit that was, and where. Empty if none.
  const std::string& excess() const { return excess_; }

 private:
  class TemplateWatcher;

  void count_in_statement(const clang::Token& token);
  void charge_template(const clang::Sema& sema, bool is_instantiation);
  bool is_overdue() const;
  const char* passed_limit(size_t errors, const clang::SourceManager& sources) const;
  void note_excess(const char* limit, clang::SourceLocation where,
                   const clang::SourceManager& sources);

  const std::thread::id thread_ = std::this_thread::get_id();
  const uintptr_t stack_start_ = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool watches_templates_ = false;
  size_t instantiations_ = 0;
  size_t substitutions_ = 0;
  size_t tokens_ = 0;
  size_t tokens_in_statement_ = 0;
  size_t open_initialisers_ = 0;
  bool may_open_initialiser_ = false;
  clang::SourceLocation last_place_;
  std::string excess_;
};

}  // namespace sarek::ir::frontend
