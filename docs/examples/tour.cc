// The manual's short pieces of code, in one program that checks their results.
#include <sarek/sarek.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <vector>

namespace {

const int n = 64;

bool are_all(const auto& values, float wanted) {
  return std::ranges::all_of(values,
                             [&](float value) { return std::fabs(value - wanted) < 1e-4F; });
}

bool first_steps() {
  const std::vector<float> host_w(size_t{n} * n, 1.0F / n), host_x(n, 2);
  sarek::Device device = sarek::Device::open();
  sarek::Module module = device.load("docs/examples/layer.cu");
  sarek::Buffer<float> w = device.upload(host_w), x = device.upload(host_x);
  sarek::Buffer<float> t = device.alloc<float>(n), y = device.alloc<float>(n);

  sarek::Queue queue(device);
  queue.launch(module["matvec"], {n / 8, 256}, w, x, t, n, n);
  queue.launch(module["silu"], sarek::cover(n), t, y, n);
  queue.discard(t);
  std::vector<float> result = queue.read(y);
  return are_all(result, 1.76159F);
}

bool transfers_and_grants(const sarek::Device& device, sarek::Queue& queue) {
  const sarek::Kernel kernel = device.load("docs/examples/layer.cu")["silu"];
  sarek::grant(sarek::Deviation::kCrossKernelContraction, "validated to 1e-5");
  kernel.grant(sarek::Deviation::kCrossKernelContraction, "the output is quantised");

  const sarek::Buffer<float> x = device.alloc<float>(n), y = device.alloc<float>(n);
  sarek::PinnedBuffer<float> host = device.alloc_pinned<float>(n);
  std::ranges::fill(host, 2);
  queue.upload_async(x, host);
  queue.launch(kernel, sarek::cover(n), x, y, n);
  sarek::Event arrived = queue.read_async(y, host);
  arrived.wait();
  return are_all(host, 1.76159F);
}

bool submissions(const sarek::Device& device, sarek::Queue& queue) {
  const size_t tokens = 3;
  const sarek::Module module = device.load("docs/examples/layer.cu");
  const sarek::Buffer<float> x = device.upload(std::vector<float>(n, 2));
  const sarek::Buffer<float> key = device.alloc<float>(n), cache = device.alloc<float>(tokens * n);
  sarek::SubmissionBuilder builder(device);
  const sarek::Slot<float> input = builder.slot(x), output = builder.slot(cache);
  builder.temporary(key);
  builder.launch(module["silu"], sarek::cover(n), x, key, n);
  sarek::Block append = builder.launch(module["add"], sarek::cover(n), key, x, cache, n);
  sarek::Submission step = builder.finish();

  sarek::RunGuard run(step);
  queue.prepare(run);
  for (size_t position = 0; position < tokens; ++position) {
    run.set_offset(append, "out", position * n);
    queue.submit(run);
  }

  const sarek::Buffer<float> batch = device.upload(std::vector<float>(n, 50));
  const sarek::Buffer<float> results = device.alloc<float>(n);
  run.set_offset(append, "out", 0);
  queue.submit(run, {{input, batch}, {output, results}});
  return are_all(queue.read(cache), 3.76159F) && are_all(queue.read(results), 100);
}

}  // namespace

int main() try {
  const sarek::Device device = sarek::Device::open();
  sarek::Queue queue(device);
  const bool is_right =
      first_steps() && transfers_and_grants(device, queue) && submissions(device, queue);
  std::cout << (is_right ? "all results are right\n" : "a result is WRONG\n");
} catch (const sarek::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
