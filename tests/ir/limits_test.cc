// Input that is too large, too deep or oddly named.
#include <nlohmann/json.hpp>

#include "tests/support/command.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

std::string times(size_t count, const std::string& piece) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

std::string refusal_of(const std::string& source) {
  try {
    Device::open("interpreter").load_source(source, Language::kCuda)["k"];
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

std::string refusal_of_body(const std::string& body) {
  return refusal_of("__global__ void k(int* p, int a) {" + body + "}");
}

TEST(SourceLimits, NoNestingOverflowsTheStack) {
  for (const size_t count : {20'000, 300'000}) {
    for (const std::string& body :
         {"*p = " + times(count, "!") + "a;", "*p = " + times(count, "a+") + "a;",
          times(count, "a,") + "a;", times(count, "a=") + "a;",
          "*p = " + times(count, "a?a:") + "a;", "*p = " + times(count, "(int)") + "a;",
          times(count, "if (a) ") + ";", times(count, "if (a) *p = 1; else ") + ";",
          times(count, "{") + times(count, "}"),
          "*p = " + times(count, "(") + "a" + times(count, ")") + ";"}) {
      EXPECT_THAT(
          refusal_of_body(body),
          ::testing::ContainsRegex("2,500 levels|16 MiB of stack|maximum of 256|100,000 tokens"))
          << body.substr(0, 20);
    }
  }
}

TEST(SourceLimits, MacrosIncludesAndTemplatesCannotRunAway) {
  std::string doubling = "#define M0 ;\n";
  for (int i = 1; i <= 60; ++i)
    doubling += "#define M" + std::to_string(i) + times(2, " M" + std::to_string(i - 1)) + "\n";
  EXPECT_THAT(refusal_of(doubling + "__global__ void k() { M60 }"),
              HasSubstr("<source>:62: the source expands over 1,000,000"));
  const std::string nested = times(60, "TWICE(") + "1" + times(60, ")");
  for (const std::string& use : {"int x = " + nested + ";", "#if " + nested + "\n#endif"})
    EXPECT_THAT(refusal_of("#define TWICE(x) x + x\n" + use), HasSubstr("1,000,000 macros"));
  EXPECT_THAT(refusal_of("#include \"/dev/zero\"\n__global__ void k() {}"), HasSubstr("/dev/zero"));
  EXPECT_THAT(refusal_of("template <int N> __device__ int f() { return f<N + 1>(); }\n"
                         "__global__ void k(int* p) { *p = f<0>(); }"),
              HasSubstr("depth of 1024"));
  EXPECT_THAT(refusal_of(times(6'000, "@;\n")), HasSubstr("over 5,000 errors"));
  EXPECT_THAT(refusal_of("#if 0" + times(4'100'000, "+0") + "\n#endif"),
              HasSubstr("8,000,000 tokens"));
  EXPECT_THAT(refusal_of(std::string((64 << 20) + 1, ' ')), HasSubstr("at most 64 MiB"));
}

TEST(SourceLimits, BoundTheWholeOfInstantiationAndEvaluation) {
  EXPECT_THAT(
      refusal_of(
          R"(template <int N, long M> constexpr int kSum = kSum<N - 1, 2 * M> + kSum<N - 1, 2 * M + 1>;
                            template <long M> constexpr int kSum<0, M> = 1;
                            __global__ void k(int* p) { *p = kSum<30, 1>; })"),
      HasSubstr("<source>:3: the source has over 300,000 instantiations"));
  EXPECT_THAT(
      refusal_of(
          "#include <utility>\n__global__ void k() { std::make_index_sequence<1L << 40> all; }"),
      HasSubstr("at most 1,000,000 elements"));
  EXPECT_THAT(refusal_of("constexpr long f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }\n"
                         "__global__ void k(long* p) { constexpr long x = f(60); *p = x; }"),
              HasSubstr("over 1,048,576 steps"));
}

TEST(SourceLimits, OfNestingInIrTextAreNamed) {
  for (const std::string& body : {times(1'001, "if bool(1) {"), "if " + times(1'001, "not(")}) {
    EXPECT_THAT(error_of(ErrorCode::kCompile,
                         [&] {
                           Device::open("interpreter")
                               .load_source("sarek_ir 1 kernel \"k\" {" + body, Language::kIr);
                         }),
                HasSubstr("the limit is 1,000 levels"));
  }
}

TEST(SourceLimits, OfAlignmentAreNamed) {
  EXPECT_THAT(refusal_of_body("__shared__ __align__(8192) int tile[4]; *p = tile[a];"),
              HasSubstr("an alignment of 8192 bytes for 'tile', beyond the limit of 4096"));
}

TEST(SourceLimits, LeaveRoomForLargeTablesAndLongSums) {
  EXPECT_EQ(refusal_of("struct T { int all[60000]; }; __device__ T t{{" + times(60'000, "1,") +
                       "}}; __global__ void k() {}"),
            "");
  EXPECT_EQ(refusal_of("__device__ int table[] = {" + times(100'000, "-1,") +
                       "};\n"
                       "__global__ void k(int* p) { *p = table[*p]" +
                       times(500, " + p[1]") + "; }"),
            "");
}

TEST(ProgramLimits, AreNamed) {
  const Workplace folder;
  const auto refusal = [&](const std::string& buffers, const std::string& steps) {
    folder.write("p.json",
                 R"({"sources": [], "buffers": {)" + buffers + R"(}, "steps": [)" + steps + "]}");
    return folder.sarek("run p.json --outputs out").err;
  };
  EXPECT_EQ(refusal("", times(100'000, R"({"sync": true},)") + R"({"sync": true})"), "");
  EXPECT_THAT(refusal("", times(1'000'000, "0,") + "0"),
              HasSubstr("steps: a program may have at most 1,000,000"));
  EXPECT_THAT(refusal("", times(99, "[")), HasSubstr("nested too deeply"));
  const std::string spec = R"(": {"type": "u8", "count": 1})";
  EXPECT_THAT(refusal("\"" + times(251, "x") + spec, ""), HasSubstr("at most 250 bytes"));
  EXPECT_THAT(refusal("\"../x" + spec, ""), HasSubstr("cannot hold a slash"));
  EXPECT_FALSE(exists(folder.path() / "x.npy"));
  EXPECT_THAT(folder.sarek("run /dev/zero").err, HasSubstr("at most 256 MiB"));
}

TEST(Names, StayTextInEveryOutput) {
  const Workplace folder;
  const std::string name = R"(a*/ \"];\n#error \\ %s\u00e9)";  // As JSON and IR text both spell it.
  const std::string in_ir = name.substr(0, name.find("\\u")) + "\\303\\251";
  folder.write("k.sir", "sarek_ir 1 kernel \"" + in_ir + "\" { file \"" + in_ir + "\" param %0 \"" +
                            in_ir + "\" global_ptr to u32 var %1 \"" + in_ir +
                            "\" u32 shared @0 \"" + in_ir +
                            "\" u32 1\n"
                            "store(@0, u32(1)) %1 = load.u32(@0) !0:1:1 store(offset(%0, "
                            "global_id.x, 4), %1) !0:1:1 }");
  const std::string step =
      R"({"launch": ")" + name + R"(", "groups": 1, "threads": 1, "args": ["x"]})";
  folder.write(
      "p.json",
      R"({"sources": ["k.sir"], "buffers": {"x": {"type": "u32", "count": 1}}, "steps": [)" + step +
          "," + step + "]}");
  for (const std::string format : {"cuda", "hip", "opencl", "glsl"}) {
    const Finished finished = folder.sarek("compile k.sir --emit " + format);
    EXPECT_EQ(finished.err, "");
    EXPECT_THAT(finished.out, Not(::testing::AnyOf(HasSubstr("/* a*/"), HasSubstr("\n#error"),
                                                   HasSubstr("\\\n"))))
        << format;
  }
  EXPECT_THAT(folder.sarek("explain p.json --dot").out,
              HasSubstr(R"([label="a*/ \"];\n#error \\ %s)"));
  const Finished finished =
      folder.sarek("explain p.json --json", "SAREK_TRACE=t.json SAREK_CAPTURE=c");
  EXPECT_EQ(nlohmann::json::parse(finished.out)["decisions"][0]["kernels"][0],
            nlohmann::json::parse("\"" + name + "\""));
  EXPECT_TRUE(nlohmann::json::accept(folder.read("t.json")));
  EXPECT_EQ(folder.sarek("run c/program.json").status, 0);
}

}  // namespace
}  // namespace sarek::test
