// SAREK_CAPTURE: a program of this process is captured, and the command runs the result.
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "tests/support/command.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

class Capture : public Fusion {
 protected:
  void SetUp() override {
    setenv("SAREK_CAPTURE", (folder.path() / "a capture").c_str(), 1);
    use(Device::open("cpu"));
    unsetenv("SAREK_CAPTURE");
    queue = Queue(device, {.max_delay = std::chrono::hours(1)});
    out = device.alloc<float>(kN);
    a = device.upload(random_values(kN, -1.0F, 1.0F));
    queue.fill(out, 1);  // So it is the program's first buffer.
  }

  // The file must be whole while the device is still open.
  void expect_replayed(bool with_same_counts = true) {
    const std::vector<float> wanted = queue.read(out);
    for (const std::string mode : {"", " --replay"}) {
      const Finished finished =
          folder.sarek("run 'a capture/program.json' --outputs out --json" + mode);
      ASSERT_EQ(finished.err, "") << folder.read("a capture/program.json");
      std::vector<float> got(kN);
      std::memcpy(got.data(), folder.read("out/b0.npy").substr(128).data(), sizeof(float) * kN);
      EXPECT_TRUE(same_bytes(got, wanted)) << folder.read("a capture/program.json");
      if (!with_same_counts) continue;
      const nlohmann::json report = nlohmann::json::parse(finished.out);
      EXPECT_EQ(report["submitted"], queue.statistics().submitted);
      EXPECT_EQ(report["issued"], queue.statistics().issued);
    }
  }

  Workplace folder;
};

TEST_F(Capture, KeepsViewsUploadsReleasesAndWaits) {
  for (int pass = 0; pass < 40; ++pass) {
    t = device.alloc<float>(kN);
    map("scale", a.view(1, 500), t, 0.1 * pass, 500);
    map("add", t, out.view(7), out.view(7), 500);
    t = {};
    queue.finish();
    queue.upload(a.view(2, 3), std::vector<float>(3, static_cast<float>(pass)));
  }
  queue.copy(a.view(0, 9), out.view(900, 9));
  queue.discard(a);
  expect_replayed();
  EXPECT_THAT(folder.sarek("explain 'a capture/program.json'").out,
              HasSubstr("that store is removed"));
  EXPECT_THAT(folder.sarek("bench 'a capture/program.json' --passes 1").out,
              HasSubstr("are equal"));
}

TEST_F(Capture, KeepsEveryKindOfArgument) {
  const Module own = load(device, R"(
    __constant__ float table[2] = {1, 2};
    struct Pair { float* to; signed char by; };
    template <int N> __global__ void k(Pair pair, const float* none, float x, double y, unsigned long long z, bool yes) {
      extern __shared__ float spare[];
      spare[0] = table[N] + pair.by + (none == nullptr) + z % 7 + yes;
      pair.to[2 * N] = copysignf(spare[0], x);
      pair.to[2 * N + 1] = fmin(y, 1e9) * 1e20;
      assert(yes);
    })");
  queue.upload(own.variable<float>("table").view(1), std::vector<float>{50});
  queue.launch(own["k<0>"], {1, 1, 4}, Fields{{out, -3}}, nullptr, -0.0, 1.0 / 3e20, ~uint64_t{0},
               true);
  queue.launch(own["k<1>"], {1, 1, 4}, Fields{{out, 3}}, nullptr, -INFINITY, NAN, 1, true);
  queue.launch(
      opencl(
          "kernel void fill(global float* y, local float* own) {"
          "own[get_local_id(0)] = get_global_id(0); y[get_global_id(0)] = own[get_local_id(0)]; }",
          "fill"),
      range(4, 10), out, Local{16});
  expect_replayed(false);
}

TEST_F(Capture, KeepsSubmitsAndTheEffectsOfWhatItCannotRepeat) {
  std::vector<float> host(kN + 10, 3);
  const Buffer<float> adopted = device.adopt<float>(host.data(), host.size());
  t = device.alloc<float>(kN);
  SubmissionBuilder builder(device);
  builder.temporary(t);
  const Block scale = builder.launch((*module)["scale"], cover(kN), adopted.view(0, kN), t, 2, kN);
  builder.launch((*module)["add"], cover(kN), t, out, out, kN);
  builder.external({.writes = {out}}, [&](const ExternalStep& step) {
    static_cast<float*>(step.memory(out).handle)[5] += 7;
  });
  const RunGuard run(builder.finish());
  for (int pass = 0; pass < 3; ++pass) {
    run.set(scale, "by", pass);
    queue.submit(run);
    map("scale", a, adopted.view(10), 2, kN);
  }
  const Buffer<uint64_t> pointer = device.alloc<uint64_t>(1);
  queue.launch(cuda("__global__ void k(float** keep, float* p) { *keep = p; }"), {1, 1}, pointer,
               out);
  queue.launch(cuda("__global__ void k(float** kept) { (*kept)[9] = 99; }"), {1, 1}, pointer);
  u = device.alloc<float>(kN);
  queue.launch(cuda("__global__ void k(float** kept, float* fresh) { fresh[3] = (*kept)[9]; }"),
               {1, 1}, pointer, u);
  map("add", u, out, out, kN);
  map("add", adopted, out, out, kN);
  queue.finish();
  host[4] = 1000;
  map("add", device.adopt<float>(host.data(), kN), out, out, kN);
  expect_replayed(false);
}

TEST_F(Capture, OverwritesNothingAndAFailureLeavesTheProgramAlone) {
  const std::string first = folder.read("a capture/program.json");
  const std::string arguments = "run " SAREK_SOURCE_DIR "/docs/examples/layer.json";
  EXPECT_THAT(folder.sarek(arguments, "SAREK_CAPTURE='a capture'").err,
              HasSubstr("a capture/program-2.json"));
  EXPECT_EQ(folder.read("a capture/program.json"), first);
  const Finished finished = folder.sarek(arguments, "SAREK_CAPTURE='a capture/program.json'");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("warning: SAREK_CAPTURE: the capture ends here"));
}

TEST_F(Capture, KeepsAFailedAssertion) {
  queue.launch(
      cuda("__device__ float g; __global__ void k(float* x) { assert(x[0] == 7); x[1] = g; }"),
      {1, 1}, out);
  EXPECT_THAT(folder.sarek("run 'a capture/program.json'").err, HasSubstr("x[0] == 7"));
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { queue.finish(); }), HasSubstr("x[0] == 7"));
}

}  // namespace
}  // namespace sarek::test
