#include "ir/frontend/collector.h"

#include <algorithm>
#include <map>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/declaration.h"
#include "ir/frontend/lower_kernel.h"
#include "ir/frontend/source_copies.h"

namespace sarek::ir::frontend {
namespace {

using NameSet = absl::flat_hash_set<const clang::IdentifierInfo*>;

bool is_kernel(const clang::FunctionDecl& function) {
  return function.hasAttr<clang::CUDAGlobalAttr>() || function.hasAttr<clang::OpenCLKernelAttr>();
}

std::string trimmed(const std::string& text) {
  return std::string(absl::StripTrailingAsciiWhitespace(text));
}

// Arguments of the kinds that a template takes, for a message.
std::string example_arguments(const clang::FunctionDecl& function) {
  const clang::FunctionTemplateDecl* generic = function.getDescribedFunctionTemplate();
  if (generic == nullptr) return "<...>";
  std::vector<std::string> arguments;
  for (const clang::NamedDecl* parameter : *generic->getTemplateParameters()) {
    const auto* type = llvm::dyn_cast<clang::TemplateTypeParmDecl>(parameter);
    const auto* value = llvm::dyn_cast<clang::NonTypeTemplateParmDecl>(parameter);
    if (parameter->isParameterPack() || (type != nullptr && type->hasDefaultArgument()) ||
        (value != nullptr && value->hasDefaultArgument()))
      break;
    const clang::QualType kind = value != nullptr ? value->getType() : clang::QualType();
    arguments.push_back(value == nullptr        ? "float"
                        : kind->isBooleanType() ? "true"
                        : kind->isEnumeralType()
                            ? absl::StrCat("(", Lowering::name_of(*kind->getAsTagDecl()), ")0")
                            : "32");
  }
  return absl::StrCat("<", absl::StrJoin(arguments, ", "), ">");
}

class Collector {
 public:
  Collector(const Source& source, const clang::ASTContext& context,
            const DiagnosticIndex& diagnostic_index, LoweringOptions options,
            PortableKernels* portable)
      : source_(source),
        sources_(context.getSourceManager()),
        diagnostic_index_(diagnostic_index),
        options_(std::move(options)),
        portable_(portable) {
    options_.has_error = [&diagnostic_index](const clang::FunctionDecl& function) {
      return !diagnostic_index.problems().empty() &&
             diagnostic_index.problem_of(function) != nullptr;
    };
  }

  absl::StatusOr<Translation> collect_all() {
    find_declarations();
    for (Candidate& candidate : candidates_) decide(candidate);
    Translation translation = finish();
    const auto is_sound = [](const TranslatedKernel& one) {
      return !absl::IsDataLoss(one.kernel.status());
    };
    const bool has_failed = translation.kernels.empty()
                                ? diagnostic_index_.general_problem() != nullptr
                                : std::ranges::none_of(translation.kernels, is_sound);
    if (has_failed) return absl::InvalidArgumentError(describe_failure());
    if (source_.dialect == Dialect::kOpenCl)
      translation.errors = diagnostic_index_.warning + describe_failure();
    translation.snapshot = snapshot_of(source_, sources_, diagnostic_index_);
    return translation;
  }

  absl::StatusOr<Translation> collect_instance() {
    find_declarations();
    const DiagnosticIndex::Problem* problem =
        instance_ != nullptr ? diagnostic_index_.problem_of(*instance_) : nullptr;
    const clang::APValue* address = instance_ != nullptr && instance_->hasInit() &&
                                            !instance_->isInvalidDecl() &&
                                            !instance_->getInit()->containsErrors()
                                        ? instance_->evaluateValue()
                                        : nullptr;
    const auto* function = address != nullptr && address->isLValue()
                               ? llvm::dyn_cast_or_null<clang::FunctionDecl>(
                                     address->getLValueBase().dyn_cast<const clang::ValueDecl*>())
                               : nullptr;
    if (function == nullptr || !is_kernel(*function)) {
      if (problem == nullptr && !diagnostic_index_.problems().empty())
        problem = &diagnostic_index_.problems().back();
      return absl::NotFoundError(problem != nullptr ? trimmed(problem->text) : "it is no kernel");
    }
    if (function->getDefinition() != nullptr) function = function->getDefinition();
    candidates_ = {{function, name_for(*function), problem}};
    decide(candidates_.front());
    return finish();
  }

 private:
  struct Candidate {
    const clang::FunctionDecl* function;
    std::string name;
    const DiagnosticIndex::Problem* problem = nullptr;
    absl::StatusOr<Kernel> kernel = absl::StatusOr<Kernel>();
    bool is_native = false;
    std::string missing_definition = {};
  };

  // An overload's has its parameters.
  std::string name_for(const clang::FunctionDecl& function) const {
    std::string name = Lowering::name_of(function);
    if (function.isTemplated() || function.isFunctionTemplateSpecialization() ||
        !overloads_.contains(name) || overloads_.at(name) < 2)
      return name;
    std::vector<std::string> types;
    for (const clang::ParmVarDecl* parameter : function.parameters())
      types.push_back(parameter->getType().getUnqualifiedType().getAsString(
          function.getASTContext().getPrintingPolicy()));
    return absl::StrCat(name, "(", absl::StrJoin(types, ", "), ")");
  }

  void find_declarations() {
    for (const clang::Decl* declaration : diagnostic_index_.declarations()) {
      if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
          variable != nullptr && variable->getIdentifier() != nullptr) {
        const bool is_mutable = !variable->getType().isConstant(variable->getASTContext());
        if (variable->getName() == kInstance) instance_ = variable;
        if (source_.dialect == Dialect::kOpenCl && variable->hasExternalStorage()) continue;
        if (is_mutable && !variable->hasAttr<clang::CUDASharedAttr>() &&
            (source_.dialect == Dialect::kOpenCl || variable->hasAttr<clang::CUDADeviceAttr>() ||
             variable->hasAttr<clang::CUDAConstantAttr>()))
          variables_.push_back(variable);
      }
      const clang::FunctionDecl* function = declaration->getAsFunction();
      if (function == nullptr || !is_kernel(*function) ||
          (!function->doesThisDeclarationHaveABody() && !function->isInvalidDecl()))
        continue;
      kernels_.push_back(function);
      if (const auto* generic = llvm::dyn_cast<clang::FunctionTemplateDecl>(declaration)) {
        for (const clang::FunctionDecl* instance : generic->specializations()) {
          if (instance->isTemplateInstantiation() && instance->hasBody())
            kernels_.push_back(instance);
        }
      }
    }
    for (const clang::FunctionDecl* function : kernels_) ++overloads_[Lowering::name_of(*function)];
    std::map<std::string, int> namesakes;
    for (const clang::FunctionDecl* function : kernels_) {
      const std::string name = name_for(*function);
      // The lambdas of one place have one name.
      if (const int count = ++namesakes[name]; count == 1) {
        candidates_.push_back({function, name});
      } else if (function->isTemplateInstantiation()) {
        candidates_.push_back({function, absl::StrCat(name, " #", count)});
      }
    }
  }

  std::string place_of(const clang::Decl& declaration) const {
    return sources_.getExpansionLoc(declaration.getLocation()).printToString(sources_);
  }

  static CallTree calls_of(const Candidate& candidate) {
    return {*candidate.function, candidate.problem != nullptr};
  }

  bool is_passed_through(const Candidate& candidate) const {
    return std::ranges::count(source_.pass_through, candidate.name) +
               std::ranges::count(source_.pass_through, "*") >
           0;
  }

  void make_native(Candidate& candidate, const std::string& reason) const {
    try {
      candidate.kernel = Lowering::signature(*candidate.function);
      candidate.kernel->name = candidate.name;
      candidate.kernel->why_native = reason;
      // Without a cooperative launch it would trap. Where Clang has dropped statements, the grid's
      // name must do.
      const auto is_grid = [](const clang::IdentifierInfo* name) {
        return name->isStr("this_grid");
      };
      candidate.kernel->is_cooperative =
          calls_of(candidate).synchronises_grid ||
          (candidate.problem != nullptr &&
           std::ranges::any_of(diagnostic_index_.names_behind(*candidate.function), is_grid));
      candidate.is_native = true;
    } catch (const Unsupported& error) {
      candidate.kernel = absl::UnimplementedError(reason.empty() ? error.what() : reason);
    }
  }

  void lower(Candidate& candidate) const {
    const clang::FunctionDecl& function = *candidate.function;
    const DiagnosticIndex::Problem*& problem = candidate.problem;
    if (problem == nullptr) problem = diagnostic_index_.problem_of(function);
    if (diagnostic_index_.general_problem() != nullptr)
      problem = diagnostic_index_.general_problem();
    if (function.isTemplated()) {
      candidate.kernel = problem != nullptr && !problem->may_be_ours
                             ? absl::DataLossError(trimmed(problem->text))
                             : absl::UnimplementedError(
                                   absl::StrCat(place_of(function), ": kernel '", candidate.name,
                                                "' is a template; name an instance of it, as in '",
                                                candidate.name, example_arguments(function), "'"));
    } else if (is_passed_through(candidate)) {
      make_native(candidate, "");
    } else if (problem != nullptr && problem->may_be_ours && !problem->is_fatal) {
      const size_t error = problem->text.find(" error: ");
      const size_t start = problem->text.rfind('\n', error) + 1;
      make_native(
          candidate,
          absl::StrCat("kernel '", candidate.name, "' needs what Sarek's headers lack: ",
                       problem->text.substr(start, problem->text.find('\n', error) - start)));
    } else if (problem != nullptr || function.isInvalidDecl() || !function.hasBody()) {
      candidate.kernel = absl::DataLossError(
          problem != nullptr ? trimmed(problem->text)
                             : absl::StrCat(place_of(function), ": the kernel is malformed"));
    } else {
      try {
        candidate.kernel =
            lower_kernel(function, candidate.name, calls_of(candidate), options_, source_);
        if (absl::IsNotFound(candidate.kernel.status()))
          candidate.missing_definition = absl::StrCat(candidate.kernel.status().message(), "\n");
        // A device's own compiler would get only one of the units.
        if (!candidate.kernel.ok() && !options_.fetch_definition)
          make_native(candidate, std::string(candidate.kernel.status().message()));
      } catch (const ReachesError& error) {
        problem = diagnostic_index_.problem_of(*error.function);
        lower(candidate);
      }
    }
  }

  void decide(Candidate& candidate) const {
    lower(candidate);
    if (portable_ == nullptr || is_passed_through(candidate)) return;
    const bool is_lowered = candidate.kernel.ok() && !candidate.is_native;
    if (source_.device.architecture == kPortableArchitecture) {
      if (is_lowered)
        portable_->insert_or_assign(candidate.name,
                                    PortableKernel{*candidate.kernel, calls_of(candidate)});
      return;
    }
    const auto other = portable_->find(candidate.name);
    if (is_lowered || other == portable_->end() ||
        other->second.calls.may_differ_from(calls_of(candidate)))
      return;
    candidate.kernel = other->second.kernel;
    candidate.is_native = false;
  }

  // Native code has its own copy of a variable, so whatever shares one with it must be native, too.
  NameSet spread_nativeness() {
    NameSet needed;
    for (size_t known = ~size_t{0}; std::exchange(known, needed.size()) != needed.size();) {
      for (Candidate& candidate : candidates_) {
        if (!candidate.kernel.ok() ||
            (!candidate.is_native && (needed.empty() || variables_.empty())))
          continue;
        const NameSet names = diagnostic_index_.names_behind(*candidate.function);
        for (const clang::VarDecl* variable : variables_) {
          if (!candidate.is_native && candidate.kernel.ok() &&
              needed.contains(variable->getIdentifier()) &&
              names.contains(variable->getIdentifier()))
            make_native(candidate, absl::StrCat(place_of(*candidate.function), ": kernel '",
                                                candidate.name, "' shares the variable '",
                                                variable->getNameAsString(), "' with native code"));
        }
        if (candidate.is_native) needed.insert(names.begin(), names.end());
      }
    }
    return needed;
  }

  Translation finish() {
    const NameSet needed = spread_nativeness();
    const std::shared_ptr<NativeCode> native =
        std::ranges::any_of(candidates_, &Candidate::is_native)
            ? std::make_shared<NativeCode>(
                  native_code_of(source_, sources_, diagnostic_index_, needed))
            : nullptr;
    if (native) native->has_variables = !variables_.empty();
    Translation translation;
    for (Candidate& candidate : candidates_) {
      if (candidate.is_native) {
        candidate.kernel->native = native;
        native->entries.push_back(candidate.name);
      }
      translation.kernels.push_back(
          {candidate.name, std::move(candidate.kernel), candidate.function->isTemplated()});
      if (source_.dialect != Dialect::kOpenCl) continue;
      translation.kernels.back().declaration = declaration_of(*candidate.function);
      translation.missing_definitions += candidate.missing_definition;
    }
    for (const clang::VarDecl* variable : variables_) {
      if (needed.contains(variable->getIdentifier())) {
        translation.native_variables.push_back(Lowering::name_of(*variable));
      } else if (diagnostic_index_.general_problem() == nullptr &&
                 diagnostic_index_.problem_of(*variable) == nullptr) {
        add_variable(*variable, translation);
      }
    }
    return translation;
  }

  void add_variable(const clang::VarDecl& variable, Translation& translation) const {
    try {
      translation.variables.push_back(Lowering::module_variable(variable, options_));
    } catch (const Unsupported&) {
      translation.native_variables.push_back(Lowering::name_of(variable));
    }
  }

  // Without those of the host code, which would only mislead.
  std::string describe_failure() const {
    constexpr size_t kMaxProblems = 10;
    std::string text;
    size_t count = 0;
    for (const DiagnosticIndex::Problem& problem : diagnostic_index_.problems()) {
      const bool matters = source_.dialect == Dialect::kOpenCl ||
                           &problem == diagnostic_index_.general_problem() ||
                           std::ranges::count(candidates_, &problem, &Candidate::problem) != 0;
      if (matters && count++ < kMaxProblems) text += problem.text;
    }
    return trimmed(text);
  }

  const Source& source_;
  const clang::SourceManager& sources_;
  const DiagnosticIndex& diagnostic_index_;
  LoweringOptions options_;
  PortableKernels* const portable_;  // Null unless a kernel has called for them.
  std::vector<const clang::FunctionDecl*> kernels_;
  std::map<std::string, int> overloads_;          // How many of those have a name.
  std::vector<const clang::VarDecl*> variables_;  // Those that can change.
  const clang::VarDecl* instance_ = nullptr;
  std::vector<Candidate> candidates_;
};

}  // namespace

absl::StatusOr<Translation> collect(Wanted wanted, const Source& source,
                                    const clang::ASTContext& context,
                                    const DiagnosticIndex& diagnostic_index,
                                    LoweringOptions options, PortableKernels* portable) {
  Collector collector(source, context, diagnostic_index, std::move(options), portable);
  return wanted == Wanted::kAllKernels ? collector.collect_all() : collector.collect_instance();
}

}  // namespace sarek::ir::frontend
