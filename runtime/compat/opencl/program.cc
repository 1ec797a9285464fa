#include "runtime/compat/opencl/program.h"

#include <algorithm>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace sarek::opencl {
namespace {

using BuildCallback = void (*)(cl_program, void*);

constexpr cl_program_binary_type kObject = CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
constexpr cl_program_binary_type kLibrary = CL_PROGRAM_BINARY_TYPE_LIBRARY;
constexpr cl_program_binary_type kExecutable = CL_PROGRAM_BINARY_TYPE_EXECUTABLE;

Module load(const Device& device, std::vector<LinkedSource> units) {
  for (LinkedSource& unit : units) unit.options.defines = {"__OPENCL_VERSION__=300"};
  auto& [text, options] = units.front();
  options.linked.assign(units.begin() + 1, units.end());
  return device.load_source(text, Language::kOpenCl, options);
}

// A driver would have built these, so only their launches fail.
std::string describe_unusable_kernels(const Module& module) {
  std::string log;
  for (const std::string& name : module.kernel_names()) {
    try {
      module[name];
    } catch (const Error& error) {
      absl::StrAppend(&log, "warning: '", name, "' cannot be launched: ", error.what(), "\n");
    }
  }
  return log;
}

void check_devices(cl_uint count, const cl_device_id* devices, BuildCallback callback,
                   const void* user_data) {
  check_list(count, devices);
  for (cl_device_id device : std::span(devices, count)) check_device(device);
  require(callback != nullptr || user_data == nullptr, CL_INVALID_VALUE,
          "there is data, but no callback");
}

LinkedSource unit_of(const Program& program, const std::string& options) {
  std::error_code ignored;
  return {program.source.value(),
          {.build_options = options, .working_directory = std::filesystem::current_path(ignored)}};
}

// The other options only allow what Sarek never does.
cl_program_binary_type type_to_link(const std::string& options) {
  constexpr std::array<absl::string_view, 8> kNeedless = {
      "-enable-link-options",          "-cl-denorms-are-zero",
      "-cl-no-signed-zeros",           "-cl-no-signed-zeroes",
      "-cl-unsafe-math-optimizations", "-cl-finite-math-only",
      "-cl-fast-relaxed-math",         "-cl-no-subgroup-ifp"};
  const std::vector<absl::string_view> words =
      absl::StrSplit(options, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  for (const absl::string_view word : words) {
    if (word != "-create-library" && std::ranges::count(kNeedless, word) == 0)
      fail(CL_INVALID_LINKER_OPTIONS, "'", word, "' is no option of the linker");
  }
  const bool makes_library = std::ranges::count(words, "-create-library") != 0;
  require(makes_library || std::ranges::count(words, kNeedless[0]) == 0, CL_INVALID_LINKER_OPTIONS,
          "-enable-link-options is for a library");
  return makes_library ? kLibrary : kExecutable;
}

void conclude_build(Program& program, bool is_built, cl_int otherwise, BuildCallback callback,
                    void* user_data) {
  const Ref<Program> kept = &program;
  if (callback != nullptr) callback(program.handle(), user_data);
  if (!is_built) fail(otherwise, program.last_build()->log);
}

}  // namespace

// Drivers also have it for a build without options, and programs rely on that.
bool Program::Build::has_argument_info() const {
  return !options || std::ranges::any_of(binary.units, [](const LinkedSource& unit) {
    return absl::StrContains(unit.options.build_options, "-cl-kernel-arg-info");
  });
}

const Module& module_of(const Program::Build& build) {
  require(build.module.has_value(), CL_INVALID_PROGRAM_EXECUTABLE,
          "the program has not been built");
  return build.module.value();
}

std::shared_ptr<const Program::Build> Program::last_build() const {
  const std::lock_guard lock(context->mutex);
  return build_;
}

bool Program::build(cl_program_binary_type type, std::vector<LinkedSource> units, const char* given,
                    cl_int bad_options) {
  const auto options = given != nullptr ? std::optional<std::string>(given) : std::nullopt;
  const auto next = std::make_shared<Build>(Build{CL_BUILD_ERROR, options});
  std::shared_ptr<const Build> before;  // Its module goes outside the lock.
  {
    const std::lock_guard lock(context->mutex);
    require(kernels_ == 0 && build_->status != CL_BUILD_IN_PROGRESS, CL_INVALID_OPERATION,
            "the program has kernels, or is being built");
    before = std::exchange(build_, std::make_shared<Build>(Build{CL_BUILD_IN_PROGRESS, options}));
  }
  const absl::Cleanup ending = [&] {
    const std::lock_guard lock(context->mutex);
    build_ = next;
  };
  const bool is_first_reading = source.has_value();
  const bool is_of_binary = units.empty();
  if (is_of_binary) units = (next->binary = before->binary).units;
  try {
    // A binary has options of its own, so these are only checked.
    if (is_of_binary && !options.value_or("").empty())
      load(context->device.device, {{"", {.build_options = given}}});
    require(!units.empty(), CL_INVALID_OPERATION, "the program has neither a source nor a binary");
    const Module module = load(context->device.device, units);
    next->log = module.problems().errors +
                (type == kExecutable ? module.problems().missing_definitions : "");
    if (!next->log.empty()) return false;
    if (is_first_reading) units.front().options.headers = module.headers();
    if (type == kExecutable) next->log = describe_unusable_kernels(next->module.emplace(module));
  } catch (const Error& error) {
    next->log = error.what();
    if (error.code() == ErrorCode::kInvalidArgument) fail(bad_options, error.what());
    return false;
  }
  next->status = CL_BUILD_SUCCESS;
  next->binary = {type, std::move(units)};
  return true;
}

Module Program::attach_kernel() {
  const std::lock_guard lock(context->mutex);
  const Module& module = module_of(*build_);
  ++kernels_;
  return module;
}

void Program::detach_kernel() {
  const std::lock_guard lock(context->mutex);
  --kernels_;
}

extern "C" {

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** strings,
                                     const size_t* lengths, cl_int* code) {
  return serve(code, [&] {
    Context& owner = find<Context>(context);
    require(count != 0 && strings != nullptr, CL_INVALID_VALUE, "there is no source");
    std::string text;
    for (cl_uint index = 0; index < count; ++index) {
      require(strings[index] != nullptr, CL_INVALID_VALUE, "a part of the source is null");
      // Many programs count the zero at its end.
      text.append(strings[index], strnlen(strings[index], lengths != nullptr && lengths[index] != 0
                                                              ? lengths[index]
                                                              : SIZE_MAX / 2));
    }
    return make<Program>(owner, std::move(text), ProgramBinary())->hand_out();
  });
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* lengths, const unsigned char** binaries,
                                     cl_int* statuses, cl_int* code) {
  return serve(code, [&] {
    Context& owner = find<Context>(context);
    require(count != 0 && lengths != nullptr && binaries != nullptr, CL_INVALID_VALUE,
            "there is no binary");
    check_devices(count, devices, nullptr, nullptr);
    std::optional<ProgramBinary> binary;
    cl_int worst = CL_SUCCESS;
    for (cl_uint index = 0; index < count; ++index) {
      const bool is_given = lengths[index] != 0 && binaries[index] != nullptr;
      if (is_given) binary = ProgramBinary::decode({binaries[index], lengths[index]});
      const cl_int status = !is_given ? CL_INVALID_VALUE : binary ? CL_SUCCESS : CL_INVALID_BINARY;
      if (statuses != nullptr) statuses[index] = status;
      if (status != CL_SUCCESS) worst = status;
    }
    require(worst == CL_SUCCESS, worst,
            "a binary is empty or damaged, or is not in Sarek's format");
    return make<Program>(owner, std::nullopt, std::move(binary).value())->hand_out();
  });
}

cl_int clBuildProgram(cl_program handle, cl_uint count, const cl_device_id* devices,
                      const char* given, BuildCallback callback, void* user_data) {
  return serve([&] {
    Program& program = find<Program>(handle);
    check_devices(count, devices, callback, user_data);
    const std::string options = given != nullptr ? given : "";
    std::vector<LinkedSource> units;
    if (program.source) units.push_back(unit_of(program, options));
    conclude_build(program,
                   program.build(kExecutable, std::move(units), given, CL_INVALID_BUILD_OPTIONS),
                   CL_BUILD_PROGRAM_FAILURE, callback, user_data);
  });
}

cl_int clCompileProgram(cl_program handle, cl_uint count, const cl_device_id* devices,
                        const char* given, cl_uint header_count, const cl_program* headers,
                        const char** names, BuildCallback callback, void* user_data) {
  return serve([&] {
    Program& program = find<Program>(handle);
    check_devices(count, devices, callback, user_data);
    check_list(header_count, headers);
    check_list(header_count, names);
    require(program.source.has_value(), CL_INVALID_OPERATION, "the program has no source");
    const std::string options = given != nullptr ? given : "";
    LinkedSource unit = unit_of(program, options);
    for (cl_uint index = 0; index < header_count; ++index) {
      const Program& header = find<Program>(headers[index]);
      require(names[index] != nullptr && header.source, CL_INVALID_VALUE,
              "a header has no name, or no source");
      unit.options.headers.try_emplace(names[index], header.source.value());
    }
    conclude_build(program,
                   program.build(kObject, {std::move(unit)}, given, CL_INVALID_COMPILER_OPTIONS),
                   CL_COMPILE_PROGRAM_FAILURE, callback, user_data);
  });
}

// A link that fails still gives a program, for its log.
cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id* devices,
                         const char* given, cl_uint input_count, const cl_program* inputs,
                         BuildCallback callback, void* user_data, cl_int* code) {
  cl_program linked = nullptr;
  const cl_int outcome = serve([&] {
    Context& owner = find<Context>(context);
    check_devices(count, devices, callback, user_data);
    require(input_count != 0 && inputs != nullptr, CL_INVALID_VALUE, "there is nothing to link");
    const std::string options = given != nullptr ? given : "";
    const cl_program_binary_type type = type_to_link(options);
    std::vector<LinkedSource> units;
    for (cl_program input : std::span(inputs, input_count)) {
      const std::shared_ptr<const Program::Build> build = find<Program>(input).last_build();
      require(build->binary.type == kObject || build->binary.type == kLibrary, CL_INVALID_OPERATION,
              "an input is neither a compiled object nor a library");
      units.insert(units.end(), build->binary.units.begin(), build->binary.units.end());
    }
    const Ref<Program> program = make<Program>(owner, std::nullopt, ProgramBinary());
    const bool is_built = program->build(type, std::move(units), given, CL_INVALID_LINKER_OPTIONS);
    linked = program->hand_out();
    conclude_build(*program, is_built, CL_LINK_PROGRAM_FAILURE, callback, user_data);
  });
  if (code != nullptr) *code = outcome;
  return linked;
}

cl_int clRetainProgram(cl_program program) {
  return serve([&] { find<Program>(program).retain(); });
}

cl_int clReleaseProgram(cl_program program) {
  return serve([&] { find<Program>(program).release(); });
}

cl_int clGetProgramInfo(cl_program handle, cl_program_info name, size_t room, void* to,
                        size_t* size) {
  return serve([&] {
    const Program& program = find<Program>(handle);
    const std::shared_ptr<const Program::Build> build = program.last_build();
    const Answer answer{room, to, size};
    switch (name) {
      case CL_PROGRAM_REFERENCE_COUNT: return answer.value<cl_uint>(program.retained());
      case CL_PROGRAM_CONTEXT: return answer.value<cl_context>(program.context->handle());
      case CL_PROGRAM_NUM_DEVICES: return answer.value<cl_uint>(1);
      case CL_PROGRAM_DEVICES: return answer.value<cl_device_id>(device_handle());
      case CL_PROGRAM_SOURCE: return answer.text(program.source.value_or(""));
      case CL_PROGRAM_IL: return answer.bytes(nullptr, 0);
      case CL_PROGRAM_BINARY_SIZES: return answer.value<size_t>(build->binary.encode().size());
      case CL_PROGRAM_BINARIES: {
        // The program gives a list of pointers, which stays as it is.
        unsigned char* place = nullptr;
        if (to != nullptr && room >= sizeof place) place = *static_cast<unsigned char**>(to);
        answer.value<unsigned char*>(place);
        if (place != nullptr) std::ranges::copy(build->binary.encode(), place);
        return;
      }
      case CL_PROGRAM_NUM_KERNELS:
        return answer.value<size_t>(module_of(*build).kernel_names().size());
      case CL_PROGRAM_KERNEL_NAMES:
        return answer.text(absl::StrJoin(module_of(*build).kernel_names(), ";"));
      case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
      case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT: return answer.value<cl_bool>(CL_FALSE);
      default: refuse_query(name);
    }
  });
}

cl_int clGetProgramBuildInfo(cl_program handle, cl_device_id device, cl_program_build_info name,
                             size_t room, void* to, size_t* size) {
  return serve([&] {
    const std::shared_ptr<const Program::Build> build = find<Program>(handle).last_build();
    check_device(device);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_PROGRAM_BUILD_STATUS: return answer.value<cl_build_status>(build->status);
      case CL_PROGRAM_BUILD_OPTIONS: return answer.text(build->options.value_or(""));
      case CL_PROGRAM_BUILD_LOG: return answer.text(build->log);
      case CL_PROGRAM_BINARY_TYPE: return answer.value<cl_program_binary_type>(build->binary.type);
      case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE:
        return answer.value<size_t>(build->module ? build->module->variables_bytes() : 0);
      default: refuse_query(name);
    }
  });
}

}  // extern "C"

}  // namespace sarek::opencl
