// What a client that stands in for a driver needs: parameters' layouts, launches from raw bytes,
// and memory that is known by its address.
#include <cstring>

#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

class Addresses : public Fusion {
 protected:
  Buffer<float> placed(const std::vector<float>& values) {
    const Buffer<float> buffer = device.alloc<float>(values.size(), Placement::kFixedAddress);
    queue.upload(buffer, values);
    return buffer;
  }

  template <typename... Values>
  void launch_raw(const Kernel& kernel, const Geometry& geometry, const Values&... values) {
    queue.launch(kernel, geometry, Raw(static_cast<const void*>(&values), sizeof(values))...);
  }
};

constexpr const char* kWithStruct = R"(
  struct Pair { char tag; const float* from; short shift; float* to; };
  __global__ void k(char flag, Pair pair, double by, float* unused) {
    pair.to[threadIdx.x] = pair.from[threadIdx.x] * 2 + pair.shift + pair.tag + flag;
  })";

struct Pair {
  char tag;
  uint64_t from;
  int16_t shift;
  uint64_t to;
};

TEST_F(Addresses, AKernelTellsTheLayoutOfItsParameters) {
  using Kind = KernelParameter::Kind;
  const auto is = [](const char* name, Kind kind, size_t size, size_t alignment, size_t offset) {
    return ::testing::FieldsAre(name, kind, size, alignment, offset, ::testing::_);
  };
  const Kernel kernel = cuda(kWithStruct);
  const std::vector<KernelParameter>& all = kernel.parameters();
  ASSERT_THAT(
      all, ElementsAre(is("flag", Kind::kInteger, 1, 1, 0), is("pair", Kind::kStruct, 32, 8, 8),
                       is("by", Kind::kFloat, 8, 8, 40), is("unused", Kind::kPointer, 8, 8, 48)));
  EXPECT_THAT(all[1].pointers, ElementsAre(::testing::FieldsAre(8, true, false),
                                           ::testing::FieldsAre(24, false, true)));
  EXPECT_THAT(all[3].pointers, ElementsAre(::testing::FieldsAre(0, false, false)));
  EXPECT_THAT(
      opencl("kernel void k(local int* scratch, float4 v) {}").parameters(),
      ElementsAre(is("scratch", Kind::kLocal, 8, 8, 0), is("v", Kind::kStruct, 16, 16, 16)));
}

TEST_F(Addresses, PackedArgumentsHavePointersInsideStructs) {
  if (!has_doubles()) GTEST_SKIP() << "The device has no doubles.";
  const Buffer<float> from = placed({1, 2, 3, 4, 5}), to = placed({0, 0, 0, 0, 0});
  const struct {
    char flag;
    Pair pair;
    double by;
    uint64_t unused;
  } packed = {100, {1, from.view(2).address(), 10, to.address() + sizeof(float)}, 0, 0xdead};
  const Kernel kernel = cuda(kWithStruct);
  const auto bytes = std::as_bytes(std::span(&packed, 1));
  queue.launch_packed(kernel, {1, 3}, bytes);
  EXPECT_THAT(queue.read(to), ElementsAre(0, 117, 119, 121, 0));
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument,
                       [&] { queue.launch_packed(kernel, {1, 3}, bytes.first(50)); }),
              HasSubstr("56 bytes"));
}

TEST_F(Addresses, RawLaunchesFuseAndAReleasedBufferLosesItsStores) {
  const Buffer<float> x = placed(std::vector<float>(kN, 3)), y = placed(std::vector<float>(kN));
  const Batch batch = queue.batch();
  {
    const Buffer<float> between = device.alloc<float>(kN, Placement::kFixedAddress);
    launch_raw(module.value()["scale"], cover(kN, 64), x.address(), between.address(), 2.0F, kN);
    launch_raw(module.value()["scale"], cover(kN, 64), between.address(), y.address(), 5.0F, kN);
  }
  queue.finish();
  EXPECT_THAT(queue.read(y), Each(30));
  EXPECT_EQ(queue.statistics().issued, 1U);
  EXPECT_THAT(decisions, HasSubstr("that store is removed"));
}

TEST_F(Addresses, AKernelMayIndexBackwardsFromAnAddress) {
  const Buffer<float> x = placed({1, 2, 3, 4, 5, 6}), y = placed({0, 0, 0, 0, 0, 0});
  const Kernel back = cuda(
      "__global__ void k(const float* x, float* y) { y[-(int)threadIdx.x] = x[(int)threadIdx.x - "
      "2]; }");
  const Batch batch = queue.batch();
  queue.fill(x.view(0, 1), 9);
  launch_raw(back, {1, 4}, x.view(2).address(), y.view(4).address());
  EXPECT_THAT(queue.read(y.view(0, 4)), ElementsAre(0, 4, 3, 2));
  EXPECT_THAT(queue.read(y.view(4)), ElementsAre(9, 0));
  SubmissionBuilder builder(device);
  const uint64_t middle = x.view(3).address();
  const Block shifted = builder.launch(module.value()["strided"], {1, 2},
                                       Raw(&middle, sizeof(middle)), y, 1, 0, 1, 0, 2);
  const RunGuard run(builder.finish());
  run.set(shifted, "from", -2);
  queue.submit(run);
  EXPECT_THAT(queue.read(y.view(0, 2)), ElementsAre(3, 4));
  // A view is a bound, and an address is not.
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument,
                       [&] { queue.launch(back, {1, 4}, x.view(2), y.view(4)); }),
              HasSubstr("out of bounds"));
}

TEST_F(Addresses, AKernelFollowsAnAddressInMemoryOrIsRefused) {
  const Kernel follow = cuda("__global__ void k(float** table) { table[0][threadIdx.x] += 7; }");
  const Batch batch = queue.batch();
  for (const bool is_alone : {true, false}) {
    const Buffer<float> fresh = device.alloc<float>(4, Placement::kFixedAddress);
    const auto launch_it = [&] {
      queue.launch(follow, {1, 4}, device.upload(std::array{fresh.address()}).as<std::byte>());
    };
    if (backend() == "opencl" && !is_described_as("Portable Computing Language")) {
      EXPECT_THAT(error_of(ErrorCode::kUnsupported, launch_it), HasSubstr("tells no addresses"));
      return;
    }
    if (!is_alone) queue.fill(device.alloc<float>(1), 0);
    launch_it();
    queue.flush();
    EXPECT_THAT(queue.read(fresh), Each(7));
  }
}

TEST_F(Addresses, OnlyALivingBufferIsFound) {
  Buffer<float> x = placed({1, 2, 3});
  const uint64_t address = x.address();
  EXPECT_EQ(device.alloc<float>(3).address(), 0U);
  for (const uint64_t inside : {0, 5, 12})
    EXPECT_EQ(device.find(address + inside).address(), address);
  EXPECT_THAT(queue.read(device.find(address).as<float>()), ElementsAre(1, 2, 3));
  const Kernel scale = module.value()["scale"];
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument,
                       [&] { launch_raw(scale, {1, 3}, address, address, 2.0, 3); }),
              HasSubstr("argument 3 ('by'): it has 4 bytes, but got 8"));
  x = {};
  error_of(ErrorCode::kNotFound, [&] { device.find(address); });
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument,
                       [&] { launch_raw(scale, {1, 3}, address, address, 2.0F, 3); }),
              HasSubstr("is in no buffer"));
}

TEST_F(Addresses, AFixedAddressStartsWithZeros) {
  queue.fill(device.alloc<float>(kN, Placement::kFixedAddress), 7);
  queue.finish();
  EXPECT_THAT(queue.read(device.alloc<float>(kN, Placement::kFixedAddress)), Each(0));
}

TEST_F(Addresses, TheHostSeesEveryStoreToHostVisibleMemory) {
  Buffer<float> shared;
  try {
    shared = device.alloc<float>(kN, Placement::kHostVisible);
  } catch (const Error& error) {
    ASSERT_EQ(backend(), "opencl") << error.what();
    EXPECT_EQ(error.code(), ErrorCode::kUnsupported);
    GTEST_SKIP() << error.what();
  }
  const std::span host(static_cast<float*>(shared.host_pointer()), kN);
  EXPECT_EQ(std::ranges::count(host, 0), kN);
  EXPECT_EQ(shared.view(3).host_pointer(), &host[3]);
  EXPECT_EQ(device.alloc<float>(1).host_pointer(), nullptr);
  std::ranges::fill(host, 3);
  out = device.alloc<float>(kN);
  const Batch batch = queue.batch();
  launch_raw(module.value()["scale"], cover(kN, 64), host.data(), host.data(), 2.0F, kN);
  map("scale", shared, out, 5, kN);
  queue.discard(shared);
  queue.finish();
  EXPECT_EQ(std::ranges::count(host, 6), kN);
  EXPECT_THAT(queue.read(out), Each(30));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

TEST_F(Addresses, AVariableCanLiveInTheHostsOwnMemory) {
  static std::array<int, 2> host;
  host = {3, 4};
  std::optional<Buffer<std::byte>> memory;
  try {
    memory = device.adopt_host(std::as_writable_bytes(std::span<int>(host)));
  } catch (const Error& error) {
    ASSERT_FALSE(is_host() || backend() == "cuda") << error.what();
    EXPECT_EQ(error.code(), ErrorCode::kUnsupported);
    GTEST_SKIP() << error.what();
  }
  const Module own =
      load(device, "__device__ int v[2] = {9, 9}; __global__ void k() { v[threadIdx.x] *= 2; }");
  EXPECT_THAT(
      error_of(ErrorCode::kInvalidArgument, [&] { own.bind_variable("v", memory->view(4)); }),
      ::testing::HasSubstr("has 8 bytes"));
  own.bind_variable("v", *memory);
  queue.launch(own["k"], {1, 2});
  EXPECT_TRUE(queue.has_visible_work());
  queue.finish();
  EXPECT_THAT(host, ElementsAre(6, 8));
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { own.bind_variable("v", *memory); }),
              ::testing::HasSubstr("already"));
}

TEST_F(Addresses, AdoptedMemoryIsGivenBackAfterItsLastLaunch) {
  if (!is_host()) GTEST_SKIP() << "The test adopts the host's memory.";
  std::vector<float> host(kN, 3);
  std::vector<float> at_release;
  const Batch batch = queue.batch();
  {
    const Buffer<float> x = device.adopt<float>(host.data(), kN, [&] {
      at_release = host;
      Queue(device).finish();  // It runs under no lock.
    });
    map("scale", x, x.view(0), 2, kN);
  }
  EXPECT_TRUE(at_release.empty());
  queue.finish();
  EXPECT_EQ(at_release, std::vector<float>(kN, 6));
}

TEST_F(Addresses, AnOverrunCanBeAWarning) {
  std::vector<std::string> warnings;
  use(Device::open({}, {.on_overrun = [&](const std::string& text) { warnings.push_back(text); }}));
  queue = Queue(device);
  a = device.upload(std::vector<float>(kN, 1));
  out = device.alloc<float>(kN);
  map("scale", a.view(0, kN - 1), out, 2, kN);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("'scale'"), HasSubstr("element 999 of 'x'"))));
  EXPECT_EQ(queue.statistics().submitted, 1U);
}

}  // namespace
}  // namespace sarek::test
