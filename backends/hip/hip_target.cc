#include "backends/hip/hip_target.h"

#include <hip/hiprtc.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/cuda/emit_cuda.h"
#include "backends/driver/rtc.h"

namespace sarek::backends::hip {
namespace {

struct Hiprtc {
  using Program = hiprtcProgram;

  absl::Status explain(const std::string& call, int result) const {
    const std::string message =
        absl::StrCat(call, ": ", error_string.raw(static_cast<hiprtcResult>(result)));
    return result == HIPRTC_ERROR_OUT_OF_MEMORY ? absl::ResourceExhaustedError(message)
                                                : absl::InternalError(message);
  }

  driver::Library library;
  SAREK_ENTRY(error_string, hiprtcGetErrorString);
  SAREK_ENTRY(create_program, hiprtcCreateProgram);
  SAREK_ENTRY(destroy_program, hiprtcDestroyProgram);
  SAREK_ENTRY(add_name_expression, hiprtcAddNameExpression);
  SAREK_ENTRY(get_lowered_name, hiprtcGetLoweredName);
  SAREK_ENTRY(compile_program, hiprtcCompileProgram);
  SAREK_ENTRY(get_log_size, hiprtcGetProgramLogSize);
  SAREK_ENTRY(get_log, hiprtcGetProgramLog);
  SAREK_ENTRY(get_code_size, hiprtcGetCodeSize);
  SAREK_ENTRY(get_code, hiprtcGetCode);
};

class HipTarget final : public Target {
 public:
  HipTarget(TargetInfo info, const Hiprtc& hiprtc, std::string architecture)
      : info_(std::move(info)), hiprtc_(hiprtc), architecture_(std::move(architecture)) {}

  const TargetInfo& info() const override { return info_; }

  absl::Status admit(const ir::Kernel& kernel, const ir::Features& /*features*/) const override {
    if (!kernel.is_cooperative) return absl::OkStatus();
    return absl::UnimplementedError(absl::StrCat(
        "kernel '", kernel.name,
        "' synchronises its grid, which takes a cooperative launch, and only 'cuda' has those"));
  }

  Variant variant_for(const ir::Geometry& geometry, LaunchFacts facts) const override {
    return driver::register_budget(geometry, facts);
  }

  absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                 const CompileOptions& options) const override {
    driver::RtcSource source(kernel, [&] {
      return cuda::emit(std::array{&kernel}, options, cuda::Architecture::amd(architecture_));
    });
    const auto has = [&](const char* flag) { return std::ranges::count(source.flags, flag) != 0; };
    const bool contracts = source.is_native && !has("-fmad=false");
    source.options.insert(source.options.end(),
                          {"--gpu-architecture=" + architecture_, "-O3",
                           contracts ? "-ffp-contract=fast" : "-ffp-contract=off", "-w"});
    if (has("-use_fast_math") || has("-ftz=true"))
      source.options.emplace_back("-fgpu-flush-denormals-to-zero");
    if (has("-use_fast_math") || (has("-prec-div=false") && has("-prec-sqrt=false")))
      source.options.emplace_back("-fno-hip-fp32-correctly-rounded-divide-sqrt");
    std::ranges::copy_if(source.flags, std::back_inserter(source.options),
                         [](const std::string& flag) { return flag.starts_with("-std="); });
    if (source.is_native && !source.names_standard()) source.options.emplace_back("-std=c++17");
    const auto images = driver::compile_with(
        hiprtc_, std::move(source), [&](hiprtcProgram program, std::vector<std::string>& out) {
          const absl::StatusOr<std::string> code =
              driver::fetch(hiprtc_.get_code_size, hiprtc_.get_code, program);
          if (code.ok()) out.push_back(*code);
          return code.status();
        });
    SAREK_TRY(images.status());
    return images->pack();
  }

 private:
  const TargetInfo info_;
  const Hiprtc& hiprtc_;
  const std::string architecture_;
};

// Early versions abort the process for an architecture that they do not know.
bool is_too_new(const std::string& architecture, int runtime_version) {
  return runtime_version < 50'500'000 &&
         std::ranges::none_of(
             std::array{"gfx7", "gfx8", "gfx90", "gfx101", "gfx103"},
             [&](const char* family) { return architecture.starts_with(family); });
}

}  // namespace

std::vector<std::string> library_names(const char* stem, int major) {
  const std::string file = absl::StrCat(stem, ".so.", major);
  const char* root = std::getenv("ROCM_PATH");
  return {file, absl::StrCat(root != nullptr && *root == '/' ? root : "/opt/rocm", "/lib/", file)};
}

absl::StatusOr<std::unique_ptr<Target>> make_target(TargetInfo info,
                                                    const std::string& architecture,
                                                    int runtime_version) {
  const int major = runtime_version / 10'000'000;
  if (is_too_new(architecture, runtime_version))
    return absl::UnimplementedError(absl::StrCat("this hiprtc cannot compile for ", architecture,
                                                 "; that takes ROCm 5.5 or later"));
  const auto hiprtc = driver::load_once<Hiprtc>(
      [&] {
        // It was a part of the run-time library at first.
        std::vector<std::string> names = library_names("libhiprtc", major);
        std::ranges::move(library_names("libamdhip64", major), std::back_inserter(names));
        return names;
      },
      "hiprtc");
  SAREK_TRY(hiprtc.status());
  absl::StrAppend(&info.fingerprint, " ", (*hiprtc)->library.path());
  return std::make_unique<HipTarget>(std::move(info), **hiprtc, architecture);
}

}  // namespace sarek::backends::hip
