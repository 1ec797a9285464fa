#include "ir/frontend/budget.h"

#include <pthread.h>

#include <ctime>
#include <exception>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clang/Basic/DiagnosticSema.h"
#include "clang/Sema/TemplateInstCallback.h"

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
constexpr size_t kMaxInstantiations = 300'000;
constexpr size_t kMaxSubstitutions = 6'000'000;
// A pack that doubles needs few instantiations to fill any memory.
constexpr size_t kMaxTreeBytes = size_t{1} << 30;
// Clang bounds the steps of each constant's evaluation, but does not tell their sum.
constexpr std::chrono::seconds kMaxTime{30};
constexpr const char* kOverdue =
    "the source, with the evaluation of its constants, takes over 30 s of processor time to parse";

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
    return "the code is nested too deeply for the parser's 16 MiB of stack, which hold a few "
           "thousand operators or branches";
  return is_overdue() ? kOverdue : nullptr;
}

// The first clock is the cheap one.
bool Budget::is_overdue() const {
  timespec used = {};
  return std::chrono::steady_clock::now() - start_ > kMaxTime &&
         clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0 && used.tv_sec >= kMaxTime.count();
}

void Budget::note_excess(const char* limit, clang::SourceLocation where,
                         const clang::SourceManager& sources) {
  const clang::PresumedLoc place = sources.getPresumedLoc(where);
  excess_ = place.isValid() ? absl::StrCat(place.getFilename(), ":", place.getLine(), ": ", limit)
                            : limit;
}

class Budget::TemplateWatcher final : public clang::TemplateInstantiationCallback {
 public:
  using Step = clang::Sema::CodeSynthesisContext;

  explicit TemplateWatcher(Budget& budget) : budget_(budget) {}

  void initialize(const clang::Sema& /*sema*/) override {}
  void finalize(const clang::Sema& /*sema*/) override {}
  void atTemplateBegin(const clang::Sema& sema, const Step& step) override {
    // An alias is instantiated anew at each use.
    if (step.Kind != Step::Memoization)
      budget_.charge_template(sema, step.Kind == Step::TemplateInstantiation &&
                                        !llvm::isa_and_nonnull<clang::TemplateDecl>(step.Entity));
  }
  void atTemplateEnd(const clang::Sema& /*sema*/, const Step& /*step*/) override {}

 private:
  Budget& budget_;
};

void Budget::watch(clang::Sema& sema) {
  if (!std::exchange(watches_templates_, true))
    sema.TemplateInstCallbacks.push_back(std::make_unique<TemplateWatcher>(*this));
}

void Budget::charge_template(const clang::Sema& sema, bool is_instantiation) {
  ++(is_instantiation ? instantiations_ : substitutions_);
  const char* limit = nullptr;
  if (instantiations_ > kMaxInstantiations) {
    limit = "the source has over 300,000 instantiations of templates";
  } else if (substitutions_ > kMaxSubstitutions) {
    limit = "the source has over 6,000,000 substitutions of template arguments";
  } else if (sema.getASTContext().getAllocator().getBytesAllocated() > kMaxTreeBytes) {
    limit = "the source and the instantiations of its templates take over 1 GiB";
  } else if (is_overdue()) {
    limit = kOverdue;
  }
  if (limit != nullptr && excess_.empty()) {
    // The outermost one is what the source itself asked for.
    note_excess(limit,
                sema.CodeSynthesisContexts.empty()
                    ? last_place_
                    : sema.CodeSynthesisContexts.front().PointOfInstantiation,
                sema.getSourceManager());
  }
  // After this fatal error Clang instantiates nothing more.
  if (!excess_.empty() && !sema.getDiagnostics().hasFatalErrorOccurred())
    sema.getDiagnostics().Report(clang::diag::err_template_recursion_depth_exceeded) << 0;
}

void Budget::charge(clang::Token& token, bool reaches_parser, size_t errors,
                    const clang::Preprocessor& preprocessor) {
  if (excess_.empty()) {
    ++tokens_;
    if (reaches_parser) count_in_statement(token);
    if (token.getLocation().isValid()) last_place_ = token.getLocation();
    const char* limit = passed_limit(errors, preprocessor.getSourceManager());
    if (limit == nullptr) return;
    note_excess(limit, last_place_, preprocessor.getSourceManager());
  }
  // A directive is skipped up to its own end.
  if (token.is(clang::tok::eod) || token.isAnnotation()) return;
  const clang::SourceLocation where = token.getLocation();
  token.startToken();
  token.setKind(clang::tok::eof);
  token.setLocation(where);
}

}  // namespace sarek::ir::frontend
