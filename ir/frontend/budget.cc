#include "ir/frontend/budget.h"

#include <pthread.h>

#include <exception>

#include "absl/strings/str_cat.h"

namespace sarek::ir::frontend {
namespace {

// Only the pages that are touched count. The parser gets a part; the rest is for walks over a chain
// such as a + b + c, which it builds without recursion.
constexpr size_t kDeepStackBytes = size_t{256} << 20;
constexpr size_t kParserStackBytes = size_t{16} << 20;

constexpr size_t kMaxTokens = 8'000'000;
constexpr size_t kMaxTokensInStatement = 100'000;
constexpr size_t kMaxErrors = 5'000;
constexpr size_t kMaxExpansions = 1'000'000;

}  // namespace

absl::Status with_deep_stack(absl::FunctionRef<void()> work) {
  struct Errand {
    absl::FunctionRef<void()> work;
    std::exception_ptr thrown = nullptr;
  } errand{work};
  const auto start = [](void* given) -> void* {
    auto& own = *static_cast<Errand*>(given);
    try {
      own.work();
    } catch (...) {
      own.thrown = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kDeepStackBytes);
  pthread_t thread = {};
  const int error = pthread_create(&thread, &attributes, start, &errand);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    return absl::ResourceExhaustedError(
        "cannot start the parser's thread, with its stack of 256 MiB");
  pthread_join(thread, nullptr);
  if (errand.thrown) std::rethrow_exception(errand.thrown);
  return absl::OkStatus();
}

// Each element of a table counts by itself.
void Budget::count_in_statement(const clang::Token& token) {
  namespace kinds = clang::tok;
  if (token.is(kinds::l_brace) && (may_open_initialiser_ || open_initialisers_ != 0))
    ++open_initialisers_;
  if (token.is(kinds::r_brace) && open_initialisers_ != 0) --open_initialisers_;
  if (token.is(kinds::semi)) open_initialisers_ = 0;  // It was a class or a namespace.
  may_open_initialiser_ =
      token.isOneOf(kinds::equal, kinds::r_square, kinds::identifier, kinds::greater);
  const bool ends = token.is(kinds::semi) || (token.is(kinds::comma) && open_initialisers_ != 0) ||
                    (token.is(kinds::r_brace) && open_initialisers_ == 0);
  tokens_in_statement_ = ends ? 0 : tokens_in_statement_ + 1;
}

const char* Budget::passed_limit(size_t errors, const clang::SourceManager& sources) const {
  if (tokens_ > kMaxTokens)
    return "the source has over 8,000,000 tokens, with its includes and macros";
  if (tokens_in_statement_ > kMaxTokensInStatement) return "a statement has over 100,000 tokens";
  if (errors > kMaxErrors) return "the source has over 5,000 errors";
  if (sources.local_sloc_entry_size() > kMaxExpansions)
    return "the source expands over 1,000,000 macros and their arguments";
  // Clang moves some of its recursion to threads of its own.
  if (stack_start_ - reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) > kParserStackBytes &&
      std::this_thread::get_id() == thread_)
    return "the code is nested too deeply";
  return nullptr;
}

void Budget::charge(clang::Token& token, bool reaches_parser, size_t errors,
                    const clang::Preprocessor& preprocessor) {
  if (excess_.empty()) {
    ++tokens_;
    if (reaches_parser) count_in_statement(token);
    if (token.getLocation().isValid()) last_place_ = token.getLocation();
    const char* limit = passed_limit(errors, preprocessor.getSourceManager());
    if (limit == nullptr) return;
    const clang::PresumedLoc place = preprocessor.getSourceManager().getPresumedLoc(last_place_);
    excess_ = place.isValid() ? absl::StrCat(place.getFilename(), ":", place.getLine(), ": ", limit)
                              : limit;
  }
  // A directive is skipped up to its own end.
  if (token.is(clang::tok::eod) || token.isAnnotation()) return;
  const clang::SourceLocation where = token.getLocation();
  token.startToken();
  token.setKind(clang::tok::eof);
  token.setLocation(where);
}

}  // namespace sarek::ir::frontend
