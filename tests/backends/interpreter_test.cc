#include "tests/support/testing.h"

namespace sarek::test {
namespace {

class Interpreter : public ::testing::Test {
 protected:
  // The prover cannot read this `t`, or it would refuse some launches.
  void launch(const std::string& body, const Geometry& geometry, const Argument& buffer) {
    queue.launch(
        device.load_source(
            "__global__ void k(int* p) {\nint t = __popc(~(~0U << threadIdx.x));\n" + body + "}",
            Language::kCuda)["k"],
        geometry, buffer);
  }

  std::string fault_of(const std::string& body, const Geometry& geometry, const Argument& buffer) {
    launch(body, geometry, buffer);
    return error_of(ErrorCode::kFault, [&] { queue.finish(); });
  }

  Device device = Device::open("interpreter");
  Queue queue{device};
  Buffer<int> data = device.alloc<int>(10);
};

TEST_F(Interpreter, FindsRacesWhenAskedTo) {
  setenv("SAREK_RACES", "1", 1);
  queue = Queue(device = Device::open("interpreter"));
  data = device.alloc<int>(10);
  EXPECT_EQ(fault_of("p[t] = p[0];", {1, 2}, data),
            "<source>:3: kernel 'k', thread (1, 0, 0) of group (0, 0, 0): data race on 'p' with "
            "thread (0, 0, 0) of group (0, 0, 0) at <source>:3");
  const std::pair<const char*, Geometry> racy[] = {
      {"int v = p[0]; __syncthreads(); if (blockIdx.x == 1 && t == 0) p[0] = v;", {2, 2}},
      {"int v = p[0]; if (t == 2) p[0] = v;", {1, 3}},
      {"if (t == 0) ((char*)p)[3] = 1; else atomicAdd(p, 1);", {1, 2}},
      {"__shared__ int s[2]; s[t] = t; p[t] = s[1 - t];", {1, 2}}};
  for (const auto& [body, geometry] : racy)
    EXPECT_THAT(fault_of(body, geometry, data), HasSubstr("data race")) << body;
  queue.fill(data, 0);
  launch("atomicAdd(p + 9, 1); p[t] = t; __syncthreads(); p[t + 2] = p[1 - t];", {1, 2}, data);
  EXPECT_THAT(queue.read(data), ElementsAre(0, 1, 1, 0, 0, 0, 0, 0, 0, 2));
}

TEST_F(Interpreter, FencesAroundAnAtomicOrderGroups) {
  setenv("SAREK_RACES", "1", 1);
  queue = Queue(device = Device::open("interpreter"));
  data = device.alloc<int>(10);
  const auto hand_over = [](const std::string& before, const std::string& after) {
    return "__shared__ int ticket; if (threadIdx.x == 32) p[1 + blockIdx.x] = 7;" + before +
           "if (threadIdx.x == 0) { __threadfence(); ticket = atomicInc((unsigned*)p, 1); }" +
           after;
  };
  const std::string sum = "p[3] = p[1] + p[2];";
  const std::string last = "__syncthreads(); if (threadIdx.x == 32 && ticket == 1) " + sum;
  launch(hand_over("__syncthreads();", last), {2, 33}, data);
  EXPECT_THAT(queue.read(data.view(0, 4)), ElementsAre(0, 7, 7, 14));
  for (const std::string& racy :
       {hand_over("", last),
        hand_over("__syncthreads();", "if (threadIdx.x == 32 && blockIdx.x == 1) " + sum)})
    EXPECT_THAT(fault_of(racy, {2, 33}, data), HasSubstr("data race")) << racy;
}

TEST_F(Interpreter, ShufflesGroupsAndThreadsBySeed) {
  const auto order = [&](const char* seed, const Geometry& geometry) {
    setenv("SAREK_SHUFFLE", seed, 1);
    queue = Queue(device = Device::open("interpreter"));
    data = device.alloc<int>(10);
    launch("p[1 + t + blockIdx.x] = atomicAdd(p, 1);", geometry, data);
    return queue.read(data.view(1));
  };
  for (const Geometry& geometry : {Geometry{9, 1}, Geometry{1, 9}}) {
    const std::vector<int> plain = order("0", geometry);
    EXPECT_TRUE(std::ranges::is_sorted(plain));
    EXPECT_THAT(order("5", geometry), AllOf(::testing::UnorderedElementsAreArray(plain), Not(plain),
                                            order("5", geometry)));
  }
}

TEST_F(Interpreter, ReportsAnAccessOutsideItsBuffer) {
  EXPECT_EQ(fault_of("p[blockIdx.x * 8 + t] = 1;", {2, 8}, data),
            "<source>:3: kernel 'k', thread (2, 0, 0) of group (1, 0, 0): out of bounds: writes "
            "element 10 of 'p', "
            "which holds 10 i32 elements");
  EXPECT_THAT(fault_of("p[t] = p[t - 1];", {1, 2}, data.view(5)),
              HasSubstr("reads element -1 of 'p'"));
  EXPECT_THAT(fault_of("__shared__ int s[4]; s[t] = 1; p[t] = s[0];", {1, 5}, data),
              HasSubstr("element 4 of 's'"));
  EXPECT_THAT(fault_of("int own[2]; own[t] = 1; p[t] = own[0];", {1, 3}, data),
              HasSubstr("element 2 of 'own'"));
  EXPECT_THAT(fault_of("p[t] = 1;", {1, 2}, nullptr), HasSubstr("which holds 0 i32 elements"));
}

TEST_F(Interpreter, ReportsADivergentBarrier) {
  EXPECT_THAT(
      fault_of("if (t < 2) {\n__syncthreads();\n} else {\n__syncthreads();\n}", {1, 4}, data),
      AllOf(HasSubstr("<source>:4: kernel 'k', thread (0, 0, 0)"),
            HasSubstr("thread (2, 0, 0) waits at <source>:6")));
  EXPECT_THAT(fault_of("if (t < 2) __syncthreads(); p[t] = 1;", {1, 4}, data),
              HasSubstr("thread (2, 0, 0) skipped the barrier"));
}

TEST_F(Interpreter, AFaultIsReportedOnceAndLeavesTheQueueUsable) {
  launch("p[10 + p[0]] = 1;", {1, 1}, data);
  queue.flush();  // Fused, the next launch would end with this one.
  launch("p[t] = t;", {1, 10}, data);
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { queue.read(data); }), HasSubstr("out of bounds"));
  EXPECT_THAT(queue.read(data), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
}

TEST_F(Interpreter, ASpinningThreadLetsTheOthersRun) {
  launch("while (atomicAdd(p, 0) != 7 - t) {} p[t + 1] = *p; atomicAdd(p, 1);", {1, 8}, data);
  EXPECT_THAT(queue.read(data), ElementsAre(8, 7, 6, 5, 4, 3, 2, 1, 0, 0));
}

TEST_F(Interpreter, WaitingForALaterGroupIsAFaultAndNotAHang) {
  EXPECT_THAT(
      fault_of("if (blockIdx.x) atomicExch(p, 1); else while (!atomicAdd(p, 0)) {}", {2, 1}, data),
      HasSubstr("waits for ever"));
}

}  // namespace
}  // namespace sarek::test
