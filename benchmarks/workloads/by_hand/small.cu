// All 64 tensors in one launch, whose table of them is its parameter. blockIdx.y is the tensor.

struct Tensors {
  struct {
    float* weights;
    const float* gradients;
    int count;
  } each[64];
};

__global__ void update_all(const Tensors tensors, float keep, float alpha) {
  const auto own = tensors.each[blockIdx.y];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < own.count) own.weights[i] = fmaf(alpha, own.gradients[i], own.weights[i] * keep);
}
