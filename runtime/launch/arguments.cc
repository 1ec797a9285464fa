// Checks a launch in the call that makes it.
#include <cmath>

#include "absl/strings/str_join.h"
#include "ir/passes/warps.h"
#include "runtime/api/state.h"

namespace sarek::detail {
namespace {

template <typename... Pieces>
absl::Status invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Signedness is ignored, and a pointer to bytes takes anything, as in C.
absl::Status check_elements(Element element, const jit::View& view, ir::Type pointee) {
  if ((view.bytes.begin & (pointee.size() - 1)) != 0) {
    return invalid("the view starts at byte ", view.bytes.begin, ", which is not aligned for ",
                   ir::name_of(pointee));
  }
  const bool is_float = element.kind == Element::Kind::kFloat;
  // C++20 has no half, so halves are held in 16-bit integers.
  const bool matches = std::cmp_equal(element.size, pointee.size()) &&
                       (is_float == pointee.is_float() || pointee == ir::kF16);
  if (matches || element.kind == Element::Kind::kOther || pointee.size() == 1)
    return absl::OkStatus();
  return invalid("it points to ", ir::name_of(pointee), ", but the buffer holds ", 8 * element.size,
                 "-bit ", is_float ? "floats" : "integers", "; Buffer::as() reinterprets one");
}

absl::StatusOr<ir::Bits> real_argument(double value, ir::Type type) {
  if (!type.is_float())
    return invalid("it takes an integer (", ir::name_of(type), "), not the float ", value);
  const ir::Bits bits = ir::from_double(type, value);
  if (std::isfinite(value) && !std::isfinite(ir::to_double(type, bits))) {
    return invalid(value, " is out of range for ", ir::name_of(type));
  }
  return bits;
}

absl::StatusOr<ir::Bits> integer_argument(ir::Bits bits, ir::Type from, ir::Type type) {
  const ir::Wide value = ir::to_integer(from, bits);
  if (type == ir::kF16) return real_argument(static_cast<double>(value), type);
  if (!type.is_float() && type.min() <= value && value <= type.max()) return bits;
  if (type.is_float()) return ir::evaluate_conversion(from, type, bits);
  return invalid(value < 0 ? absl::StrCat(static_cast<int64_t>(bits)) : absl::StrCat(bits),
                 " is out of range for ", ir::name_of(type));
}

absl::StatusOr<ir::Bits> entry_argument(const jit::Kernel& entry, ir::Type type,
                                        const jit::Engine& engine) {
  if (type != ir::kI64 && type != ir::kU64)
    return invalid("only a 64-bit integer takes a kernel, and not ", ir::name_of(type));
  if (entry.engine.get() != &engine) return invalid("that kernel was loaded on another device");
  return entry.entry_value();
}

}  // namespace

absl::StatusOr<ir::Geometry> check_geometry(const Geometry& geometry, const jit::Kernel& kernel) {
  const backends::Limits& limits = kernel.engine->info().limits;
  const std::array groups = {geometry.groups.x, geometry.groups.y, geometry.groups.z};
  const std::array threads = {geometry.threads.x, geometry.threads.y, geometry.threads.z};
  const auto shape = [](const auto& extents) { return absl::StrJoin(extents, " x "); };
  ir::Geometry result;
  for (int axis = 0; axis < 3; ++axis) {
    if (groups[axis] < 0 || threads[axis] < 0) {
      return invalid("an extent is negative in ", shape(groups), " groups of ", shape(threads),
                     " threads");
    }
    if (groups[axis] > limits.groups[axis]) {
      return invalid(shape(groups), " groups exceed the device's limit of ", shape(limits.groups));
    }
    result.groups[axis] = static_cast<uint32_t>(groups[axis]);
    result.threads[axis] =
        static_cast<uint32_t>(std::min<int64_t>(threads[axis], limits.group_threads + 1));
  }
  const uint64_t group_threads =
      uint64_t{result.threads[0]} * result.threads[1] * result.threads[2];
  if (std::cmp_greater(group_threads, limits.group_threads)) {
    return invalid("a group of ", shape(threads), " threads exceeds the device's limit of ",
                   limits.group_threads);
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (result.threads[axis] > limits.threads[axis]) {
      return invalid("a group of ", shape(threads), " threads exceeds the device's limit of ",
                     shape(limits.threads));
    }
  }
  if (ir::product(result.groups) * group_threads > ir::affine::kMaxOffset)
    return invalid("a launch may have at most 2^56 threads");
  if (kernel.ir.required_threads && result.thread_count() != 0 &&
      result.threads != *kernel.ir.required_threads)
    return invalid("it requires groups of ", shape(*kernel.ir.required_threads), " threads, not ",
                   shape(threads));
  if (kernel.features.warp && group_threads > ir::kMaxEmulatedThreads)
    return invalid("a kernel with warp operations takes groups of at most ",
                   ir::kMaxEmulatedThreads, " threads");
  const uint64_t room = limits.shared_bytes - kernel.static_shared_bytes;
  if (geometry.shared_bytes > room) {
    return invalid(geometry.shared_bytes, " bytes of dynamic shared memory exceed the ", room,
                   " that the device has left");
  }
  if (kernel.ir.native) result.dimensions = dimensions_of(geometry);
  result.shared_bytes = static_cast<uint32_t>(geometry.shared_bytes);
  for (const ir::Array& array : kernel.ir.arrays) {
    if (result.shared_bytes == 0 && array.is_dynamic()) {
      return invalid("it uses the dynamic shared array '", array.name,
                     "', but the launch gives it no bytes");
    }
  }
  return result;
}

absl::StatusOr<ir::Bits> Access::number(const Argument& argument, ir::Type type) {
  switch (argument.kind_) {
    case Argument::Kind::kSigned: return integer_argument(argument.integer_, ir::kI64, type);
    case Argument::Kind::kUnsigned: return integer_argument(argument.integer_, ir::kU64, type);
    case Argument::Kind::kReal: return real_argument(argument.real_, type);
    case Argument::Kind::kBits: return ir::wrap(type, argument.integer_);
    case Argument::Kind::kLocal:
    case Argument::Kind::kObject:
    case Argument::Kind::kFields:
    case Argument::Kind::kBuffer:
    case Argument::Kind::kEntry: break;
  }
  return invalid("it takes a number (", ir::name_of(type), ")");
}

absl::Status Access::bind(const Argument& argument, jit::Launch& launch) {
  const ir::Kernel& kernel = launch.kernel->ir;
  const size_t id = launch.views.size();
  const ir::Type type = kernel.variables[id].type;
  jit::View& view = launch.views.emplace_back();
  ir::Bits& scalar = launch.scalars.emplace_back();

  if (argument.kind_ == Argument::Kind::kBuffer) {
    if (!type.is_pointer())
      return invalid("it takes a number (", ir::name_of(type), "), not a buffer");
    if (argument.buffer_ == nullptr) return absl::OkStatus();
    const AnyBuffer& buffer = *argument.buffer_;
    absl::StatusOr<jit::View> own = Access::view(buffer, *launch.kernel->engine);
    if (!own.ok()) return own.status();
    view = *std::move(own);
    const std::optional<ir::Type> pointee = kernel.parameters[id].pointee;
    return pointee ? check_elements(element(buffer), view, *pointee) : absl::OkStatus();
  }
  if (type.is_pointer())
    return invalid("it takes a buffer, not a ", argument.entry_ != nullptr ? "kernel" : "number");
  const absl::StatusOr<ir::Bits> bits =
      argument.kind_ == Argument::Kind::kEntry
          ? entry_argument(*state(*argument.entry_)->kernel, type, *launch.kernel->engine)
          : number(argument, type);
  scalar = bits.value_or(0);
  return bits.status();
}

void refuse_launch(const ir::Kernel& kernel, absl::string_view cause) {
  fail(ErrorCode::kInvalidArgument, "cannot launch '", kernel.name, "': ", cause);
}

jit::Launch check_launch(const DeviceState& device, const Call& call) {
  const std::shared_ptr<const jit::Kernel>& launched = call.kernel->kernel;
  const ir::Kernel& source = launched->ir;
  const std::span<const Argument> arguments = call.arguments;
  const auto refuse = [&](const auto&... pieces) {
    refuse_launch(source, absl::StrCat(pieces...));
  };
  if (launched->engine != device.engine) refuse("it was loaded on another device than the queue's");
  if (!launched->capabilities.ok()) {
    fail(ErrorCode::kUnsupported, "cannot launch '", source.name,
         "': ", launched->capabilities.message());
  }
  const absl::StatusOr<ir::Geometry> checked = check_geometry(call.geometry, *launched);
  if (!checked.ok()) refuse(checked.status().message());
  jit::Launch launch{launched, *checked};
  for (size_t id = 0; id < arguments.size(); ++id) {
    if (const absl::Status status = Access::bind(arguments[id], launch); !status.ok()) {
      const auto is_inner_field = [](const ir::Parameter& parameter) {
        return parameter.as<ir::Field>() != nullptr && parameter.as<ir::Field>()->offset != 0;
      };
      refuse("argument ",
             id + 1 -
                 std::ranges::count_if(std::span(source.parameters).first(id + 1), is_inner_field),
             " ('", source.variables[id].name, "'): ", status.message());
    }
  }
  return launch;
}

}  // namespace sarek::detail
