// Launches three kernels of layer.cu, of which Sarek makes one.
#include <sarek/sarek.h>

#include <iostream>
#include <vector>

namespace {

constexpr int kRows = 512;
constexpr int kColumns = 1024;

void run(const char* source) {
  // By default, a first pass runs unfused while the fused kernel compiles. This program has only
  // one.
  const sarek::Device device =
      sarek::Device::open({}, {.compilation = sarek::Compilation::kSynchronous});
  device.on_decision(
      [](const sarek::Decision& decision) { std::cout << decision.to_string() << '\n'; });
  const sarek::Module module = device.load(source);

  const auto w = device.upload(std::vector<float>(size_t{kRows} * kColumns, 1.0F / kColumns));
  const auto x = device.upload(std::vector<float>(kColumns, 1.5F));
  const auto bias = device.upload(std::vector<float>(kRows, 0.5F));
  const auto t = device.alloc<float>(kRows);
  const auto y = device.alloc<float>(kRows);

  sarek::Queue queue(device);
  const sarek::Batch batch = queue.batch();  // Optional: it makes launch counts repeat.
  queue.launch(module["matvec"], {kRows / 8, 256}, w, x, t, kRows, kColumns);
  queue.launch(module["add_bias"], sarek::cover(kRows), t, bias, t, kRows, kRows);
  queue.launch(module["silu"], sarek::cover(kRows), t, y, kRows);
  queue.discard(t);  // So it is never stored, or even allocated.
  const std::vector<float> result = queue.read(y);

  const sarek::QueueStatistics counts = queue.statistics();
  std::cout << counts.submitted << " launches submitted, " << counts.issued << " issued\n"
            << "y[0] = " << result[0] << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(argc > 1 ? argv[1] : "docs/examples/layer.cu");
    return 0;
  } catch (const sarek::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
