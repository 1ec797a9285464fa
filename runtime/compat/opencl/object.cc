#include "runtime/compat/opencl/object.h"

#include <array>
#include <mutex>

namespace sarek::opencl {
namespace {

// Each block of slots is twice as long as the one before.
constexpr size_t kFirstBlock = 4096;
// So many stay free, and the oldest serves next, so a released handle stays invalid for long.
constexpr size_t kQuarantine = 1024;

struct Slots {
  std::array<std::atomic<Slot*>, 20> blocks = {};
  std::mutex mutex;  // For the rest.
  size_t block_count = 0;
  Slot* first_free = nullptr;
  Slot* last_free = nullptr;
  size_t free_count = 0;

  void give_back(Slot& slot) {
    slot.next_free = nullptr;
    (free_count++ == 0 ? first_free : last_free->next_free) = &slot;
    last_free = &slot;
  }

  Slot* take() {
    const std::lock_guard lock(mutex);
    if (free_count <= kQuarantine) {
      if (block_count == blocks.size()) throw std::bad_alloc();
      const size_t length = kFirstBlock << block_count;
      Slot* const block = new Slot[length];
      blocks[block_count++] = block;
      for (size_t index = 0; index < length; ++index) give_back(block[index]);
    }
    --free_count;
    return std::exchange(first_free, first_free->next_free);
  }
};

// It has no destructor, so calls from static destructors find it.
constinit Slots all_slots;

}  // namespace

Object::Object(cl_int kind) : slot(all_slots.take()) {
  slot->object.store(this, std::memory_order_relaxed);
  slot->kind.store(kind, std::memory_order_release);
}

Object::~Object() {
  slot->kind.store(0, std::memory_order_relaxed);
  slot->tenant.store(slot->tenant.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  const std::lock_guard lock(all_slots.mutex);
  all_slots.give_back(*slot);
}

Object* Object::look_up(const void* handle, cl_int kind) {
  size_t length = kFirstBlock;
  for (const std::atomic<Slot*>& known : all_slots.blocks) {
    const Slot* const block = known.load(std::memory_order_acquire);
    if (block == nullptr) break;
    const uintptr_t distance =
        reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(block);
    if (distance < length * sizeof(Slot) && distance % sizeof(Slot) == 0) {
      const Slot& found = block[distance / sizeof(Slot)];
      return found.kind.load(std::memory_order_acquire) == kind
                 ? found.object.load(std::memory_order_relaxed)
                 : nullptr;
    }
    length *= 2;
  }
  return nullptr;
}

void Object::retain() {
  if (retained_.fetch_add(1, std::memory_order_relaxed) == 0) add_reference();
}

void Object::release() {
  cl_uint count = retained_.load(std::memory_order_relaxed);
  do {
    require(count != 0, slot->kind, "it has been released as often as it was retained");
  } while (!retained_.compare_exchange_weak(count, count - 1, std::memory_order_acq_rel));
  if (count == 1) drop_reference();
}

}  // namespace sarek::opencl
