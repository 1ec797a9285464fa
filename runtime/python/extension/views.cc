#include "runtime/python/extension/views.h"

#include <bit>

#include "runtime/python/extension/bindings.h"
#include "runtime/python/extension/routes.h"

namespace sarek::python {
namespace {

// Calls `use` with an unsigned integer of that many bytes.
void with_word(size_t width, const auto& use) {
  switch (width) {
    case 8: return use(uint64_t{});
    case 4: return use(uint32_t{});
    case 2: return use(uint16_t{});
    default: return use(uint8_t{});
  }
}

// The kinds are those of sarek._layouts.Element.
AnyBuffer with_elements(const Buffer<std::byte>& bytes, char kind, size_t size) {
  if (kind == 'o') return bytes;
  if (kind == 'b') return bytes.as<bfloat16>();
  if (kind == 'f' && size == sizeof(float16)) return bytes.as<float16>();
  if (kind == 'f' && size == sizeof(float)) return bytes.as<float>();
  if (kind == 'f' && size == sizeof(double)) return bytes.as<double>();
  std::optional<AnyBuffer> words;
  with_word(size, [&]<typename Word>(Word /*type*/) { words = bytes.as<Word>(); });
  return *words;
}

View all_of(std::shared_ptr<Memory> memory) {
  const Buffer<std::byte> bytes = memory->bytes;
  return {std::move(memory), bytes, bytes};
}

View allocate_view(const DeviceHandle& device, size_t size, bool may_be_temporary) {
  View view =
      all_of(std::make_shared<Memory>(device.open, device.open->get().alloc<std::byte>(size)));
  if (const auto recording = may_be_temporary ? current_recording() : nullptr;
      recording && recording->device == device.open)
    recording->allocated.push_back({view.memory, view.bytes});
  return view;
}

View adopt_view(const DeviceHandle& device, uintptr_t address, size_t size, nb::handle owner,
                bool is_read_only) {
  const Buffer<std::byte> bytes = device.open->get().adopt<std::byte>(
      std::bit_cast<void*>(address), size, [kept = hold(owner)] {});
  return all_of(std::make_shared<Memory>(device.open, bytes, true, is_read_only));
}

// Of a contiguous array of NumPy's, where they stay for as long as there is a reference to it.
std::span<std::byte> host_bytes(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::span bytes(static_cast<std::byte*>(buffer.buf), buffer.len);
  PyBuffer_Release(&buffer);
  return bytes;
}

void transfer_view(const View& view, nb::handle array, bool uploads) {
  const std::shared_ptr<StreamState> stream = current_stream(*view.memory->device);
  await(stream, [own = view.bytes, host = host_bytes(array), kept = hold(array), uploads](
                    Queue& queue) { uploads ? queue.upload(own, host) : queue.read(own, host); });
  if (!uploads) stream->unawaited = 0;
}

void fill_view(const View& view, uint64_t pattern, size_t width) {
  Route route(*view.memory->device, nullptr);
  route.note(view.memory, true);
  with_word(width, [&]<typename Word>(Word /*type*/) {
    route.add(view.bytes.size() / width, [to = view.bytes.as<Word>(), pattern](auto& sink) {
      return sink.fill(to, static_cast<Word>(pattern));
    });
  });
}

void copy_view(const View& view, const View& source, size_t width) {
  Route route(*view.memory->device, nullptr);
  route.note(source.memory, false);
  route.note(view.memory, true);
  with_word(width, [&]<typename Word>(Word /*type*/) {
    route.add(view.bytes.size() / width,
              [from = source.bytes.as<Word>(), to = view.bytes.as<Word>()](auto& sink) {
                return sink.copy(from, to);
              });
  });
}

// Nothing tells when an address is forgotten, so the memory stays shared.
uintptr_t export_address(const View& view) {
  Memory& memory = *view.memory;
  ++memory.exports;
  if (memory.by_address.size() == 0 && !memory.is_foreign) {
    memory.by_address = memory.device->get().adopt<std::byte>(
        native_memory(*memory.device, memory.bytes), memory.bytes.size());
  }
  return native_memory(*memory.device, view.bytes).address();
}

void make_view(View* self, const View& of, size_t offset, size_t size, char kind,
               size_t element_size) {
  const Buffer<std::byte> bytes = of.bytes.view(offset, size);
  new (self) View{of.memory, bytes, with_elements(bytes, kind, element_size)};
}

}  // namespace

NativeMemory native_memory(OpenDevice& device, const AnyBuffer& buffer) {
  ++device.exports_begun;
  const auto found = std::make_shared<NativeMemory>(nullptr);
  await(current_stream(device),
        [found, buffer](Queue& queue) { *found = queue.native_memory(buffer); });
  return *found;
}

void bind_views(nb::module_& module) {
  module.def("allocate", allocate_view);
  module.def("adopt", adopt_view);
  module.def("address_of",
             [](nb::handle array) { return std::bit_cast<uintptr_t>(host_bytes(array).data()); });
  nb::class_<View>(module, "View")
      .def("__init__", make_view)
      .def("_size_bytes", [](const View& self) { return self.bytes.size(); })
      .def("_is_read_only", [](const View& self) { return self.memory->is_read_only; })
      .def("_may_overlap",
           [](const View& self, const View& other) {
             return self.memory == other.memory ||
                    (self.memory->is_shared() && other.memory->is_shared());
           })
      .def("_transfer", transfer_view)
      .def("_fill", fill_view)
      .def("_copy_from", copy_view)
      .def("_address", export_address);
}

}  // namespace sarek::python
