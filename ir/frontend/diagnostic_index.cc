#include "ir/frontend/diagnostic_index.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/match.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclFriend.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Basic/DiagnosticAST.h"
#include "clang/Basic/DiagnosticLex.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/TextDiagnostic.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Sema.h"
#include "ir/frontend/assembly_escapes.h"
#include "ir/frontend/parse.h"

namespace sarek::ir::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;
namespace tok = clang::tok;

const clang::IdentifierInfo* name_in(const clang::Token& token) {
  return token.is(tok::identifier) ? token.getIdentifierInfo() : nullptr;
}

const clang::Decl& without_template(const clang::Decl& declaration) {
  const auto* generic = dyn_cast<clang::TemplateDecl>(&declaration);
  return generic != nullptr && generic->getTemplatedDecl() != nullptr ? *generic->getTemplatedDecl()
                                                                      : declaration;
}

bool needs_device_runtime(const std::string& error) {
  const auto says = [&](const char* words) { return absl::StrContains(error, words); };
  return says("reference to __global__ function") || says("'__cudaPushCallConfiguration'") ||
         (says("__host__ function") && (says("call to 'cuda") || says("function 'cuda")));
}

}  // namespace

void DiagnosticIndex::watch(clang::CompilerInstance& compiler) {
  clang::Preprocessor& preprocessor = compiler.getPreprocessor();
  compiler_ = &compiler;
  preprocessor_ = &preprocessor;
  // Clang's own test takes some constant initialisers for dynamic ones. Lowering evaluates them
  // all.
  compiler.getLangOpts().GPUAllowDeviceInit = true;
  preprocessor.setPreprocessToken(true);
  preprocessor.setTokenWatcher([this, &compiler, parsed = 0U,
                                escapes = AssemblyEscapes()](const clang::Token& token) mutable {
    if (compiler.hasSema()) budget.watch(compiler.getSema());
    const bool reaches_parser =
        std::exchange(parsed, preprocessor_->getTokenCount()) != preprocessor_->getTokenCount();
    if (on_token) on_token(reaches_parser);
    // It is the very token that the caller gets.
    auto& given = const_cast<clang::Token&>(token);
    budget.charge(given, reaches_parser, problems_.size(), *preprocessor_);
    if (reaches_parser && compiler.getLangOpts().CUDA) escapes.repair(given, *preprocessor_);
    if (!reaches_parser || token.isAnnotation() || token.is(tok::eof) ||
        preprocessor_->getSourceManager().isInSystemHeader(token.getLocation()))
      return;
    indices_.try_emplace(token.getLocation().getRawEncoding(), tokens_.size());
    tokens_.push_back(token);
  });
}

std::optional<size_t> DiagnosticIndex::index_of(clang::SourceLocation where) const {
  const auto found = indices_.find(where.getRawEncoding());
  return found != indices_.end() ? std::optional(found->second) : std::nullopt;
}

// Null unless Clang is instantiating a function's body, and nothing within that. One with a deduced
// type does not count, since its callers may be dropped without a word.
const clang::FunctionDecl* DiagnosticIndex::instance_in_the_making() const {
  if (compiler_ == nullptr || !compiler_->hasSema()) return nullptr;
  const auto& steps = compiler_->getSema().CodeSynthesisContexts;
  if (steps.empty() ||
      steps.back().Kind != clang::Sema::CodeSynthesisContext::TemplateInstantiation)
    return nullptr;
  const auto* function = llvm::dyn_cast_or_null<clang::FunctionDecl>(steps.back().Entity);
  return function != nullptr && function->getDeclaredReturnType()->getContainedAutoType() == nullptr
             ? function->getCanonicalDecl()
             : nullptr;
}

void DiagnosticIndex::HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                                       const clang::Diagnostic& diagnostic) {
  const bool is_note = level == clang::DiagnosticsEngine::Note;
  if (!is_note) is_in_error_ = level >= clang::DiagnosticsEngine::Error;
  if (llvm::SmallString<128> text;
      level == clang::DiagnosticsEngine::Warning && warning.empty() &&
      diagnostic.hasSourceManager() &&
      diagnostic.getSourceManager().getFilename(diagnostic.getLocation()) != kCommandLineFile) {
    diagnostic.FormatDiagnostic(text);
    warning = absl::StrCat(diagnostic.getLocation().printToString(diagnostic.getSourceManager()),
                           ": error: ", text.c_str(), " [-Werror]\n");
  }
  if (!is_in_error_ || !budget.excess().empty()) return;
  llvm::SmallString<128> formatted;
  diagnostic.FormatDiagnostic(formatted);
  if (diagnostic.getID() == clang::diag::note_constexpr_step_limit_exceeded)
    formatted = "the evaluation of a constant takes over 1,048,576 steps";
  const llvm::StringRef message = formatted;
  const clang::SourceLocation where = diagnostic.getLocation();
  const std::optional<size_t> token = index_of(where);
  const bool is_located = where.isValid() && preprocessor_ != nullptr;
  if (!is_note) {
    const unsigned id = diagnostic.getID();
    const bool is_parsers =
        id >= clang::diag::DIAG_START_PARSE && id < clang::diag::DIAG_UPPER_LIMIT;
    const bool is_common = id < clang::diag::DIAG_START_DRIVER;
    const bool is_unknown =
        message.contains("undeclared") || message.starts_with("unknown type name") ||
        message.starts_with("no template named") || message.contains(" named '");
    problems_.push_back(
        {"",
         {},
         level == clang::DiagnosticsEngine::Fatal || !is_located || (!is_parsers && !is_common),
         is_unknown && (message.contains("'__") || message.contains("'cu") ||
                        message.contains("'std'") || message.contains(" in namespace ")),
         is_unknown});
    problems_.back().instance = instance_in_the_making();
    // The parser has looked one token ahead.
    if (!token && tokens_.size() >= 2 && is_located &&
        !diagnostic.getSourceManager().isInSystemHeader(where))
      problems_.back().tokens.push_back(tokens_.size() - 2);
  }
  Problem& problem = problems_.back();
  if (token &&
      (!is_note || message.starts_with("in instantiation") || message.starts_with("called by")))
    problem.tokens.push_back(*token);
  llvm::raw_string_ostream stream(problem.text);
  if (!is_located) {
    stream << "error: " << message << "\n";
    return;
  }
  const clang::SourceManager& sources = diagnostic.getSourceManager();
  problem.may_be_ours |= sources.isInSystemHeader(where);
  if (is_note && sources.isInSystemHeader(where) && !problem.tokens.empty() &&
      absl::StrContains(problem.text, "typedef redefinition with different types")) {
    const clang::IdentifierInfo* name = name_in(tokens_[problem.tokens.front()]);
    if (name != nullptr && name->getName().contains("int") && name->getName().ends_with("_t"))
      redefined_types.push_back(name->getName().str());
  }
  clang::TextDiagnostic(stream, preprocessor_->getLangOpts(),
                        &preprocessor_->getDiagnostics().getDiagnosticOptions())
      .emitDiagnostic(clang::FullSourceLoc(where, sources), level, message, diagnostic.getRanges(),
                      {});
}

// Out to the semicolons or braces around it.
DiagnosticIndex::Extent DiagnosticIndex::widened(Extent extent, bool ends_with_body) const {
  const auto is_boundary = [&](size_t at) {
    return tokens_[at].isOneOf(tok::semi, tok::l_brace, tok::r_brace) ||
           (tokens_[at].is(tok::colon) && at > 0 &&
            tokens_[at - 1].isOneOf(tok::kw_public, tok::kw_protected, tok::kw_private));
  };
  while (extent.first > 0 && !is_boundary(extent.first - 1)) --extent.first;
  int depth = 0;
  for (size_t at = extent.first; at < tokens_.size(); ++at) {
    depth += tokens_[at].is(tok::l_brace) ? 1 : tokens_[at].is(tok::r_brace) ? -1 : 0;
    if (depth < 0) return {extent.first, std::max(extent.last, at - (at > 0 ? 1 : 0))};
    // The braces of a constructor's initialisers are followed by more of them, or by its body.
    const bool goes_on =
        at + 1 < tokens_.size() && tokens_[at + 1].isOneOf(tok::comma, tok::l_brace, tok::r_paren);
    const bool ends =
        tokens_[at].is(tok::semi) || (ends_with_body && tokens_[at].is(tok::r_brace) && !goes_on);
    if (depth == 0 && at >= extent.last && ends) return {extent.first, at};
  }
  return {extent.first, tokens_.size() - 1};
}

std::optional<DiagnosticIndex::Extent> DiagnosticIndex::extent_of(
    const clang::Decl& declaration) const {
  std::optional<Extent> extent;
  for (const clang::SourceLocation where :
       {declaration.getBeginLoc(), declaration.getLocation(), declaration.getEndLoc()}) {
    if (const std::optional<size_t> at = index_of(where))
      extent = extent ? Extent{std::min(extent->first, *at), std::max(extent->last, *at)}
                      : Extent{*at, *at};
  }
  return extent ? std::optional(widened(*extent, declaration.getAsFunction() != nullptr))
                : std::nullopt;
}

bool DiagnosticIndex::is_device_attribute(size_t at) const {
  const clang::IdentifierInfo* name = name_in(tokens_[at]);
  return name != nullptr && at >= 3 && tokens_[at - 3].is(tok::kw___attribute) &&
         (name->isStr("device") || name->isStr("global") || name->isStr("constant") ||
          name->isStr("shared"));
}

// By its tokens, since a broken declaration may have lost its attributes.
bool DiagnosticIndex::is_for_device(Extent extent) const {
  for (size_t at = extent.first; at <= extent.last && !tokens_[at].is(tok::l_brace); ++at) {
    if (tokens_[at].isOneOf(tok::kw_constexpr, tok::kw_consteval) || is_device_attribute(at))
      return true;
  }
  return false;
}

// The whole of it, if the token is in the head of one.
std::optional<DiagnosticIndex::Extent> DiagnosticIndex::specialisation_around(size_t token) const {
  const Extent extent = widened({token, token}, true);
  if (extent.first + 2 >= token || tokens_[extent.first].isNot(tok::kw_template))
    return std::nullopt;
  bool specialises = tokens_[extent.first + 2].is(tok::greater);
  for (size_t at = extent.first; at + 2 < token; ++at)
    specialises |= tokens_[at].isOneOf(tok::kw_struct, tok::kw_class) &&
                   tokens_[at + 1].is(tok::identifier) && tokens_[at + 2].is(tok::less);
  // The unknown name must be what it is a specialisation for.
  int depth = 0;
  for (size_t at = extent.first; at < token; ++at)
    depth += tokens_[at].isOneOf(tok::less, tok::l_paren)      ? 1
             : tokens_[at].isOneOf(tok::greater, tok::r_paren) ? -1
             : tokens_[at].is(tok::greatergreater)             ? -2
                                                               : 0;
  for (size_t at = token; depth == 0 && at < extent.last && tokens_[at].isNot(tok::l_brace); ++at)
    depth = at != token && name_in(tokens_[at]) == name_in(tokens_[token]) ? 1 : 0;
  return specialises && depth > 0 ? std::optional(extent) : std::nullopt;
}

// `own` gets the names that are declared within, and so hide those outside.
void DiagnosticIndex::read_names(Item& item, const clang::Decl& declaration,
                                 absl::flat_hash_set<const clang::IdentifierInfo*>& own) {
  if (const auto* other = dyn_cast<clang::FriendDecl>(&declaration);
      other != nullptr && other->getFriendDecl() != nullptr)
    return read_names(item, *other->getFriendDecl(), own);
  if (const auto* generic = dyn_cast<clang::TemplateDecl>(&declaration)) {
    for (const clang::NamedDecl* parameter : *generic->getTemplateParameters())
      own.insert(parameter->getIdentifier());
  }
  const clang::Decl& inner = without_template(declaration);
  const auto* function = dyn_cast<clang::FunctionDecl>(&inner);
  const auto* variable = dyn_cast<clang::VarDecl>(&inner);
  const bool may_be_host =
      function != nullptr
          ? !function->isImplicit() && !function->isDefaulted() && !function->isDeleted()
          : variable != nullptr && !variable->getType().isConstQualified();
  if (may_be_host && &declaration != item.declaration) {
    const std::optional<Extent> extent = extent_of(declaration);
    if (extent && !is_for_device(*extent)) return host_methods_.push_back(*extent);
  }
  if (function != nullptr) {
    for (const clang::ParmVarDecl* parameter : function->parameters())
      own.insert(parameter->getIdentifier());
  }
  const auto* scope = dyn_cast<clang::DeclContext>(&inner);
  if (scope == nullptr) return;
  for (const clang::Decl* member : scope->decls()) {
    if (const auto* constant = dyn_cast<clang::EnumConstantDecl>(member)) {
      item.declares.push_back(constant->getIdentifier());
    } else if (isa<clang::VarDecl, clang::FieldDecl>(member)) {
      own.insert(llvm::cast<clang::NamedDecl>(member)->getIdentifier());
      if (function == nullptr && isa<clang::VarDecl>(member)) read_names(item, *member, own);
    } else if (function == nullptr) {
      read_names(item, *member, own);
    }
  }
}

void DiagnosticIndex::add_items(const clang::DeclContext& scope) {
  for (const clang::Decl* declaration : scope.decls()) {
    if (!index_of(declaration->getLocation()) || declaration->isImplicit() ||
        isa<clang::EmptyDecl>(declaration))
      continue;
    if (isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration)) {
      add_items(*llvm::cast<clang::DeclContext>(declaration));
      continue;
    }
    const Extent extent = *extent_of(*declaration);
    const clang::Decl& inner = without_template(*declaration);
    const auto* variable = dyn_cast<clang::VarDecl>(&inner);
    const bool may_be_host =
        isa<clang::FunctionDecl>(inner) ||
        (variable != nullptr && !variable->getType().isConstant(inner.getASTContext()));
    Item item{declaration, extent,
              preprocessor_->getLangOpts().CUDA && may_be_host && !is_for_device(extent)};
    // It may have lambdas for the device.
    for (size_t at = extent.first; item.is_host_code && at <= extent.last; ++at) {
      if (!is_device_attribute(at)) continue;
      for (at = extent.first; at <= extent.last; ++at) item.uses.insert(name_in(tokens_[at]));
    }
    if (!item.is_host_code) {
      if (const auto* named = dyn_cast<clang::NamedDecl>(declaration))
        item.declares.push_back(named->getIdentifier());
      // A member that is defined outside its class is reached through that.
      if (const auto* owner = dyn_cast<clang::CXXRecordDecl>(declaration->getDeclContext()))
        item.declares.push_back(owner->getIdentifier());
      absl::flat_hash_set<const clang::IdentifierInfo*> own;
      const size_t known_methods = host_methods_.size();
      read_names(item, *declaration, own);
      std::vector<bool> is_hosts(extent.last + 1 - extent.first);
      for (const Extent method : std::span(host_methods_).subspan(known_methods)) {
        for (size_t at = std::max(method.first, extent.first);
             at <= std::min(method.last, extent.last); ++at)
          is_hosts[at - extent.first] = true;
      }
      for (size_t at = extent.first; at <= extent.last; ++at) {
        const clang::IdentifierInfo* name = name_in(tokens_[at]);
        if (name == nullptr || (at > 0 && tokens_[at - 1].isOneOf(tok::period, tok::arrow)) ||
            is_hosts[at - extent.first])
          continue;
        if (!own.contains(name) || (at > 0 && tokens_[at - 1].is(tok::coloncolon)))
          item.uses.insert(name);
      }
    }
    items_.push_back(std::move(item));
  }
}

void DiagnosticIndex::place_problems() {
  const bool has_host_code = preprocessor_->getLangOpts().CUDA;
  std::optional<Extent> unusable;
  for (const Problem& problem : problems_) {
    if (problem.instance != nullptr && !problem.is_fatal) {
      broken_instances_.try_emplace(problem.instance, &problem);
      continue;
    }
    bool is_general = problem.is_fatal || !has_host_code || problem.tokens.empty();
    // No kernel can use a specialisation for a type that nothing has declared.
    if (!is_general && problem.is_unknown_name &&
        !(unusable && unusable->contains(problem.tokens.front()))) {
      unusable = specialisation_around(problem.tokens.front());
      if (unusable) broken_.push_back(*unusable);
    }
    if (!is_general && unusable && unusable->contains(problem.tokens.front())) {
      for (Item& item : items_) {
        if (!unusable->contains(item.extent.first)) continue;
        item.declares.clear();
        if (item.problem == nullptr) item.problem = &problem;
      }
      continue;
    }
    for (const size_t token : problem.tokens) {
      if (std::ranges::any_of(host_methods_, [&](Extent method) { return method.contains(token); }))
        continue;
      bool is_placed = false;
      for (Item& item : items_) {
        if (!item.extent.contains(token)) continue;
        is_placed = true;
        if (item.problem == nullptr) item.problem = &problem;
        // No name leads to an operator.
        const clang::FunctionDecl* function = item.declaration->getAsFunction();
        is_general |= !item.is_host_code && function != nullptr &&
                      function->isOverloadedOperator() && !function->isInvalidDecl() &&
                      !problem.is_unknown_name;
      }
      if (!is_placed)
        is_general |= is_for_device(broken_.emplace_back(widened({token, token}, true)));
    }
    if (is_general && general_ == nullptr) general_ = &problem;
  }
}

void DiagnosticIndex::conclude(const clang::ASTContext& context) {
  add_items(*context.getTranslationUnitDecl());
  std::ranges::sort(
      items_, {}, [](const Item& item) { return std::pair(item.extent.first, item.extent.last); });
  for (Problem& problem : problems_) {
    problem.may_be_ours |= lacks_device_library && problem.is_unknown_name;
    // Native code is not linked with the device's runtime either.
    if (needs_device_runtime(problem.text)) {
      problem.may_be_ours = false;
      problem.text += "note: Sarek has no launches or calls of the runtime in kernels\n";
    }
  }
  place_problems();
  // Clang goes on without a word where a broken type is used, so the names have to tell.
  absl::flat_hash_map<const clang::IdentifierInfo*, const Problem*> broken;
  for (bool grew = !problems_.empty(); std::exchange(grew, false);) {
    for (Item& item : items_) {
      for (const clang::IdentifierInfo* name : item.uses) {
        const auto found = broken.find(name);
        const bool is_own = std::ranges::count(item.declares, name) != 0;
        if (found != broken.end() && !is_own &&
            (item.problem == nullptr || found->second < item.problem))
          item.problem = found->second;
      }
      for (const clang::IdentifierInfo* name : item.declares)
        grew |= item.problem != nullptr && name != nullptr &&
                broken.try_emplace(name, item.problem).second;
    }
  }
}

const DiagnosticIndex::Item* DiagnosticIndex::item_of(const clang::Decl& declaration) const {
  // An instance lies where its template does.
  const auto* function = dyn_cast<clang::FunctionDecl>(&declaration);
  const clang::Decl* pattern =
      function != nullptr ? function->getTemplateInstantiationPattern() : nullptr;
  const std::optional<size_t> at =
      index_of((pattern != nullptr ? *pattern : declaration).getLocation());
  if (!at) return nullptr;
  const auto first_of = [](const Item& item) { return item.extent.first; };
  const auto after = std::ranges::upper_bound(items_, *at, {}, first_of);
  if (after == items_.begin()) return nullptr;
  // The declarators of one declaration share their start.
  const auto found =
      std::find_if(std::ranges::lower_bound(items_, first_of(after[-1]), {}, first_of), after,
                   [&](const Item& item) { return item.extent.contains(*at); });
  return found != after ? &*found : nullptr;
}

const DiagnosticIndex::Problem* DiagnosticIndex::problem_of(const clang::Decl& declaration) const {
  for (const auto* within = declaration.getAsFunction(); within != nullptr;
       within = llvm::dyn_cast_or_null<clang::FunctionDecl>(within->getParentFunctionOrMethod())) {
    if (const auto found = broken_instances_.find(within->getCanonicalDecl());
        found != broken_instances_.end())
      return found->second;
  }
  const Item* item = item_of(declaration);
  return item != nullptr ? item->problem : nullptr;
}

absl::flat_hash_set<const clang::IdentifierInfo*> DiagnosticIndex::names_behind(
    const clang::Decl& declaration) const {
  const Item* start = item_of(declaration);
  if (start == nullptr) return {};
  absl::flat_hash_set<const clang::IdentifierInfo*> names = start->uses;
  for (size_t known = 0; std::exchange(known, names.size()) != names.size();) {
    for (const Item& item : items_) {
      const clang::FunctionDecl* function = item.declaration->getAsFunction();
      if ((function != nullptr && function->isOverloadedOperator()) ||
          std::ranges::any_of(item.declares, [&](const clang::IdentifierInfo* name) {
            return names.contains(name);
          }))
        names.insert(item.uses.begin(), item.uses.end());
    }
  }
  return names;
}

std::vector<const clang::Decl*> DiagnosticIndex::declarations() const {
  std::vector<const clang::Decl*> all(items_.size());
  std::ranges::transform(items_, all.begin(), &Item::declaration);
  return all;
}

}  // namespace sarek::ir::frontend
