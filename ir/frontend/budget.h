// Clang recurses as deeply, and expands macros as far, as its input says. This stops it in time.
#pragma once

#include <cstdint>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "clang/Lex/Preprocessor.h"

namespace sarek::ir::frontend {

// Calls `work` on a thread whose stack holds whatever a Budget lets through.
absl::Status with_deep_stack(absl::FunctionRef<void()> work);

// Of one parse. It is made near the bottom of that stack.
class Budget {
 public:
  // For every token of the preprocessor. Once a limit is passed, each becomes the end of the file.
  void charge(clang::Token& token, bool reaches_parser, size_t errors,
              const clang::Preprocessor& preprocessor);

  // Which limit that was, and where. Empty if none.
  const std::string& excess() const { return excess_; }

 private:
  void count_in_statement(const clang::Token& token);
  const char* passed_limit(size_t errors, const clang::SourceManager& sources) const;

  const std::thread::id thread_ = std::this_thread::get_id();
  const uintptr_t stack_start_ = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  size_t tokens_ = 0;
  size_t tokens_in_statement_ = 0;
  size_t open_initialisers_ = 0;
  bool may_open_initialiser_ = false;
  clang::SourceLocation last_place_;
  std::string excess_;
};

}  // namespace sarek::ir::frontend
