#include "runtime/python/extension/arguments.h"

#include <algorithm>
#include <array>

namespace sarek::python {
namespace {

constexpr int kMaxStructDepth = 32;

// The importer may let go of the GIL, so no guard of a static's initialisation may be held.
nb::handle imported(PyObject*& cache, const char* module, const char* name) {
  if (cache == nullptr) cache = nb::object(nb::module_::import_(module).attr(name)).release().ptr();
  return cache;
}

// NumPy's integers, but not its arrays, which have __index__ too.
bool is_integer(nb::handle value) {
  static PyObject* integer = nullptr;
  return PyLong_Check(value.ptr()) ||
         PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(
                                             imported(integer, "numpy", "integer").ptr()));
}

bool is_real(nb::handle value) {
  static PyObject* floating = nullptr;
  return PyFloat_Check(value.ptr()) ||
         PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(
                                             imported(floating, "numpy", "floating").ptr()));
}

std::optional<int64_t> signed_from(nb::handle value) {
  if (!is_integer(value)) return std::nullopt;
  const int64_t number = PyLong_AsLongLong(value.ptr());
  if (number != -1 || PyErr_Occurred() == nullptr) return number;
  PyErr_Clear();
  return std::nullopt;
}

}  // namespace

std::optional<Argument> number_from(nb::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
  if (const std::optional<int64_t> number = signed_from(value)) return *number;
  if (uint64_t large = 0; is_integer(value) && nb::try_cast(value, large)) return large;
  if (is_real(value)) return PyFloat_AsDouble(value.ptr());
  return std::nullopt;
}

Dim3 extents_from(nb::handle value, const char* what) {
  if (const std::optional<int64_t> along_x = signed_from(value)) return *along_x;
  const bool is_sequence = PyTuple_Check(value.ptr()) || PyList_Check(value.ptr());
  const size_t count = is_sequence ? nb::len(value) : 0;
  std::array<int64_t, 3> extents = {1, 1, 1};
  bool is_valid = count >= 1 && count <= extents.size();
  for (size_t axis = 0; is_valid && axis < count; ++axis) {
    const std::optional<int64_t> extent = signed_from(nb::object(value[axis]));
    is_valid = extent.has_value();
    extents[axis] = extent.value_or(0);
  }
  if (!is_valid) {
    refuse(std::string("the ") + what + " must be an integer or a tuple of one to three, not " +
           nb::repr(value).c_str());
  }
  Dim3 result(extents[0], extents[1], extents[2]);
  result.dimensions = static_cast<int>(count);
  return result;
}

// How far the conversion of one argument has come.
struct Arguments::Place {
  const KernelHandle& kernel;
  Route& route;
  size_t index;
  const KernelParameter& parameter = kernel.kernel.parameters()[index];
  size_t pointers = 0;
  int depth = 0;

  std::string describe() const {
    return "cannot launch '" + kernel.kernel.name() + "': argument " + std::to_string(index + 1) +
           " ('" + parameter.name + "')";
  }
  // The library refuses a pointer too many.
  bool next_pointer_is_written() {
    const size_t own = pointers++;
    return own < parameter.pointers.size() && parameter.pointers[own].is_written;
  }
};

Arguments::Arguments(const KernelHandle& kernel, const nb::args& given, Route& route) {
  const size_t declared = kernel.kernel.parameters().size();
  all_.reserve(given.size());
  // The library has the words for a wrong count.
  if (given.size() != declared) all_.assign(given.size(), nullptr);
  for (size_t index = all_.size(); index < given.size(); ++index) {
    Place place{kernel, route, index};
    all_.push_back(convert(PyTuple_GET_ITEM(given.ptr(), index), place));
  }
}

// What is rare or slow anyway, Python turns into something plain.
Argument Arguments::convert(nb::handle value, Place& place) {
  if (const std::optional<Argument> plain = convert_plain(value, place)) return *plain;
  static PyObject* simplify = nullptr;
  const bool is_struct = place.parameter.kind == KernelParameter::Kind::kStruct && place.depth == 0;
  const nb::object simpler = imported(simplify, "sarek._arguments", "simplify")(
      value, nb::find(place.kernel), is_struct, place.describe().c_str());
  if (!PyBytes_Check(simpler.ptr())) return convert_plain(simpler, place).value();
  const auto bytes = nb::borrow<nb::bytes>(simpler);
  return convert_bytes({bytes.c_str(), bytes.size()}, place);
}

std::optional<Argument> Arguments::convert_plain(nb::handle value, Place& place) {
  if (PyLong_CheckExact(value.ptr()) || PyFloat_CheckExact(value.ptr())) return number_from(value);
  if (value.is_none()) {
    place.next_pointer_is_written();
    return nullptr;
  }
  if (const View* view = nullptr; nb::try_cast(value, view, false))
    return convert_view(*view, place);
  if (const std::optional<Argument> number = number_from(value)) return number;
  if (const Local* local = nullptr; nb::try_cast(value, local, false)) return *local;
  if (!PyTuple_Check(value.ptr())) return std::nullopt;
  if (place.parameter.kind != KernelParameter::Kind::kStruct)
    refuse(place.describe() + ": it is no struct or vector, so it takes no tuple");
  if (++place.depth > kMaxStructDepth) refuse(place.describe() + ": its tuples nest too deeply");
  Fields& fields = fields_.emplace_front();
  for (const nb::handle field : nb::borrow<nb::tuple>(value))
    fields.values.push_back(convert(field, place));
  --place.depth;
  return fields;
}

Argument Arguments::convert_view(const View& view, Place& place) {
  const Memory& memory = *view.memory;
  if (memory.device != place.kernel.device) {
    memory.device->check_process();
    refuse(place.describe() + ": the array is on the device '" + memory.device->device.info().name +
           "', and the kernel on another, '" + place.kernel.device->device.info().name + "'");
  }
  const bool is_written = place.next_pointer_is_written();
  if (is_written && memory.is_read_only)
    refuse(place.describe() + ": the array is read-only, and the kernel may write it");
  place.route.note(view.memory, is_written);
  return buffers_.emplace_front(view.typed);
}

// An address in them can only be one that has been handed out.
Argument Arguments::convert_bytes(std::string bytes, Place& place) {
  if (!place.parameter.pointers.empty()) place.route.note_shared();
  const std::string& kept = bytes_.emplace_front(std::move(bytes));
  return Raw(kept.data(), kept.size());
}

}  // namespace sarek::python
