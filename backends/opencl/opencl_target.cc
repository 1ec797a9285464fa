#include "backends/opencl/opencl_target.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "backends/source/align_barriers.h"
#include "backends/source/fences.h"
#include "ir/fold.h"
#include "ir/passes/returned_threads.h"

namespace sarek::backends::opencl {
namespace {

// PoCL 3.1's optimiser loses some threads' work around barriers that lie behind branches.
bool has_conditional_barriers(const ir::Kernel& kernel) {
  if (kernel.is_round) return ir::contains<ir::Barrier>(kernel.body);  // It jumps to its place.
  if (ir::any_of<ir::Stmt>(kernel, ir::uses_warp)) return false;  // Their emulation leaves none.
  return ir::may_return_alone(kernel) ||
         source::may_break(kernel, source::BarrierRule::kSameTripCount) ||
         ir::any_of<ir::Stmt>(kernel, [](const ir::Stmt& stmt) {
           return stmt.is<ir::If>() && ir::contains<ir::Barrier>(stmt);
         });
}

// OpenCL 3.0's query and its bits, which the headers hide from a client of 1.2.
constexpr cl_device_info kAtomicFenceCapabilities = 0x1064;
constexpr cl_bitfield kSequentialOrder = 1 << 2;
constexpr cl_bitfield kDeviceScope = 1 << 5;

DeviceFence find_device_fence(const Context& context) {
  Reader read;
  const auto& query = context.api.device_info;
  if (absl::StartsWith(read.text(query, context.device, CL_DEVICE_OPENCL_C_VERSION), "OpenCL C 2."))
    return DeviceFence::kOpenCl2;
  if (!absl::StartsWith(read.text(query, context.device, CL_DEVICE_VERSION), "OpenCL 3."))
    return DeviceFence::kNone;
  const auto offered = read.value<cl_bitfield>(query, context.device, kAtomicFenceCapabilities);
  return (offered & kSequentialOrder) != 0 && (offered & kDeviceScope) != 0 ? DeviceFence::kOpenCl3
                                                                            : DeviceFence::kNone;
}

// PoCL offers Intel's extensions too, but makes each operation a barrier of the whole group, which
// sub-groups that go round a loop unequally often would not all reach.
bool has_intel_subgroups_of_32(const Context& context, const std::string& extensions,
                               const std::string& platform) {
  constexpr cl_device_info kSubgroupSizes = 0x4108;  // CL_DEVICE_SUB_GROUP_SIZES_INTEL
  if (!absl::StrContains(extensions, " cl_intel_subgroups ") ||
      !absl::StrContains(extensions, " cl_intel_required_subgroup_size ") ||
      absl::StrContains(platform, "Portable Computing Language"))
    return false;
  const auto sizes = Reader().list<size_t>(context.api.device_info, context.device, kSubgroupSizes);
  return std::ranges::count(sizes, ir::kWarpSize) != 0;
}

const char* language_for(const ir::Kernel& kernel, const Traits& traits) {
  const auto is_dot = [](const ir::ExprNode& node) {
    return node.kind == ir::ExprKind::kPacked && node.packed().op == ir::PackedOp::kDot;
  };
  if (traits.has_dot_product && ir::any_of<ir::ExprNode>(kernel, is_dot)) return "CL3.0";
  const DeviceFence fence = traits.device_fence;
  if (!ir::any_of<ir::Stmt>(kernel, source::is_device_fence)) return "CL1.2";
  return fence == DeviceFence::kOpenCl2   ? "CL2.0"
         : fence == DeviceFence::kOpenCl3 ? "CL3.0"
                                          : "CL1.2";
}

std::string option(const char* flag, const std::string& value) {
  const char* quote = absl::StrContains(value, ' ') ? "\"" : "";
  return absl::StrCat(" ", flag, " ", quote, value, quote);
}

}  // namespace

absl::StatusOr<std::unique_ptr<OpenClTarget>> OpenClTarget::make(const Context& context) {
  const Api& api = context.api;
  Reader read;
  const auto get = [&]<typename T>(T /*type*/, cl_device_info key) {
    return read.value<T>(api.device_info, context.device, key);
  };
  const auto text = [&](cl_device_info key) {
    return read.text(api.device_info, context.device, key);
  };
  const std::string name = text(CL_DEVICE_NAME);
  const std::string version = text(CL_DEVICE_VERSION);
  SAREK_TRY(read.status);
  if (absl::StartsWith(version, "OpenCL 1.0") || absl::StartsWith(version, "OpenCL 1.1"))
    return absl::UnimplementedError(absl::StrCat(name, " has ", version, ", and Sarek needs 1.2"));
  if (get(cl_bool{}, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE ||
      get(cl_bool{}, CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE)
    return absl::UnimplementedError(absl::StrCat(name, " has no compiler, or is big-endian"));

  std::unique_ptr<OpenClTarget> target(new OpenClTarget(context));
  const std::string extensions = absl::StrCat(" ", text(CL_DEVICE_EXTENSIONS), " ");
  const auto has = [&](const char* extension) {
    return absl::StrContains(extensions, absl::StrCat(" ", extension, " "));
  };
  const auto type = get(cl_device_type{}, CL_DEVICE_TYPE);
  const auto single = get(cl_device_fp_config{}, CL_DEVICE_SINGLE_FP_CONFIG);
  auto* const platform = get(cl_platform_id{}, CL_DEVICE_PLATFORM);
  const std::string platform_name = read.text(api.platform_info, platform, CL_PLATFORM_NAME);
  const bool is_nvidia = has("cl_nv_compiler_options");
  target->traits_ = {
      .has_int64 = text(CL_DEVICE_PROFILE) == "FULL_PROFILE" || has("cles_khr_int64"),
      .divides_exactly = (single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .keeps_denormals = (single & CL_FP_DENORM) != 0,
      .has_fma = (single & CL_FP_FMA) != 0,
      .is_processor = (type & CL_DEVICE_TYPE_CPU) != 0,
      .has_libclc = platform_name == "rusticl" || platform_name == "Clover",
      .is_llvmpipe = absl::StartsWith(name, "llvmpipe"),
      .understates_limits = is_nvidia,
      .device_fence = is_nvidia ? DeviceFence::kPtx : find_device_fence(context)};
  constexpr cl_device_info kHalfConfig = 0x1033;  // CL_DEVICE_HALF_FP_CONFIG
  constexpr cl_device_fp_config kExact =
      CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
  // A processor's threads are the lanes of its vectors, which these would break up.
  if (!target->traits_.is_processor) {
    target->traits_.has_exact_halves =
        has("cl_khr_fp16") && (get(cl_device_fp_config{}, kHalfConfig) & kExact) == kExact;
    target->traits_.has_dot_product =
        has("cl_khr_integer_dot_product") && absl::StartsWith(version, "OpenCL 3.");
  }

  constexpr size_t kMaxThreads = 1 << 16;
  std::vector<size_t> sizes =
      read.list<size_t>(api.device_info, context.device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  sizes.resize(3, 1);
  const auto threads = [&](size_t count) {
    return static_cast<uint32_t>(std::min(count, kMaxThreads));
  };
  TargetInfo& info = target->info_;
  info = {.backend = "opencl",
          .description = absl::StrCat(name, ", ", platform_name, " ", text(CL_DRIVER_VERSION)),
          .limits = {.group_threads = threads(get(size_t{}, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
                     .threads = {threads(sizes[0]), threads(sizes[1]), threads(sizes[2])},
                     .groups = {0xffffffff, 0xffffffff, 0xffffffff},
                     .shared_bytes = get(cl_ulong{}, CL_DEVICE_LOCAL_MEM_SIZE),
                     .private_bytes = 64 << 10,
                     // Sarek adds two arguments of its own, and an offset to each pointer.
                     .parameter_bytes = static_cast<uint32_t>(
                         std::min<size_t>(get(size_t{}, CL_DEVICE_MAX_PARAMETER_SIZE), 4096) - 16),
                     .pointer_bytes = 16},
          .is_gpu = (type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU,
          .has_driver = true,
          .contracts_in_driver_mode = true,
          .native_dialect = ir::Dialect::kOpenCl,
          .emulates_warps = true,
          .lacks_lockstep = true,
          .multiprocessors = get(cl_uint{}, CL_DEVICE_MAX_COMPUTE_UNITS),
          .memory_bytes = get(cl_ulong{}, CL_DEVICE_GLOBAL_MEM_SIZE),
          .has_fma = target->traits_.has_fma,
          .divides_exactly = target->traits_.divides_exactly};
  if (is_nvidia || has_intel_subgroups_of_32(context, extensions, platform_name)) {
    info.has_subgroups = true;
    info.description += ", sub-groups of 32";
    target->traits_.subgroups = {ir::kWarpSize,
                                 std::min(info.limits.group_threads, info.limits.threads[0])};
    target->traits_.subgroup_dialect = is_nvidia ? SubgroupDialect::kPtx : SubgroupDialect::kIntel;
  }
  target->traits_.is_pocl = target->traits_.is_processor &&
                            absl::StrContains(info.description, "Portable Computing Language");
  info.has_slow_conditional_barriers = target->traits_.is_pocl;
  info.fingerprint =
      absl::StrCat(info.description, " ", version, " ",
                   read.text(api.platform_info, platform, CL_PLATFORM_VERSION), extensions, single);
  // A driver may move a buffer, unless the host's memory is its own.
  if (!target->traits_.is_processor)
    info.missing_features.push_back({Capability::kAddresses, "fixed addresses for buffers"});
  if (!has("cl_khr_fp64")) info.missing_features.push_back({Capability::kFloat64, "cl_khr_fp64"});
  if (!target->traits_.has_int64)
    info.missing_features.push_back({Capability::kInt64, "cles_khr_int64"});
  if (!has("cl_khr_int64_base_atomics"))
    info.missing_features.push_back({Capability::kInt64Atomics, "cl_khr_int64_base_atomics"});
  SAREK_TRY(read.status);
  return target;
}

absl::Status OpenClTarget::admit(const ir::Kernel& kernel, const ir::Features& features) const {
  return info_.is_gpu ? absl::OkStatus() : refuse_waiting_loop(kernel, features, info_);
}

// Unless it is told of a larger group, a GPU's compiler may take registers as if for this many.
Variant OpenClTarget::variant_for(const ir::Geometry& geometry, LaunchFacts facts) const {
  constexpr uint32_t kUsualGroup = 256;
  // A vector would keep a processor's compiler from making lanes of the threads. llvmpipe always
  // does.
  facts.aligned_views &= !traits_.is_processor || traits_.is_llvmpipe;
  if (info_.is_gpu && ir::product(geometry.threads) > kUsualGroup)
    return {.group_size = geometry.threads, .facts = facts};
  return {.facts = facts};
}

absl::Status OpenClTarget::build(cl_program program, const ir::Kernel& kernel) const {
  // Some drivers print their count of warnings.
  std::string options = "-w";
  if (kernel.native) {
    const ir::Source& given = kernel.native->source;
    options += option("-I", std::filesystem::path(given.path).parent_path());
    for (const std::string& folder : given.include_directories) options += option("-I", folder);
    for (const std::string& define : given.defines) options += option("-D", define);
    for (const std::string& flag : given.flags) absl::StrAppend(&options, " ", flag);
  } else {
    absl::StrAppend(&options, " -cl-std=", language_for(kernel, traits_),
                    traits_.divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    if (info_.has_slow_conditional_barriers && has_conditional_barriers(kernel))
      options += " -cl-opt-disable";
  }
  const Api& api = context_.api;
  absl::Status status =
      api.build_program(program, 1U, &context_.device, options.c_str(), nullptr, nullptr);
  if (status.ok()) return status;
  return compile_error(
      kernel.native != nullptr, status,
      Reader().text(api.build_info, program, context_.device, CL_PROGRAM_BUILD_LOG));
}

absl::StatusOr<Binary> OpenClTarget::compile(const ir::Kernel& kernel,
                                             const CompileOptions& options) const {
  const Api& api = context_.api;
  const std::string text =
      kernel.native ? kernel.native->source.text : emit(std::array{&kernel}, options, traits_);
  const char* start = text.c_str();
  const size_t length = text.size();
  const auto program = create(api.program_from_source, api.release_program, context_.context.get(),
                              1U, &start, &length);
  SAREK_TRY(program.status());
  SAREK_TRY(build(program->get(), kernel));

  // An adopted context may have further devices, and each has a place in these lists.
  Reader read;
  const auto devices =
      read.list<cl_device_id>(api.program_info, program->get(), CL_PROGRAM_DEVICES);
  std::vector<size_t> sizes(devices.size());
  SAREK_TRY(read.status);
  SAREK_TRY(api.program_info(program->get(), CL_PROGRAM_BINARY_SIZES, sizes.size() * sizeof(size_t),
                             sizes.data(), nullptr));
  std::vector<Binary> binaries;
  std::vector<char*> starts;
  binaries.reserve(sizes.size());
  starts.reserve(sizes.size());
  for (const size_t size : sizes) starts.push_back(binaries.emplace_back(size, 0).data());
  SAREK_TRY(api.program_info(program->get(), CL_PROGRAM_BINARIES, starts.size() * sizeof(char*),
                             static_cast<void*>(starts.data()), nullptr));
  const size_t own = std::ranges::find(devices, context_.device) - devices.begin();
  if (own == devices.size() || binaries[own].empty())
    return absl::InternalError("clGetProgramInfo gives no binary");
  return std::move(binaries[own]);
}

}  // namespace sarek::backends::opencl
