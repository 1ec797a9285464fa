#include "llama.h"

#include <algorithm>
#include <stdexcept>

namespace chat {
namespace {

constexpr int kHead = 64;    // HEAD in the kernels.
constexpr int kTile = 64;    // Of a product, both ways.
constexpr int kBatch = 128;  // The most tokens that go through the layers together.

}  // namespace

Llama::Llama(const sarek::Device& device, const std::filesystem::path& folder, int context)
    : queue_(device),
      kernels_(device.load(SAREK_CHAT_KERNELS)),
      config_(read_json(folder / "config.json")),
      context_(context) {
  if (config_.value("model_type", "") != "llama" || !config_.value("tie_word_embeddings", false) ||
      key_heads_ <= 0 || width_ != heads_ * kHead || hidden_ % kTile != 0 ||
      config_.value("rope_scaling", nlohmann::json()) != nullptr)
    throw std::runtime_error(
        "this example takes only Llama models with tied embeddings, plain rotations and heads of "
        "64");
  Safetensors file(folder / "model.safetensors");
  const size_t width = width_;
  const size_t key_width = size_t{kHead} * key_heads_;
  const auto load = [&](const std::string& name, size_t count) {
    weight_bytes_ += count * sizeof(Float16);
    return device.upload(file.read("model." + name + ".weight", count));
  };
  table_ = load("embed_tokens", width * vocabulary_);
  gain_ = load("norm", width);
  for (int index = 0; index < config_.at("num_hidden_layers"); ++index) {
    const auto own = [&](const char* name, size_t count) {
      return load("layers." + std::to_string(index) + "." + name, count);
    };
    layers_.push_back(
        {own("input_layernorm", width), own("self_attn.q_proj", width * width),
         own("self_attn.k_proj", width * key_width), own("self_attn.v_proj", width * key_width),
         own("self_attn.o_proj", width * width), own("post_attention_layernorm", width),
         own("mlp.gate_proj", width * hidden_), own("mlp.up_proj", width * hidden_),
         own("mlp.down_proj", width * hidden_), device.alloc<Float16>(key_width * context),
         device.alloc<Float16>(key_width * context)});
  }
  tokens_ = device.alloc<int>(kBatch);
  for (Values* each : {&x_, &normed_, &query_, &mixed_, &delta_})
    *each = device.alloc<float>(width * kBatch);
  for (Values* each : {&key_, &value_}) *each = device.alloc<float>(key_width * kBatch);
  for (Values* each : {&gate_, &up_}) *each = device.alloc<float>(size_t{kBatch} * hidden_);
  scores_ = device.alloc<float>(size_t{kBatch} * heads_ * context);
  logits_ = device.alloc<float>(vocabulary_);
}

void Llama::record_decoding(const sarek::Device& device) {
  sarek::SubmissionBuilder builder(device);
  builder.capture(queue_, [&] {
    run_layers(1);
    pick_token(1);
  });
  builder.share("pos");
  decoding_.emplace(builder.finish());
}

int Llama::next(std::span<const int> tokens) {
  if (position_ + std::ssize(tokens) > context_) throw std::runtime_error("the context is full");
  if (decoding_ && tokens.size() == 1) {
    queue_.upload(tokens_.view(0, 1), tokens);
    decoding_->set("pos", position_++);
    queue_.submit(*decoding_);
  } else {
    int count = 0;
    for (; !tokens.empty(); tokens = tokens.subspan(count), position_ += count) {
      count = std::min(static_cast<int>(tokens.size()), kBatch);
      queue_.upload(tokens_.view(0, count), tokens.first(count));
      run_layers(count);
    }
    pick_token(count);
  }
  return queue_.read(tokens_.view(0, 1))[0];
}

void Llama::run_layers(int count) {
  queue_.launch(kernels_["embed"], {{(width_ + 255) / 256, count}, 256}, x_, table_, tokens_,
                width_);
  for (const Layer& layer : layers_) {
    attend(layer, count);
    feed_forward(layer, count);
  }
}

void Llama::pick_token(int count) {
  normalise(x_.view(static_cast<size_t>(count - 1) * width_), gain_, 1);
  linear(logits_, table_, normed_, 1, vocabulary_, width_);
  queue_.launch(kernels_["argmax"], {1, 1024}, tokens_, logits_, vocabulary_);
}

void Llama::attend(const Layer& layer, int count) {
  const sarek::Dim3 heads(heads_, count);
  const int key_width = kHead * key_heads_;
  const int sharing = heads_ / key_heads_;
  normalise(x_, layer.attention_gain, count);
  linear(query_, layer.query, normed_, count, width_, width_);
  linear(key_, layer.key, normed_, count, key_width, width_);
  linear(value_, layer.value, normed_, count, key_width, width_);
  queue_.launch(kernels_["rope"], {heads, kHead / 2}, query_, position_, theta_);
  queue_.launch(kernels_["rope"], {{key_heads_, count}, kHead / 2}, key_, position_, theta_);
  queue_.launch(kernels_["kv_append"], sarek::cover(static_cast<size_t>(count) * key_width),
                layer.keys, layer.values, key_, value_, position_, key_width, count * key_width);
  queue_.launch(kernels_["attn_scores"], {heads, 128}, scores_, query_, layer.keys, position_,
                key_width, sharing, context_);
  queue_.launch(kernels_["attn_softmax"], {heads, 128}, scores_, position_, context_);
  queue_.launch(kernels_["attn_values"], {heads, kHead}, mixed_, scores_, layer.values, position_,
                key_width, sharing, context_);
  linear(delta_, layer.output, mixed_, count, width_, width_);
  queue_.launch(kernels_["residual"], sarek::cover(static_cast<size_t>(count) * width_), x_, delta_,
                count * width_);
}

void Llama::feed_forward(const Layer& layer, int count) {
  normalise(x_, layer.hidden_gain, count);
  linear(gate_, layer.gate, normed_, count, hidden_, width_);
  linear(up_, layer.up, normed_, count, hidden_, width_);
  queue_.launch(kernels_["silu_mul"], sarek::cover(static_cast<size_t>(count) * hidden_), gate_,
                up_, count * hidden_);
  linear(delta_, layer.down, gate_, count, width_, hidden_);
  queue_.launch(kernels_["residual"], sarek::cover(static_cast<size_t>(count) * width_), x_, delta_,
                count * width_);
}

void Llama::normalise(const Values& x, const Weights& gain, int count) {
  queue_.launch(kernels_["rmsnorm"], {count, 256}, normed_, x, gain, width_, epsilon_);
}

// A product takes whole tiles, for which the buffers have room.
void Llama::linear(const Values& y, const Weights& w, const Values& x, int count, int rows,
                   int columns) {
  if (count == 1)
    return queue_.launch(kernels_["matvec2"], {(rows + 7) / 8, 256}, y, w, x, rows, columns);
  queue_.launch(kernels_["product"], {{(count + kTile - 1) / kTile, rows / kTile}, {16, 16}}, y, w,
                x, rows, columns);
}

}  // namespace chat
