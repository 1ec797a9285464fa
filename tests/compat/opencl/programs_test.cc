// Building, linking, binaries and what a kernel says of itself.
#include <fstream>

#include "tests/compat/opencl/platform_test.h"

namespace sarek::test {
namespace {

class Programs : public Platform {
 protected:
  cl_program compiled(const char* text, const char* options = "") {
    cl_program program = from_source(text);
    cl_program header =
        from_source("typedef struct { int by, plus; } Line; int on_line(Line line, int x);");
    const char* name = "inner/line.h";
    EXPECT_EQ(clCompileProgram(program, 0, nullptr, options, 1, &header, &name, nullptr, nullptr),
              CL_SUCCESS)
        << log_of(program);
    return program;
  }
  cl_program linked(const std::vector<cl_program>& inputs, const char* options = "") {
    cl_program program = clLinkProgram(context, 0, nullptr, options, inputs.size(), inputs.data(),
                                       nullptr, nullptr, &link_code);
    return kept(program, clReleaseProgram);
  }
  static std::string binary_of(cl_program program) {
    std::string bytes(ask<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
    char* place = bytes.data();
    EXPECT_EQ(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof place,
                               static_cast<void*>(&place), nullptr),
              CL_SUCCESS);
    return bytes;
  }
  cl_program from_binary(const std::string& bytes) {
    const size_t size = bytes.size();
    const auto* start = reinterpret_cast<const unsigned char*>(bytes.data());
    cl_program program =
        clCreateProgramWithBinary(context, 1, &device, &size, &start, nullptr, &code);
    return program != nullptr ? kept(program, clReleaseProgram) : nullptr;
  }
  // Of a kernel `k` on one buffer.
  std::vector<int> result_of(cl_program program) {
    cl_kernel kernel = kernel_of(program, "k");
    cl_mem x = new_buffer();
    set(kernel, x);
    EXPECT_EQ(
        clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kCount, nullptr, 0, nullptr, nullptr),
        CL_SUCCESS);
    return read(x);
  }

  cl_int link_code = CL_SUCCESS;
};

constexpr const char* kCaller = R"(#include "inner/line.h"
  static constant int own[] = {BY};
  extern constant int table[];
  kernel void k(global int* x) { x[get_global_id(0)] = on_line((Line){own[0], table[1]}, x[get_global_id(0)]); })";
constexpr const char* kCallee = R"(#include "inner/line.h"
  static constant int own[] = {100};
  constant int table[] = {0, 7};
  int on_line(Line line, int x) { return mad24(x, line.by, line.plus) + own[x < 0]; })";

TEST_F(Programs, UnitsAreCompiledApartAndLinkedAlsoFromALibrarysBinary) {
  cl_program library = linked({compiled(kCallee)}, "-create-library");
  OK(link_code);
  cl_program whole = linked({compiled(kCaller, "-D BY=3"), from_binary(binary_of(library))});
  ASSERT_EQ(link_code, CL_SUCCESS) << log_of(whole);
  EXPECT_EQ(result_of(whole), line(3, 107));
}

TEST_F(Programs, EachUnitKeepsItsOwnMeaningOfAName) {
  cl_program whole = linked({compiled(R"(
    struct S { char c; int a; }; typedef struct { char c; short s; } P; typedef int T; enum { kOne = 1 };
    inline int h(void) { return 1; }
    int other(void);
    kernel void k(global int* x) { x[get_global_id(0)] = (sizeof(struct S) + sizeof(P) + (T)1.5f + kOne + h()) * 100 + other(); })"),
                             compiled(R"(
    struct __attribute__((packed)) S { char c; int a; }; typedef struct __attribute__((packed)) { char c; short s; } P;
    typedef float T; enum { kOne = 10 };
    inline int h(void) { return 20; }
    int other(void) { return sizeof(struct S) + sizeof(P) + (T)1.5f * 2 + kOne + h(); })")});
  ASSERT_EQ(link_code, CL_SUCCESS) << log_of(whole);
  EXPECT_EQ(result_of(whole), line(0, 1541));
}

TEST_F(Programs, ALinkNamesWhatIsMissingOrDefinedTwice) {
  EXPECT_THAT(log_of(linked({compiled(kCaller, "-DBY=3")})), HasSubstr("without its definition"));
  EXPECT_EQ(link_code, CL_LINK_PROGRAM_FAILURE);
  EXPECT_THAT(log_of(linked({compiled(kCallee), compiled(kCallee)})),
              HasSubstr("two of the linked sources define"));
  EXPECT_EQ(link_code, CL_LINK_PROGRAM_FAILURE);
}

TEST_F(Programs, AnErrorAnywhereFailsTheBuild) {
  const auto build = [&](const char* text, const char* options, cl_int wanted) {
    cl_program program = from_source(text);
    EXPECT_EQ(clBuildProgram(program, 0, nullptr, options, nullptr, nullptr), wanted) << text;
    return log_of(program);
  };
  EXPECT_THAT(
      build("int unused() { return nowhere; } kernel void k() {}", "", CL_BUILD_PROGRAM_FAILURE),
      HasSubstr("nowhere"));
  EXPECT_THAT(build("kernel void k() {}", "-no-such-option", CL_INVALID_BUILD_OPTIONS),
              HasSubstr("-no-such-option"));
  const char* careless = "kernel void k(global int* x) { *x == 1; }";
  EXPECT_THAT(build(careless, "-Werror", CL_BUILD_PROGRAM_FAILURE), HasSubstr("unused"));
  EXPECT_EQ(build(careless, "", CL_SUCCESS), "");
  EXPECT_EQ(build("kernel void k(global float* x) { *x = erfc(*x) + __OPENCL_VERSION__; }",
                  "-Werror", CL_SUCCESS),
            "");
  EXPECT_EQ(build("", "", CL_SUCCESS), "");
}

TEST_F(Programs, ABinaryNeedsNoneOfItsFilesAndIsRefusedIfItIsDamaged) {
  const std::filesystem::path header = scratch().write("by.h", "#define BY 5 // caf\xe9\n");
  const std::string bytes = binary_of(
      built("#include \"by.h\"\nkernel void k(global int* x) { x[get_global_id(0)] *= BY; }",
            ("-I " + scratch().path().string()).c_str()));
  std::filesystem::remove(header);
  cl_program again = from_binary(bytes);
  OK(clBuildProgram(again, 0, nullptr, "", nullptr, nullptr));
  EXPECT_EQ(result_of(again), line(5, 0));
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 4;
    for (const std::string& bad : {damaged, bytes.substr(0, at + 1) + "x"}) {
      ASSERT_EQ(from_binary(bad), nullptr) << at;
      ASSERT_EQ(code, CL_INVALID_BINARY);
    }
  }
}

TEST_F(Programs, ABinaryOfTheFirstFormatStillLoads) {
  std::ostringstream bytes;
  bytes << std::ifstream(SAREK_SOURCE_DIR "/tests/compat/opencl/format_1.bin", std::ios::binary)
               .rdbuf();
  cl_program program = from_binary(bytes.str());
  OK(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  EXPECT_EQ(result_of(program), line(3, 107));
}

TEST_F(Programs, AKernelDescribesItsArgumentsAndItsGroup) {
  cl_kernel kernel = kernel_of(built(R"(typedef struct { char c; long l; } Pair;
    __attribute__((reqd_work_group_size(8, 2, 1))) kernel void k(global const unsigned int* restrict in, local volatile float4* room,
        constant Pair* table, write_only image3d_t image, Pair pair) { local int own[10]; own[get_local_id(0)] = *in; barrier(1); room->x = own[1]; })",
                                     "-cl-kernel-arg-info"),
                               "k");
  std::vector<std::string> types;
  std::vector<cl_ulong> qualifiers;
  for (cl_uint index = 0; index < 5; ++index) {
    types.push_back(ask_text(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_TYPE_NAME));
    qualifiers.push_back(
        ask<cl_ulong>(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER));
  }
  EXPECT_THAT(types, ElementsAre("uint*", "float4*", "Pair*", "image3d_t", "Pair"));
  EXPECT_THAT(qualifiers, ElementsAre(CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT,
                                      CL_KERNEL_ARG_TYPE_VOLATILE, CL_KERNEL_ARG_TYPE_CONST, 0, 0));
  EXPECT_EQ(ask<cl_uint>(clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
            CL_KERNEL_ARG_ADDRESS_CONSTANT);
  EXPECT_EQ(ask<cl_uint>(clGetKernelArgInfo, kernel, 3, CL_KERNEL_ARG_ACCESS_QUALIFIER),
            CL_KERNEL_ARG_ACCESS_WRITE_ONLY);
  EXPECT_EQ(ask_text(clGetKernelInfo, kernel, CL_KERNEL_ATTRIBUTES), "reqd_work_group_size(8,2,1)");
  OK(clSetKernelArg(kernel, 1, 64, nullptr));
  EXPECT_EQ(ask<cl_ulong>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE),
            104U);
}

}  // namespace
}  // namespace sarek::test
