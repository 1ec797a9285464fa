#include "benchmarks/applications/weights.h"

#include <bit>
#include <cstddef>

namespace sarek::applications {

Weights::Weights(int layer_count) : prompt(kPrompt) {
  // The distributions of <random> differ between libraries.
  std::uint32_t seed = 1;
  const auto draw = [&] { return (seed = seed * 1664525U + 1013904223U) >> 8; };
  const auto uniform = [&](std::size_t count, float low, float high) {
    std::vector<Float16> values(count);
    for (Float16& value : values) {
      value.bits = std::bit_cast<std::uint32_t>(low + (high - low) * (draw() / 0x1p24F)) >> 16;
    }
    return values;
  };
  const auto matrix = [&](std::size_t rows) { return uniform(rows * kWidth, -0.1F, 0.1F); };
  const auto gains = [&] { return uniform(kWidth, 0.5F, 1.5F); };

  table = matrix(kVocabulary);
  gain = gains();
  for (int i = 0; i < layer_count; ++i) {
    layers.push_back({gains(), matrix(kWidth), matrix(kKeyWidth), matrix(kKeyWidth), matrix(kWidth),
                      gains(), matrix(kHidden), matrix(kHidden), matrix(kHidden)});
  }
  for (int& token : prompt) token = draw() % kVocabulary;
}

}  // namespace sarek::applications
