// Turns the arguments of a source's kernel into those of its IR, and settles the geometry.
#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"
#include "ir/passes/passes.h"
#include "runtime/api/state.h"

namespace sarek::detail {
namespace {

// Enough to fill any device's SIMD lanes, and within every device's limit of registers.
constexpr int64_t kUsualGroupSize = 256;

bool starts_argument(const ir::Parameter& parameter) {
  return !parameter.is_supplied() &&
         (parameter.as<ir::Field>() == nullptr || parameter.as<ir::Field>()->offset == 0);
}

void check_count(const ir::Kernel& kernel, size_t given) {
  if (std::cmp_equal(std::ranges::count_if(kernel.parameters, starts_argument), given)) return;
  std::vector<std::string> names;
  for (ir::VarId id = 0; id < kernel.parameters.size(); ++id) {
    const std::string& name = kernel.variables[id].name;
    if (starts_argument(kernel.parameters[id]))
      names.push_back(kernel.parameters[id].as<ir::Field>() != nullptr
                          ? name.substr(0, name.rfind('+'))
                          : name);
  }
  refuse_launch(kernel, absl::StrCat("it takes ", names.size(), " arguments (",
                                     absl::StrJoin(names, ", "), "), but got ", given));
}

// Each axis gets the largest divisor that there is still room for, x first.
void choose_group_size(const jit::Kernel& kernel, Geometry& geometry) {
  const backends::Limits& limits = kernel.engine->info().limits;
  const std::array groups = {&geometry.groups.x, &geometry.groups.y, &geometry.groups.z};
  const std::array threads = {&geometry.threads.x, &geometry.threads.y, &geometry.threads.z};
  int64_t room = std::min<int64_t>(kUsualGroupSize, limits.group_threads);
  for (const int axis : {0, 1, 2}) {
    int64_t size = 0;
    if (__builtin_mul_overflow(*groups[axis], *threads[axis], &size) || *groups[axis] <= 0 ||
        *threads[axis] <= 0)
      return;
    int64_t chosen = std::min<int64_t>(room, limits.threads[axis]);
    if (const auto& required = kernel.ir.required_threads) {
      chosen = std::max(1U, (*required)[axis]);
      if (size % chosen != 0)
        refuse_launch(kernel.ir,
                      absl::StrCat("it requires groups of ", absl::StrJoin(*required, " x "),
                                   " threads, which do not divide its range"));
    }
    while (size % chosen != 0) --chosen;
    room = std::max<int64_t>(1, room / chosen);
    *groups[axis] = size / chosen;
    *threads[axis] = chosen;
  }
}

void add_flat(const Argument& argument, std::vector<Argument>& flat) {
  const Fields* fields = Access::fields(argument);
  if (fields == nullptr) return flat.push_back(argument);
  for (const Argument& part : fields->values) add_flat(part, flat);
}

// The struct's parameters start at `flat.size()`.
absl::Status add_struct(const ir::Kernel& kernel, const Argument& argument,
                        std::vector<Argument>& flat) {
  const size_t first = flat.size();
  size_t end = first + 1;
  while (end < kernel.parameters.size() && kernel.parameters[end].as<ir::Field>() != nullptr &&
         !starts_argument(kernel.parameters[end]))
    ++end;
  const uint32_t bytes = kernel.parameters[first].as<ir::Field>()->whole_bytes;
  const std::optional<std::span<const std::byte>> object = Access::object(argument);
  if (!object) {
    add_flat(argument, flat);
    if (flat.size() == first && bytes == 1) flat.emplace_back(0);  // An empty struct.
    if (flat.size() == end) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("it is a struct or vector of ", end - first,
                                                   " numbers and pointers, but got ",
                                                   flat.size() - first));
  }
  if (object->size() != bytes)
    return absl::InvalidArgumentError(
        absl::StrCat("it has ", bytes, " bytes, but the object has ", object->size()));
  for (size_t id = first; id < end; ++id) {
    const ir::Type type = kernel.variables[id].type;
    ir::Bits bits = 0;
    std::memcpy(&bits, &(*object)[kernel.parameters[id].as<ir::Field>()->offset], type.size());
    if (type.is_pointer() && bits != 0)
      return absl::InvalidArgumentError(
          "it holds a pointer, so pass it as Fields, with a buffer there");
    flat.push_back(type.is_pointer() ? Argument(nullptr) : Access::from_bits(bits));
  }
  return absl::OkStatus();
}

absl::Status add_local(ir::SharedOffset role, const Argument& argument, Geometry& geometry,
                       std::vector<Argument>& flat) {
  const std::optional<size_t> bytes = Access::local_bytes(argument);
  if (!bytes || *bytes == 0 || *bytes > UINT32_MAX || geometry.shared_bytes > UINT32_MAX)
    return absl::InvalidArgumentError(
        "it is a __local pointer, which takes Local{bytes} with a size that the device has");
  const size_t start =
      (geometry.shared_bytes + role.alignment - 1) / role.alignment * role.alignment;
  flat.emplace_back(start / ir::SharedOffset::kUnit);
  geometry.shared_bytes = start + *bytes;
  return absl::OkStatus();
}

}  // namespace

uint32_t dimensions_of(const Geometry& geometry) {
  const auto& [groups, threads] = std::tie(geometry.groups, geometry.threads);
  const int needed = groups.z != 1 || threads.z != 1 || geometry.offset.z != 0   ? 3
                     : groups.y != 1 || threads.y != 1 || geometry.offset.y != 0 ? 2
                                                                                 : 1;
  return std::clamp(std::max(groups.dimensions, threads.dimensions), needed, 3);
}

KernelState::KernelState(std::shared_ptr<const jit::Kernel> loaded, policy::Policy& governing)
    : kernel(std::move(loaded)),
      policy(&governing),
      takes_plain_arguments(std::ranges::all_of(kernel->ir.parameters, &ir::Parameter::is_plain)) {}

const KernelState* KernelState::with_offset() const {
  std::call_once(twin_made_, [&] {
    std::optional<ir::Kernel> shifted = ir::with_global_offset(kernel->ir);
    if (!shifted) return;
    twin_ = std::make_unique<KernelState>(
        std::make_shared<jit::Kernel>(kernel->engine, *std::move(shifted)), *policy);
    twin_->supplied = supplied;
    twin_->logs = logs;
  });
  return twin_.get();
}

Call::Call(const Kernel& handle, const Geometry& asked, std::span<const Argument> given)
    : kernel(Access::state(handle).get()), geometry(asked), arguments(given) {
  const std::array offset = {asked.offset.x, asked.offset.y, asked.offset.z};
  if (asked.leaves_group_size) choose_group_size(*kernel->kernel, geometry);
  if ((offset[0] | offset[1] | offset[2]) != 0) {
    if (std::ranges::min(offset) < 0)
      refuse_launch(kernel->kernel->ir, "a global offset is negative");
    if (kernel->kernel->ir.native)
      refuse_launch(kernel->kernel->ir, "native code takes no global offset");
    if (const KernelState* shifted = kernel->with_offset()) kernel = shifted;
  }
  const ir::Kernel& source = kernel->kernel->ir;
  if (kernel->takes_plain_arguments && given.size() == source.parameters.size()) return;
  check_count(source, given.size());
  expanded.reserve(source.parameters.size());
  for (const Argument& argument : given) {
    const size_t id = expanded.size();
    const ir::Parameter& parameter = source.parameters[id];
    if (parameter.is_plain()) {
      expanded.push_back(argument);
      continue;
    }
    const absl::Status status =
        parameter.as<ir::Field>() != nullptr
            ? add_struct(source, argument, expanded)
            : add_local(*parameter.as<ir::SharedOffset>(), argument, geometry, expanded);
    if (!status.ok())
      refuse_launch(source, absl::StrCat("argument ", &argument - given.data() + 1, " ('",
                                         source.variables[id].name, "'): ", status.message()));
  }
  for (auto buffer = kernel->supplied.begin(); expanded.size() < source.parameters.size();) {
    const ir::Parameter& parameter = source.parameters[expanded.size()];
    if (const auto* along = parameter.as<ir::GlobalOffset>()) {
      expanded.emplace_back(offset[along->axis]);
    } else if (parameter.as<ir::Dimensions>() != nullptr) {
      expanded.emplace_back(dimensions_of(asked));
    } else {
      expanded.emplace_back(*buffer++);
    }
  }
  arguments = expanded;
}

}  // namespace sarek::detail
