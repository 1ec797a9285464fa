// The command, and the environment variables, each in a fresh process.
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "tests/support/command.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

using Json = nlohmann::json;

constexpr const char* kProgram = R"({"sources": ["k.cl"],
  "buffers": {"x": {"type": "f32", "count": 6, "value": 1.5}, "t": {"type": "f32", "count": 6, "temporary": true},
              "y": {"type": "f32", "count": 6}, "r": {"type": "i8", "count": 99, "random": [-2, 1]}},
  "steps": [{"launch": "scale", "groups": [2], "threads": [4], "args": ["x", "t", 2, 6]},
            {"launch": "scale", "groups": [1], "threads": [8], "args": ["t", {"buffer": "y", "offset": 1}, 0.5, 5]}]})";

template <typename T>
std::string npy(const std::string& header, const std::vector<T>& values) {
  return std::string("\x93NUMPY\1") + '\0' + static_cast<char>(header.size()) + '\0' + header +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

class Command : public ::testing::Test {
 protected:
  void SetUp() override {
    folder.write("k.cl",
                 "kernel void scale(global const float* x, global float* out, float by, int n) {\n"
                 "  int i = get_global_id(0);\n  if (i < n) out[i] = by * x[i];\n}\n");
    folder.write("p.json", kProgram);
  }

  void edit(const std::string& from, const std::string& to) const {
    ASSERT_THAT(kProgram, HasSubstr(from));
    folder.write("p.json", absl::StrReplaceAll(kProgram, {{from, to}}));
  }

  Json report(const std::string& arguments, const std::string& environment = "") const {
    const Finished finished = folder.sarek(arguments + " --json", environment);
    EXPECT_EQ(finished.err, "");
    return Json::parse(finished.out);
  }

  std::string failure(const std::string& arguments) const {
    const Finished finished = folder.sarek(arguments);
    EXPECT_EQ(finished.status, 1);
    return finished.err;
  }

  template <typename T>
  std::vector<T> output(const std::string& name) const {
    const std::string data = folder.read("out/" + name + ".npy").substr(128);
    std::vector<T> values(data.size() / sizeof(T));
    std::memcpy(values.data(), data.data(), data.size());
    return values;
  }

  Workplace folder;
};

TEST_F(Command, CompileReportsEachKernelsStatus) {
  folder.write("k.cu",
               "__global__ void a() {}\n__global__ void b(int n) { if (n) goto x; while (n) { x: "
               "--n; } }\n__global__ void c() { y; }");
  const Json kernels = report("compile k.cu")["kernels"];
  ASSERT_EQ(kernels.size(), 3U);
  EXPECT_EQ(kernels[0], Json({{"name", "a"}, {"status", "ok"}, {"reason", ""}}));
  EXPECT_EQ(kernels[1]["status"], "opaque");
  EXPECT_THAT(kernels[1]["reason"].get<std::string>(),
              AllOf(HasSubstr("k.cu:2:"), HasSubstr("goto")));
  EXPECT_EQ(kernels[2]["status"], "error");
  EXPECT_THAT(kernels[2]["reason"].get<std::string>(), HasSubstr("undeclared identifier 'y'"));
}

TEST_F(Command, ProgramsPassStructsLocalMemoryRangesAndVariables) {
  folder.write("a.cl", R"(typedef struct { int by; float2 more; } Step;
    kernel void add(global float* y, Step s, local float* own) { own[get_local_id(0)] = s.by + s.more.y; y[get_global_id(0)] = own[get_local_id(0)]; })");
  folder.write(
      "b.cu",
      "__constant__ float by; template <int N> __global__ void mul(float* y) { y[N] *= by; }");
  folder.write("p.json", R"json({"sources": ["a.cl", "b.cu"],
    "buffers": {"y": {"type": "f32", "count": 3}, "by": {"type": "f32", "count": 1, "value": 10}},
    "steps": [{"launch": "add", "size": [2], "offset": [1], "args": ["y", [1, [0, 0.5]], {"local": 8}]},
              {"copy": "by", "to": {"variable": "by"}},
              {"launch": "mul<2>", "groups": [1], "threads": [1], "args": ["y"]}]})json");
  report("run p.json --outputs out");
  EXPECT_THAT(output<float>("y"), ElementsAre(0, 1.5, 15));
}

TEST_F(Command, NvrtcTakesEveryKindOfMatrix) {
  if (!SAREK_HAS_CUDA) GTEST_SKIP() << "this build has no CUDA back end";
  folder.write("k.cu", R"(#include <mma.h>
    using namespace nvcuda::wmma;
    template <int M, int N, int K, typename T, typename S, typename E> __device__ void product(const E* in, S* out) {
      fragment<matrix_a, M, N, K, T, col_major> a; fragment<matrix_b, M, N, K, T, row_major> b; fragment<accumulator, M, N, K, S> c;
      load_matrix_sync(a, in, 32); load_matrix_sync(b, in, 32); load_matrix_sync(c, out, 32, mem_row_major);
      mma_sync(c, a, b, c, true);
      store_matrix_sync(out, c, 32, mem_col_major);
    }
    __global__ void k(void* p) {
      product<16, 16, 16, half>((half*)p, (float*)p); product<32, 8, 16, half>((half*)p, (half*)p);
      product<8, 32, 16, nv_bfloat16>((nv_bfloat16*)p, (float*)p); product<8, 8, 4, double>((double*)p, (double*)p);
      product<16, 16, 8, precision::tf32>((float*)p, (float*)p); product<32, 8, 16, signed char>((signed char*)p, (int*)p);
    })");
  const Finished finished = folder.sarek("compile k.cu --emit ptx");
  EXPECT_EQ(finished.err, "");
  EXPECT_THAT(finished.out, AllOf(HasSubstr("wmma.mma.sync.aligned.col.row.m16n16k16.f32.f32"),
                                  HasSubstr("m32n8k16.s32.s8.s8.s32.satfinite")));
}

TEST_F(Command, RunWritesOutputsAndCounts) {
  EXPECT_EQ(report("run p.json --outputs out"), Json({{"device", "cpu"},
                                                      {"submitted", 2},
                                                      {"issued", 1},
                                                      {"temporary_bytes", 0},
                                                      {"compilations", 1},
                                                      {"cache_hits", 0},
                                                      {"translations", 1}}));
  EXPECT_THAT(output<float>("y"), ElementsAre(0, 1.5, 1.5, 1.5, 1.5, 1.5));
  EXPECT_THAT(folder.read("out/y.npy"),
              HasSubstr("{'descr': '<f4', 'fortran_order': False, 'shape': (6,), }"));
  EXPECT_THAT(output<int8_t>("r"),
              AllOf(Contains(-2), Contains(1), Each(AllOf(::testing::Ge(-2), ::testing::Le(1)))));
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "out/t.npy"));
}

TEST_F(Command, FillsCopiesAndSyncsAreSteps) {
  edit(
      R"("steps": [)",
      R"("steps": [{"fill": "r", "value": -7}, {"fill": "y", "value": 4}, {"sync": true}, {"copy": "y", "to": "x"},)");
  const Json counts = report("run p.json --outputs out");
  EXPECT_EQ(counts["submitted"], 5);
  EXPECT_EQ(counts["issued"], 2);
  EXPECT_THAT(output<int8_t>("r"), Each(-7));
  EXPECT_THAT(output<float>("y"), Each(4));
}

TEST_F(Command, StepsRepeatAndBuffersHoldBfloat16AndBool) {
  folder.write("k.cu", R"(#include <cuda_bf16.h>
    __global__ void add(__nv_bfloat16* x, const bool* on) {
      if (on[threadIdx.x]) x[threadIdx.x] = __float2bfloat16(__bfloat162float(x[threadIdx.x]) + 1); })");
  const auto write = [&](const std::string& times, const std::string& kernel) {
    folder.write("p.json",
                 R"({"sources": ["k.cu"],
      "buffers": {"x": {"type": "bf16", "count": 2, "value": 2}, "on": {"type": "bool", "count": 2, "value": true}},
      "steps": [{"repeat": 2, "steps": [{"repeat": )" +
                     times + R"(, "steps": [
        {"launch": ")" +
                     kernel +
                     R"(", "groups": 1, "threads": 2, "args": ["x", "on"]}]}, {"sync": true}]}]})");
  };
  write("3", "add");
  for (const char* way : {"", " --replay"}) {
    const Json counts = report(std::string("run p.json --outputs out") + way);
    EXPECT_EQ(counts["submitted"], 6);
    EXPECT_EQ(counts["issued"], 2);
    EXPECT_THAT(output<uint16_t>("x"), Each(bfloat16(8).bits));
  }
  report("run p.json --inputs out --outputs out");
  EXPECT_THAT(output<uint16_t>("x"), Each(bfloat16(14).bits));
  write("3", "sub");
  EXPECT_THAT(failure("run p.json"), HasSubstr("steps[0].steps[0].steps[0]: there is no kernel"));
  write("600000", "add");
  EXPECT_THAT(failure("run p.json"), HasSubstr("steps[0]: a program may have at most 1,000,000"));
}

TEST_F(Command, TheProcessorsThreadsCanBeSet) {
  EXPECT_THAT(folder.sarek("devices", "SAREK_CPU_THREADS=5").out, HasSubstr(" 5 threads"));
  EXPECT_THAT(folder.sarek("devices", "SAREK_CPU_THREADS=many").err, HasSubstr("ignoring 'many'"));
  EXPECT_EQ(Device::open("cpu", {.cpu_threads = 3}).info().multiprocessors, 3U);
  EXPECT_THAT(
      error_of(ErrorCode::kInvalidArgument, [] { Device::open("cpu", {.cpu_threads = 5000}); }),
      HasSubstr("at most 1024 threads"));
}

TEST_F(Command, AReplayGivesTheQueuesBytesAndCounts) {
  edit(
      R"("steps": [)",
      R"("steps": [{"sync": true}, {"fill": "y", "value": 4}, {"sync": true}, {"copy": "y", "to": "x"},)");
  const Json queued = report("run p.json --outputs out");
  const std::vector<float> y = output<float>("y");
  std::filesystem::remove_all(folder.path() / "out");
  const Json replayed = report("run p.json --outputs out --replay");
  for (const char* key : {"submitted", "issued", "temporary_bytes"})
    EXPECT_EQ(replayed[key], queued[key]) << key;
  EXPECT_EQ(output<float>("y"), y);
  const Json timed = report("bench p.json --replay --passes 1");
  EXPECT_TRUE(timed["equal"] == true && timed.contains("queued_seconds"));
  edit("0.5, 5", "0.5, 5.5");
  EXPECT_THAT(failure("run p.json --replay"), HasSubstr("p.json: steps[1]: cannot launch 'scale'"));
}

TEST_F(Command, InputsComeInAnyShapeAndOrder) {
  folder.write(
      "in put/x.npy",
      npy<float>("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3)}\n", {1, 4, 2, 5, 3, 6}));
  report("run p.json --inputs 'in put' --outputs out");
  EXPECT_THAT(output<float>("y"), ElementsAre(0, 1, 2, 3, 4, 5));

  edit(R"("value": 1.5)", R"("file": "x.npy")");
  folder.write("x.npy", npy("{'descr': '>f4', 'fortran_order': False, 'shape': (6,)}\n",
                            std::vector<uint32_t>(6, 0x803f)));
  report("run p.json --outputs out");
  EXPECT_THAT(output<float>("x"), Each(1));
}

TEST_F(Command, AWrongInputIsNamed) {
  const auto with_input = [&](const std::string& contents) {
    folder.write("in/x.npy", contents);
    return failure("run p.json --inputs in");
  };
  EXPECT_THAT(with_input("1, 2, 3, 4, 5, 6"), HasSubstr("in/x.npy: not a .npy file"));
  EXPECT_THAT(with_input(npy<double>("{'descr': '<f8', 'shape': (6,)}", {})),
              HasSubstr("type '<f8', but the buffer's are f32"));
  EXPECT_THAT(with_input(npy<float>("{'descr': '<f4', 'shape': (7,)}", {})),
              HasSubstr("7 elements, but the buffer has 6"));
  EXPECT_THAT(with_input(npy<float>("{'descr': '<f4', 'shape': (6,)}", {1})),
              HasSubstr("cut short"));
}

TEST_F(Command, AMalformedProgramNamesThePlaceAndTheCause) {
  const std::array<const char*, 3> mistakes[] = {
      {R"("steps":)", R"("steps")", "p.json: parse error at line 4, column 11"},
      {R"("value")", R"("valeu")", R"(p.json: buffers.x: unknown key "valeu")"},
      {R"("y": {)", R"("x": {)", R"(the key "x" appears twice)"},
      {R"("r": {)", R"("../r": {)", "cannot hold a slash"},
      {R"("i8")", R"("int")", "buffers.r.type: unknown type 'int'"},
      {"99", "-1", "buffers.r.count: expected a whole number, 0 or more, found -1"},
      {"[-2, 1]", "[-2, 128]", "buffers.r.random[1]: i8 cannot hold 128"},
      {"1.5}", R"(1.5, "temporary": true})", "buffers.x: give at most one of"},
      {R"(["x", "t")", R"(["z", "t")", R"(steps[0].args[0]: there is no buffer "z")"},
      {R"("offset": 1)", R"("offset": 7)", "steps[1].args[1].offset: 7 is past the end"},
      {R"("groups": [2], )", "", R"(steps[0]: the key "groups" is missing)"},
      {R"("scale")", R"("scal")",
       "p.json: steps[0]: there is no kernel 'scal'; the sources have scale"},
      {"0.5, 5", "0.5, 5.5", "p.json: steps[1]: cannot launch 'scale': argument 4 ('n')"},
      {"k.cl", "gone.cl", "cannot read gone.cl"}};
  for (const auto& [from, to, message] : mistakes) {
    edit(from, to);
    EXPECT_THAT(failure("run p.json"), HasSubstr(message));
  }
}

TEST_F(Command, AProgramLoadsAsPeopleSaveIt) {
  folder.write("p.json",
               "\xEF\xBB\xBF// A comment.\r\n" +
                   absl::StrReplaceAll(
                       kProgram, {{"\n", "\r\n"}, {"f32", "F32"}, {"99", "1e2"}, {"[2]", "2"}}));
  EXPECT_EQ(report("run p.json")["issued"], 1);
}

TEST_F(Command, TheInterpreterReportsAFault) {
  edit("2, 6]", "2, 7]");
  EXPECT_THAT(failure("run p.json"),
              HasSubstr("steps[0]: cannot launch 'scale': k.cl:3: out of bounds"));
  folder.write("k.cl", absl::StrReplaceAll(folder.read("k.cl"),
                                           {{"x[i]", "x[i ^ 1]"}, {"out[i]", "out[i ^ 1]"}}));
  EXPECT_THAT(
      failure("run p.json --device interpreter:0"),
      HasSubstr("thread (6, 0, 0) of group (0, 0, 0): out of bounds: reads element 7 of 'x'"));
}

TEST_F(Command, ExplainGivesEachDecision) {
  const Json decision = report("explain p.json")["decisions"].at(0);
  EXPECT_EQ(decision["fused"], true);
  EXPECT_THAT(decision["reason"],
              HasSubstr("scale's store to 'out' (k.cl:3); that store is removed"));
}

TEST_F(Command, TheDemoFusesAndComparesBytes) {
  const Json result = report("bench '" SAREK_SOURCE_DIR "/docs/examples/layer.json' --passes 1");
  EXPECT_LT(result["issued"], result["submitted"]);
  EXPECT_EQ(result["equal"], true);
  EXPECT_GT(result["fused_seconds"], 0);
  EXPECT_GT(result["unfused_seconds"], 0);
}

TEST_F(Command, BenchFailsWhenTheResultsDiffer) {
  // What is discarded is outside the promise, and only the unfused launches store it.
  edit(R"(0.5, 5]}]})",
       R"(0.5, 5]}, {"discard": "t"}, {"sync": true}, {"copy": "t", "to": "x"}]})");
  for (const char* form : {"", " --json"})
    EXPECT_THAT(failure(std::string("bench p.json --passes 1") + form),
                HasSubstr("the results differ, fused and unfused, in x"));
}

TEST_F(Command, BenchStartsBothRunsFromTheSameVariables) {
  folder.write("k.cu", "__device__ int calls; __global__ void k(int* out) { *out = ++calls; }");
  folder.write("p.json", R"({"sources": ["k.cu"], "buffers": {"out": {"type": "i32", "count": 1}},
    "steps": [{"launch": "k", "groups": [1], "threads": [1], "args": ["out"]}]})");
  for (const char* mode : {"synchronous", "background"})
    EXPECT_EQ(report(std::string("bench p.json --passes 1 --compile ") + mode)["equal"], true)
        << mode;
}

TEST_F(Command, CompiledIrRunsInPlaceOfItsSource) {
  folder.write("k.sir", folder.sarek("compile k.cl").out);
  edit("k.cl", "k.sir");
  EXPECT_EQ(report("run p.json --outputs out")["issued"], 1);
  EXPECT_THAT(output<float>("y"), ElementsAre(0, 1.5, 1.5, 1.5, 1.5, 1.5));
}

TEST_F(Command, CompileAndExplainShowEachForm) {
  const std::pair<const char*, const char*> forms[] = {
      {"ir", "sarek_ir 1"},
      {"cuda", "out_1[i_1] = "},
      {"hip", "extern \"C\" __global__ void __launch_bounds__(256) scale_"},
      {"opencl", "#pragma OPENCL FP_CONTRACT OFF"},
      {"glsl", "precise float"},
#if SAREK_HAS_CUDA
      {"ptx --arch sm_90", ".target sm_90"},
#endif
#if SAREK_HAS_VULKAN
      {"spirv", "NoContraction"},
#endif
  };
  for (const auto& [format, sign] : forms) {
    const std::string option = std::string(" --emit ") + format;
    EXPECT_THAT(folder.sarek("compile k.cl" + option).out, HasSubstr(sign));
    const Json fused = report("explain p.json" + option)["fused_kernels"].at(0);
    EXPECT_EQ(fused["name"], "scale+scale");
    EXPECT_THAT(fused["code"], HasSubstr(sign));
  }
  EXPECT_THAT(folder.sarek("explain p.json --emit opencl").out,
              HasSubstr("__kernel void scale_scale_sarek("));
  EXPECT_THAT(failure("compile k.cl --emit glsl --kernel scal"), HasSubstr("has no kernel 'scal'"));
  EXPECT_EQ(folder.sarek("compile k.cl --emit metal").status, 2);
}

TEST_F(Command, PassThroughNeedsAKernelAndACompilerForIt) {
  EXPECT_THAT(failure("run p.json --pass-through scal"),
              HasSubstr("--pass-through: there is no kernel 'scal'"));
  EXPECT_THAT(failure("run p.json --pass-through scale"),
              HasSubstr("'cpu' has no compiler for OpenCL C"));
}

#if SAREK_HAS_OPENCL
TEST_F(Command, BenchTimesTheOriginalSourceToo) {
  edit(R"("offset": 1)", R"("offset": 0)");
  EXPECT_GT(report("bench p.json --device opencl --original --passes 1")["original_seconds"], 0);
  EXPECT_EQ(report("run p.json --device opencl --pass-through '*'")["issued"], 2);
}
#endif

TEST_F(Command, DevicesAreListedAndChosen) {
  const Json listed =
      Json::parse(folder.sarek("devices --json", "OCL_ICD_VENDORS=/none VK_ICD_FILENAMES=/none")
                      .out)["devices"];
  std::map<std::string, Json> devices;
  for (const Json& device : listed) devices[device["name"]] = device;
  EXPECT_EQ(listed.at(0)["available"], true);
  EXPECT_EQ(devices["cpu"]["available"], true);
  for (const char* name : {"opencl", "vulkan"}) {
    EXPECT_EQ(devices[name]["available"], false);
    EXPECT_THAT(devices[name]["description"],
                ::testing::ContainsRegex("no driver|cannot load|made without"));
  }
  EXPECT_TRUE(devices.contains("cuda") && devices.contains("hip"));
  EXPECT_EQ(report("run p.json", "SAREK_DEVICE=")["device"],
            Json::parse(folder.sarek("devices --json").out)["devices"].at(0)["name"]);
  EXPECT_EQ(report("run p.json", "SAREK_DEVICE=interpreter")["device"], "interpreter");
  EXPECT_EQ(report("run p.json --device cpu", "SAREK_DEVICE=interpreter")["device"], "cpu");
  EXPECT_THAT(failure("run p.json --device cpu:1"), HasSubstr("cannot open the device 'cpu:1'"));
}

TEST_F(Command, UsageErrorsExitWithTwo) {
  for (const char* arguments :
       {"", "run", "frobnicate", "run p.json --contraction fast", "run p.json --inputs nowhere"}) {
    EXPECT_EQ(folder.sarek(arguments).status, 2) << arguments;
  }
  EXPECT_THAT(folder.sarek("run --help").out, HasSubstr("--outputs DIR"));
}

TEST_F(Command, OptDisableRestrictsAndKeepsTheBytes) {
  const std::tuple<const char*, int, int> settings[] = {
      {"window", 2, 24},
      {" EPILOGUE ", 2, 24},
      {"temporaries", 1, 24},
      {"thread,group, prologue,horizontal,cross-kernel-contraction", 1, 0}};
  for (const auto& [items, issued, temporary_bytes] : settings) {
    const Json counts =
        report("run p.json --outputs out", std::string("SAREK_OPT_DISABLE='") + items + "'");
    EXPECT_EQ(counts["issued"], issued) << items;
    EXPECT_EQ(counts["temporary_bytes"], temporary_bytes) << items;
    EXPECT_THAT(output<float>("y"), ElementsAre(0, 1.5, 1.5, 1.5, 1.5, 1.5));
  }
}

TEST_F(Command, EachRuleHasAnItemThatSwitchesItOff) {
  folder.write("k.cl", R"(#define I get_global_id(0)
    kernel void copy(global const float* x, global float* out) { out[I] = x[I] + I; }
    kernel void some(global const float* x, global float* out) { if (x[I] > 1) out[I] = 2; }
    kernel void swap(global const float* x, global float* out) { out[I] = x[I ^ 1]; }
    kernel void turn(global const float* x, global float* out) { out[I] = x[(I + 1) % 6]; })");
  const auto check = [&](const char* first, const char* second, const char* input,
                         const std::string& rule, const std::string& items) {
    SCOPED_TRACE(items);
    folder.write(
        "p.json",
        absl::StrReplaceAll(
            R"({"sources": ["k.cl"], "buffers": {"x": {"type": "f32", "count": 6, "random": [0, 2]},
      "t": {"type": "f32", "count": 6}, "y": {"type": "f32", "count": 6}},
      "steps": [{"launch": "$1", "groups": 3, "threads": 2, "args": ["x", "t"]},
                {"launch": "$2", "groups": 3, "threads": 2, "args": ["$3", "y"]}]})",
            {{"$1", first}, {"$2", second}, {"$3", input}}));
    const Json fused = report("explain p.json");
    EXPECT_EQ(fused["issued"], 1);
    EXPECT_EQ(fused["decisions"].at(0)["rule"], rule);
    report("run p.json --outputs out");
    const std::vector<float> y = output<float>("y");
    EXPECT_EQ(report("run p.json --outputs out", "SAREK_OPT_DISABLE=" + items)["issued"], 2);
    EXPECT_EQ(output<float>("y"), y);
  };
  check("some", "copy", "t", "thread", "thread,group");
  EXPECT_EQ(report("explain p.json", "SAREK_OPT_DISABLE=thread")["decisions"].at(0)["rule"],
            "group");
  check("some", "swap", "t", "group", "group");
  check("copy", "turn", "t", "prologue", "prologue");
  check("copy", "turn", "t", "prologue", "epilogue");
  check("copy", "swap", "x", "horizontal", "horizontal");
  EXPECT_EQ(report("run p.json", "SAREK_OPT_DISABLE=epilogue")["issued"], 1);
}

#if SAREK_HAS_OPENCL
TEST_F(Command, OptDisableRevokesTheGrant) {
  const Json result = report("explain p.json --device opencl --contraction driver",
                             "SAREK_OPT_DISABLE=cross-kernel-contraction");
  EXPECT_EQ(result["issued"], 2);
  EXPECT_THAT(result["decisions"].at(0)["reason"], HasSubstr("SAREK_OPT_DISABLE revokes it"));
}
#endif

TEST_F(Command, AFrozenCacheIsUsedAndNeverWritten) {
  const Json cold = report("explain p.json --compile frozen");
  EXPECT_EQ(cold["issued"], 2);
  EXPECT_THAT(cold["decisions"].at(0)["reason"], HasSubstr("the frozen cache does not hold it"));
  EXPECT_EQ(report("run p.json --compile frozen --replay")["issued"], 2);
  EXPECT_EQ(report("cache")["entries"], 0);
  report("run p.json");
  const Json warm = report("run p.json --compile frozen --outputs out");
  EXPECT_EQ(warm["issued"], 1);
  EXPECT_EQ(warm["compilations"], 0);
  EXPECT_THAT(output<float>("y"), ElementsAre(0, 1.5, 1.5, 1.5, 1.5, 1.5));
}

TEST_F(Command, InTheBackgroundAFirstPassIsUnfused) {
  EXPECT_EQ(report("run p.json --compile background --outputs out")["issued"], 2);
  EXPECT_THAT(output<float>("y"), ElementsAre(0, 1.5, 1.5, 1.5, 1.5, 1.5));
  EXPECT_EQ(report("bench p.json --compile background --passes 1")["equal"], true);
}

TEST_F(Command, ExplainDrawsTheLaunchGraph) {
  edit(R"("steps": [)", R"("steps": [{"fill": "y", "value": 4}, {"sync": true},)");
  for (const char* mode : {"", " --replay"}) {
    EXPECT_EQ(folder.sarek(std::string("explain p.json --dot") + mode).out, R"dot(digraph launches {
  n0 [label="fill"];
  subgraph cluster_1 {
    label="epilogue";
    n1 [label="scale"];
    n2 [label="scale"];
  }
  n0 -> n2 [label="out (output)"];
  n1 -> n2 [label="x"];
}
)dot");
  }
}

TEST_F(Command, ATraceHasProofsCompilationsAndLaunches) {
  report("run p.json", "SAREK_TRACE=trace.json");
  std::vector<std::string> events;
  for (const Json& event : Json::parse(folder.read("trace.json"))) {
    if (event["ph"] == "X" && event["dur"] > 0)
      events.push_back(event["cat"].get<std::string>() + " " + event["name"].get<std::string>());
  }
  EXPECT_THAT(events, ElementsAre("load k.cl", "prove scale", "fuse scale", "compile scale+scale",
                                  "launch scale+scale"));
  EXPECT_THAT(folder.sarek("run p.json", "SAREK_TRACE=no/folder").err,
              HasSubstr("SAREK_TRACE: cannot write 'no/folder'"));
}

TEST_F(Command, TheEnvironmentPrintsEachThingOnce) {
  const std::string warning = folder.sarek("bench p.json --passes 3", "SAREK_OPT_DISABLE=fuse").err;
  EXPECT_THAT(warning, HasSubstr("unknown item 'fuse'"));
  EXPECT_EQ(std::ranges::count(warning, '\n'), 1);
  const std::string explained = folder.sarek("bench p.json --passes 3", "SAREK_EXPLAIN=1").err;
  EXPECT_THAT(explained, HasSubstr("sarek: fused scale + scale (epilogue): "));
  EXPECT_EQ(std::ranges::count(explained, '\n'), 1);
}

TEST_F(Command, AMistypedNameGetsASuggestion) {
  const std::tuple<const char*, const char*, const char*> slips[] = {
      {R"("value")", R"("valeu")", "value"},   {R"("temporary")", R"("temp")", "temporary"},
      {R"("args")", R"("arguments")", "args"}, {R"("launch")", R"("Launch")", "launch"},
      {R"(["x", "t")", R"(["X", "t")", "x"},   {R"("scale")", R"("scael")", "scale"}};
  for (const auto& [right, wrong, suggested] : slips) {
    edit(right, wrong);
    EXPECT_THAT(failure("run p.json"),
                HasSubstr(std::string("; did you mean \"") + suggested + "\"?"));
  }
  edit(R"("value")", R"("colour")");
  EXPECT_THAT(failure("run p.json"), Not(HasSubstr("did you mean")));
}

TEST_F(Command, ATerminalShowsProgress) {
  // The program arrives only once the command has said that it waits for it.
  const Finished finished = folder.shell(R"(mkfifo slow.json
    TERM=xterm script -qefc '"$SAREK" run slow.json' screen >/dev/null </dev/null &
    for i in $(seq 300); do grep -qs Loading screen && break; sleep 0.1; done
    cat p.json >slow.json; wait $!)");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(folder.read("screen"),
              AllOf(HasSubstr("Loading the program (0 s)\r"), HasSubstr("\033[Kcpu: 2 launches")));
}

}  // namespace
}  // namespace sarek::test
