// A Llama model with tied embeddings and heads of 64, as plain launches of the kernels in chat.cu.
#pragma once

#include <sarek/sarek.h>

#include <optional>
#include <span>
#include <vector>

#include "model_files.h"

namespace chat {

class Llama {
 public:
  // It has room for `context` tokens. Throws at a model of another kind.
  Llama(const sarek::Device& device, const std::filesystem::path& folder, int context);

  // From then on a single token replays one submission, as an engine would a CUDA graph.
  void record_decoding(const sarek::Device& device);

  // Appends the tokens to the context, and returns the likeliest next one.
  int next(std::span<const int> tokens);
  void forget() { position_ = 0; }

  sarek::QueueStatistics statistics() const { return queue_.statistics(); }
  size_t weight_bytes() const { return weight_bytes_; }

 private:
  using Weights = sarek::Buffer<Float16>;
  using Values = sarek::Buffer<float>;

  struct Layer {
    Weights attention_gain, query, key, value, output, hidden_gain, gate, up, down;
    Weights keys, values;  // The cache, of halves.
  };

  void run_layers(int count);
  void pick_token(int count);
  void attend(const Layer& layer, int count);
  void feed_forward(const Layer& layer, int count);
  void normalise(const Values& x, const Weights& gain, int count);
  void linear(const Values& y, const Weights& w, const Values& x, int count, int rows, int columns);

  sarek::Queue queue_;
  const sarek::Module kernels_;
  const nlohmann::json config_;
  const int context_;
  const int width_ = config_.at("hidden_size");
  const int hidden_ = config_.at("intermediate_size");
  const int heads_ = config_.at("num_attention_heads");
  const int key_heads_ = config_.at("num_key_value_heads");
  const int vocabulary_ = config_.at("vocab_size");
  const float epsilon_ = config_.at("rms_norm_eps");
  const float theta_ = config_.at("rope_theta");

  size_t weight_bytes_ = 0;
  Weights table_, gain_;
  std::vector<Layer> layers_;
  sarek::Buffer<int> tokens_;
  Values x_, normed_, query_, key_, value_, scores_, mixed_, delta_, gate_, up_, logits_;
  std::optional<sarek::RunGuard> decoding_;
  int position_ = 0;
};

}  // namespace chat
