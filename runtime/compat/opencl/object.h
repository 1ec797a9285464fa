// What handles stand for. A loader reads a dispatch table through any handle, so a handle is a slot
// in memory that is never freed. One that is wrong, or was released, is then told without a crash.
// All of this is thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "runtime/compat/opencl/errors.h"

namespace sarek::opencl {

extern const cl_icd_dispatch kDispatch;

class Object;

struct Slot {
  const cl_icd_dispatch* dispatch = &kDispatch;
  std::atomic<Object*> object = nullptr;
  std::atomic<cl_int> kind = 0;  // The code for a handle that should be of this kind, and is not.
  std::atomic<uint32_t> tenant = 0;  // Counts its objects.
  Slot* next_free = nullptr;
};

// It lives while the program or another object refers to it, and its handle is valid for as long.
class Object {
 public:
  explicit Object(cl_int kind);
  virtual ~Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  // Null unless it is a handle of that kind. It reads nothing through any other pointer.
  static Object* look_up(const void* handle, cl_int kind);

  void add_reference() { references_.fetch_add(1, std::memory_order_relaxed); }
  void drop_reference() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  // The program's references are counted apart, so that it cannot release those of others.
  void retain();
  void release();
  cl_uint retained() const { return retained_; }

  Slot* const slot;

 protected:
  // For a destructor that calls the program, which may still name the handle.
  void survive_callbacks() { references_ = UINT32_MAX / 2; }

 private:
  std::atomic<uint32_t> references_ = 0;
  std::atomic<cl_uint> retained_ = 0;
};

template <typename HandleType, cl_int kCode>
class ObjectOf : public Object {
 public:
  using Handle = HandleType;
  static constexpr cl_int kInvalid = kCode;

  ObjectOf() : Object(kCode) {}

  Handle handle() const { return reinterpret_cast<Handle>(slot); }
  // Gives the program a reference.
  Handle hand_out() { return retain(), handle(); }
};

template <typename T>
T& find(typename T::Handle handle, cl_int otherwise = T::kInvalid) {
  Object* const object = Object::look_up(handle, T::kInvalid);
  require(object != nullptr, otherwise,
          "a handle is of another kind, or was released, or is none at all");
  return static_cast<T&>(*object);
}

// One object's reference to another.
template <typename T>
class Ref {
 public:
  Ref() = default;
  Ref(T* object) : object_(object) {
    if (object_ != nullptr) object_->add_reference();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept { return std::swap(object_, other.object_), *this; }
  ~Ref() {
    if (object_ != nullptr) object_->drop_reference();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <typename T, typename... Arguments>
Ref<T> make(Arguments&&... arguments) {
  return new T(std::forward<Arguments>(arguments)...);
}

// Names an object without keeping it alive.
template <typename T>
class WeakRef {
 public:
  WeakRef() = default;
  explicit WeakRef(const T& object) : slot_(object.slot), tenant_(slot_->tenant) {}

  bool was_set() const { return slot_ != nullptr; }
  // Null if it is gone. The caller sees to it that it does not go meanwhile.
  T* get() const {
    return was_set() && slot_->tenant == tenant_ ? static_cast<T*>(slot_->object.load()) : nullptr;
  }

 private:
  const Slot* slot_ = nullptr;
  uint32_t tenant_ = 0;
};

}  // namespace sarek::opencl
