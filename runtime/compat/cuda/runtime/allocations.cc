#include "runtime/compat/cuda/runtime/allocations.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"

namespace sarek::cuda {
namespace {

enum class Kind : uint8_t { kDevice, kManaged, kPinned, kRegistered, kVariable, kManagedVariable };

struct Allocation {
  Kind kind;
  size_t bytes;  // As the program asked. Its buffer may have more.
  Range whole;
};

using Allocations = std::map<uintptr_t, Allocation>;

// With table_mutex().
Allocations& allocations() {
  static auto* const all = new Allocations;
  return *all;
}

// The __managed__ variables that no device has taken yet, with table_mutex(). A constructor may add
// one before this file's have run.
std::map<void*, size_t>& unclaimed() {
  static auto* const all = new std::map<void*, size_t>;
  return *all;
}
std::atomic<bool> has_unclaimed = false;

// With table_mutex(). Null if none holds that byte.
const Allocations::value_type* allocation_at(const void* pointer) {
  const auto address = std::bit_cast<uintptr_t>(pointer);
  auto next = allocations().upper_bound(address);
  if (next == allocations().begin()) return nullptr;
  --next;
  const auto& buffer = next->second.whole.buffer;
  return address - next->first < (buffer ? buffer->size() : next->second.bytes) ? &*next : nullptr;
}

bool is_on_device(Kind kind) { return kind == Kind::kDevice || kind == Kind::kManaged; }

bool is_managed(Kind kind) { return kind == Kind::kManaged || kind == Kind::kManagedVariable; }

void* note(Kind kind, size_t bytes, Range whole) {
  void* const start =
      whole.host != nullptr ? whole.host : std::bit_cast<void*>(whole.buffer->address());
  if (is_on_device(kind)) whole.owner->allocated_bytes += bytes;
  const std::lock_guard lock(table_mutex());
  allocations().try_emplace(std::bit_cast<uintptr_t>(start),
                            Allocation{kind, bytes, std::move(whole)});
  return start;
}

size_t rounded_up(size_t bytes) {
  if (bytes > SIZE_MAX / 2) fail(cudaErrorMemoryAllocation, "no device has ", bytes, " bytes");
  return (bytes + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
}

size_t product_of(size_t a, size_t b) {
  size_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

// On a GPU a kernel may overrun a little without harm, and programs do.
void* allocate(Context& context, Kind kind, size_t bytes) {
  context.check_sticky_error();
  if (bytes == 0) return nullptr;
  if (kind == Kind::kDevice && bytes > context.device.info().memory_bytes)
    fail(cudaErrorMemoryAllocation, "the device has ", context.device.info().memory_bytes,
         " bytes, and not ", bytes);
  // Not when it is freed, since a run of frees lets the most stores go.
  constexpr uint64_t kMaxHeldBytes = 256 << 20;
  if (context.freed_bytes > kMaxHeldBytes) context.flush();
  const Buffer<std::byte> buffer = context.device.alloc<std::byte>(
      rounded_up(bytes) + kPitchAlignment,
      kind == Kind::kDevice ? Placement::kFixedAddress : Placement::kHostVisible);
  return note(kind, bytes, {&context, buffer, static_cast<std::byte*>(buffer.host_pointer())});
}

// Pending work keeps the memory, and no longer stores to it what nobody reads.
Range release(void* pointer, std::initializer_list<Kind> kinds,
              cudaError_t otherwise = cudaErrorInvalidValue) {
  const std::lock_guard lock(table_mutex());
  const auto found = allocations().find(std::bit_cast<uintptr_t>(pointer));
  if (found == allocations().end() || std::ranges::count(kinds, found->second.kind) == 0)
    fail(otherwise, absl::StrFormat("%p starts no allocation that this call releases", pointer));
  Allocation allocation = std::move(allocations().extract(found).mapped());
  if (is_on_device(allocation.kind)) allocation.whole.owner->allocated_bytes -= allocation.bytes;
  allocation.whole.owner->freed_bytes += allocation.bytes;
  return std::move(allocation.whole);
}

void free_and_finish(void* pointer, std::initializer_list<Kind> kinds,
                     cudaError_t otherwise = cudaErrorInvalidValue) {
  if (pointer == nullptr) return Context::current().check_sticky_error();
  Range whole = release(pointer, kinds, otherwise);
  whole.buffer.reset();
  whole.owner->finish_visible_work();
}

void check_managed(const void* pointer, size_t bytes) {
  find_range(pointer, bytes);
  const std::lock_guard lock(table_mutex());
  const auto* found = allocation_at(pointer);
  if (found == nullptr || !is_managed(found->second.kind))
    fail(cudaErrorInvalidValue, absl::StrFormat("%p is not in managed memory", pointer));
}

}  // namespace

void add_managed_variable(void* start, size_t bytes) {
  const std::lock_guard lock(table_mutex());
  unclaimed()[start] = bytes;
  has_unclaimed = true;
}

void claim_managed_variables(Context& context) {
  if (!has_unclaimed) return;
  static std::mutex claiming;
  const std::lock_guard own(claiming);
  std::unique_lock lock(table_mutex());
  const std::map<void*, size_t> all = std::exchange(unclaimed(), {});
  lock.unlock();
  for (const auto& [start, bytes] : all) {
    Range whole{&context, std::nullopt, static_cast<std::byte*>(start)};
    try {
      whole.buffer = context.device.adopt_host(std::span(whole.host, bytes));
    } catch (const Error&) {
      whole.buffer = std::nullopt;  // A kernel that needs it says so.
    }
    note(Kind::kManagedVariable, bytes, std::move(whole));
  }
  lock.lock();
  has_unclaimed = !unclaimed().empty();
}

void remove_managed_variable(void* start) {
  if (const std::lock_guard lock(table_mutex()); unclaimed().erase(start) != 0) return;
  free_and_finish(start, {Kind::kManagedVariable});
}

Range find_range(const void* start, size_t bytes) {
  if (has_unclaimed) claim_managed_variables(Context::current());
  const std::lock_guard lock(table_mutex());
  const auto* found = allocation_at(start);
  if (found == nullptr) return {.host = static_cast<std::byte*>(const_cast<void*>(start))};
  const Allocation& allocation = found->second;
  const size_t offset = std::bit_cast<uintptr_t>(start) - found->first;
  if (offset > allocation.bytes || bytes > allocation.bytes - offset)
    fail(cudaErrorInvalidValue, bytes, " bytes from byte ", offset, " do not fit an allocation of ",
         allocation.bytes);
  Range range = allocation.whole;
  if (range.buffer) range.buffer = range.buffer->view(offset, bytes);
  if (range.host != nullptr) range.host += offset;
  return range;
}

Range find_rest(const void* start) {
  std::unique_lock lock(table_mutex());
  const auto* found = allocation_at(start);
  const size_t end = found != nullptr ? found->first + found->second.bytes : 0;
  lock.unlock();
  return find_range(start, end - std::min(end, std::bit_cast<size_t>(start)));
}

void* publish_variable(Context& context, const Buffer<std::byte>& variable) {
  Queue queue(context.device);
  const Buffer<std::byte> adopted =
      context.device.adopt<std::byte>(queue.native_memory(variable), variable.size());
  if (adopted.address() == 0)
    fail(cudaErrorNotSupported, "on '", context.device.info().name, "' a variable has no address");
  return note(Kind::kVariable, variable.size(), {&context, adopted});
}

std::vector<AnyBuffer> all_buffers(const Context& context) {
  std::vector<AnyBuffer> all;
  const std::lock_guard lock(table_mutex());
  for (const auto& [start, allocation] : allocations()) {
    if (allocation.whole.owner == &context && allocation.whole.buffer)
      all.push_back(*allocation.whole.buffer);
  }
  return all;
}

bool has_host_visible_memory(Context& context) {
  std::call_once(context.has_tried_host_visible_memory, [&] {
    try {
      context.device.alloc<std::byte>(1, Placement::kHostVisible);
      context.has_host_visible_memory = true;
    } catch (const Error&) {
      context.has_host_visible_memory = false;
    }
  });
  return context.has_host_visible_memory;
}

void free_all(Context& context) {
  Allocations freed;  // After the lock.
  const std::lock_guard lock(table_mutex());
  for (auto next = allocations().begin(); next != allocations().end();) {
    if (const auto own = next++;
        own->second.whole.owner == &context && own->second.kind != Kind::kManagedVariable)
      freed.insert(allocations().extract(own));
  }
  context.allocated_bytes = 0;
}

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return serve([&] {
    given(pointer) = nullptr;
    *pointer = allocate(Context::current(), Kind::kDevice, bytes);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return serve([&] {
    given(pitch) = rounded_up(width);
    given(pointer) = allocate(Context::current(), Kind::kDevice, product_of(*pitch, height));
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent extent) {
  if (memory == nullptr) return cudaMalloc(nullptr, 0);
  *memory = {nullptr, 0, extent.width, extent.height};
  return cudaMallocPitch(&memory->ptr, &memory->pitch, extent.width,
                         product_of(extent.height, extent.depth));
}

// To allocate early is in order, too.
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return serve([&] {
    given(pointer) = allocate(Context::find_stream(stream).context, Kind::kDevice, bytes);
  });
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return serve([&] {
    check_flags(flags, cudaMemAttachGlobal | cudaMemAttachHost);
    given(pointer) = nullptr;
    *pointer = allocate(Context::current(), Kind::kManaged, bytes);
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return serve([&] {
    check_flags(flags, cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined);
    Context& context = Context::current();
    given(pointer) = nullptr;
    // In CUDA, kernels can reach all pinned memory.
    if ((flags & cudaHostAllocMapped) != 0 || bytes == 0 || has_host_visible_memory(context)) {
      *pointer = allocate(context, Kind::kPinned, bytes);
      return;
    }
    const PinnedBuffer<std::byte> pinned = context.device.alloc_pinned<std::byte>(bytes);
    *pointer = note(Kind::kPinned, bytes, {&context, std::nullopt, pinned.data(), pinned});
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return serve([&] {
    check_flags(flags,
                cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterReadOnly);
    Context& context = Context::current();
    Range whole{&context, std::nullopt, &given(static_cast<std::byte*>(pointer))};
    if (bytes == 0) fail(cudaErrorInvalidValue, "the range is empty");
    if (const std::lock_guard lock(table_mutex());
        allocation_at(pointer) != nullptr ||
        allocations().lower_bound(std::bit_cast<uintptr_t>(pointer)) !=
            allocations().lower_bound(std::bit_cast<uintptr_t>(pointer) + bytes))
      fail(cudaErrorHostMemoryAlreadyRegistered, "the range overlaps an allocation");
    try {
      whole.buffer = context.device.adopt_host(std::span(whole.host, bytes));
    } catch (const Error& error) {
      if ((flags & cudaHostRegisterMapped) != 0) fail(cudaErrorNotSupported, error.what());
    }
    note(Kind::kRegistered, bytes, std::move(whole));
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return serve([&] {
    free_and_finish(&given(static_cast<std::byte*>(pointer)), {Kind::kRegistered},
                    cudaErrorHostMemoryNotRegistered);
  });
}

cudaError_t cudaHostGetDevicePointer(void** pointer, void* host, unsigned flags) {
  return serve([&] {
    check_flags(flags, 0);
    const Range range = find_range(host, 0);
    if (range.owner == nullptr || range.host == nullptr)
      fail(cudaErrorInvalidValue, absl::StrFormat("%p is not in pinned memory", host));
    if (!range.buffer)
      fail(cudaErrorNotSupported, "kernels on '", range.owner->device.info().name,
           "' cannot reach that memory");
    given(pointer) = host;
  });
}

cudaError_t cudaFree(void* pointer) {
  return serve([&] { free_and_finish(pointer, {Kind::kDevice, Kind::kManaged}); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return serve([&] { free_and_finish(pointer, {Kind::kPinned}); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t handle) {
  return serve([&] {
    Stream& stream = Context::find_stream(handle);
    if (pointer == nullptr) return;
    const Range whole = release(pointer, {Kind::kDevice});
    // A graph keeps the memory for each of its launches.
    if (stream.is_captured()) stream.add({[whole](Queue& queue) { queue.discard(*whole.buffer); }});
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return serve([&] {
    const Context& context = Context::current();
    const uint64_t bytes = context.device.info().memory_bytes;
    if (total != nullptr) *total = bytes;
    if (free != nullptr) *free = bytes - std::min<uint64_t>(bytes, context.allocated_bytes);
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return serve([&] {
    void* const same = const_cast<void*>(pointer);
    given(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same};
    const std::lock_guard lock(table_mutex());
    if (const auto* found = allocation_at(pointer)) {
      const auto& [kind, bytes, whole] = found->second;
      *attributes = {is_managed(kind)        ? cudaMemoryTypeManaged
                     : whole.host != nullptr ? cudaMemoryTypeHost
                                             : cudaMemoryTypeDevice,
                     whole.owner->index, whole.buffer ? same : nullptr,
                     whole.host != nullptr ? same : nullptr};
    }
  });
}

// The rest are hints. Managed memory does not move, and a pool keeps what it sees fit.
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int /*ordinal*/,
                                 cudaStream_t stream) {
  return serve([&] {
    Context::find_stream(stream);
    check_managed(pointer, bytes);
  });
}

cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise /*advice*/,
                          int /*ordinal*/) {
  return serve([&] { check_managed(pointer, bytes); });
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t bytes,
                                     unsigned /*flags*/) {
  return cudaMemPrefetchAsync(pointer, bytes, 0, stream);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int ordinal) {
  return serve([&] { given(pool) = reinterpret_cast<cudaMemPool_t>(&Context::at(ordinal)); });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t /*kept_bytes*/) {
  return serve([&] { given(reinterpret_cast<Context*>(pool)).flush(); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return serve([&] {
    if (pool == nullptr || value == nullptr || attribute != cudaMemPoolAttrReleaseThreshold)
      fail(cudaErrorInvalidValue, "only a pool's release threshold can be set");
  });
}

}  // extern "C"
}  // namespace sarek::cuda
