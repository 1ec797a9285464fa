// What a parse has met, by the position of its tokens. A .cu file's host code needs headers that
// Sarek does not have, so errors are expected. This tells which of them a kernel depends on.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "clang/AST/Decl.h"
#include "clang/Basic/Diagnostic.h"
#include "ir/frontend/budget.h"

namespace clang {
class CompilerInstance;
}

namespace sarek::ir::frontend {

class DiagnosticIndex final : public clang::DiagnosticConsumer {
 public:
  struct Problem {
    std::string text;            // With its notes.
    std::vector<size_t> tokens;  // Where it is, and the instantiations that led there.
    bool is_fatal;               // The preprocessor's, or the command line's.
    // Sarek's headers may be to blame, so NVIDIA's compiler could take the code.
    bool may_be_ours;
    bool is_unknown_name;
    const clang::FunctionDecl* instance = nullptr;  // If it concerns that one alone.
  };

  struct Header {
    std::string spelling;
    clang::FileID file;
  };

  void watch(clang::CompilerInstance& compiler);
  // After the parse. Until then, only problems() may be called.
  void conclude(const clang::ASTContext& context);

  const std::vector<Problem>& problems() const { return problems_; }
  // One that may have changed what any kernel means. Null if there is none.
  const Problem* general_problem() const { return general_; }
  // The first in the declaration, or in whatever it names.
  const Problem* problem_of(const clang::Decl& declaration) const;
  // The names that it uses, itself or through others.
  absl::flat_hash_set<const clang::IdentifierInfo*> names_behind(
      const clang::Decl& declaration) const;

  // The user's declarations outside functions and classes, in order.
  std::vector<const clang::Decl*> declarations() const;
  // The user's files, less host code and whatever is broken and not among `needed`.
  std::map<clang::FileID, std::string> device_texts(
      const absl::flat_hash_set<const clang::IdentifierInfo*>& needed) const;

  Budget budget;
  // The preprocessor has room for one watcher. A token that does not reach the parser is a
  // directive's or a macro's.
  std::function<void(bool reaches_parser)> on_token;
  std::vector<Header> headers;  // The user's.
  // Those that the user's include, and that a device's compiler may lack.
  std::set<std::string> foreign_headers;
  bool lacks_device_library = false;
  std::string warning;  // The first, if the source wants any. It affects no kernel.
  bool has_given_up = false;
  std::vector<std::string> redefined_types;  // Of the prelude.

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& diagnostic) override;

 private:
  // Of tokens. `last` is included.
  struct Extent {
    size_t first;
    size_t last;

    bool contains(size_t token) const { return first <= token && token <= last; }
  };

  struct Item {
    const clang::Decl* declaration;
    Extent extent;
    bool is_host_code;
    std::vector<const clang::IdentifierInfo*> declares = {};
    absl::flat_hash_set<const clang::IdentifierInfo*> uses = {};
    const Problem* problem = nullptr;
  };

  std::optional<size_t> index_of(clang::SourceLocation where) const;
  Extent widened(Extent extent, bool ends_with_body) const;
  std::optional<Extent> extent_of(const clang::Decl& declaration) const;
  bool is_device_attribute(size_t at) const;
  bool is_for_device(Extent extent) const;
  std::optional<Extent> specialisation_around(size_t token) const;
  const clang::FunctionDecl* instance_in_the_making() const;
  void add_items(const clang::DeclContext& scope);
  void read_names(Item& item, const clang::Decl& declaration,
                  absl::flat_hash_set<const clang::IdentifierInfo*>& own);
  void place_problems();
  const Item* item_of(const clang::Decl& declaration) const;

  clang::CompilerInstance* compiler_ = nullptr;
  clang::Preprocessor* preprocessor_ = nullptr;
  std::vector<clang::Token> tokens_;
  absl::flat_hash_map<clang::SourceLocation::UIntTy, size_t> indices_;
  std::vector<Problem> problems_;
  bool is_in_error_ = false;  // The notes that come belong to the last problem.
  const Problem* general_ = nullptr;
  std::vector<Item> items_;  // By their starts.
  absl::flat_hash_map<const clang::FunctionDecl*, const Problem*> broken_instances_;
  std::vector<Extent> host_methods_;
  std::vector<Extent> broken_;  // What was too broken to become a declaration.
};

}  // namespace sarek::ir::frontend
