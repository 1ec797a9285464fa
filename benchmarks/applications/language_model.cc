#include "benchmarks/applications/language_model.h"

#include <optional>
#include <utility>
#include <vector>

#include "benchmarks/applications/weights.h"

namespace sarek::applications {
namespace {

constexpr float kEpsilon = 1e-5F;
constexpr float kTheta = 1e5F;
constexpr int kHeadsPerKey = kHeads / kKeyHeads;

class LanguageModel : public Application {
 public:
  LanguageModel(const Device& device, const Weights& weights, const std::string& matvec)
      : device_(device),
        matvec_(module_[matvec]),
        table_(device.upload(weights.table)),
        gain_(device.upload(weights.gain)),
        tokens_(device.upload(weights.prompt)) {
    const auto cache = [&] { return device.alloc<Float16>(size_t{kContext} * kKeyWidth); };
    for (const auto& host : weights.layers) {
      layers_.push_back(
          {{device.upload(host.attention_gain), device.upload(host.query), device.upload(host.key),
            device.upload(host.value), device.upload(host.output), device.upload(host.hidden_gain),
            device.upload(host.gate), device.upload(host.up), device.upload(host.down)},
           cache(),
           cache()});
    }
  }

  void pass(Queue& queue) override {
    const int count = position_ == 0 ? kPrompt : 1;
    forward(queue, position_, count);
    read_token(queue, count);
  }

  void replay(Queue& queue) override {
    if (position_ == 0) return pass(queue);
    run_->set("pos", position_);
    queue.submit(*run_);
    read_token(queue, 1);
  }

  void record(Queue& queue) override {
    SubmissionBuilder builder(device_);
    builder.capture(queue, [&] { forward(queue, kPrompt, 1); });
    builder.share("pos");
    queue.prepare(run_.emplace(builder.finish()));
  }

  std::uint64_t checksum(Queue& queue) const override {
    Checksum sum;
    sum.add(queue, tokens_);
    sum.add(queue, logits_);
    for (const Layer& layer : layers_) {
      sum.add(queue, layer.keys);
      sum.add(queue, layer.values);
    }
    return sum.value();
  }

 private:
  struct Layer : LayerWeights<Buffer<Float16>> {
    Buffer<Float16> keys, values;
  };

  void read_token(Queue& queue, int count) {
    int token = 0;
    queue.read(tokens_.view(0, 1), {&token, 1});
    position_ += count;
    // A full context starts again behind the prompt, so that decoding never has to end.
    if (position_ == kContext) position_ = kPrompt;
  }

  void forward(Queue& queue, int position, int count) const {
    queue.launch(embed_, {{(kWidth + 255) / 256, count}, 256}, x_, table_, tokens_, kWidth);
    for (const Layer& layer : layers_) {
      attend(queue, layer, position, count);
      feed_forward(queue, layer, count);
    }
    const Buffer<float> last = x_.view(size_t{kWidth} * (count - 1));
    queue.launch(rmsnorm_, {1, 256}, normed_, last, gain_, kWidth, kEpsilon);
    linear(queue, logits_, table_, normed_, 1, kVocabulary, kWidth);
    queue.launch(argmax_, {1, 1024}, tokens_, logits_, kVocabulary);
  }

  void attend(Queue& queue, const Layer& layer, int position, int count) const {
    const Dim3 heads(kHeads, count);
    const int appended = count * kKeyWidth;
    queue.launch(rmsnorm_, {count, 256}, normed_, x_, layer.attention_gain, kWidth, kEpsilon);
    linear(queue, query_, layer.query, normed_, count, kWidth, kWidth);
    linear(queue, key_, layer.key, normed_, count, kKeyWidth, kWidth);
    linear(queue, value_, layer.value, normed_, count, kKeyWidth, kWidth);
    queue.launch(rope_, {heads, kHeadWidth / 2}, query_, position, kTheta);
    queue.launch(rope_, {{kKeyHeads, count}, kHeadWidth / 2}, key_, position, kTheta);
    queue.launch(kv_append_, cover(appended), layer.keys, layer.values, key_, value_, position,
                 kKeyWidth, appended);
    queue.launch(attn_scores_, {heads, 128}, scores_, query_, layer.keys, position, kKeyWidth,
                 kHeadsPerKey, kContext);
    queue.launch(attn_softmax_, {heads, 128}, scores_, position, kContext);
    queue.launch(attn_values_, {heads, kHeadWidth}, mixed_, scores_, layer.values, position,
                 kKeyWidth, kHeadsPerKey, kContext);
    linear(queue, delta_, layer.output, mixed_, count, kWidth, kWidth);
    add_delta(queue, count * kWidth);
  }

  void feed_forward(Queue& queue, const Layer& layer, int count) const {
    const int hidden = count * kHidden;
    queue.launch(rmsnorm_, {count, 256}, normed_, x_, layer.hidden_gain, kWidth, kEpsilon);
    linear(queue, gate_, layer.gate, normed_, count, kHidden, kWidth);
    linear(queue, up_, layer.up, normed_, count, kHidden, kWidth);
    queue.launch(silu_mul_, cover(hidden), gate_, up_, hidden);
    linear(queue, delta_, layer.down, gate_, count, kWidth, kHidden);
    add_delta(queue, count * kWidth);
  }

  void linear(Queue& queue, const Buffer<float>& y, const Buffer<Float16>& w,
              const Buffer<float>& x, int count, int rows, int columns) const {
    if (count == 1) return queue.launch(matvec_, {(rows + 7) / 8, 256}, y, w, x, rows, columns);
    queue.launch(gemm_, {{(rows + 63) / 64, (count + 63) / 64}, 256}, y, w, x, count, rows,
                 columns);
  }

  void add_delta(Queue& queue, int n) const { queue.launch(residual_, cover(n), x_, delta_, n); }

  Buffer<float> per_token(size_t width) const { return device_.alloc<float>(kPrompt * width); }

  const Device device_;
  const Module module_ = device_.load(SAREK_APPLICATIONS "/llm.cu");
  const Kernel matvec_;
  const Kernel gemm_ = module_["gemm_regs"];
  const Kernel embed_ = module_["embed"];
  const Kernel rmsnorm_ = module_["rmsnorm"];
  const Kernel rope_ = module_["rope"];
  const Kernel kv_append_ = module_["kv_append"];
  const Kernel attn_scores_ = module_["attn_scores"];
  const Kernel attn_softmax_ = module_["attn_softmax"];
  const Kernel attn_values_ = module_["attn_values"];
  const Kernel silu_mul_ = module_["silu_mul"];
  const Kernel residual_ = module_["residual"];
  const Kernel argmax_ = module_["argmax"];

  const Buffer<Float16> table_, gain_;
  std::vector<Layer> layers_;
  const Buffer<int> tokens_;
  const Buffer<float> x_ = per_token(kWidth), normed_ = per_token(kWidth);
  const Buffer<float> query_ = per_token(kWidth), scores_ = per_token(size_t{kHeads} * kContext);
  const Buffer<float> key_ = per_token(kKeyWidth), value_ = per_token(kKeyWidth);
  const Buffer<float> mixed_ = per_token(kWidth), delta_ = per_token(kWidth);
  const Buffer<float> gate_ = per_token(kHidden), up_ = per_token(kHidden);
  const Buffer<float> logits_ = device_.alloc<float>(kVocabulary);

  int position_ = 0;
  std::optional<RunGuard> run_;
};

}  // namespace

Recipe language_model(int layers, const std::string& matvec) {
  return {.title = "language model, " + std::to_string(layers) + " layers, " + matvec,
          .can_replay = true,
          .set_up = [weights = Weights(layers), matvec](const Device& device) {
            return std::make_unique<LanguageModel>(device, weights, matvec);
          }};
}

}  // namespace sarek::applications
