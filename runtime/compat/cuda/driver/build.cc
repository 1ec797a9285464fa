#include "runtime/compat/cuda/driver/build.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "absl/strings/str_format.h"
#include "runtime/compat/cuda/driver/images.h"

namespace sarek::cuda {
namespace {

namespace fs = std::filesystem;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// Nothing for what only the linker reads.
std::optional<SourceKind> language_of(const fs::path& input, SourceKind chosen) {
  const auto has_extension = [&](const Words& extensions) {
    return std::ranges::count(extensions, input.extension().string()) != 0;
  };
  if (has_extension({".o", ".obj", ".a", ".lib"}) || is_shared_library(input)) return std::nullopt;
  if (chosen != SourceKind::kByExtension) return chosen;
  if (has_extension({".cu"})) return SourceKind::kCuda;
  if (has_extension({".c"})) return SourceKind::kC;
  if (has_extension({".cc", ".cpp", ".cxx", ".C"})) return SourceKind::kCpp;
  refuse("cannot tell the language of '", input.string(), "'; -x cu says that it is CUDA");
}

class Build {
 public:
  explicit Build(const Request& request) : request_(request) {
    std::string name = fs::temp_directory_path() / "sarek-nvcc-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      refuse("cannot make the folder ", name, ": ", std::strerror(errno));
    scratch_ = name;
  }
  ~Build() {
    std::error_code ignored;
    fs::remove_all(scratch_, ignored);
  }
  Build(const Build&) = delete;
  Build& operator=(const Build&) = delete;

  bool run() {
    if (request_.is_verbose) describe_toolkit();
    if (request_.inputs.empty()) refuse("no input files; --help lists the options");
    const bool stops_early = request_.phase >= Request::Phase::kCompile;
    if (stops_early && !request_.output.empty() && request_.inputs.size() > 1)
      refuse("-o with -c takes one input file, and not ", request_.inputs.size());
    Words objects;
    for (const fs::path& input : request_.inputs) {
      const std::optional<SourceKind> language = language_of(input, request_.language);
      if (!request_.is_dry && !exists(input)) refuse("there is no file '", input.string(), "'");
      objects.push_back(!language     ? input.string()
                        : stops_early ? output_or(input.stem() += ".o")
                                      : scratch_file(".o").string());
      if (language && !compile(input, *language, objects.back())) return false;
    }
    if (request_.phase == Request::Phase::kArchive) {
      if (!request_.is_dry) fs::remove(output_or("a.a"));
      return execute(Words{"ar", "qcs", output_or("a.a")} + objects);
    }
    if (stops_early) return true;
    const std::optional<Image> linked =
        request_.is_dry ? std::nullopt : link_units(request_, objects);
    if (request_.phase == Request::Phase::kDeviceLink) return embed(linked, output_or("a_dlink.o"));
    if (linked && !embed(linked, objects.emplace_back(scratch_file(".o")))) return false;
    return link(objects) && (!request_.runs_program || execute({fs::absolute(output_or("a.out"))}));
  }

 private:
  std::string output_or(const fs::path& otherwise) const {
    return request_.output.empty() ? request_.output_folder / otherwise : request_.output;
  }

  fs::path scratch_file(const char* extension) {
    return scratch_ / absl::StrCat(++scratch_files_, extension);
  }

  std::string write_scratch_file(const std::string& contents) {
    const fs::path path = scratch_file("");
    if (!(std::ofstream(path, std::ios::binary) << contents).flush())
      refuse("cannot write ", path.string());
    return path;
  }

  // In the form in which CMake reads it.
  void describe_toolkit() const {
    const std::string top = toolkit_;
    std::cerr << "#$ TOP=" << top << "\n#$ NVVMIR_LIBRARY_DIR=" << top
              << "/nvvm/libdevice\n#$ PATH=" << absl::NullSafeStringView(std::getenv("PATH"))
              << "\n#$ INCLUDES=\"-I" << top << "/include\"\n#$ LIBRARIES=\"-L" << top
              << "/lib64\"\n";
  }

  bool execute(Words command) const {
    if (request_.is_verbose) {
      std::cerr << "#$";
      for (const std::string& word : command) {
        const bool is_quoted =
            word.find_first_of(" \"'$;") != std::string::npos || word == library_folder_;
        std::cerr << " " << (is_quoted ? (std::ostringstream() << std::quoted(word)).str() : word);
      }
      std::cerr << "\n";
    }
    if (request_.is_dry) return true;
    std::vector<char*> argv;
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    pid_t child = 0;
    if (const int error = posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ))
      refuse("cannot run '", command[0], "': ", std::strerror(error));
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    if (WIFSIGNALED(status)) refuse("'", command[0], "' ended with the signal ", WTERMSIG(status));
    return WEXITSTATUS(status) == 0;
  }

  Words common_options() const {
    return Words{"-isystem",
                 toolkit_ / "include",
                 "-D__NVCC__",
                 absl::StrCat("-D__CUDACC_VER_MAJOR__=", kCudaMajor),
                 "-D__CUDACC_VER_MINOR__=0",
                 "-D__CUDACC_VER_BUILD__=0"} +
           request_.compiler_options + request_.host_options +
           (request_.hides_warnings ? Words{"-w"} : Words{});
  }

  // What both passes share.
  Words clang_command(const fs::path& source) const {
    if (!fs::exists(SAREK_CLANG))
      refuse("host code needs Clang 19 at " SAREK_CLANG ", which Debian's clang-19 has");
    // Clang leaves OpenMP out of the device's pass, which must see the same program. The version is
    // GCC 12's.
    const bool has_openmp = std::ranges::count(request_.host_options, "-fopenmp") != 0;
    // The built-in headers need C++14. With the path, Clang does not look for NVIDIA's toolkit.
    return Words{SAREK_CLANG, absl::StrCat("-std=gnu++", std::max(14, request_.standard)),
                 "-nocudainc", "-nocudalib", "--cuda-path=/dev/null", "-D__CUDACC__", "-include",
                 toolkit_ / "include/sarek_unit.h",
                 // The version selects the calls by which an object registers and launches its
                 // kernels.
                 "-Xclang", absl::StrCat("-target-sdk-version=", kCudaMajor, ".0"),
                 // nvcc and GCC take all of these.
                 "-Xclang", "-fcuda-allow-variadic-functions", "-fgpu-defer-diag",
                 "-Wno-c++11-narrowing", "-Wno-register", "-Wno-reserved-user-defined-literal",
                 "-Wno-unknown-warning-option", "-Wno-unknown-pragmas",
                 "-Wno-ignored-optimization-argument", "-Qunused-arguments"} +
           request_.cuda_options + common_options() +
           (has_openmp ? Words{"-fopenmp-version=45", "-D_OPENMP=201511"} : Words{}) +
           // A build's -Werror was written for GCC's warnings. Clang 19 finds a deprecated call in
           // libstdc++.
           Words{request_.refuses_warnings ? "-Werror" : "-Wno-error",
                 "-Wno-deprecated-declarations",
                 "-Wno-vla-cxx-extension",
                 "-fno-lto",  // GCC's linker cannot read Clang's.
                 "-x",
                 "cuda",
                 source};
  }

  bool compile(const fs::path& source, SourceKind language, const std::string& object) {
    const bool preprocesses = request_.phase == Request::Phase::kPreprocess;
    const Words ending =
        request_.dependency_options + (!preprocesses             ? Words{"-c", "-o", object}
                                       : request_.output.empty() ? Words{"-E"}
                                                                 : Words{"-E", "-o", object});
    if (language != SourceKind::kCuda) {
      const Words dialect = language == SourceKind::kC
                                ? Words{"-x", "c"}
                                : Words{"-x", "c++", absl::StrCat("-std=gnu++", request_.standard)};
      return execute(Words{request_.host_compiler} + common_options() + dialect + Words{source} +
                     ending);
    }
    // Programs check their kernels with integers that overflow, and GCC lets more of them get away.
    Words host_pass = clang_command(source) + Words{"--cuda-host-only", "-fwrapv"} + ending;
    if (preprocesses || request_.is_dry) return execute(host_pass);
    const Image image = lower_unit(request_, clang_command(source));
    const std::string embedded = write_scratch_file(write_image(to_embed(image)));
    const tooling::UnitCode& unit = image.code.units.front();
    if (request_.is_verbose)
      std::cerr << "#$ (lowered in this process) -arch compute_" << unit.architecture << " "
                << source << "\n";
    host_pass = host_pass + Words{"-Xclang", "-fcuda-include-gpubinary", "-Xclang", embedded};
    // Only the device's pass may have read it.
    for (const auto& [path, text] : unit.source.files)
      host_pass.insert(host_pass.end(), {"-Xclang", "-fdepfile-entry=" + path});
    for (const std::string& path : unit.respelt_files)
      host_pass = host_pass + Words{"-Xclang", "-remap-file", "-Xclang",
                                    path + ";" + write_scratch_file(unit.source.files.at(path))};
    if (unit.delays_templates) host_pass.emplace_back("-fdelayed-template-parsing");
    if (!execute(host_pass)) return false;
    if (image.unit_ids.empty()) return true;
    Words exporting = {"objcopy", object};
    // Clang embeds nothing in a unit that has nothing to register.
    if (unit.kernels.empty()) exporting.push_back("--add-section=.sarek_unit=" + embedded);
    // It keeps a variable's stand-in to its unit, but another's host code may name it.
    for (const std::string& symbol : unit.exported_variables)
      exporting.push_back("--globalize-symbol=" + symbol);
    return execute(exporting);
  }

  // Makes an object that registers the linked image, if there is one.
  bool embed(const std::optional<Image>& linked, const std::string& object) {
    std::string text;
    if (linked) {
      text = "static const char image[] = \"";
      for (const unsigned char byte : write_image(*linked))
        absl::StrAppendFormat(&text, "\\%03o", byte);
      text +=
          "\";\nvoid __cudaSarekRegisterLinkedImage(const char*);\n"
          "__attribute__((constructor(101))) static void start(void) { "
          "__cudaSarekRegisterLinkedImage(image); }\n";
    }
    return execute(
        {request_.host_compiler, "-c", "-fPIC", "-x", "c", write_scratch_file(text), "-o", object});
  }

  bool link(const Words& objects) const {
    Words command = Words{request_.host_compiler} + request_.host_options + objects +
                    Words{library_folder_} + request_.linker_options;
    if (request_.links_runtime)
      command = command + Words{"-lcudadevrt", "-lcudart_static", "-lrt", "-lpthread", "-ldl"};
    // Clang's OpenMP needs Clang's library, which serves GCC's code as well.
    const auto asks_for_openmp = [](const std::string& word) {
      return word == "-fopenmp" || word == "-lgomp";
    };
    if (const fs::path library =
            fs::path(SAREK_CLANG).parent_path().parent_path() / "lib/libomp.so.5";
        std::ranges::any_of(command, asks_for_openmp) && exists(library))
      command.insert(command.begin() + 1,
                     {"-Wl,--push-state,--no-as-needed", library, "-Wl,--pop-state"});
    // -ccbin may name a compiler of C.
    return execute(command + Words{"-lstdc++", "-lm", "-o", output_or("a.out")});
  }

  const Request& request_;
  const fs::path toolkit_ =
      fs::canonical("/proc/self/exe").parent_path().parent_path() / SAREK_TOOLKIT;
  const std::string library_folder_ = "-L" + (toolkit_ / "lib64").string();
  fs::path scratch_;
  int scratch_files_ = 0;
};

}  // namespace

bool build(const Request& request) {
  try {
    return Build(request).run();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kCompile) throw;
    std::cerr << error.what();
    return false;
  }
}

}  // namespace sarek::cuda
