// From Python's values to a launch's. All of this needs the GIL, but its results refer to nothing
// of Python's.
#pragma once

#include <forward_list>
#include <optional>

#include "runtime/python/extension/routes.h"

namespace sarek::python {

// Of Python's or NumPy's integer, bool or float, if it has at most 64 bits.
std::optional<Argument> number_from(nb::handle value);

// Of an integer, or a tuple or list of one to three.
Dim3 extents_from(nb::handle value, const char* what);

// The arguments of one launch, with all that they refer to.
class Arguments {
 public:
  // Tells the route of their memory. Throws an error that names the argument.
  Arguments(const KernelHandle& kernel, const nb::args& given, Route& route);

  std::span<const Argument> all() const { return all_; }

 private:
  struct Place;

  Argument convert(nb::handle value, Place& place);
  std::optional<Argument> convert_plain(nb::handle value, Place& place);
  Argument convert_view(const View& view, Place& place);
  Argument convert_bytes(std::string bytes, Place& place);

  std::vector<Argument> all_;
  std::forward_list<AnyBuffer> buffers_;
  std::forward_list<Fields> fields_;
  std::forward_list<std::string> bytes_;
};

}  // namespace sarek::python
