#include "backends/cuda/cuda_target.h"

#include <nvrtc.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "backends/cuda/cuda_device.h"
#include "backends/cuda/emit_cuda.h"
#include "backends/cuda/wmma.h"
#include "backends/driver/rtc.h"
#include "ir/analysis/requirements.h"

namespace sarek::backends::cuda {
namespace {

constexpr int kNewestMajor = 13;
constexpr uint64_t kMaxStaticSharedBytes = 48 << 10;

struct Nvrtc {
  using Program = nvrtcProgram;

  absl::Status explain(const std::string& call, int result) const {
    const std::string message =
        absl::StrCat(call, ": ", error_string.raw(static_cast<nvrtcResult>(result)));
    return result == NVRTC_ERROR_OUT_OF_MEMORY ? absl::ResourceExhaustedError(message)
                                               : absl::InternalError(message);
  }

  driver::Library library;
  SAREK_ENTRY(error_string, nvrtcGetErrorString);
  SAREK_ENTRY(version, nvrtcVersion);
  SAREK_ENTRY(count_architectures, nvrtcGetNumSupportedArchs);
  SAREK_ENTRY(get_architectures, nvrtcGetSupportedArchs);
  SAREK_ENTRY(create_program, nvrtcCreateProgram);
  SAREK_ENTRY(destroy_program, nvrtcDestroyProgram);
  SAREK_ENTRY(add_name_expression, nvrtcAddNameExpression);
  SAREK_ENTRY(get_lowered_name, nvrtcGetLoweredName);
  SAREK_ENTRY(compile_program, nvrtcCompileProgram);
  SAREK_ENTRY(get_log_size, nvrtcGetProgramLogSize);
  SAREK_ENTRY(get_log, nvrtcGetProgramLog);
  SAREK_ENTRY(get_cubin_size, nvrtcGetCUBINSize);
  SAREK_ENTRY(get_cubin, nvrtcGetCUBIN);
  SAREK_ENTRY(get_ptx_size, nvrtcGetPTXSize);
  SAREK_ENTRY(get_ptx, nvrtcGetPTX);
};

// Of every NVRTC that may be installed, the most suitable first. A driver cannot load what a later
// major version compiles, so those come last, and only serve to say so.
std::vector<std::string> nvrtc_names(int driver_major) {
  std::vector<std::string> folders = {""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* home = std::getenv(variable); home != nullptr && *home == '/')
      folders.insert(folders.end(), {absl::StrCat(home, "/lib64/"), absl::StrCat(home, "/lib/")});
  }
  folders.insert(folders.end(), {"/usr/local/cuda/lib64/", SAREK_NVRTC_FOLDER "/"});
  // Toolkits lie side by side there, and /usr/local/cuda is only the latest.
  std::set<std::string, std::greater<>> toolkits;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/usr/local", error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with("cuda-"))
      toolkits.insert(entry->path() / "lib64/");
  }
  folders.insert(folders.end(), toolkits.begin(), toolkits.end());
  std::vector<std::string> names;
  const auto add = [&](int major) {
    for (const std::string& folder : folders)
      names.push_back(absl::StrCat(folder, "libnvrtc.so.", major, major == 11 ? ".2" : ""));
  };
  for (int major = driver_major; major >= 11; --major) add(major);
  for (int major = driver_major + 1; major <= kNewestMajor; ++major) add(major);
  return names;
}

class Compiler {
 public:
  // The first that the driver takes, and that still compiles for a device of this capability.
  static absl::StatusOr<Compiler> find(int driver_major, int capability) {
    std::vector<std::string> names = nvrtc_names(driver_major);
    absl::Status first_objection;
    while (true) {
      absl::StatusOr<driver::Library> library = driver::Library::open(names, "NVRTC");
      if (!library.ok()) return first_objection.ok() ? library.status() : first_objection;
      names.erase(names.begin(), std::ranges::find(names, library->name()) + 1);
      absl::StatusOr<Compiler> compiler = load(*std::move(library));
      const absl::Status objection =
          compiler.ok() ? compiler->suits(driver_major, capability) : compiler.status();
      if (objection.ok()) return compiler;
      first_objection.Update(objection);
    }
  }

  std::string name() const { return absl::StrCat("NVRTC ", major_, ".", minor_); }
  int version() const { return 100 * major_ + minor_; }
  // Only the file's name has the patch level.
  std::string fingerprint() const { return absl::StrCat(name(), " ", nvrtc_->library.path()); }
  const std::vector<int>& architectures() const { return architectures_; }  // Ascending.

  // Gives the CUBIN, if asked, and then the PTX.
  absl::StatusOr<driver::ModuleImages> compile(driver::RtcSource source, bool may_contract,
                                               int architecture, bool wants_cubin) const {
    std::vector<std::string>& options = source.options;
    // Instructions such as wgmma exist only in code for exactly one architecture.
    const bool is_specific = source.is_native && wants_cubin && architecture >= 90 && major_ >= 12;
    options.push_back(absl::StrCat("--gpu-architecture=", wants_cubin ? "sm_" : "compute_",
                                   architecture, is_specific ? "a" : ""));
    if (source.is_native) {
      // The toolkit's headers lie beside its libraries.
      const std::filesystem::path library = nvrtc_->library.path();
      const std::string headers = library.parent_path().parent_path() / "include";
      options.insert(options.end(),
                     {"-w", "-default-device", "-I" + headers, "-I" + headers + "/cccl"});
      for (const std::string& flag : source.flags) options.push_back("-" + flag);
      if (!source.names_standard())
        options.emplace_back(major_ >= 12 ? "--std=c++20" : "--std=c++17");
    } else {
      options.emplace_back(may_contract ? "--fmad=true" : "--fmad=false");
    }
    return driver::compile_with(
        *nvrtc_, std::move(source), [&](nvrtcProgram program, std::vector<std::string>& images) {
          for (const auto& image :
               {wants_cubin ? driver::fetch(nvrtc_->get_cubin_size, nvrtc_->get_cubin, program)
                            : std::string(),
                driver::fetch(nvrtc_->get_ptx_size, nvrtc_->get_ptx, program)}) {
            SAREK_TRY(image.status());
            if (!image->empty()) images.push_back(*image);
          }
          return absl::OkStatus();
        });
  }

 private:
  explicit Compiler(std::shared_ptr<const Nvrtc> nvrtc) : nvrtc_(std::move(nvrtc)) {}

  static absl::StatusOr<Compiler> load(driver::Library library) {
    absl::StatusOr<std::unique_ptr<Nvrtc>> entries =
        driver::find_entries<Nvrtc>(std::move(library));
    SAREK_TRY(entries.status());
    Compiler compiler(*std::move(entries));
    const Nvrtc& nvrtc = *compiler.nvrtc_;
    int count = 0;
    SAREK_TRY(nvrtc.version(&compiler.major_, &compiler.minor_));
    compiler.load_builtins();
    SAREK_TRY(nvrtc.count_architectures(&count));
    compiler.architectures_.resize(count);
    SAREK_TRY(nvrtc.get_architectures(compiler.architectures_.data()));
    return compiler;
  }

  absl::Status suits(int driver_major, int capability) const {
    const std::string which = absl::StrCat(name(), " (", nvrtc_->library.path(), ")");
    if (major_ > driver_major)
      return absl::UnavailableError(
          absl::StrCat(which, " is too new for this driver, which is for CUDA ", driver_major,
                       "; install NVRTC ", driver_major, ", or a newer driver"));
    if (architectures_.empty() || architectures_.front() > capability)
      return absl::UnimplementedError(absl::StrCat(which, " no longer compiles for sm_", capability,
                                                   "; install an older NVRTC"));
    return absl::OkStatus();
  }

  // NVRTC opens these by name alone, which fails in a folder that the loader does not search. If
  // they are not beside it either, the first compilation says so.
  void load_builtins() const {
    std::filesystem::path file = nvrtc_->library.path();
    file.replace_filename(absl::StrCat("libnvrtc-builtins.so.", major_, ".", minor_));
    driver::Library::open({file}, "NVRTC's built-ins").IgnoreError();
  }

  std::shared_ptr<const Nvrtc> nvrtc_;
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> architectures_;
};

class CudaTarget final : public Target {
 public:
  CudaTarget(TargetInfo info, Compiler compiler, int architecture, bool wants_cubin)
      : info_(std::move(info)),
        compiler_(std::move(compiler)),
        architecture_(architecture),
        wants_cubin_(wants_cubin) {}

  const TargetInfo& info() const override { return info_; }

  absl::Status admit(const ir::Kernel& kernel, const ir::Features& features) const override {
    // Since Volta, every thread makes progress.
    return architecture_ >= 70 ? absl::OkStatus() : refuse_waiting_loop(kernel, features, info_);
  }

  Variant variant_for(const ir::Geometry& geometry, LaunchFacts facts) const override {
    return driver::register_budget(geometry, facts);
  }

  absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                 const CompileOptions& options) const override {
    const auto images = compiler_.compile(
        {kernel,
         [&] { return emit(std::array{&kernel}, options, {architecture_, compiler_.version()}); }},
        options.may_contract, architecture_, wants_cubin_);
    SAREK_TRY(images.status());
    return images->pack();
  }

 private:
  const TargetInfo info_;
  const Compiler compiler_;
  const int architecture_;
  const bool wants_cubin_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> make_target(TargetInfo info, int capability,
                                                    int driver_version) {
  absl::StatusOr<Compiler> compiler = Compiler::find(driver_version / 1000, capability);
  SAREK_TRY(compiler.status());
  // A device that is newer than the compiler runs PTX for the newest that the compiler knows.
  const std::vector<int>& known = compiler->architectures();
  const int architecture = *std::prev(std::ranges::upper_bound(known, capability));
  info.is_nvidia = true;
  info.limits.static_shared_bytes = kMaxStaticSharedBytes;
  info.architecture = architecture;
  info.matrices = ir::all_matrix_configurations();
  std::erase_if(info.matrices, [&](const ir::MatrixConfiguration& one) {
    return first_architecture_with(one) > architecture;
  });
  absl::StrAppend(&info.description, ", ", compiler->name());
  absl::StrAppend(&info.fingerprint, " ", compiler->fingerprint());
  return std::make_unique<CudaTarget>(std::move(info), *std::move(compiler), architecture,
                                      architecture == capability);
}

absl::StatusOr<std::string> compile_to_ptx(std::span<const ir::Kernel* const> kernels,
                                           const CompileOptions& options,
                                           const std::string& architecture) {
  const absl::StatusOr<Compiler> compiler = Compiler::find(kNewestMajor, INT_MAX);
  SAREK_TRY(compiler.status());
  const std::vector<int>& known = compiler->architectures();
  int number = known.front();
  if (!architecture.empty() &&
      (!absl::SimpleAtoi(absl::StripPrefix(architecture, "sm_"), &number) ||
       std::ranges::count(known, number) == 0)) {
    return absl::InvalidArgumentError(absl::StrCat(compiler->name(), " has no architecture '",
                                                   architecture, "'; it has sm_",
                                                   absl::StrJoin(known, ", sm_")));
  }
  if (kernels.empty()) return "";
  for (const ir::Kernel* kernel : kernels) {
    for (const ir::MatrixConfiguration& needed : ir::matrix_configurations(*kernel)) {
      if (architecture.empty()) number = std::max(number, first_architecture_with(needed));
    }
  }
  const auto images = compiler->compile(
      {*kernels.front(), [&] { return emit(kernels, options, {number, compiler->version()}); }},
      options.may_contract, number, false);
  SAREK_TRY(images.status());
  const std::string& ptx = images->images.front();
  return ptx.substr(0, ptx.find('\0'));
}

}  // namespace sarek::backends::cuda
