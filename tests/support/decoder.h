// A decoder's step, whose position reaches its kernels in each of the usual ways.
#pragma once

#include <vector>

#include "sarek/sarek.h"
#include "tests/support/load.h"

namespace sarek::test {

class Decoder {
 public:
  static constexpr int kWidth = 8;
  static constexpr int kTokens = 1200;
  static constexpr int kLaunches = 10;  // Of a step. They fuse into three, or two on a GPU.
  static constexpr int kGroupSize = 64;

  static Module load_kernels(const Device& device) {
    return load(device, R"(
      #define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
      __global__ void embed(const float* x, float* out, int position, int n) { if (ID < n) out[ID] = x[ID] / 2 + position % 5 + ID; }
      __global__ void append(const float* x, float* cache, int position, int n) { if (ID < n) cache[position * n + ID] = x[ID]; }
      __global__ void damp(float* cache, int position, int n) { if (ID < n) cache[position * n + ID] /= 4; }
      __global__ void halve(const float* x, float* out, int n) { if (ID < n) out[ID] = x[ID] / 2; }
      __global__ void score(const float* keys, float* scores, int position, int n) { if (ID <= position) scores[ID] = keys[ID * n] - keys[position * n + 1]; }
      __global__ void square(float* scores, int position) { if (ID <= position) scores[ID] *= scores[ID]; }
      __global__ void mix(const float* scores, const float* values, float* out, int position, int n) {
        float sum = 0;
        for (int t = max(position - 3, 0); t <= position; ++t) sum += scores[t] * values[t * n + ID % n];
        if (ID < n) out[ID] = sum / (9 + sum * sum);
      })");
  }

  Decoder(const Device& device, const Module& module)
      : x(device.alloc<float>(kWidth)),
        cache(device.alloc<float>(size_t{2} * kTokens * kWidth)),
        module_(module),
        keys_(cache.view(0, cache.size() / 2)),
        values_(cache.view(cache.size() / 2)),
        scores_(device.alloc<float>(kTokens)),
        temporary_(device.alloc<float>(kWidth)) {}

  void step(Queue& queue, int position) const {
    const Geometry row{1, kWidth};
    const Geometry past = cover(position + 1, kGroupSize);
    const Buffer<float> value = values_.view(static_cast<size_t>(position) * kWidth);
    queue.launch(module_["embed"], row, x, temporary_, position, kWidth);
    queue.launch(module_["append"], row, temporary_, keys_, position, kWidth);
    queue.launch(module_["damp"], row, keys_, position, kWidth);
    queue.launch(module_["score"], past, keys_, scores_, position, kWidth);
    queue.launch(module_["square"], past, scores_, position);
    queue.launch(module_["halve"], row, x, value, kWidth);
    queue.launch(module_["halve"], row, value, value, kWidth);
    queue.launch(module_["mix"], row, scores_, values_, temporary_, position, kWidth);
    queue.launch(module_["embed"], row, temporary_, temporary_, position, kWidth);
    queue.launch(module_["halve"], row, temporary_, x, kWidth);
    queue.discard(temporary_);
  }

  Submission record(const Device& device) const {
    Queue queue(device);
    SubmissionBuilder builder(device);
    builder.capture(queue, [&] { step(queue, 0); });
    return builder.finish();
  }

  static void move_to(const Run& run, const std::vector<Block>& blocks, int position) {
    for (const int block : {0, 1, 2, 3, 4, 7, 8}) run.set(blocks[block], "position", position);
    for (const int block : {3, 4}) run.set_groups(blocks[block], position / kGroupSize + 1);
    const size_t offset = static_cast<size_t>(position) * kWidth;
    run.set_offset(blocks[5], "out", offset);
    run.set_offset(blocks[6], "x", offset);
    run.set_offset(blocks[6], "out", offset);
  }

  const Buffer<float> x;
  const Buffer<float> cache;

 private:
  const Module module_;
  const Buffer<float> keys_;
  const Buffer<float> values_;
  const Buffer<float> scores_;
  const Buffer<float> temporary_;
};

}  // namespace sarek::test
