// Images of every shape and format, read and written by Sarek's `cpu` and by PoCL's own code.
#include <CL/cl.h>
#include <dlfcn.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/support/testing.h"

#define SAREK_CL(name) reinterpret_cast<decltype(&(name))>(dlsym(library_, #name))

namespace sarek::test {
namespace {

struct ImageShape {
  const char* type;
  cl_mem_object_type object;
  const char* parts;  // Of a vector of four, that make a coordinate.
  size_t height, depth;
};

constexpr ImageShape kImageShapes[] = {
    {"image1d_t", CL_MEM_OBJECT_IMAGE1D, "x", 1, 1},
    {"image1d_array_t", CL_MEM_OBJECT_IMAGE1D_ARRAY, "xz", 1, 3},
    {"image2d_t", CL_MEM_OBJECT_IMAGE2D, "xy", 4, 1},
    {"image2d_array_t", CL_MEM_OBJECT_IMAGE2D_ARRAY, "xyzw", 4, 3},
    {"image3d_t", CL_MEM_OBJECT_IMAGE3D, "xyzw", 4, 3}};

struct Channel {
  ChannelType type;
  cl_channel_type theirs;
  size_t bytes;
  const char* suffix;
};

constexpr Channel kChannels[] = {{ChannelType::kUnorm8, CL_UNORM_INT8, 1, "f"},
                                 {ChannelType::kUnorm16, CL_UNORM_INT16, 2, "f"},
                                 {ChannelType::kSnorm8, CL_SNORM_INT8, 1, "f"},
                                 {ChannelType::kSnorm16, CL_SNORM_INT16, 2, "f"},
                                 {ChannelType::kFloat, CL_FLOAT, 4, "f"},
                                 {ChannelType::kUint8, CL_UNSIGNED_INT8, 1, "ui"},
                                 {ChannelType::kUint16, CL_UNSIGNED_INT16, 2, "ui"},
                                 {ChannelType::kUint32, CL_UNSIGNED_INT32, 4, "ui"},
                                 {ChannelType::kInt8, CL_SIGNED_INT8, 1, "i"},
                                 {ChannelType::kInt16, CL_SIGNED_INT16, 2, "i"},
                                 {ChannelType::kInt32, CL_SIGNED_INT32, 4, "i"}};

constexpr size_t kColumns = 5;
constexpr size_t kPoints = 200;

class ImagesOnPocl : public ::testing::TestWithParam<ImageShape> {
 protected:
  void SetUp() override {
    std::array<cl_platform_id, 8> platforms = {};
    if (library_ != nullptr) SAREK_CL(clGetPlatformIDs)(8, platforms.data(), nullptr);
    for (cl_platform_id platform : platforms) {
      std::array<char, 64> name = {};
      if (platform == nullptr) break;
      SAREK_CL(clGetPlatformInfo)(platform, CL_PLATFORM_NAME, 64, name.data(), nullptr);
      if (std::string_view(name.data()).starts_with("Portable"))
        SAREK_CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &pocl_, nullptr);
    }
    if (pocl_ == nullptr) GTEST_SKIP() << "PoCL is not installed";
    context_ = SAREK_CL(clCreateContext)(nullptr, 1, &pocl_, nullptr, nullptr, nullptr);
    queue_ = SAREK_CL(clCreateCommandQueue)(context_, pocl_, 0, nullptr);
  }

  void TearDown() override {
    if (pocl_ == nullptr) return;
    SAREK_CL(clReleaseProgram)(program_);
    SAREK_CL(clReleaseCommandQueue)(queue_);
    SAREK_CL(clReleaseContext)(context_);
  }

  void build(const std::string& source) {
    const char* text = source.c_str();
    program_ = SAREK_CL(clCreateProgramWithSource)(context_, 1, &text, nullptr, nullptr);
    ASSERT_EQ(SAREK_CL(clBuildProgram)(program_, 1, &pocl_, "", nullptr, nullptr), CL_SUCCESS);
  }

  // Runs kernel(image, floats), and gives back both.
  void run(const std::string& name, size_t threads, const Channel& channel,
           std::vector<uint8_t>& texels, std::vector<float>& floats) {
    const ImageShape& shape = GetParam();
    const cl_image_format format = {CL_RGBA, channel.theirs};
    cl_image_desc description = {};
    description.image_type = shape.object;
    description.image_width = kColumns;
    description.image_height = shape.height;
    description.image_depth = description.image_array_size = shape.depth;
    const std::array memories = {
        SAREK_CL(clCreateImage)(context_, CL_MEM_USE_HOST_PTR, &format, &description, texels.data(),
                                nullptr),
        SAREK_CL(clCreateBuffer)(context_, CL_MEM_USE_HOST_PTR, 4 * floats.size(), floats.data(),
                                 nullptr)};
    cl_kernel kernel = SAREK_CL(clCreateKernel)(program_, name.c_str(), nullptr);
    for (cl_uint i = 0; i < 2; ++i)
      SAREK_CL(clSetKernelArg)(kernel, i, sizeof(cl_mem), static_cast<const void*>(&memories[i]));
    EXPECT_EQ(SAREK_CL(clEnqueueNDRangeKernel)(queue_, kernel, 1, nullptr, &threads, nullptr, 0,
                                               nullptr, nullptr),
              CL_SUCCESS);
    SAREK_CL(clFinish)(queue_);
    SAREK_CL(clReleaseKernel)(kernel);
    for (cl_mem memory : memories) SAREK_CL(clReleaseMemObject)(memory);
  }

 private:
  void* const library_ = dlopen("libOpenCL.so.1", RTLD_NOW);
  cl_device_id pocl_ = nullptr;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  cl_program program_ = nullptr;
};

TEST_P(ImagesOnPocl, Agree) {
  const ImageShape& shape = GetParam();
  std::string source = "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n";
  for (const auto& [suffix, value, filter] :
       {std::tuple("f", "v", "LINEAR"), std::tuple("i", "convert_int4(v * 3e4f)", "NEAREST"),
        std::tuple("ui", "convert_uint4(fabs(v) * 4e4f)", "NEAREST")}) {
    absl::StrAppend(&source,
                    absl::Substitute(R"(
      kernel void write_$0(write_only $1 image, global float4* p) {
        const int i = get_global_id(0);
        const float4 v = p[i];
        write_image$0(image, ((int4)(i % 5, i / 5 % $5, i / 5 / $5, 0)).$2, $3);
      }
      kernel void read_$0(read_only $1 image, global float4* p) {
        const sampler_t a = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        const sampler_t b = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_$4;
        const sampler_t c = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_$4;
        const sampler_t d = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_NEAREST;
        const int i = get_global_id(0);
        const float4 v = p[i];
        p[i] = convert_float4(i % 4 == 0   ? read_image$0(image, a, convert_int4(v * 3 + 2).$2)
                              : i % 4 == 1 ? read_image$0(image, b, (v * 3 + 2).$2)
                              : i % 4 == 2 ? read_image$0(image, c, v.$2) : read_image$0(image, d, v.$2));
      })",
                                     suffix, shape.type, shape.parts, value, filter, shape.height));
  }
  build(source);
  const Device device = Device::open("cpu");
  const Module module = device.load_source(source, Language::kOpenCl);
  Queue queue(device);
  const size_t count = kColumns * shape.height * shape.depth;
  for (const Channel& channel : kChannels) {
    SCOPED_TRACE(channel.theirs);
    std::vector<uint8_t> texels(count * 4 * channel.bytes);
    std::vector<float> floats = random_values(4 * kPoints, -1.5F, 1.5F);
    // With normalised coordinates, PoCL agrees with the specification's choice of a layer only at
    // the ends.
    for (size_t z = 2; shape.object != CL_MEM_OBJECT_IMAGE3D && z < floats.size(); z += 4) {
      if (z / 4 % 4 >= 2) floats[z] = floats[z] > 0 ? 2 : 0;
    }
    const Buffer<uint8_t> own_texels = device.upload(texels);
    const Buffer<float> own_floats = device.upload(floats);
    const Image image = device.image(
        own_texels, {kColumns, shape.height, shape.depth, ChannelOrder::kRGBA, channel.type});
    for (const auto& [verb, threads] : {std::pair("write_", count), std::pair("read_", kPoints)}) {
      const std::string name = absl::StrCat(verb, channel.suffix);
      run(name, threads, channel, texels, floats);
      queue.launch(module[name], {1, threads}, image, own_floats);
    }
    EXPECT_TRUE(same_bytes(queue.read(own_texels), texels));
    const std::vector<float> own = queue.read(own_floats);
    for (size_t i = 0; i < own.size(); ++i)
      ASSERT_NEAR(own[i], floats[i], 1e-5) << "point " << i / 4;
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, ImagesOnPocl, ::testing::ValuesIn(kImageShapes),
                         [](const auto& one) { return one.param.type; });

}  // namespace
}  // namespace sarek::test
