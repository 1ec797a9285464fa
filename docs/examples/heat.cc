// The host code of heat.cu, ported. That file stays as it is.
#include <sarek/sarek.h>

#include <cinttypes>
#include <cstdio>
#include <vector>

int main(int argc, char** argv) try {
  const char* source = argc > 1 ? argv[1] : "docs/examples/heat.cu";
  const int n = 4096;
  std::vector<float> rod(n);
  rod[n / 2] = 1;

  sarek::Device device = sarek::Device::open();
  sarek::Module module = device.load(source);
  sarek::Kernel curvature = module["curvature"], scale = module["scale"], add = module["add"];
  sarek::Queue queue(device);

  sarek::Buffer<float> u = device.upload(rod);
  sarek::Buffer<float> bend = device.alloc<float>(n);
  const sarek::Batch batch = queue.batch();  // Optional: it makes launch counts repeat.
  for (int step = 0; step < 100; ++step) {
    queue.launch(curvature, {n / 256, 256}, u, bend, n);
    queue.launch(scale, {n / 256, 256}, bend, 0.25F, n);
    queue.launch(add, {n / 256, 256}, u, bend, n);
  }
  queue.read(u, rod);

  const sarek::QueueStatistics counts = queue.statistics();
  std::printf("%" PRIu64 " launches submitted, %" PRIu64 " issued\n", counts.submitted,
              counts.issued);
  std::printf("the middle is at %.4f\n", rod[n / 2]);
} catch (const sarek::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
