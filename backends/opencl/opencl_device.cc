#include "backends/opencl/opencl_device.h"

#include <CL/cl_ext.h>

#include <utility>

#include "backends/driver/memory_pool.h"
#include "backends/opencl/opencl_code.h"
#include "backends/opencl/opencl_stream.h"
#include "backends/opencl/opencl_target.h"
#include "backends/opencl/platforms.h"
#include "ir/support/mutex.h"

namespace sarek::backends::opencl {
namespace {

class Buffer final : public Memory {
 public:
  explicit Buffer(Owned<cl_mem> buffer) : Memory({buffer.get(), 0}), buffer_(std::move(buffer)) {}

 private:
  const Owned<cl_mem> buffer_;
};

// OpenCL has no call for pinned memory. Drivers pin a buffer that they allocate on the host, and
// recognise its mapping in a transfer.
class MappedBuffer final : public PinnedMemory {
 public:
  MappedBuffer(const Api& api, Owned<cl_command_queue> queue, Owned<cl_mem> buffer, void* start)
      : api_(api), queue_(std::move(queue)), buffer_(std::move(buffer)), start_(start) {}
  MappedBuffer(const MappedBuffer&) = delete;
  MappedBuffer& operator=(const MappedBuffer&) = delete;

  ~MappedBuffer() override {
    api_.enqueue_unmap.raw(queue_.get(), buffer_.get(), start_, 0, nullptr, nullptr);
    api_.finish.raw(queue_.get());
  }

  std::byte* data() const override { return static_cast<std::byte*>(start_); }

 private:
  const Api& api_;
  const Owned<cl_command_queue> queue_;
  const Owned<cl_mem> buffer_;
  void* const start_;
};

class OpenClDevice final : public Device {
 public:
  static Opened make(const Api& api, Owned<cl_context> owned, cl_device_id device) {
    auto context = std::make_unique<Context>(Context{api, std::move(owned), device});
    absl::StatusOr<std::unique_ptr<OpenClTarget>> target = OpenClTarget::make(*context);
    SAREK_TRY(target.status());
    return std::make_unique<OpenClDevice>(std::move(context), *std::move(target));
  }

  OpenClDevice(std::unique_ptr<Context> context, std::unique_ptr<OpenClTarget> target)
      : context_(std::move(context)),
        api_(context_->api),
        target_(std::move(target)),
        pool_(
            Reader().value<cl_ulong>(api_.device_info, context_->device, CL_DEVICE_GLOBAL_MEM_SIZE),
            [this](uint64_t bytes) { return allocate_block(bytes); }, largest_buffer()) {}

  const Target& target() const override { return *target_; }

  absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary,
                                             const ir::Kernel& kernel) override {
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    auto program = create(api_.program_from_binary, api_.release_program, context(), 1U,
                          &context_->device, &size, &bytes, nullptr);
    SAREK_TRY(program.status());
    SAREK_TRY(target_->build(program->get(), kernel));
    return OpenClCode::make(*context_, *std::move(program), kernel, target_->traits());
  }

  absl::StatusOr<std::shared_ptr<Memory>> allocate(uint64_t bytes) override {
    return pool_.acquire(bytes);
  }

  absl::StatusOr<std::unique_ptr<PinnedMemory>> allocate_pinned(uint64_t bytes) override {
    auto queue = create_queue();
    auto buffer = create_buffer(CL_MEM_ALLOC_HOST_PTR, bytes);
    SAREK_TRY(queue.status());
    SAREK_TRY(buffer.status());
    cl_int result = CL_SUCCESS;
    void* start =
        api_.enqueue_map.raw(queue->get(), buffer->get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                             bytes, 0, nullptr, nullptr, &result);
    SAREK_TRY(api_.enqueue_map.check(result));
    return std::make_unique<MappedBuffer>(api_, *std::move(queue), *std::move(buffer), start);
  }

  bool has_only_host_addresses() const override { return target_->traits().is_pocl; }

  // Only a processor's driver works on the host's memory in place, without being told to map it.
  absl::StatusOr<HostVisibleMemory> allocate_host_visible(uint64_t bytes) override {
    if (!target_->traits().is_processor || target_->traits().is_llvmpipe) return not_offered();
    bytes += -bytes % 64;  // A stream clears in such pieces.
    constexpr std::align_val_t kPage{4096};
    const std::shared_ptr<void> host(operator new(bytes, kPage),
                                     [](void* own) { operator delete(own, kPage); });
    auto buffer = create(api_.create_buffer, api_.release_memory, context(),
                         cl_mem_flags{CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR}, bytes, host.get());
    SAREK_TRY(buffer.status());
    return HostVisibleMemory{
        {new Buffer(*std::move(buffer)), [host](Memory* memory) { delete memory; }},
        static_cast<std::byte*>(host.get())};
  }

  absl::StatusOr<std::unique_ptr<Stream>> create_stream() override {
    auto queue = create_queue();
    SAREK_TRY(queue.status());
    return make_stream(*context_, *std::move(queue));
  }

  absl::StatusOr<NativeContext> native_context() const override {
    return NativeContext{context(), context_->device};
  }

  absl::StatusOr<std::unique_ptr<Stream>> adopt_stream(void* handle) override {
    auto* const queue = static_cast<cl_command_queue>(handle);
    Reader read;
    const bool is_own =
        read.value<cl_context>(api_.queue_info, queue, CL_QUEUE_CONTEXT) == context() &&
        read.value<cl_device_id>(api_.queue_info, queue, CL_QUEUE_DEVICE) == context_->device;
    const auto properties =
        read.value<cl_command_queue_properties>(api_.queue_info, queue, CL_QUEUE_PROPERTIES);
    if (!read.status.ok()) return absl::InvalidArgumentError(read.status.message());
    if (!is_own)
      return absl::InvalidArgumentError("the queue belongs to another context or device");
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
      return absl::InvalidArgumentError("the queue runs out of order");
    SAREK_TRY(api_.retain_queue(queue));
    return make_stream(*context_, {queue, api_.release_queue.raw});
  }

  // A sub-buffer is a range of its parent, which is how overlapping ones are told.
  absl::StatusOr<ForeignMemory> adopt_memory(void* handle, uint64_t offset,
                                             uint64_t bytes) override {
    auto* const given = static_cast<cl_mem>(handle);
    Reader read;
    const auto get = [&]<typename T>(T /*type*/, cl_mem_info key) {
      return read.value<T>(api_.memory_info, given, key);
    };
    const bool is_own = get(cl_mem_object_type{}, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER &&
                        get(cl_context{}, CL_MEM_CONTEXT) == context();
    const size_t size = get(size_t{}, CL_MEM_SIZE);
    const size_t start = get(size_t{}, CL_MEM_OFFSET);
    cl_mem parent = get(cl_mem{}, CL_MEM_ASSOCIATED_MEMOBJECT);
    if (!read.status.ok()) return absl::InvalidArgumentError(read.status.message());
    if (!is_own) return absl::InvalidArgumentError("it is not a buffer of this context");
    if (offset > size || bytes > size - offset)
      return absl::InvalidArgumentError(
          absl::StrCat(bytes, " bytes from offset ", offset, " do not fit a buffer of ", size));
    cl_mem whole = parent != nullptr ? parent : given;
    SAREK_TRY(api_.retain_memory(whole));
    return ForeignMemory{std::make_shared<Buffer>(Owned<cl_mem>(whole, api_.release_memory.raw)),
                         start + offset};
  }

 private:
  uint64_t largest_buffer() const {
    const auto bytes =
        Reader().value<cl_ulong>(api_.device_info, context_->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    return bytes == 0 || target_->traits().understates_limits ? UINT64_MAX : bytes;
  }

  // Drivers allocate at the first use, which is too late for the pool to make room.
  absl::StatusOr<std::unique_ptr<Memory>> allocate_block(uint64_t bytes) {
    auto buffer = create_buffer(0, bytes);
    SAREK_TRY(buffer.status());
    const MutexLock lock(mutex_);
    if (!own_queue_.ok()) own_queue_ = create_queue();
    SAREK_TRY(own_queue_.status());
    cl_mem handle = buffer->get();
    SAREK_TRY(api_.enqueue_migrate(own_queue_->get(), 1U, &handle,
                                   CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0U, nullptr, nullptr));
    SAREK_TRY(api_.finish(own_queue_->get()));
    return std::make_unique<Buffer>(*std::move(buffer));
  }

  cl_context context() const { return context_->context.get(); }

  absl::StatusOr<Owned<cl_command_queue>> create_queue() const {
    return create(api_.create_queue, api_.release_queue, context(), context_->device,
                  cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE});
  }

  absl::StatusOr<Owned<cl_mem>> create_buffer(cl_mem_flags flags, uint64_t bytes) const {
    auto buffer = create(api_.create_buffer, api_.release_memory, context(),
                         flags | CL_MEM_READ_WRITE, bytes, nullptr);
    if (buffer.ok()) return buffer;
    return absl::Status(
        buffer.status().code(),
        absl::StrCat("cannot allocate ", bytes, " bytes: ", buffer.status().message()));
  }

  const std::unique_ptr<Context> context_;
  const Api& api_;
  const std::unique_ptr<OpenClTarget> target_;
  Mutex mutex_;
  absl::StatusOr<Owned<cl_command_queue>> own_queue_ ABSL_GUARDED_BY(mutex_);
  driver::MemoryPool pool_;
};

absl::StatusOr<std::vector<cl_device_id>> find_devices(const Api& api) {
  // Some loaders and drivers race in their first calls.
  static Mutex mutex;
  const MutexLock lock(mutex);
  const absl::StatusOr<std::vector<cl_platform_id>> platforms = find_platforms(api);
  SAREK_TRY(platforms.status());

  cl_uint count = 0;
  std::vector<cl_device_id> devices;
  int gpus = 0;
  for (cl_platform_id platform : *platforms) {
    // A platform without its hardware fails here, and must not hide the others.
    if (!api.get_devices(platform, CL_DEVICE_TYPE_ALL, 0U, nullptr, &count).ok()) continue;
    std::vector<cl_device_id> own(count);
    if (!api.get_devices(platform, CL_DEVICE_TYPE_ALL, count, own.data(), nullptr).ok()) continue;
    for (cl_device_id device : own) {
      const bool is_gpu = (Reader().value<cl_device_type>(api.device_info, device, CL_DEVICE_TYPE) &
                           CL_DEVICE_TYPE_GPU) != 0;
      devices.insert(is_gpu ? devices.begin() + gpus++ : devices.end(), device);
    }
  }
  return devices;
}

}  // namespace

Opened open_device(int index) {
  const absl::StatusOr<const Api*> loaded = Api::load();
  SAREK_TRY(loaded.status());
  const Api& api = **loaded;
  const absl::StatusOr<std::vector<cl_device_id>> devices = find_devices(api);
  if (!devices.ok()) return driver::unavailable(devices.status());
  SAREK_TRY(check_index(index, devices->size()));
  cl_device_id device = (*devices)[index];
  // The device implies its platform, which a loader would refuse by name if it is hidden.
  auto context =
      create(api.create_context, api.release_context, nullptr, 1U, &device, nullptr, nullptr);
  SAREK_TRY(context.status());
  return OpenClDevice::make(api, *std::move(context), device);
}

Opened adopt_device(const NativeContext& native) {
  const absl::StatusOr<const Api*> loaded = Api::load();
  SAREK_TRY(loaded.status());
  const Api& api = **loaded;
  auto* const context = static_cast<cl_context>(native.context);
  Reader read;
  const auto devices = read.list<cl_device_id>(api.context_info, context, CL_CONTEXT_DEVICES);
  if (!read.status.ok()) return absl::InvalidArgumentError(read.status.message());
  const auto device = native.device != nullptr
                          ? std::ranges::find(devices, static_cast<cl_device_id>(native.device))
                          : devices.begin();
  if (device == devices.end())
    return absl::InvalidArgumentError("the device is not in the context");
  SAREK_TRY(api.retain_context(context));
  return OpenClDevice::make(api, {context, api.release_context.raw}, *device);
}

}  // namespace sarek::backends::opencl
