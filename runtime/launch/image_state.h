// What an Image handle refers to.
#pragma once

#include <memory>

#include "ir/image.h"
#include "ir/support/mutex.h"
#include "sarek/image.h"

namespace sarek::detail {

// It never changes once it is shared.
class ImageState {
 public:
  Buffer<std::byte> texels;
  ImageLayout layout;
  ir::ImageFields fields;
  // Its address is the handle. It is allocated if the texels have an address, too.
  Buffer<std::byte> description;
};

// What a texture reference is bound to, or null. Thread-safe.
class TextureSlot {
 public:
  std::shared_ptr<const ImageState> get() const {
    const MutexLock lock(mutex_);
    return image_;
  }
  void set(std::shared_ptr<const ImageState> image) {
    const MutexLock lock(mutex_);
    std::swap(image_, image);
  }

 private:
  mutable Mutex mutex_;
  std::shared_ptr<const ImageState> image_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sarek::detail
