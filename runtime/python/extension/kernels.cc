// Modules, and what their kernels tell.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/python/extension/bindings.h"
#include "runtime/python/extension/state.h"

namespace sarek::python {
namespace {

using Strings = std::vector<std::string>;

struct ModuleHandle {
  const Module& get() const {
    device->check_process();
    return module;
  }

  OpenDevice* device;
  Module module;
};

// A path need not be UTF-8.
std::string string_of(nb::handle bytes) {
  const auto own = nb::cast<nb::bytes>(bytes);
  return {own.c_str(), own.size()};
}

void load_module(ModuleHandle* self, const DeviceHandle& device, const nb::bytes& source,
                 bool is_path, std::optional<int> language, Strings defines,
                 const nb::list& include_directories, std::map<std::string, std::string> headers,
                 std::string build_options) {
  ModuleOptions options{.defines = std::move(defines),
                        .headers = std::move(headers),
                        .build_options = std::move(build_options)};
  for (const nb::handle directory : include_directories)
    options.include_directories.emplace_back(string_of(directory));
  if (language) options.language = static_cast<Language>(*language);
  Module loaded =
      interruptibly([owner = device.open->get(), text = string_of(source), is_path, options] {
        return is_path ? owner.load(text, options)
                       : owner.load_source(text, options.language.value(), options);
      });
  new (self) ModuleHandle{device.open, std::move(loaded)};
}

void find_kernel(KernelHandle* self, const ModuleHandle& from, const std::string& name) {
  Kernel kernel = interruptibly([module = from.get(), name] { return module[name]; });
  new (self) KernelHandle{from.device, std::move(kernel)};
}

View find_variable(const ModuleHandle& self, const std::string& name) {
  const Buffer<std::byte> bytes =
      interruptibly([module = self.get(), name] { return module.variable<std::byte>(name); });
  return {std::make_shared<Memory>(self.device, bytes), bytes, bytes};
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::class_<ModuleHandle>(module, "Module")
      .def("__init__", load_module, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg())
      .def("variable", find_variable)
      .def("kernel_names",
           [](const ModuleHandle& self) {
             return interruptibly([own = self.get()] { return own.kernel_names(); });
           })
      .def("ir_text", [](const ModuleHandle& self) {
        return interruptibly([own = self.get()] { return own.ir_text(); });
      });
  nb::class_<KernelHandle>(module, "Kernel")
      .def("__init__", find_kernel)
      .def("_name", [](const KernelHandle& self) { return self.kernel.name(); })
      .def("_shared_bytes", [](const KernelHandle& self) { return self.kernel.shared_bytes(); })
      .def("_keep_unfused",
           [](const KernelHandle& self) {
             self.device->check_process();
             self.kernel.keep_unfused();
           })
      .def("_parameter_names", [](const KernelHandle& self) {
        nb::list names;
        for (const KernelParameter& parameter : self.kernel.parameters())
          names.append(parameter.name);
        return names;
      });
}

}  // namespace sarek::python
