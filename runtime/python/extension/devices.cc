// Opening devices, and what they report.
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "runtime/python/extension/bindings.h"
#include "runtime/python/extension/state.h"

namespace sarek::python {
namespace {

// The library's threads add to it, under its mutex.
struct DecisionLog {
  std::mutex mutex;
  std::vector<Decision> decisions;
};

struct Listener {
  OpenDevice* device;
  std::shared_ptr<DecisionLog> log = std::make_shared<DecisionLog>();
};

nb::tuple info_fields(const DeviceInfo& info) {
  return nb::make_tuple(info.name, info.description, info.available, info.is_gpu, info.memory_bytes,
                        info.multiprocessors, info.compute_capability, info.limits.group_threads,
                        nb::tuple(nb::cast(info.limits.threads)),
                        nb::tuple(nb::cast(info.limits.groups)), info.limits.shared_bytes);
}

void open_device(DeviceHandle* self, const std::string& name, int contraction, int compilation,
                 uint32_t cpu_threads) {
  const DeviceOptions options{.contraction = static_cast<Contraction>(contraction),
                              .compilation = static_cast<Compilation>(compilation),
                              .cpu_threads = cpu_threads};
  const Device device = interruptibly([name, options] { return Device::open(name, options); });
  const std::string& opened = device.info().name;
  new (self) DeviceHandle{
      new OpenDevice{device, opened.starts_with("cpu") || opened.starts_with("interpreter")}};
}

nb::tuple device_statistics(const DeviceHandle& self) {
  const DeviceStatistics own = self.open->get().statistics();
  QueueStatistics sum = self.open->of_dropped_streams;
  for (const auto& stream : self.open->streams) add_to(sum, stream->queue.statistics());
  return nb::make_tuple(sum.submitted, sum.issued, sum.fused, sum.fallbacks, own.compilations,
                        own.proofs, own.cache_hits, own.allocated_bytes);
}

void start_listening(Listener* self, const DeviceHandle& device) {
  const Listener listener{device.open};
  device.open->get().on_decision([log = listener.log](const Decision& decision) {
    const std::lock_guard lock(log->mutex);
    log->decisions.push_back(decision);
  });
  new (self) Listener(listener);
}

nb::list stop_listening(const Listener& self) {
  self.device->get().on_decision(nullptr);
  std::vector<Decision> decisions;
  {
    const std::lock_guard lock(self.log->mutex);
    decisions.swap(self.log->decisions);
  }
  nb::list all;
  for (const Decision& one : decisions) {
    all.append(nb::make_tuple(nb::tuple(nb::cast(one.kernels)), one.fused, one.rule, one.reason,
                              one.remedy, one.detail, one.to_string()));
  }
  return all;
}

}  // namespace

void bind_devices(nb::module_& module) {
  module.def("list_devices", [] {
    nb::list all;
    for (const DeviceInfo& info : interruptibly(&Device::list)) all.append(info_fields(info));
    return all;
  });
  nb::class_<DeviceHandle>(module, "Device")
      .def("__init__", open_device)
      .def("info", [](const DeviceHandle& self) { return info_fields(self.open->device.info()); })
      .def("ordinal",
           [](const DeviceHandle& self) { return self.open->get().native_context().ordinal; })
      .def("statistics", device_statistics)
      .def("wait_for_background", [](const DeviceHandle& self) {
        interruptibly([device = self.open->get()] { device.wait_for_background(); });
      });
  nb::class_<Listener>(module, "Listener")
      .def("__init__", start_listening)
      .def("stop", stop_listening);
}

}  // namespace sarek::python
