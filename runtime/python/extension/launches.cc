// kernel[groups, threads](arguments), which is the one path where nanoseconds count.
#include "runtime/python/extension/arguments.h"
#include "runtime/python/extension/bindings.h"

namespace sarek::python {
namespace {

struct Launcher {
  nb::object kernel;
  Geometry geometry;
  std::optional<StreamHandle> stream = std::nullopt;
};

// After the groups and threads, CUDA has the shared bytes and then the stream, and Numba the
// reverse. Their types tell them apart, and 0 means neither.
void add_option(Launcher& launcher, nb::handle option) {
  if (option.is_none()) return;
  if (const StreamHandle* stream = nullptr;
      !launcher.stream && nb::try_cast(option, stream, false)) {
    launcher.stream = *stream;
    return;
  }
  size_t bytes = 0;
  if (!nb::try_cast(option, bytes) || (bytes != 0 && launcher.geometry.shared_bytes != 0)) {
    refuse(std::string("the groups and threads can be followed by one Stream and one count of "
                       "shared bytes, but not by ") +
           nb::repr(option).c_str());
  }
  launcher.geometry.shared_bytes += bytes;
}

Launcher configure(nb::pointer_and_handle<KernelHandle> self, nb::handle key) {
  const Py_ssize_t count = PyTuple_Check(key.ptr()) ? PyTuple_GET_SIZE(key.ptr()) : 1;
  if (count < 2 || count > 4) {
    const std::string& name = self.p->kernel.name();
    refuse("a launch is written " + name + "[groups, threads](arguments), or " + name +
           "[groups, threads, stream, shared_bytes](arguments)");
  }
  Launcher launcher{nb::borrow(self.h),
                    {extents_from(PyTuple_GET_ITEM(key.ptr(), 0), "groups"),
                     extents_from(PyTuple_GET_ITEM(key.ptr(), 1), "threads")}};
  for (Py_ssize_t i = 2; i < count; ++i) add_option(launcher, PyTuple_GET_ITEM(key.ptr(), i));
  return launcher;
}

Launcher configure_range(nb::pointer_and_handle<KernelHandle> self, nb::handle size,
                         nb::handle offset) {
  const Dim3 from = extents_from(offset, "offset");
  return {nb::borrow(self.h),
          range(extents_from(size, "size"),
                {from.x, from.dimensions > 1 ? from.y : 0, from.dimensions > 2 ? from.z : 0})};
}

// It may wrap around for a geometry that the library then refuses.
uint64_t thread_count(const Geometry& geometry) {
  uint64_t count = 1;
  for (const Dim3& extents : {geometry.groups, geometry.threads})
    count = count * extents.x * extents.y * extents.z;
  return count;
}

void launch(const Launcher& self, const nb::args& given) {
  const KernelHandle& kernel = *nb::inst_ptr<KernelHandle>(self.kernel);
  Route route(*kernel.device, self.stream ? &*self.stream : nullptr);
  const std::optional<Block> recorded =
      route.add(thread_count(self.geometry),
                [own = kernel.kernel, geometry = self.geometry,
                 arguments = std::make_shared<const Arguments>(kernel, given, route)](auto& sink) {
                  return sink.launch(own, geometry, arguments->all());
                });
  if (recorded) route.recording()->add_launch(*recorded);
  release_held();
}

}  // namespace

void bind_launches(nb::module_& module) {
  nb::class_<Local>(module, "Local").def(nb::init<size_t>());
  nb::class_<Launcher>(module, "Launcher", "A kernel with its geometry. Calling it launches.")
      .def("__call__", launch, "Queues a launch with these arguments.");
  nb::borrow<nb::class_<KernelHandle>>(module.attr("Kernel"))
      .def("__getitem__", configure, nb::arg().none(),
           "kernel[groups, threads], with a Stream and shared bytes after them if it needs any.")
      .def("_over", configure_range, nb::arg().none(), nb::arg().none());
}

}  // namespace sarek::python
