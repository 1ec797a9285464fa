// Runs a CLBlast matrix-vector product between two fused pairs of kernels, in the program's own
// OpenCL context and queue, and on a matrix that the program owns.
#include <clblast.h>
#include <sarek/sarek.h>

#include <iostream>
#include <stdexcept>
#include <vector>

namespace {

constexpr const char* kKernels = R"(
kernel void scale(global const float* x, global float* out, float by) {
  out[get_global_id(0)] = by * x[get_global_id(0)];
}
kernel void shift(global const float* x, global float* out, float by) {
  out[get_global_id(0)] = x[get_global_id(0)] + by;
})";

constexpr size_t kSide = 64;

void check(int result, const char* call) {
  if (result != 0)
    throw std::runtime_error(std::string(call) + " failed with " + std::to_string(result));
}

// What the program had before it met Sarek.
struct Program {
  Program() {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    cl_int result = CL_SUCCESS;
    check(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "clGetDeviceIDs");
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &result);
    check(result, "clCreateContext");
    queue = clCreateCommandQueue(context, device, 0, &result);
    check(result, "clCreateCommandQueue");
    std::vector<float> halves(kSide * kSide, 0.5F);
    weights = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, halves.size() * sizeof(float),
                             halves.data(), &result);
    check(result, "clCreateBuffer");
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    clReleaseMemObject(weights);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  cl_context context;
  cl_command_queue queue;
  cl_mem weights;
};

void run() {
  const Program program;
  const auto device = sarek::Device::adopt("opencl", {.context = program.context},
                                           {.compilation = sarek::Compilation::kSynchronous});
  sarek::Queue queue = sarek::Queue::adopt(device, program.queue);
  const sarek::Module module = device.load_source(kKernels, sarek::Language::kOpenCl);
  const auto w = device.adopt<float>(program.weights, kSide * kSide);
  const auto x = device.upload(std::vector<float>(kSide, 1));
  const auto arena = device.alloc<float>(2 * kSide);
  const auto before = arena.view(0, kSide);
  const auto after = arena.view(kSide);

  const sarek::Batch batch = queue.batch();
  queue.launch(module["scale"], {1, kSide}, x, before, 2);
  queue.launch(module["shift"], {1, kSide}, before, before, 1);
  queue.external({.reads = {w, before}, .writes = {after}}, [&](const sarek::ExternalStep& step) {
    const auto buffer = [&](const auto& of) { return static_cast<cl_mem>(step.memory(of).handle); };
    const auto offset = [&](const auto& of) {
      return step.memory(of).offset_bytes / sizeof(float);
    };
    auto* stream = static_cast<cl_command_queue>(step.stream());
    check(static_cast<int>(clblast::Gemv(clblast::Layout::kRowMajor, clblast::Transpose::kNo, kSide,
                                         kSide, 1.0F, buffer(w), offset(w), kSide, buffer(before),
                                         offset(before), 1, 0.0F, buffer(after), offset(after), 1,
                                         &stream)),
          "Gemv");
  });
  queue.launch(module["shift"], {1, kSide}, after, after, 4);
  queue.launch(module["scale"], {1, kSide}, after, x, 0.25);
  const std::vector<float> result = queue.read(x);

  const sarek::QueueStatistics counts = queue.statistics();
  std::cout << counts.submitted << " launches submitted, " << counts.issued << " issued\n"
            << "x runs from " << result.front() << " to " << result.back() << '\n';
  clblast::ClearCache();  // It holds programs of the context.
}

}  // namespace

int main() {
  try {
    run();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
