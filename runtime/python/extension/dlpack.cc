// DLPack's capsules, in both directions. nanobind's ndarray would take the GIL on whichever thread
// drops one, and does not tell when an export ends.
#include <nanobind/stl/vector.h>

#include <bit>

#include "runtime/python/extension/bindings.h"
#include "runtime/python/extension/views.h"

namespace sarek::python {
namespace {

// These three have the layouts that DLPack 1 specifies.
struct DlTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // In elements. Null if they are C's.
  uint64_t byte_offset;
};

struct DlUnversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  DlTensor tensor;
  void* context;
  void (*deleter)(DlUnversioned*);
};

struct DlVersioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(DlVersioned*);
  uint64_t flags;
  DlTensor tensor;
};

constexpr uint64_t kDlReadOnly = 1;
constexpr uint64_t kDlCopied = 2;

// It holds nothing of Python's, so the consumer may end it on any thread, at any time.
struct Export {
  explicit Export(std::shared_ptr<Memory> of) : memory(std::move(of)) { ++memory->exports; }
  ~Export() { --memory->exports; }
  Export(const Export&) = delete;

  const std::shared_ptr<Memory> memory;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

template <typename Managed>
nb::object into_capsule(Managed contents, std::unique_ptr<Export> exported) {
  contents.context = exported.release();
  contents.deleter = [](Managed* self) {
    delete static_cast<Export*>(self->context);
    delete self;
  };
  // A consumer renames the capsule when it takes over.
  return nb::steal(PyCapsule_New(new Managed(contents), Managed::kName, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return;
    auto* const unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
    unused->deleter(unused);
  }));
}

nb::object export_tensor(const View& view, std::vector<int64_t> shape, uint8_t code, uint8_t bits,
                         int32_t device_type, int32_t device_id, bool is_versioned, bool is_copy) {
  auto exported = std::make_unique<Export>(view.memory);
  exported->shape = std::move(shape);
  exported->strides.assign(exported->shape.size(), 1);
  for (size_t axis = exported->shape.size(); axis > 1; --axis)
    exported->strides[axis - 2] = exported->strides[axis - 1] * exported->shape[axis - 1];
  const DlTensor tensor{.data = native_memory(*view.memory->device, view.bytes).handle,
                        .device_type = device_type,
                        .device_id = device_id,
                        .rank = static_cast<int32_t>(exported->shape.size()),
                        .code = code,
                        .bits = bits,
                        .lanes = 1,
                        .shape = exported->shape.data(),
                        .strides = exported->strides.data(),
                        .byte_offset = 0};
  if (!is_versioned)
    return into_capsule(DlUnversioned{tensor, nullptr, nullptr}, std::move(exported));
  const uint64_t flags = (view.memory->is_read_only ? kDlReadOnly : 0) | (is_copy ? kDlCopied : 0);
  return into_capsule(DlVersioned{1, 0, nullptr, nullptr, flags, tensor}, std::move(exported));
}

template <typename Managed>
Managed* inside(nb::handle capsule) {
  return PyCapsule_IsValid(capsule.ptr(), Managed::kName) != 0
             ? static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName))
             : nullptr;
}

template <typename Managed>
nb::tuple take_over(nb::handle capsule, Managed* managed, bool is_read_only) {
  const nb::capsule owner(managed, [](void* taken) noexcept {
    auto* const own = static_cast<Managed*>(taken);
    if (own->deleter != nullptr) own->deleter(own);
  });
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  const DlTensor& tensor = managed->tensor;
  const auto list_of = [&](const int64_t* extents) {
    return std::vector(extents, extents + (extents != nullptr ? tensor.rank : 0));
  };
  return nb::make_tuple(owner, std::bit_cast<uintptr_t>(tensor.data) + tensor.byte_offset,
                        nb::make_tuple(tensor.code, tensor.bits, tensor.lanes),
                        list_of(tensor.shape), list_of(tensor.strides), is_read_only);
}

nb::tuple import_tensor(nb::handle capsule) {
  if (auto* const managed = inside<DlVersioned>(capsule); managed && managed->major == 1)
    return take_over(capsule, managed, (managed->flags & kDlReadOnly) != 0);
  if (auto* const managed = inside<DlUnversioned>(capsule))
    return take_over(capsule, managed, false);
  refuse("its __dlpack__ gave no unused capsule of DLPack 0 or 1");
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("export_tensor", export_tensor);
  module.def("import_tensor", import_tensor, nb::arg().none());
}

}  // namespace sarek::python
