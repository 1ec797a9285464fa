#include "runtime/launch/binder.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ir/passes/passes.h"
#include "runtime/launch/access.h"

namespace sarek::detail {
namespace {

using ArgumentKind = Access::ArgumentKind;

// Enough to fill any device's SIMD lanes, and within every device's limit of registers.
constexpr int64_t kUsualGroupSize = 256;

template <typename... Pieces>
absl::Status refusal(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Each axis gets the largest divisor that there is still room for, x first.
absl::Status choose_group_size(const jit::Kernel& kernel, Geometry& geometry) {
  const backends::Limits& limits = kernel.engine->info().limits;
  const std::array groups = {&geometry.groups.x, &geometry.groups.y, &geometry.groups.z};
  const std::array threads = {&geometry.threads.x, &geometry.threads.y, &geometry.threads.z};
  int64_t room = std::min<int64_t>(kUsualGroupSize, limits.group_threads);
  for (const int axis : {0, 1, 2}) {
    int64_t size = 0;
    if (__builtin_mul_overflow(*groups[axis], *threads[axis], &size) || *groups[axis] <= 0 ||
        *threads[axis] <= 0)
      break;
    int64_t chosen = std::min<int64_t>(room, limits.threads[axis]);
    if (const auto& required = kernel.ir.required_threads) {
      chosen = std::max(1U, (*required)[axis]);
      if (size % chosen != 0)
        return refusal("it requires groups of ", absl::StrJoin(*required, " x "),
                       " threads, which do not divide its range");
    }
    while (size % chosen != 0) --chosen;
    room = std::max<int64_t>(1, room / chosen);
    *groups[axis] = size / chosen;
    *threads[axis] = chosen;
  }
  return absl::OkStatus();
}

absl::Status check_raw(const Argument& argument, const KernelParameter& parameter) {
  if (Access::kind(argument) != ArgumentKind::kRaw) return absl::OkStatus();
  const std::span<const std::byte> bytes = Access::bytes(argument);
  if (bytes.size() != parameter.size)
    return refusal("it has ", parameter.size, " bytes, but got ", bytes.size());
  return bytes.data() == nullptr ? refusal("Raw takes the place of the value, which is null here")
                                 : absl::OkStatus();
}

void add_flat(const Argument& argument, Expanded& flat) {
  const Fields* fields = Access::fields(argument);
  if (fields == nullptr) return flat.push_back(argument);
  for (const Argument& part : fields->values) add_flat(part, flat);
}

// A null texture may be passed, if it is not read.
uint32_t field_of(const ImageState* image, ir::ImageField field) {
  static constexpr uint32_t kOneWord = 1 << ir::texel_format::kChannelsShift | 4;
  static constexpr ir::ImageFields kNone = {0, 1, 1, 1, 1, 1, kOneWord, 0, 0, 0, 0, 0};
  return (image != nullptr ? image->fields : kNone)[static_cast<size_t>(field)];
}

absl::Status add_local(ir::SharedOffset role, const Argument& argument, Geometry& geometry,
                       Expanded& flat) {
  size_t bytes = Access::kind(argument) == ArgumentKind::kLocal ? Access::integer(argument) : 0;
  if (Access::kind(argument) == ArgumentKind::kRaw)
    std::memcpy(&bytes, Access::bytes(argument).data(), sizeof(bytes));
  if (bytes == 0 || bytes > UINT32_MAX || geometry.shared_bytes > UINT32_MAX)
    return refusal(
        "it is a __local pointer, which takes Local{bytes} with a size that the device has");
  const size_t start =
      (geometry.shared_bytes + role.alignment - 1) / role.alignment * role.alignment;
  flat.emplace_back(start / ir::SharedOffset::kUnit);
  geometry.shared_bytes = start + bytes;
  return absl::OkStatus();
}

}  // namespace

// For the next parameter. A pointer that the kernel never uses may be anything.
absl::Status ArgumentBinder::add_raw(const std::byte* bytes) {
  const ir::VarId id = expanded_.size();
  const ir::Type type = kernel_->kernel->ir.variables[id].type;
  ir::Bits bits = 0;
  // A copy of unknown length would be a call, and the load after it would stall.
  if (uint32_t word = 0; type.size() == sizeof word) {
    std::memcpy(&word, bytes, sizeof word);
    bits = word;
  } else if (type.size() == sizeof bits) {
    std::memcpy(&bits, bytes, sizeof bits);
  } else {
    std::memcpy(&bits, bytes, type.size());
  }
  if (!type.is_pointer()) {
    expanded_.push_back(Access::from_bits(type.is_bool() ? bits != 0 : bits));
  } else if (bits == 0 || !kernel_->kernel->uses[id].mentioned) {
    expanded_.emplace_back(nullptr);
  } else {
    std::shared_ptr<BufferOwner> owner = addresses_.find(bits);
    if (!owner)
      return refusal(absl::StrFormat("the address %#x is in no buffer of this device", bits));
    const uint64_t offset = bits - owner->address;
    Buffer<std::byte>& found = found_.emplace_back(Access::make_bytes(std::move(owner)));
    if (offset != 0) {
      inner_pointers_.push_back(id);
      found = found.view(offset);
    }
    expanded_.emplace_back(found);
  }
  return absl::OkStatus();
}

absl::Status ArgumentBinder::add_struct(const Argument& argument) {
  const ir::Kernel& source = kernel_->kernel->ir;
  const auto field = [&](size_t id) {
    return id < source.parameters.size() ? source.parameters[id].as<ir::Field>() : nullptr;
  };
  const size_t first = expanded_.size();
  size_t end = first + 1;
  while (field(end) != nullptr && field(end)->offset != 0) ++end;
  const uint32_t size = field(first)->whole_bytes;
  const ArgumentKind kind = Access::kind(argument);
  if (kind != ArgumentKind::kObject && kind != ArgumentKind::kRaw) {
    add_flat(argument, expanded_);
    if (expanded_.size() == first && size == 1) expanded_.emplace_back(0);  // An empty struct.
    if (expanded_.size() == end) return absl::OkStatus();
    return refusal("it is a struct or vector of ", end - first, " numbers and pointers, but got ",
                   expanded_.size() - first);
  }
  const std::span<const std::byte> object = Access::bytes(argument);
  if (object.size() != size)
    return refusal("it has ", size, " bytes, but the object has ", object.size());
  for (size_t id = first; id < end; ++id) {
    const auto own = object.subspan(field(id)->offset, source.variables[id].type.size());
    if (kind == ArgumentKind::kObject && source.variables[id].type.is_pointer() &&
        std::ranges::count(own, std::byte{0}) != std::ssize(own))
      return refusal("it holds a pointer, so pass it as Fields, with a buffer there");
    if (absl::Status status = add_raw(own.data()); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status ArgumentBinder::add_argument(const Argument& argument, Geometry& geometry) {
  const ir::Parameter& parameter = kernel_->kernel->ir.parameters[expanded_.size()];
  if (parameter.as<ir::Field>() != nullptr) return add_struct(argument);
  if (const auto* local = parameter.as<ir::SharedOffset>())
    return add_local(*local, argument, geometry, expanded_);
  if (Access::kind(argument) == ArgumentKind::kRaw) return add_raw(Access::bytes(argument).data());
  expanded_.push_back(argument);
  return absl::OkStatus();
}

void ArgumentBinder::add_supplied(const Geometry& asked) {
  const std::vector<ir::Parameter>& parameters = kernel_->kernel->ir.parameters;
  for (auto variable = kernel_->variables.begin(); expanded_.size() < parameters.size();) {
    const ir::Parameter& parameter = parameters[expanded_.size()];
    if (const auto* along = parameter.as<ir::GlobalOffset>()) {
      expanded_.emplace_back(
          std::array{asked.offset.x, asked.offset.y, asked.offset.z}[along->axis]);
    } else if (parameter.as<ir::Dimensions>() != nullptr) {
      expanded_.emplace_back(dimensions_of(asked));
    } else if (const auto* part = parameter.as<ir::ImagePart>()) {
      const ImageState* image = images_[part->handle].get();
      expanded_.push_back(part->field != ir::ImageField::kTexels
                              ? Argument(field_of(image, part->field))
                          : image != nullptr ? Argument(image->texels)
                                             : Argument(nullptr));
    } else if (parameter.as<ir::TextureReference>() != nullptr) {
      const ImageState* image = images_[expanded_.size()].get();
      expanded_.emplace_back(image != nullptr ? image->description.address() : 0);
    } else {
      expanded_.push_back(parameter.as<ir::Messages>() != nullptr ? Argument(nullptr)
                                                                  : Argument(*variable++));
    }
  }
}

// For an argument that stands for one. Fails with kNotFound if it is no handle of Sarek's.
absl::Status ArgumentBinder::find_image(ir::VarId id) {
  const Argument& argument = expanded_[id];
  const bool is_opencls = kernel_->kernel->ir.parameters[id].as<ir::ImageArgument>() != nullptr;
  if (const Image* image = Access::image(argument)) {
    images_[id] = Access::state(*image);
    return absl::OkStatus();
  }
  ir::Bits handle = 0;
  if (!convert_number(argument, ir::kU64, handle).ok() || (is_opencls && handle == 0))
    return refusal("it takes an image");
  if (handle == 0) return absl::OkStatus();
  if (const std::shared_ptr<BufferOwner> owner = addresses_.find(handle);
      owner && owner->address == handle)
    images_[id] = owner->image.lock();
  return images_[id] ? absl::OkStatus()
                     : absl::NotFoundError(
                           absl::StrFormat("%#x is the handle of no image of this device", handle));
}

// Goes on with the form of the kernel for their formats and the samplers.
absl::Status ArgumentBinder::find_images() {
  const ir::Kernel& source = kernel_->kernel->ir;
  images_.resize(source.parameters.size());
  absl::InlinedVector<uint32_t, 8> values;
  auto slot = kernel_->textures.begin();
  for (ir::VarId id = 0; id < source.parameters.size(); ++id) {
    const ir::Parameter& parameter = source.parameters[id];
    const auto* part = parameter.as<ir::ImagePart>();
    const ir::VarId given = part != nullptr ? part->handle : id;
    absl::Status status;
    ir::Bits sampler = 0;
    if (parameter.as<ir::TextureReference>() != nullptr) {
      images_[id] = (*slot++)->get();
    } else if (parameter.as<ir::SamplerArgument>() != nullptr) {
      status = convert_number(expanded_[id], ir::kU32, sampler);
    } else if ((part != nullptr || parameter.as<ir::ImageArgument>() != nullptr) &&
               given < expanded_.size() && !images_[given]) {
      status = find_image(given);
    }
    if (!status.ok())
      return {status.code(),
              absl::StrCat("argument '", source.variables[given].name, "': ", status.message())};
    if (ir::selects_code(parameter))
      values.push_back(part != nullptr ? field_of(images_[given].get(), part->field)
                                       : static_cast<uint32_t>(sampler));
  }
  kernel_ = &kernel_->with_fixed_formats(values);
  return absl::OkStatus();
}

absl::Status ArgumentBinder::expand(const Geometry& asked, Geometry& geometry) {
  const std::vector<KernelParameter>& declared = kernel_->parameters;
  if (declared.size() != arguments_.size()) {
    const auto add_name = [](std::string* out, const KernelParameter& one) { *out += one.name; };
    return refusal("it takes ", declared.size(), " arguments (",
                   absl::StrJoin(declared, ", ", add_name), "), but got ", arguments_.size());
  }
  if (asked.leaves_group_size) {
    if (absl::Status status = choose_group_size(*kernel_->kernel, geometry); !status.ok())
      return status;
  }
  found_.reserve(kernel_->kernel->ir.parameters.size());
  for (size_t i = 0; i < declared.size(); ++i) {
    const Argument& argument = arguments_[i];
    absl::Status status = check_raw(argument, declared[i]);
    if (status.ok()) status = add_argument(argument, geometry);
    if (!status.ok())
      return refusal("argument ", i + 1, " ('", declared[i].name, "'): ", status.message());
  }
  if (kernel_->has_images) {
    if (absl::Status status = find_images(); !status.ok()) return status;
  }
  const std::array offset = {asked.offset.x, asked.offset.y, asked.offset.z};
  if ((offset[0] | offset[1] | offset[2]) != 0) {
    if (std::ranges::min(offset) < 0) return refusal("a global offset is negative");
    if (kernel_->kernel->ir.native) return refusal("native code takes no global offset");
    kernel_ = &kernel_->with_global_offset();
  }
  add_supplied(asked);
  arguments_ = expanded_;
  return absl::OkStatus();
}

// Native code gets the address itself, and is taken to touch all that has one.
bool ArgumentBinder::reaches_backwards(const jit::Launch& launch) const {
  if (launch.kernel->ir.native) return false;
  if (is_recorded_ || launch.geometry.thread_count() == 0) return is_recorded_;
  absl::InlinedVector<jit::ByteRange, 8> ranges(launch.views.size());
  launch.kernel->ranges.find(launch, ranges);
  return std::ranges::any_of(inner_pointers_,
                             [&](ir::VarId id) { return ranges[id].may_go_backwards; });
}

// A view starts at its pointer, so the kernel gets whole buffers, and its pointers as offsets.
void ArgumentBinder::start_at_allocations() {
  const ir::Kernel& source = kernel_->kernel->ir;
  for (ir::VarId id = 0; id < source.parameters.size(); ++id) {
    if (!source.variables[id].type.is_pointer() || source.parameters[id].is_supplied()) continue;
    int64_t offset = 0;
    if (std::ranges::count(inner_pointers_, id) != 0) {
      Buffer<std::byte>& inner =
          found_[static_cast<const Buffer<std::byte>*>(Access::buffer(expanded_[id])) -
                 found_.data()];
      offset = Access::bytes(inner).begin - Access::owner(inner)->bytes.begin;
      inner = Access::make_bytes(Access::owner(inner));
    }
    expanded_.emplace_back(offset);
  }
  arguments_ = expanded_;
  kernel_ = &kernel_->with_pointer_offsets();
}

absl::Status ArgumentBinder::bind(const KernelState& given, const Geometry& asked,
                                  std::span<const Argument> arguments, jit::Launch& launch) {
  kernel_ = &given;
  arguments_ = arguments;
  if (given.kernel->engine.get() != &engine_)
    return refusal("it was loaded on another device than the queue's");
  const auto bind_to = [&](const Geometry& geometry) {
    launch.kernel = kernel_->kernel;
    if (!launch.kernel->capabilities.ok())
      return absl::UnimplementedError(launch.kernel->capabilities.message());
    if (launch.kernel->features.unknown_pointer && addresses_.has_stand_ins())
      return absl::UnimplementedError(
          "it follows a pointer from memory, and this driver tells no addresses, so those of its "
          "buffers with a fixed address would lead nowhere");
    return kernel_->table.bind(geometry, arguments_, launch);
  };
  const bool needs_no_expansion =
      given.takes_plain_arguments && arguments.size() == given.parameters.size() &&
      !asked.leaves_group_size && (asked.offset.x | asked.offset.y | asked.offset.z) == 0 &&
      std::ranges::count(arguments, ArgumentKind::kRaw, &Access::kind) == 0;
  if (needs_no_expansion) return bind_to(asked);

  Geometry geometry = asked;
  absl::Status status = expand(asked, geometry);
  if (absl::IsNotFound(status)) {
    const KernelState* native = given.find_native_form ? given.find_native_form() : nullptr;
    if (native == nullptr) return refusal(status.message());
    expanded_.clear();
    found_.clear();
    inner_pointers_.clear();
    return bind(*native, asked, arguments, launch);
  }
  if (status.ok()) status = bind_to(geometry);
  if (!status.ok() || inner_pointers_.empty() || !reaches_backwards(launch)) return status;
  start_at_allocations();
  launch = {};
  return bind_to(geometry);
}

}  // namespace sarek::detail
