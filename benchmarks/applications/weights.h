// The language model's shape, and its seeded weights and prompt on the host.
#pragma once

#include <cstdint>
#include <vector>

namespace sarek::applications {

constexpr int kWidth = 576;
constexpr int kHidden = 1536;
constexpr int kHeadWidth = 64;  // HEAD in llm.cu.
constexpr int kHeads = 9;
constexpr int kKeyHeads = 3;
constexpr int kKeyWidth = kKeyHeads * kHeadWidth;
constexpr int kVocabulary = 8192;
constexpr int kContext = 256;
constexpr int kPrompt = 64;

// A bfloat16 or a half, which only kernels compute with.
struct Float16 {
  std::uint16_t bits;
};

template <typename Array>
struct LayerWeights {
  Array attention_gain, query, key, value, output, hidden_gain, gate, up, down;
};

struct Weights {
  explicit Weights(int layer_count);

  std::vector<Float16> table, gain;
  std::vector<LayerWeights<std::vector<Float16>>> layers;
  std::vector<int> prompt;
};

}  // namespace sarek::applications
