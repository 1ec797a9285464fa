// One attention layer of a decoder, with one head.
#define THREAD (int)(blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void project(const float* w, const float* x, float* out, int n) {
  if (THREAD >= n) return;
  float sum = 0;
  for (int j = 0; j < n; ++j) sum += w[j * n + THREAD] * x[j];
  out[THREAD] = sum;
}

extern "C" __global__ void add_position(const float* x, float* out, int position, int n) {
  if (THREAD < n) out[THREAD] = x[THREAD] + sinf(position / (1.0f + THREAD));
}

// One thread for each token so far.
extern "C" __global__ void score(const float* query, const float* cache, float* scores, int length,
                                 int n) {
  if (THREAD >= length) return;
  float sum = 0;
  for (int j = 0; j < n; ++j) sum += query[j] * cache[THREAD * n + j];
  scores[THREAD] = sum / n;
}

extern "C" __global__ void exponentiate(float* scores, int length) {
  if (THREAD < length) scores[THREAD] = expf(scores[THREAD]);
}

extern "C" __global__ void mix(const float* weights, const float* cache, float* out, int length,
                               int n) {
  if (THREAD >= n) return;
  float sum = 0, total = 0;
  for (int t = 0; t < length; ++t) {
    sum += weights[t] * cache[t * n + THREAD];
    total += weights[t];
  }
  out[THREAD] = sum / total;
}

extern "C" __global__ void squash(float* x, const float* delta, int n) {
  if (THREAD < n) x[THREAD] = tanhf(x[THREAD] + delta[THREAD]);
}
