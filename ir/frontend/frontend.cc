#include "ir/frontend/frontend.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/frontend/collector.h"
#include "ir/frontend/linked_sources.h"
#include "ir/frontend/parse.h"
#include "ir/frontend/standard_library.h"

namespace sarek::ir {
namespace {

using frontend::Headers;
using frontend::kInstance;
using frontend::kInstanceMark;
using frontend::PortableKernels;
using frontend::Wanted;

struct Reading {
  absl::StatusOr<Translation> translation;
  bool has_problems = false;  // Clang has found an error, if only in host code.

  // Lowered kernels count most, and then native ones.
  std::tuple<bool, size_t, size_t> yield() const {
    if (!translation.ok()) return {};
    const auto runs = [](const TranslatedKernel& one) { return one.kernel.ok(); };
    const auto is_lowered = [](const TranslatedKernel& one) {
      return one.kernel.ok() && one.kernel->why_native.empty();
    };
    return {true, std::ranges::count_if(translation->kernels, is_lowered),
            std::ranges::count_if(translation->kernels, runs)};
  }

  // Whether other headers might give more. With `counts_templates`, more instances count.
  bool may_improve(bool counts_templates) const {
    if (!translation.ok()) return has_problems || absl::IsAborted(translation.status());
    return has_problems &&
           std::ranges::any_of(translation->kernels, [&](const TranslatedKernel& one) {
             return one.is_template   ? counts_templates || absl::IsDataLoss(one.kernel.status())
                    : one.kernel.ok() ? !one.kernel->why_native.empty()
                                      : true;
           });
  }
};

// Few sources need the library, so it is parsed only once one has asked. `seen` gains the files.
Reading read_with(Headers headers, Source source, Wanted wanted, PortableKernels* portable,
                  FileStates& seen, bool delays_templates = false) {
  std::optional<Reading> result;
  std::exception_ptr failure;
  frontend::ParseOptions options{headers, headers == Headers::kMachines,
                                 wanted == Wanted::kAllKernels, delays_templates};
  while (!result) {
    const absl::Status status = frontend::parse(
        source, options, seen,
        [&](const clang::ASTContext& context, const frontend::DiagnosticIndex& diagnostic_index) {
          // As for NVRTC, a source may have its own int64_t.
          const size_t known = source.defines.size();
          for (const std::string& name : diagnostic_index.redefined_types) {
            if (const std::string define = absl::StrCat(name, "=own_", name);
                std::ranges::count(source.defines, define) == 0)
              source.defines.push_back(define);
          }
          if (source.defines.size() != known) return;
          try {
            result = {frontend::collect(wanted, source, context, diagnostic_index,
                                        {options.has_library, frontend::FastMath::of(source),
                                         source.device.has_fma},
                                        portable),
                      !diagnostic_index.problems().empty()};
          } catch (const frontend::NeedsLibrary&) {
            options.has_library = true;
          } catch (...) {
            failure = std::current_exception();  // Clang's frames cannot be unwound.
          }
        });
    if (failure) std::rethrow_exception(failure);
    if (!status.ok()) return {status};
  }
  return *std::move(result);
}

// Sarek's own headers are many times as quick to parse as the machine's, so they come first. They
// also come last, since a source that was written for NVRTC may clash with the others.
absl::StatusOr<Translation> read_once(Source source, Wanted wanted, PortableKernels* portable,
                                      FileStates& seen) {
  if (std::error_code error; source.working_directory.empty())
    source.working_directory = std::filesystem::current_path(error);
  const auto read = [&](Headers headers) {
    return read_with(headers, source, wanted, portable, seen);
  };
  if (source.dialect != Dialect::kCuda || std::ranges::count(source.flags, "-nostdinc") != 0 ||
      frontend::system_folders().empty())
    return read(Headers::kOwn).translation;
  Reading own = read(Headers::kOwnIfEnough);
  if (!own.may_improve(true)) return std::move(own.translation);
  Reading hosted = read(Headers::kMachines);
  if (hosted.translation.ok() && !hosted.may_improve(false)) return std::move(hosted.translation);
  // nvcc overlooks errors in a template that has no instance, and libraries such as Eigen have
  // some.
  if (Reading lax = read_with(Headers::kMachines, source, wanted, portable, seen, true);
      lax.yield() > hosted.yield())
    hosted = std::move(lax);
  if (absl::IsAborted(own.translation.status())) own = read(Headers::kOwn);
  return std::move((own.yield() > hosted.yield() ? own : hosted).translation);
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
absl::StatusOr<Translation> read(const Source& source, Wanted wanted) {
  FileStates seen;
  absl::StatusOr<Translation> result = read_once(source, wanted, nullptr, seen);
  const auto is_lost = [](const TranslatedKernel& one) {
    return one.kernel.ok() ? !one.kernel->why_native.empty() : !one.is_template;
  };
  if ((!result.ok() || std::ranges::any_of(result->kernels, is_lost)) &&
      may_depend_on_architecture(source, seen)) {
    Source older = source;
    older.device.architecture = kPortableArchitecture;
    PortableKernels portable;
    if (read_once(older, wanted, &portable, seen).ok() && !portable.empty())
      result = read_once(source, wanted, &portable, seen);
  }
  if (result.ok()) result->files = std::move(seen);
  return result;
}

}  // namespace

absl::StatusOr<Translation> translate(const Source& source) {
  return source.linked.empty() ? read(source, Wanted::kAllKernels)
                               : frontend::translate_linked(source);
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
  absl::StatusOr<Translation> translation = read(extended, Wanted::kTheInstance);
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
