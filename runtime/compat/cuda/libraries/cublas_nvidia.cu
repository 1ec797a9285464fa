#include <dlfcn.h>

#include "cublas_nvidia.cuh"

std::shared_ptr<NvidiaHandle> NvidiaHandle::create() {
  if (!sarek::cuda::__cudaSarekIsOnNvidia(nullptr)) return nullptr;
  auto theirs = std::make_shared<NvidiaHandle>();
  // In a step, since a handle belongs to the context that is current.
  sarek::cuda::ExternalWork work;
  work.run = [&](void* /*stream*/) { return theirs->open(), std::string(); };
  sarek::cuda::__cudaSarekRunExternal(cudaStreamPerThread, work);
  return theirs->handle_ != nullptr ? theirs : nullptr;
}

NvidiaHandle::~NvidiaHandle() {
  if (handle_ != nullptr) invoke("cublasDestroy_v2");
}

// The newest that the driver supports.
void NvidiaHandle::open() {
  const char* const home = getenv("CUDA_HOME");
  const std::string toolkit = std::string(home != nullptr ? home : "/usr/local/cuda") + "/lib64/";
  for (const char* name : {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"}) {
    for (const std::string& folder : {std::string(), toolkit}) {
      // Its calls to itself must not come to this library, which has the same names.
      library_ = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_DEEPBIND);
      if (library_ == nullptr) continue;
      const auto create = reinterpret_cast<cublasStatus_t (*)(void**)>(find("cublasCreate_v2"));
      if (create != nullptr && create(&handle_) == CUBLAS_STATUS_SUCCESS) return;
      handle_ = nullptr;
    }
  }
}

void* NvidiaHandle::find(const char* name) const { return dlsym(library_, name); }

std::string NvidiaHandle::refusal(const char* name) const {
  return std::string("NVIDIA's ") + name + " fails with " + cublasGetStatusName(status_);
}
