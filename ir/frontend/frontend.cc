#include "ir/frontend/frontend.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/call_tree.h"
#include "ir/frontend/embedded_headers.h"
#include "ir/frontend/lower_kernel.h"
#include "ir/frontend/parse.h"

namespace sarek::ir {
namespace {

using frontend::DiagnosticIndex;
using frontend::Lowering;
using NameSet = absl::flat_hash_set<const clang::IdentifierInfo*>;

// The variable that translate_instance() appends to a source.
constexpr const char* kInstance = "__sarek_instance";
constexpr const char* kInstanceMark = "\n\n// Sarek's instance.\n";

bool is_kernel(const clang::FunctionDecl& function) {
  return function.hasAttr<clang::CUDAGlobalAttr>() || function.hasAttr<clang::OpenCLKernelAttr>();
}

std::string trimmed(const std::string& text) {
  return std::string(absl::StripTrailingAsciiWhitespace(text));
}

std::string absolute_path(const std::string& path, const Source& source) {
  return (std::filesystem::path(source.working_directory) / path).lexically_normal();
}

// clBuildProgram takes no headers, so they replace their includes.
std::string with_headers_inlined(const std::string& text,
                                 std::map<std::string, std::string> headers) {
  std::string whole;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar("# \t\r"), absl::SkipEmpty());
    const bool includes = absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "#") &&
                          words.size() >= 2 && words[0] == "include" && words[1].size() > 2;
    const auto header =
        includes ? headers.find(words[1].substr(1, words[1].size() - 2)) : headers.end();
    if (header == headers.end()) {
      absl::StrAppend(&whole, line, "\n");
      continue;
    }
    std::map<std::string, std::string> within = headers;
    within[header->first].clear();
    whole += with_headers_inlined(header->second, std::move(within));
  }
  return whole;
}

// A guess at the arguments of a template. Empty for a function that is none.
std::string example_arguments(const clang::FunctionDecl& function) {
  const clang::FunctionTemplateDecl* generic = function.getDescribedFunctionTemplate();
  if (generic == nullptr) return "";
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

// Kernels as they are at kPortableArchitecture, by name, for those that cannot be lowered at the
// device's. A parse at the former fills the map, and one at the latter takes from it.
struct PortableKernel {
  Kernel kernel;
  frontend::CallTree calls;
};
using PortableKernels = std::map<std::string, PortableKernel>;

// Decides what becomes of each kernel of one parse.
class Collector {
 public:
  Collector(const Source& source, const clang::ASTContext& context,
            const DiagnosticIndex& diagnostic_index, frontend::LoweringOptions options,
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
    translation.launched_instances = diagnostic_index_.launched_instances();
    translation.snapshot = source_;
    for (const DiagnosticIndex::Header& header : diagnostic_index_.headers) {
      if (const clang::OptionalFileEntryRef file = sources_.getFileEntryRefForID(header.file))
        translation.snapshot.headers.try_emplace(absolute_path(file->getName().str(), source_),
                                                 sources_.getBufferData(header.file));
    }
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
  };

  // An overload's has its parameters.
  std::string name_for(const clang::FunctionDecl& function) const {
    std::string name = Lowering::name_of(function);
    const auto is_twin = [&](const clang::FunctionDecl* other) {
      return other != &function && Lowering::name_of(*other) == name;
    };
    if (function.isTemplated() || function.isFunctionTemplateSpecialization() ||
        std::ranges::none_of(kernels_, is_twin))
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
    for (const clang::FunctionDecl* function : kernels_) {
      const std::string name = name_for(*function);
      if (std::ranges::count(candidates_, name, &Candidate::name) == 0)
        candidates_.push_back({function, name});
    }
  }

  std::string place_of(const clang::Decl& declaration) const {
    return sources_.getExpansionLoc(declaration.getLocation()).printToString(sources_);
  }

  static frontend::CallTree calls_of(const Candidate& candidate) {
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
    } catch (const frontend::Unsupported& error) {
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
        candidate.kernel = frontend::lower_kernel(function, candidate.name, calls_of(candidate),
                                                  options_, source_);
        if (!candidate.kernel.ok())
          make_native(candidate, std::string(candidate.kernel.status().message()));
      } catch (const frontend::ReachesError& error) {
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

  std::shared_ptr<NativeCode> make_native_code(const NameSet& needed) const {
    auto code = std::make_shared<NativeCode>(NativeCode{source_, {}});
    code->has_variables = !variables_.empty();
    Source& copy = code->source;
    copy.path = absolute_path(copy.path, source_);
    for (std::string& folder : copy.include_directories) folder = absolute_path(folder, source_);
    if (copy.dialect == Dialect::kOpenCl) {
      if (!copy.headers.empty())
        copy.text = with_headers_inlined(copy.text, std::exchange(copy.headers, {}));
      return code;
    }
    copy.text = diagnostic_index_.device_text(sources_.getMainFileID(), needed);
    copy.text.resize(std::min(copy.text.size(), copy.text.rfind(kInstanceMark)));
    std::erase_if(copy.headers, [](const auto& header) { return header.first.starts_with('/'); });
    // A header's second inclusion is empty, by its guard.
    for (auto header = diagnostic_index_.headers.rbegin();
         header != diagnostic_index_.headers.rend(); ++header)
      copy.headers.insert_or_assign(header->spelling,
                                    diagnostic_index_.device_text(header->file, needed));
    std::ranges::remove_copy_if(diagnostic_index_.skipped_headers,
                                std::back_inserter(code->skipped_headers),
                                frontend::is_device_library);
    return code;
  }

  Translation finish() {
    const NameSet needed = spread_nativeness();
    const std::shared_ptr<NativeCode> native =
        std::ranges::any_of(candidates_, &Candidate::is_native) ? make_native_code(needed)
                                                                : nullptr;
    Translation translation;
    for (Candidate& candidate : candidates_) {
      if (candidate.is_native) {
        candidate.kernel->native = native;
        native->entries.push_back(candidate.name);
      }
      translation.kernels.push_back(
          {candidate.name, std::move(candidate.kernel), example_arguments(*candidate.function)});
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

  static void add_variable(const clang::VarDecl& variable, Translation& translation) {
    try {
      translation.variables.push_back(Lowering::module_variable(variable));
    } catch (const frontend::Unsupported&) {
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
  frontend::LoweringOptions options_;
  PortableKernels* const portable_;  // Null unless a kernel has called for them.
  std::vector<const clang::FunctionDecl*> kernels_;
  std::vector<const clang::VarDecl*> variables_;  // Those that can change.
  const clang::VarDecl* instance_ = nullptr;
  std::vector<Candidate> candidates_;
};

using Collect = absl::StatusOr<Translation> (Collector::*)();

// Few sources need the library, so it is parsed only once one has asked. `seen` gains the files.
absl::StatusOr<Translation> read_once(Source source, Collect collect, PortableKernels* portable,
                                      FileStates& seen) {
  if (std::error_code error; source.working_directory.empty())
    source.working_directory = std::filesystem::current_path(error);
  std::optional<absl::StatusOr<Translation>> result;
  std::exception_ptr failure;
  for (bool has_library = false; !result;) {
    absl::Status status = frontend::parse(
        source, has_library, seen,
        [&](const clang::ASTContext& context, const DiagnosticIndex& diagnostic_index) {
          // As for NVRTC, a source may have its own int64_t.
          const size_t known = source.defines.size();
          for (const std::string& name : diagnostic_index.redefined_types) {
            if (const std::string define = absl::StrCat(name, "=own_", name);
                std::ranges::count(source.defines, define) == 0)
              source.defines.push_back(define);
          }
          if (source.defines.size() != known) return;
          try {
            result =
                (Collector(source, context, diagnostic_index,
                           {has_library, frontend::FastMath::of(source), source.device.has_fma},
                           portable).*
                 collect)();
          } catch (const frontend::NeedsLibrary&) {
            has_library = true;
          } catch (...) {
            failure = std::current_exception();  // Clang's frames cannot be unwound.
          }
        });
    if (failure) std::rethrow_exception(failure);
    if (!status.ok()) return status;
  }
  return *std::move(result);
}

bool may_depend_on_architecture(const Source& source, const FileStates& files) {
  const auto mentions = [](const std::string& text) {
    return absl::StrContains(text, "__CUDA_ARCH");
  };
  return source.dialect == Dialect::kCuda && source.architecture == 0 &&
         source.device.architecture != kPortableArchitecture &&
         (mentions(source.text) || std::ranges::any_of(source.defines, mentions) ||
          std::ranges::any_of(source.headers,
                              [&](const auto& one) { return mentions(one.second); }) ||
          std::ranges::any_of(
              files, [&](const auto& one) { return one.second && mentions(*one.second); }));
}

// Code for new GPUs often has PTX that cannot be lowered, and a portable version beside it.
absl::StatusOr<Translation> read(const Source& source, Collect collect) {
  FileStates seen;
  absl::StatusOr<Translation> result = read_once(source, collect, nullptr, seen);
  const auto is_lost = [](const TranslatedKernel& one) {
    return one.kernel.ok() ? !one.kernel->why_native.empty() : one.example_arguments.empty();
  };
  if ((!result.ok() || std::ranges::any_of(result->kernels, is_lost)) &&
      may_depend_on_architecture(source, seen)) {
    Source older = source;
    older.device.architecture = kPortableArchitecture;
    PortableKernels portable;
    if (read_once(older, collect, &portable, seen).ok() && !portable.empty())
      result = read_once(source, collect, &portable, seen);
  }
  if (result.ok()) result->files = std::move(seen);
  return result;
}

}  // namespace

absl::StatusOr<Translation> translate(const Source& source) {
  return read(source, &Collector::collect_all);
}

absl::StatusOr<Translation> translate_instance(const Source& source, const std::string& name) {
  if (source.dialect != Dialect::kCuda || name.find_first_of(";{}#\n\r/\\\"") != std::string::npos)
    return absl::NotFoundError("it is no name of a C++ function");
  const size_t parameters =
      name.ends_with(')') ? name.find('(', name.find('<') < name.find('(') ? name.rfind('>') : 0)
                          : std::string::npos;
  Source extended = source;
  absl::StrAppend(&extended.text, kInstanceMark, "#line 1 \"<name>\"\nconstexpr ",
                  parameters == std::string::npos
                      ? absl::StrCat("auto ", kInstance)
                      : absl::StrCat("void (*", kInstance, ")", name.substr(parameters)),
                  " = &", name.substr(0, parameters), ";\n");
  absl::StatusOr<Translation> translation = read(extended, &Collector::collect_instance);
  if (!translation.ok()) return translation.status();
  TranslatedKernel& instance = translation->kernels.front();
  if (instance.kernel.ok() && instance.kernel->native && !translation->native_variables.empty()) {
    instance.kernel = absl::UnimplementedError(absl::StrCat(
        instance.kernel->why_native, "; as native code it could not share the variable '",
        translation->native_variables.front(), "'"));
  }
  return translation;
}

}  // namespace sarek::ir
