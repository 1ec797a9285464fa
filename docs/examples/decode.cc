// Decodes tokens with the kernels of decode.cu: from one recording, and then launch by launch.
#include <sarek/sarek.h>

#include <iostream>
#include <utility>
#include <vector>

namespace {

constexpr int kWidth = 32;
constexpr int kTokens = 250;
constexpr int kWarmUpTokens = 5;

struct Decoder {
  Decoder(const sarek::Device& device, sarek::Module kernels)
      : module(std::move(kernels)),
        x(device.upload(std::vector<float>(kWidth, 0.5F))),
        cache(device.alloc<float>(size_t{kTokens} * kWidth)),
        scores(device.alloc<float>(kTokens)),
        key(device.alloc<float>(kWidth)),
        mixed(device.alloc<float>(kWidth)) {
    std::vector<float> values(size_t{kWidth} * kWidth);
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 7) / 16 - 0.2F;
    weights = device.upload(values);
  }

  void step(sarek::Queue& queue, int position) const {
    const sarek::Geometry row = sarek::cover(kWidth);
    const sarek::Geometry past = sarek::cover(position + 1);
    const size_t offset = static_cast<size_t>(position) * kWidth;
    queue.launch(module["project"], row, weights, x, key, kWidth);
    queue.launch(module["add_position"], row, key, cache.view(offset), position, kWidth);
    queue.launch(module["score"], past, x, cache, scores, position + 1, kWidth);
    queue.launch(module["exponentiate"], past, scores, position + 1);
    queue.launch(module["mix"], row, scores, cache, mixed, position + 1, kWidth);
    queue.launch(module["squash"], row, x, mixed, kWidth);
  }

  sarek::Module module;
  sarek::Buffer<float> weights, x, cache, scores, key, mixed;
};

void run(const char* source) {
  const sarek::Device device =
      sarek::Device::open({}, {.compilation = sarek::Compilation::kSynchronous});
  const sarek::Module module = device.load(source);
  sarek::Queue queue(device);

  const Decoder decoder(device, module);
  sarek::SubmissionBuilder builder(device);
  builder.temporary(decoder.key);
  builder.temporary(decoder.mixed);
  const std::vector<sarek::Block> blocks = builder.capture(queue, [&] { decoder.step(queue, 0); });
  const sarek::RunGuard token(builder.finish());
  queue.prepare(token);

  sarek::DeviceStatistics warm;
  for (int position = 0; position < kTokens; ++position) {
    if (position == kWarmUpTokens) warm = device.statistics();
    token.set(blocks[1], "position", position);
    token.set_offset(blocks[1], "out", static_cast<size_t>(position) * kWidth);
    for (const int block : {2, 3, 4}) token.set(blocks[block], "length", position + 1);
    for (const int block : {2, 3})
      token.set_groups(blocks[block], sarek::cover(position + 1).groups);
    queue.submit(token);
  }
  const std::vector<float> replayed = queue.read(decoder.cache);
  const sarek::DeviceStatistics end = device.statistics();
  const sarek::QueueStatistics counts = queue.statistics();

  const Decoder twin(device, module);
  sarek::Queue unfused(device, {.window = 0});
  for (int position = 0; position < kTokens; ++position) twin.step(unfused, position);

  std::cout << counts.submitted << " launches submitted, " << counts.issued << " issued\n"
            << (queue.read(twin.cache) == replayed ? "the bytes agree\n" : "the bytes DIFFER\n")
            << "after warm-up: " << end.compilations - warm.compilations << " compilations, "
            << end.proofs - warm.proofs << " proofs\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(argc > 1 ? argv[1] : "docs/examples/decode.cu");
    return 0;
  } catch (const sarek::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
