#include "benchmarks/applications/training.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace sarek::applications {
namespace {

constexpr int kExamples = 32;
constexpr int kClasses = 16;
constexpr int kTile = 16;
const Geometry kStriding{128, 256};

class Training : public Application {
 public:
  Training(const Device& device, int width, const std::vector<float>& noise)
      : module_(device.load(SAREK_APPLICATIONS "/training.cu")),
        input_(device.upload(std::span(noise).first(size_t{kExamples} * width))),
        losses_(device.alloc<float>(kExamples)) {
    std::vector<int> labels(kExamples);
    for (int i = 0; i < kExamples; ++i) labels[i] = i * 7 % kClasses;
    labels_ = device.upload(labels);
    const auto parameter = [&](int count) {
      return Parameter{device.upload(std::span(noise).last(count)), device.alloc<float>(count),
                       device.alloc<float>(count)};
    };
    for (const int outputs : {width, width, width, kClasses}) {
      const auto activations = [&] { return device.alloc<float>(size_t{kExamples} * outputs); };
      layers_.push_back({width, outputs, parameter(width * outputs), parameter(outputs),
                         activations(), activations(), activations()});
    }
  }

  void pass(Queue& queue) override {
    for (size_t i = 0; i < layers_.size(); ++i) forward(queue, i);
    queue.launch(cross_entropy_, {1, kExamples}, losses_, layers_.back().gradient,
                 layers_.back().sums, labels_, kExamples, kClasses);
    for (size_t i = layers_.size(); i-- > 0;) backward(queue, i);
    for (const Layer& layer : layers_) {
      update(queue, layer.weights);
      update(queue, layer.bias);
    }
    queue.finish();
    queue.read(losses_);
  }

  std::uint64_t checksum(Queue& queue) const override {
    Checksum sum;
    sum.add(queue, losses_);
    for (const Layer& layer : layers_) {
      for (const Buffer<float>& each :
           {layer.weights.values, layer.weights.momentum, layer.bias.values})
        sum.add(queue, each);
    }
    return sum.value();
  }

 private:
  struct Parameter {
    Buffer<float> values, gradient, momentum;
  };
  struct Layer {
    int inputs, outputs;
    Parameter weights, bias;
    Buffer<float> sums, activations, gradient;
  };

  const Buffer<float>& input_of(size_t layer) const {
    return layer == 0 ? input_ : layers_[layer - 1].activations;
  }

  static void multiply(Queue& queue, const Kernel& kernel, const Buffer<float>& c,
                       const Buffer<float>& a, const Buffer<float>& b, int m, int n, int k) {
    queue.launch(kernel, {{n / kTile, m / kTile}, {kTile, kTile}}, c, a, b, m, n, k);
  }

  void forward(Queue& queue, size_t index) const {
    const Layer& layer = layers_[index];
    multiply(queue, multiply_nn_, layer.sums, input_of(index), layer.weights.values, kExamples,
             layer.outputs, layer.inputs);
    queue.launch(add_bias_, {{(layer.outputs + 127) / 128, kExamples}, 128}, layer.sums,
                 layer.bias.values, layer.outputs);
    if (index + 1 < layers_.size())
      queue.launch(rectify_, kStriding, layer.activations, layer.sums, kExamples * layer.outputs);
  }

  void backward(Queue& queue, size_t index) const {
    const Layer& layer = layers_[index];
    queue.launch(sum_rows_, cover(layer.outputs), layer.bias.gradient, layer.gradient, kExamples,
                 layer.outputs);
    multiply(queue, multiply_tn_, layer.weights.gradient, input_of(index), layer.gradient,
             layer.inputs, layer.outputs, kExamples);
    if (index == 0) return;
    const Layer& below = layers_[index - 1];
    multiply(queue, multiply_nt_, below.gradient, layer.gradient, layer.weights.values, kExamples,
             layer.inputs, layer.outputs);
    queue.launch(rectify_back_, kStriding, below.gradient, below.sums, kExamples * layer.inputs);
  }

  void update(Queue& queue, const Parameter& parameter) const {
    const auto& [values, gradient, momentum] = parameter;
    const auto count = static_cast<int>(values.size());
    queue.launch(clamp_, kStriding, gradient, 1.0F, count);
    queue.launch(scale_add_, kStriding, gradient, 1.0F, values, 1e-4F, count);
    queue.launch(scale_add_, kStriding, momentum, 0.9F, gradient, 1.0F, count);
    queue.launch(scale_add_, kStriding, values, 1.0F, momentum, -1e-3F, count);
  }

  const Module module_;
  const Kernel multiply_nn_ = module_["multiply_nn"];
  const Kernel multiply_tn_ = module_["multiply_tn"];
  const Kernel multiply_nt_ = module_["multiply_nt"];
  const Kernel add_bias_ = module_["add_bias"];
  const Kernel rectify_ = module_["rectify"];
  const Kernel rectify_back_ = module_["rectify_back"];
  const Kernel cross_entropy_ = module_["cross_entropy"];
  const Kernel sum_rows_ = module_["sum_rows"];
  const Kernel scale_add_ = module_["scale_add"];
  const Kernel clamp_ = module_["clamp"];

  const Buffer<float> input_, losses_;
  Buffer<int> labels_;
  std::vector<Layer> layers_;
};

}  // namespace

Recipe training(int width) {
  std::vector<float> noise(size_t{1} * width * std::max(width, kExamples));
  std::uint32_t state = 1;
  for (float& value : noise) {
    state = state * 1664525 + 1013904223;
    value =
        (static_cast<float>(state >> 8) * 0x1p-23F - 1) * 2 / std::sqrt(static_cast<float>(width));
  }
  return {.title = "training, " + std::to_string(width) + " wide",
          .set_up = [width, noise = std::move(noise)](const Device& device) {
            return std::make_unique<Training>(device, width, noise);
          }};
}

}  // namespace sarek::applications
