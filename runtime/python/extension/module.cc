#include <cstring>

#include "runtime/python/extension/bindings.h"
#include "runtime/python/extension/state.h"

namespace sarek::python {
namespace {

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A message may quote a source that is not UTF-8.
    const nb::bytes message(error.what(), std::strlen(error.what()));
    const nb::object raised = nb::module_::import_("sarek._errors")
                                  .attr("from_library")(static_cast<int>(error.code()), message);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void bind_all(nb::module_& module) {
  module.doc() = "The compiled half of sarek. Nothing in it is public.";
  module.attr("version") = SAREK_VERSION;
  nb::set_leak_warnings(false);  // Devices last as long as the process.
  nb::register_exception_translator(raise_in_python);
  prepare_waits(nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident")));
  bind_devices(module);
  bind_streams(module);
  bind_routes(module);
  bind_views(module);
  bind_dlpack(module);
  bind_kernels(module);
  bind_launches(module);
  bind_recordings(module);
}

}  // namespace
}  // namespace sarek::python

NB_MODULE(_core, module) { sarek::python::bind_all(module); }
