// Images, textures and surfaces, against the formulas of OpenCL's specification and CUDA's guide.
#include <cmath>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr int kWidth = 5;
constexpr int kHeight = 4;

class Images : public DeviceTest {
 protected:
  Image image_of(const AnyBuffer& bytes, const Sampler& sampler = {}) const {
    return device.image(bytes, {kWidth, kHeight, 1, ChannelOrder::kR}, sampler);
  }

  float texel(int x, int y, Addressing addressing) const {
    const auto place = [&](int at, int size) {
      const int twice = (at % (2 * size) + 2 * size) % (2 * size);
      return addressing == Addressing::kRepeat   ? twice % size
             : addressing == Addressing::kMirror ? std::min(twice, 2 * size - 1 - twice)
                                                 : std::clamp(at, 0, size - 1);
    };
    const bool is_outside = x < 0 || x >= kWidth || y < 0 || y >= kHeight;
    if (addressing == Addressing::kBorder && is_outside) return 0;
    return values[place(y, kHeight) * kWidth + place(x, kWidth)];
  }

  // At normalised coordinates.
  float sample(float s, float t, const Sampler& sampler) const {
    const bool is_linear = sampler.filter == Filter::kLinear;
    const float u = s * kWidth - (is_linear ? 0.5F : 0);
    const float v = t * kHeight - (is_linear ? 0.5F : 0);
    const auto x = static_cast<int>(std::floor(u));
    const auto y = static_cast<int>(std::floor(v));
    const auto at = [&](int i, int j) { return texel(x + i, y + j, sampler.addressing[0]); };
    if (!is_linear) return at(0, 0);
    const float a = u - std::floor(u);
    const float b = v - std::floor(v);
    return std::lerp(std::lerp(at(0, 0), at(1, 0), a), std::lerp(at(0, 1), at(1, 1), a), b);
  }

  // `run` samples at (x / 16 - 1.46875, y / 4 - 1.09375), where all arithmetic is exact.
  template <typename Run>
  void expect_every_sampler(const Run& run) {
    const Buffer<float> out = device.alloc<float>(size_t{64} * 16);
    for (const Filter filter : {Filter::kNearest, Filter::kLinear}) {
      for (const Addressing mode : {Addressing::kClampToEdge, Addressing::kBorder,
                                    Addressing::kRepeat, Addressing::kMirror}) {
        const Sampler sampler{filter, {mode, mode, mode}, true};
        run(sampler, out);
        std::vector<float> expected;
        for (float y = 0; expected.size() < out.size(); ++y) {
          for (int x = 0; x < 64; ++x)
            expected.push_back(
                sample(static_cast<float>(x) / 16 - 1.46875F, y / 4 - 1.09375F, sampler));
        }
        EXPECT_EQ(queue.read(out), expected) << sampler.bits();
      }
    }
  }

  const std::vector<float> values = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 50, 8, -9, 7, 9, 3, 20, 3, 8, 4};
  const Buffer<float> texels = device.upload(values);
};

TEST_F(Images, OpenClSamplesInEveryMode) {
  const Kernel kernel = opencl(R"(
    kernel void k(read_only image2d_t in, sampler_t sampler, global float* out) {
      const int x = get_global_id(0), y = get_global_id(1);
      out[y * 64 + x] = read_imagef(in, sampler, (float2)(x * .0625f - 1.46875f, y * .25f - 1.09375f)).x;
    })");
  expect_every_sampler([&](const Sampler& sampler, const Buffer<float>& out) {
    queue.launch(kernel, {{1, 16}, 64}, image_of(texels), sampler, out);
  });
}

TEST_F(Images, TextureObjectsAndReferencesSampleInEveryMode) {
  const Module module = load(device, R"(
    texture<float, 2> bound;
    #define AT threadIdx.x * .0625f - 1.46875f, blockIdx.x * .25f - 1.09375f
    __global__ void object(cudaTextureObject_t in, float* out) { out[blockIdx.x * 64 + threadIdx.x] = tex2D<float>(in, AT); }
    __global__ void reference(float* out) { out[blockIdx.x * 64 + threadIdx.x] = tex2D(bound, AT); })");
  expect_every_sampler([&](const Sampler& sampler, const Buffer<float>& out) {
    queue.launch(module["object"], {16, 64}, image_of(texels, sampler), out);
  });
  expect_every_sampler([&](const Sampler& sampler, const Buffer<float>& out) {
    module.bind_texture("bound", image_of(texels, sampler));
    queue.launch(module["reference"], {16, 64}, out);
  });
}

TEST_F(Images, CudasWeightsHaveEightFractionalBits) {
  const Buffer<float> out = device.alloc<float>(1);
  queue.launch(cuda("__global__ void k(cudaTextureObject_t in, float* out) {"
                    "  *out = tex2D<float>(in, .8f, .5f); }"),
               {1, 1}, image_of(texels, {Filter::kLinear}), out);
  EXPECT_THAT(queue.read(out), ElementsAre(3 - 2 * 77 / 256.F));
}

TEST_F(Images, WritesConvertAndReadsConvertBack) {
  const Module module = load(device, R"(
    kernel void put(write_only image3d_t out) {
      write_imagef(out, (int4)(1, 0, 1, 0), (float4)(.5f, 2, -1, .2f));
    }
    kernel void get(read_only image3d_t in, global float4* out) {
      out[0] = read_imagef(in, (int4)(1, 0, 1, 0));
      out[1] = convert_float4(get_image_dim(in));
    })",
                             Language::kOpenCl);
  const Buffer<uint32_t> words = device.alloc<uint32_t>(8);
  const Image image =
      device.image(words, {2, 1, 2, ChannelOrder::kBGRA, ChannelType::kUnorm8, 12, 12});
  const Buffer<float> out = device.alloc<float>(8);
  queue.launch(module["put"], {1, 1}, image);
  queue.launch(module["get"], {1, 1}, image, out);
  EXPECT_THAT(queue.read(words), ElementsAre(0, 0, 0, 0, 0x3380ff00, 0, 0, 0));
  EXPECT_THAT(
      queue.read(out),
      ::testing::Pointwise(::testing::FloatEq(), {128 / 255.F, 1.F, 0.F, .2F, 2.F, 1.F, 2.F, 0.F}));
}

TEST_F(Images, ASurfaceIsAddressedInBytes) {
  queue.launch(cuda(R"(__global__ void k(cudaSurfaceObject_t s) {
      const float x = surf2Dread<float>(s, 4 * threadIdx.x, 2, cudaBoundaryModeZero);
      surf2Dwrite(x + 1, s, 4 * threadIdx.x, 0, cudaBoundaryModeZero);
    })"),
               {1, 8}, image_of(texels));
  std::vector<float> expected = values;
  for (size_t x = 0; x < kWidth; ++x) expected[x] = values[size_t{2} * kWidth + x] + 1;
  EXPECT_EQ(queue.read(texels), expected);
}

TEST_F(Images, AChainOfImageKernelsFuses) {
  const Module module = load(device, R"(
    constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    kernel void scale(read_only image2d_t in, write_only image2d_t out, int width, int height, float by) {
      const int x = get_global_id(0), y = get_global_id(1);
      if (x >= width || y >= height) return;
      write_imagef(out, (int2)(x, y), by * read_imagef(in, nearest, (int2)(x, y)));
    })",
                             Language::kOpenCl);
  const Image middle = image_of(device.alloc<float>(values.size()));
  const Buffer<float> out = device.alloc<float>(values.size());
  const Batch batch = queue.batch();
  queue.launch(module["scale"], {1, {8, 8}}, image_of(texels), middle, kWidth, kHeight, 2.F);
  queue.launch(module["scale"], {1, {8, 8}}, middle, image_of(out), kWidth, kHeight, -3.F);
  std::vector<float> expected = values;
  for (float& value : expected) value *= -6;
  EXPECT_TRUE(same_bytes(queue.read(out), expected));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

TEST_F(Images, WhatIsNoImageIsRefused) {
  const Kernel kernel =
      opencl("kernel void k(write_only image2d_t out) { write_imagef(out, 0, 1); }");
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { queue.launch(kernel, {1, 1}, texels); }),
              HasSubstr("image"));
  EXPECT_THAT(
      error_of(ErrorCode::kInvalidArgument, [&] { device.image(texels, {kWidth, kHeight}); }),
      HasSubstr("bytes"));
}

}  // namespace
}  // namespace sarek::test
