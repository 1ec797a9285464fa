// The parts of sarek._core, each from the file of its name. sarek/_core.pyi states what they add.
#pragma once

#include <nanobind/nanobind.h>

namespace sarek::python {

void bind_devices(nanobind::module_& module);
void bind_streams(nanobind::module_& module);
void bind_routes(nanobind::module_& module);
void bind_views(nanobind::module_& module);
void bind_dlpack(nanobind::module_& module);
void bind_kernels(nanobind::module_& module);
void bind_launches(nanobind::module_& module);
void bind_recordings(nanobind::module_& module);

}  // namespace sarek::python
