// A kernel with the arguments that were last set. As OpenCL says, one thread at a time may set
// those or clone it.
#pragma once

#include "runtime/compat/opencl/memory.h"
#include "runtime/compat/opencl/program.h"

namespace sarek::opencl {

struct KernelArgument {
  enum class Kind : uint8_t { kValue, kBuffer, kLocal, kImage, kSampler };

  Kind kind;
  size_t size = 0;  // Of a value, if it is known; or of local memory, once that is set.
  bool is_set = false;
  bool is_used = true;
  std::vector<std::byte> value = {};  // Also a sampler's bits.
  WeakRef<Memory> memory = {};        // OpenCL's kernels keep none alive.
};

class Kernel final : public ObjectOf<cl_kernel, CL_INVALID_KERNEL> {
 public:
  Kernel(Program& owner, std::string its_name);

  void set_argument(cl_uint index, size_t size, const void* value);
  size_t most_threads() const;
  uint64_t local_bytes() const;

  // While it lives, the program cannot be built again.
  struct Attachment {
    explicit Attachment(Program& owner) : program(&owner), module(owner.attach_kernel()) {}
    ~Attachment() { program->detach_kernel(); }
    Attachment(const Attachment&) = delete;
    Attachment& operator=(const Attachment&) = delete;

    const Ref<Program> program;
    const Module module;
  };

  const Attachment attachment;
  Context& context;
  const std::string name;
  KernelDeclaration declaration;
  std::optional<sarek::Kernel> own;
  std::string why_unusable;  // If there is none.
  std::optional<std::array<uint32_t, 3>> required_threads;
  std::vector<KernelArgument> arguments;
};

}  // namespace sarek::opencl
