#include "sarek/device.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "runtime/state.h"

namespace sarek {
namespace detail {

DeviceState::DeviceState(std::string name, std::unique_ptr<backends::Device> device,
                         const DeviceOptions& chosen, policy::Policy& governing)
    : engine(std::make_shared<jit::Engine>(std::move(device))),
      info{std::move(name), engine->info().description, true},
      options(chosen),
      policy(governing),
      transfers(engine),
      fuser(engine, policy,
            {engine->info().backend, options.contraction == Contraction::kDriver &&
                                         engine->info().contracts_in_driver_mode}),
      explainer(policy.environment().explains()) {}

const backends::Registration& find_backend(std::string_view name) {
  std::vector<std::string> names;
  for (const backends::Registration& backend : backends::registered_backends()) {
    if (backend.name == name) return backend;
    names.emplace_back(backend.name);
  }
  fail(ErrorCode::kNotFound, "there is no back end '", as_absl(name), "'; this build has ",
       absl::StrJoin(names, ", "));
}

}  // namespace detail

namespace {

using detail::Access;
using detail::fail;

// No device has more, and fills and copies of this many bytes still fit one launch.
constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 39;

Device wrap(std::string name, std::unique_ptr<backends::Device> device,
            const DeviceOptions& options) {
  return Access::make<Device>(std::make_shared<detail::DeviceState>(
      std::move(name), std::move(device), options, policy::Policy::of_process()));
}

Device open_named(std::string_view given, const DeviceOptions& options) {
  const std::string name =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(detail::as_absl(given)));
  const size_t colon = name.find(':');
  const backends::Registration& backend = detail::find_backend(name.substr(0, colon));
  int index = 0;
  if (colon != std::string::npos && !absl::SimpleAtoi(name.substr(colon + 1), &index)) {
    fail(ErrorCode::kInvalidArgument, "the index in the device name '", name, "' is not a number");
  }
  absl::StatusOr<std::unique_ptr<backends::Device>> device = backend.open(index);
  if (!device.ok())
    fail(ErrorCode::kNotFound, "cannot open the device '", name, "': ", device.status().message());
  return wrap(name, *std::move(device), options);
}

}  // namespace

Device Device::open(std::string_view name, const DeviceOptions& options) {
  if (!name.empty()) return open_named(name, options);
  if (const char* chosen = std::getenv("SAREK_DEVICE"); chosen != nullptr && *chosen != '\0') {
    try {
      return open_named(chosen, options);
    } catch (const Error& error) {
      fail(error.code(), "SAREK_DEVICE: ", error.what());
    }
  }
  for (const backends::Registration& backend : backends::registered_backends()) {
    if (auto device = backend.open(0); device.ok())
      return wrap(backend.name, *std::move(device), options);
  }
  fail(ErrorCode::kNotFound, "no device is available");
}

std::vector<DeviceInfo> Device::list() {
  std::vector<DeviceInfo> devices;
  for (const backends::Registration& backend : backends::registered_backends()) {
    for (int index = 0;; ++index) {
      const std::string name = index == 0 ? backend.name : absl::StrCat(backend.name, ":", index);
      const absl::StatusOr<std::unique_ptr<backends::Device>> device = backend.open(index);
      if (!device.ok()) {
        if (index == 0) devices.push_back({name, std::string(device.status().message()), false});
        break;
      }
      devices.push_back({name, (*device)->target().info().description, true});
    }
  }
  return devices;
}

const DeviceInfo& Device::info() const { return Access::state(*this)->info; }

DeviceStatistics Device::statistics() const {
  const jit::Engine& engine = *Access::state(*this)->engine;
  return {engine.compilations, engine.proofs, engine.allocated_bytes};
}

AnyBuffer Device::allocate(detail::Element element, std::size_t count, const void* contents) const {
  const std::shared_ptr<jit::Engine>& engine = Access::state(*this)->engine;
  if (count > kMaxBufferBytes / element.size) {
    fail(ErrorCode::kOutOfMemory, "a buffer of ", count, " elements of ", element.size,
         " bytes exceeds the limit of 512 GiB");
  }
  const size_t bytes = count * element.size;
  auto allocation = std::make_shared<detail::Allocation>(engine, bytes);
  if (contents != nullptr) {
    const std::unique_ptr<backends::Stream> stream =
        detail::value_or_throw(engine->device->create_stream());
    backends::Memory* memory = detail::value_or_throw(allocation->memory());
    detail::check(stream->wait(detail::value_or_throw(
        stream->write(*memory, 0, {static_cast<const std::byte*>(contents), bytes}))));
  }
  return Access::make_buffer(std::move(allocation), element, bytes);
}

}  // namespace sarek
