#include "runtime/launch/parameter_table.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/passes/warps.h"
#include "runtime/launch/access.h"
#include "runtime/launch/image_state.h"
#include "runtime/launch/kernel_state.h"

namespace sarek::detail {
namespace {

using Kind = Access::ArgumentKind;
using WideExtents = std::array<int64_t, 3>;

// Every launch passes through here, so the wording of errors is kept out of its way.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

[[gnu::cold, gnu::noinline]] std::string shape(const auto& extents) {
  return absl::StrJoin(extents, " x ");
}

absl::Status convert_real(double value, ir::Type type, ir::Bits& bits) {
  // The host's own conversion would follow its rounding mode, unless the value is a float already.
  if (type == ir::kF32 && std::fabs(value) <= std::numeric_limits<float>::max() &&
      static_cast<float>(value) == value) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    return absl::OkStatus();
  }
  if (!type.is_float())
    return invalid("it takes an integer (", ir::name_of(type), "), not the float ", value);
  bits = ir::from_double(type, value);
  if (std::isfinite(value) && !std::isfinite(ir::to_double(type, bits)))
    return invalid(value, " is out of range for ", ir::name_of(type));
  return absl::OkStatus();
}

absl::Status convert_integer(ir::Bits given, ir::Type from, ir::Type type, ir::Bits& bits) {
  const ir::Wide value = ir::to_integer(from, given);
  if (type == ir::kF16) return convert_real(static_cast<double>(value), type, bits);
  bits = type.is_float() ? ir::evaluate_conversion(from, type, given) : given;
  if (type.is_float() || (type.min() <= value && value <= type.max())) return absl::OkStatus();
  return invalid(value < 0 ? absl::StrCat(static_cast<int64_t>(given)) : absl::StrCat(given),
                 " is out of range for ", ir::name_of(type));
}

absl::Status convert_entry(const jit::Kernel& entry, ir::Type type, const jit::Engine& engine,
                           ir::Bits& bits) {
  if (type != ir::kI64 && type != ir::kU64)
    return invalid("only a 64-bit integer takes a kernel, and not ", ir::name_of(type));
  if (entry.engine.get() != &engine) return invalid("that kernel was loaded on another device");
  const absl::StatusOr<uint64_t> value = entry.entry_value();
  bits = value.value_or(0);
  return value.status();
}

// Unless the kernel uses the handle itself, the parts of the image are all that it gets.
absl::Status convert_image(const Image& image, ir::Type type, bool is_used,
                           const jit::Engine& engine, ir::Bits& bits) {
  if (type != ir::kU64) return invalid("it takes a number (", ir::name_of(type), "), not an image");
  bits = is_used ? Access::state(image)->description.address() : 0;
  if (is_used && bits == 0)
    return invalid(
        "the kernel keeps or chooses this image, whose buffer must then have a fixed address");
  return check_owner(image.texels(), engine);
}

[[gnu::cold, gnu::noinline]] absl::Status blame(const ir::Kernel& kernel, size_t id,
                                                const absl::Status& cause) {
  const auto is_inner_field = [](const ir::Parameter& parameter) {
    return parameter.as<ir::Field>() != nullptr && parameter.as<ir::Field>()->offset != 0;
  };
  return invalid(
      "argument ",
      id + 1 - std::ranges::count_if(std::span(kernel.parameters).first(id + 1), is_inner_field),
      " ('", kernel.variables[id].name, "'): ", cause.message());
}

// Of the same size. Integers may hold either kind of 16-bit float, on either side.
bool suits(Element element, ir::Type pointee, ir::SmallFloat declared) {
  if (pointee == ir::kF16) declared = ir::SmallFloat::kHalf;
  if (element.kind == Element::Kind::kHalf) return declared != ir::SmallFloat::kBfloat16;
  if (element.kind == Element::Kind::kBfloat) return declared != ir::SmallFloat::kHalf;
  return (element.kind == Element::Kind::kFloat) == pointee.is_float() || pointee == ir::kF16;
}

std::string describe(Element element) {
  if (element.kind == Element::Kind::kHalf) return "halves";
  if (element.kind == Element::Kind::kBfloat) return "bfloat16";
  return absl::StrCat(8 * element.size, "-bit ",
                      element.kind == Element::Kind::kFloat ? "floats" : "integers");
}

}  // namespace

uint32_t dimensions_of(const Geometry& geometry) {
  const auto& [groups, threads] = std::tie(geometry.groups, geometry.threads);
  const int needed = groups.z != 1 || threads.z != 1 || geometry.offset.z != 0   ? 3
                     : groups.y != 1 || threads.y != 1 || geometry.offset.y != 0 ? 2
                                                                                 : 1;
  return std::clamp(std::max(groups.dimensions, threads.dimensions), needed, 3);
}

absl::Status check_geometry(const Geometry& geometry, const jit::Kernel& kernel,
                            ir::Geometry& checked) {
  const backends::Limits& limits = kernel.engine->info().limits;
  const WideExtents groups = {geometry.groups.x, geometry.groups.y, geometry.groups.z};
  const WideExtents threads = {geometry.threads.x, geometry.threads.y, geometry.threads.z};
  bool has_room = true;
#pragma GCC unroll 3
  for (int axis = 0; axis < 3; ++axis) {
    if ((groups[axis] | threads[axis]) < 0)
      return invalid("an extent is negative in ", shape(groups), " groups of ", shape(threads),
                     " threads");
    if (groups[axis] > limits.groups[axis])
      return invalid(shape(groups), " groups exceed the device's limit of ", shape(limits.groups));
    checked.groups[axis] = static_cast<uint32_t>(groups[axis]);
    checked.threads[axis] =
        static_cast<uint32_t>(std::min<int64_t>(threads[axis], limits.group_threads + 1));
    has_room &= threads[axis] <= limits.threads[axis];
  }
  const uint64_t group_threads =
      uint64_t{checked.threads[0]} * checked.threads[1] * checked.threads[2];
  if (group_threads > limits.group_threads)
    return invalid("a group of ", shape(threads), " threads exceeds the device's limit of ",
                   limits.group_threads);
  if (!has_room)
    return invalid("a group of ", shape(threads), " threads exceeds the device's limit of ",
                   shape(limits.threads));
  if (ir::product(checked.groups) * group_threads > ir::affine::kMaxOffset)
    return invalid("a launch may have at most 2^56 threads");
  if (kernel.ir.required_threads && checked.thread_count() != 0 &&
      checked.threads != *kernel.ir.required_threads)
    return invalid("it requires groups of ", shape(*kernel.ir.required_threads), " threads, not ",
                   shape(threads));
  if (kernel.features.warp && group_threads > ir::kMaxEmulatedThreads)
    return invalid("a kernel with warp operations takes groups of at most ",
                   ir::kMaxEmulatedThreads, " threads");
  const uint64_t room = limits.shared_bytes - kernel.static_shared_bytes;
  if (geometry.shared_bytes > room)
    return invalid(geometry.shared_bytes, " bytes of dynamic shared memory exceed the ", room,
                   " that the device has left");
  checked.dimensions = kernel.ir.native ? dimensions_of(geometry) : 0;
  checked.shared_bytes = static_cast<uint32_t>(geometry.shared_bytes);
  for (const ir::Array& array : kernel.ir.arrays) {
    if (checked.shared_bytes == 0 && array.is_dynamic())
      return invalid("it uses the dynamic shared array '", array.name,
                     "', but the launch gives it no bytes");
  }
  return absl::OkStatus();
}

absl::Status convert_number(const Argument& argument, ir::Type type, ir::Bits& bits) {
  const Kind kind = Access::kind(argument);
  if (kind == Kind::kSigned || kind == Kind::kUnsigned)
    return convert_integer(Access::integer(argument), kind == Kind::kSigned ? ir::kI64 : ir::kU64,
                           type, bits);
  if (kind == Kind::kReal) return convert_real(Access::real(argument), type, bits);
  if (kind != Kind::kBits)
    return invalid("it takes a number (", ir::name_of(type), ")",
                   kind == Kind::kBuffer ? ", not a buffer" : "");
  bits = ir::wrap(type, Access::integer(argument));
  return absl::OkStatus();
}

absl::Status check_owner(const AnyBuffer& buffer, const jit::Engine& engine) {
  const std::shared_ptr<BufferOwner>& owner = Access::owner(buffer);
  if (!owner) return invalid("the buffer was never allocated, or was moved from");
  if (&owner->allocation->engine() != &engine)
    return invalid("the buffer belongs to another device");
  return absl::OkStatus();
}

ParameterTable::ParameterTable(const jit::Kernel& kernel) : kernel_(kernel) {
  for (size_t id = 0; id < kernel.ir.parameters.size(); ++id) {
    const std::optional<ir::Type> pointee = kernel.ir.parameters[id].pointee;
    rows_.push_back({kernel.ir.variables[id].type, pointee, pointee ? pointee->size() : 1,
                     pointee ? kernel.ir.parameters[id].element_name(*pointee) : "",
                     kernel.ir.parameters[id].small_float});
  }
}

// Signedness is ignored, and a pointer to bytes takes anything, as in C.
absl::Status ParameterTable::bind_buffer(const Row& row, const Argument& argument,
                                         jit::View& view) const {
  if (Access::kind(argument) != Kind::kBuffer)
    return invalid("it takes a buffer, not a ", Access::kind(argument) == Kind::kEntry ? "kernel"
                                                : Access::kind(argument) == Kind::kImage
                                                    ? "whole image"
                                                    : "number");
  const AnyBuffer* buffer = Access::buffer(argument);
  if (buffer == nullptr) return absl::OkStatus();
  if (absl::Status status = check_owner(*buffer, *kernel_.engine); !status.ok()) return status;
  view.storage = Access::owner(*buffer)->allocation;
  view.bytes = Access::bytes(*buffer);
  if (row.alignment == 1) return absl::OkStatus();
  if ((view.bytes.begin & (row.alignment - 1)) != 0)
    return invalid("the view starts at byte ", view.bytes.begin, ", which is not aligned for ",
                   row.pointee_name);
  const Element element = Access::element(*buffer);
  if (element.kind == Element::Kind::kOther || (std::cmp_equal(element.size, row.alignment) &&
                                                suits(element, *row.pointee, row.small_float)))
    return absl::OkStatus();
  return invalid("it points to ", row.pointee_name, ", but the buffer holds ", describe(element),
                 "; Buffer::as() reinterprets one");
}

absl::Status ParameterTable::bind(const Geometry& geometry, std::span<const Argument> arguments,
                                  jit::Launch& launch) const {
  if (absl::Status status = check_geometry(geometry, kernel_, launch.geometry); !status.ok())
    return status;
  for (size_t id = 0; id < rows_.size(); ++id) {
    const Row& row = rows_[id];
    const Argument& argument = arguments[id];
    jit::View& view = launch.views.emplace_back();
    ir::Bits& scalar = launch.scalars.emplace_back();
    const absl::Status status =
        row.type.is_pointer() ? bind_buffer(row, argument, view)
        : Access::kind(argument) == Kind::kImage
            ? convert_image(*Access::image(argument), row.type, kernel_.uses[id].mentioned,
                            *kernel_.engine, scalar)
        : Access::kind(argument) == Kind::kEntry
            ? convert_entry(*Access::state(*Access::entry(argument))->kernel, row.type,
                            *kernel_.engine, scalar)
            : convert_number(argument, row.type, scalar);
    if (!status.ok()) return blame(kernel_.ir, id, status);
  }
  return absl::OkStatus();
}

}  // namespace sarek::detail
