// The disk cache, alone and under real processes.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "jit/cache/cache_key.h"
#include "jit/cache/digest.h"
#include "jit/cache/disk_cache.h"
#include "jit/cache/stored_translation.h"
#include "tests/support/command.h"
#include "tests/support/lower.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

class Entries : public ::testing::Test {
 protected:
  static std::string key(int number) { return jit::digest_of({std::to_string(number)}); }
  fs::path file(int number) const { return folder / (key(number) + ".sarek"); }

  const Scratch scratch;
  const fs::path folder = scratch.path() / "deep/cache";
  jit::DiskCache cache{folder, 10'000};
};

TEST_F(Entries, ArePrivateToTheUser) {
  cache.store(key(1), "code");
  EXPECT_EQ(cache.find(key(1)), "code");
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(file(1)).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(file(1), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(cache.find(key(1)), std::nullopt);
}

TEST_F(Entries, AnyDamageIsAMiss) {
  cache.store(key(1), "some code");
  const std::string name = fs::relative(file(1), scratch.path());
  const std::string whole = scratch.read(name);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at), whole + whole.substr(at)}) {
      scratch.write(name, damaged);
      ASSERT_EQ(cache.find(key(1)), std::nullopt) << at;
    }
  }
  cache.store(key(1), "some code");
  fs::copy_file(file(1), file(2));
  fs::create_directory(file(3));
  cache.store(key(3), "blocked");
  EXPECT_EQ(cache.find(key(1)), "some code");
  EXPECT_EQ(cache.find(key(2)), std::nullopt);
  EXPECT_EQ(cache.find(key(3)), std::nullopt);
  EXPECT_EQ(cache.usage().entries, 2U);
}

TEST_F(Entries, TheLeastRecentlyUsedGoAndOtherFilesStay) {
  scratch.write("deep/cache/notes.txt", std::string(50'000, 'x'));
  for (int number = 0; number < 30; ++number) {
    cache.store(key(number), std::string(900, 'x'));
    fs::last_write_time(file(number),
                        fs::file_time_type::clock::now() - std::chrono::hours(30 - number));
    ASSERT_TRUE(cache.find(key(0)));
    ASSERT_LE(cache.usage().bytes, 10'000U);
  }
  EXPECT_TRUE(cache.find(key(29)) && !cache.find(key(1)));
  cache.store(key(30), std::string(10'000, 'x'));
  EXPECT_EQ(cache.clear().value().entries, 10U);
  EXPECT_EQ(scratch.read("deep/cache/notes.txt").size(), 50'000U);
}

TEST(CacheKey, CoversWhatABinaryDependsOnAndNothingElse) {
  const backends::TargetInfo target{"cuda", "", {}, "driver 1"};
  const ir::Kernel kernel = lower("__global__ void k(int* x) { *x = 1; }");
  const std::set keys = {
      jit::binary_key(target, kernel, {}),
      jit::binary_key(target, lower("__global__ void k(int* x) { *x = 2; }"), {}),
      jit::binary_key({"cuda", "", {}, "driver 2"}, kernel, {}),
      jit::binary_key({"hip", "", {}, "driver 1"}, kernel, {}),
      jit::binary_key(target, kernel, {.may_contract = true}),
      jit::binary_key(target, kernel, {.variant = {.max_threads = 512}}),
      jit::binary_key(target, kernel,
                      {.variant = {.facts = {.apart_views = backends::ParameterSet::all()}}}),
      jit::binary_key(target, kernel, {.defects = {.cuts_loops = true}}),
      jit::probe_key(target)};
  EXPECT_EQ(keys.size(), 9U);
  EXPECT_FALSE(keys.contains(std::nullopt));
  EXPECT_TRUE(keys.contains(
      jit::binary_key(target, lower("// A comment.\n__global__ void k(int* x) {\n*x = 1; }"), {})));
}

TEST(CacheKey, FollowsNativeCodesIncludesOrGivesUp) {
  const Scratch folder;
  const auto key_of = [&](const char* text) {
    ir::Kernel kernel;
    kernel.native =
        std::make_shared<ir::NativeCode>(ir::NativeCode{{text, folder.path() / "k.cu"}, {"k"}});
    return jit::binary_key({"cuda", "", {}, "driver"}, kernel, {});
  };
  const char* const source = "#if 0\n  #  include <sub/a.h>\n#endif";
  folder.write("sub/a.h", "#include \"b.h\"\n#include \"a.h\"");
  const auto absent = key_of(source);
  folder.write("sub/b.h", "1");
  const auto first = key_of(source);
  folder.write("sub/b.h", "2");
  EXPECT_EQ((std::set{absent, first, key_of(source), key_of(source), {}}).size(), 4U);
  EXPECT_EQ(key_of("#define NAME \"a.h\"\n#include NAME"), std::nullopt);
}

class Translations : public ::testing::Test {
 protected:
  void SetUp() override { setenv("SAREK_CACHE_DIR", (folder.path() / "cache").c_str(), 1); }

  // On a device of its own. Gives what the kernel stores, and how often Clang ran.
  std::pair<int, int> run(const char* kernel = "k") const {
    const Device device = Device::open("interpreter");
    const Module module =
        device.load(folder.path() / "k.cu",
                    {.include_directories = {folder.path() / "first", folder.path() / "second"}});
    const Buffer<int> out = device.alloc<int>(1);
    Queue queue(device);
    queue.launch(module[kernel], {1, 1}, out);
    return {queue.read(out)[0], static_cast<int>(device.statistics().translations)};
  }

  const Scratch folder;
};

TEST_F(Translations, LastUntilAFileThatClangLookedForChanges) {
  folder.write("k.cu", R"(#define NAME <value.h>
    #include NAME
    #if __has_include("more.h")
    #define MORE 10
    #else
    #define MORE 0
    #endif
    __global__ void k(int* x) { *x = VALUE + MORE; })");
  const auto expect_once_anew = [&](const char* file, const char* text, int value) {
    folder.write(file, text);
    EXPECT_EQ(run(), std::pair(value, 1)) << file;
    EXPECT_EQ(run(), std::pair(value, 0)) << file;
  };
  expect_once_anew("second/value.h", "#define VALUE 1", 1);
  expect_once_anew("second/value.h", "#define VALUE 2", 2);
  expect_once_anew("first/value.h", "#define VALUE 3", 3);
  expect_once_anew("more.h", "", 13);
  folder.write("first/value.h", "#define VALUE sizeof(__TIME__)");
  EXPECT_EQ(run(), std::pair(19, 1));
  EXPECT_EQ(run(), std::pair(19, 1));
}

TEST_F(Translations, HoldInstancesAndVariables) {
  folder.write("k.cu", R"(__device__ int base = 40;
    template <int N> __global__ void k(int* x) { *x = base + N; })");
  EXPECT_EQ(run("k<2>"), std::pair(42, 2));
  EXPECT_EQ(run("k<3>"), std::pair(43, 1));
  EXPECT_EQ(run("k<2>"), std::pair(42, 0));
}

TEST(StoredTranslation, KeepsNativeAndFailedKernelsAndRefusesAnyPart) {
  const ir::Source source{.text = R"(struct Pair { char a; float* b; };
    __global__ void jumps(Pair p) { if (p.a) goto in; while (*p.b < 9) { in: ++*p.b; } }
    __global__ void wrong(int* x) { *x = ; }
    __global__ void plain(int* x) { *x = 1; })",
                          .path = "k.cu"};
  const std::string entry = jit::store_translation(source, ir::translate(source).value()).value();
  const ir::Translation restored = jit::restore_translation(entry).value();
  EXPECT_EQ(jit::store_translation(source, restored).value().substr(2),
            entry.substr(entry.find("3 5 jumps")));
  ASSERT_EQ(restored.kernels.size(), 3U);
  EXPECT_THAT(restored.kernels[0].kernel->why_native, HasSubstr("goto"));
  EXPECT_THAT(restored.kernels[0].kernel->native->entries, ElementsAre("jumps"));
  EXPECT_TRUE(absl::IsDataLoss(restored.kernels[1].kernel.status()));
  EXPECT_EQ(restored.kernels[2].kernel->native, nullptr);
  for (size_t size = 0; size < entry.size(); ++size)
    ASSERT_FALSE(jit::restore_translation(entry.substr(0, size))) << size;
}

class Processes : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    folder.write("factor.h", "#define FACTOR 3");
    folder.write("k.cu",
                 "#include \"factor.h\"\n__global__ void k(int* x) { x[threadIdx.x] = "
                 "x[threadIdx.x] * FACTOR + EXTRA; }");
    folder.write("p.json",
                 R"({"sources": ["k.cu"], "buffers": {"x": {"type": "i32", "count": 1, "value": 1}},
      "steps": [{"launch": "k", "groups": [1], "threads": [1], "args": ["x"]}, {"launch": "k", "groups": [1], "threads": [1], "args": ["x"]},
                {"sync": true}, {"launch": "k", "groups": [1], "threads": [1], "args": ["x"]}]})");
  }

  static std::string command(const std::string& outputs, int extra = 0) {
    return "\"$SAREK\" run p.json --json --device " + std::string(GetParam()) +
           " -DEXTRA=" + std::to_string(extra) + " --outputs " + outputs;
  }

  int result_in(const std::string& outputs) const {
    return static_cast<unsigned char>(folder.read(outputs + "/x.npy").at(128));
  }

  // Returns the count of compilations.
  int run(int expected, const std::string& prefix = "", int extra = 0) const {
    const Finished finished = folder.shell(prefix + " " + command("out", extra));
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_EQ(result_in("out"), expected);
    return Json::parse(finished.out)["compilations"];
  }

  Workplace folder;
};

constexpr const char* kDevices[] = {
    "cpu",
#if SAREK_HAS_OPENCL
    "opencl",
#endif
#if SAREK_HAS_VULKAN
    "vulkan",
#endif
#if SAREK_HAS_CUDA
    "cuda",
#endif
#if SAREK_HAS_HIP
    "hip",
#endif
};
const auto kNamed = [](const auto& named) { return std::string(named.param); };
INSTANTIATE_TEST_SUITE_P(Devices, Processes, ::testing::ValuesIn(kDevices), kNamed);

TEST_P(Processes, EightColdOnesShareACacheAndTheNextCompilesNothing) {
#ifdef __SANITIZE_ADDRESS__
  // Lavapipe keeps a block and is then unloaded, so that no suppression can name it.
  if (std::string(GetParam()) == "vulkan") setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
#endif
  // PoCL's own cache is not under test.
  const Finished finished = folder.shell("for i in 1 2 3 4 5 6 7 8; do (POCL_CACHE_DIR=pocl$i " +
                                         command("out$i") + " || echo FAILED) & done; wait");
  EXPECT_THAT(finished.out, Not(HasSubstr("FAILED"))) << finished.err;
  for (int i = 1; i <= 8; ++i) EXPECT_EQ(result_in("out" + std::to_string(i)), 27);
  EXPECT_EQ(run(27), 0);
  // The source, two kernels, a verdict, a fusion, and a driver's probe.
  EXPECT_EQ(Json::parse(folder.sarek("cache --json").out)["entries"],
            std::string(GetParam()) == "cpu" ? 5 : 6);
}

class OneProcess : public Processes {};
INSTANTIATE_TEST_SUITE_P(Devices, OneProcess, ::testing::Values("cpu"), kNamed);

TEST_P(OneProcess, AChangedIncludeOptionOrEntryIsCompiledAnew) {
  EXPECT_EQ(run(27), 2);
  EXPECT_EQ(run(40, "", 1), 2);
  folder.write("factor.h", "#define FACTOR 2");
  EXPECT_EQ(run(8), 2);
  EXPECT_EQ(run(8, "truncate -s -1 .cache/sarek/*;"), 2);
  EXPECT_EQ(run(8), 0);
}

TEST_P(OneProcess, ACacheThatCannotBeWrittenOnlyCostsTime) {
  for (const char* prefix : {"SAREK_CACHE_DIR=/proc/sarek", "SAREK_CACHE_DIR=p.json",
                             "ulimit -f 1;", "SAREK_CACHE_MIB=0", "HOME="}) {
    EXPECT_EQ(run(27, prefix), 2) << prefix;
    EXPECT_EQ(run(27, prefix), 2) << prefix;
  }
}

TEST_P(OneProcess, TheCommandShowsAndClearsTheFolderThatTheEnvironmentNames) {
  run(27, "SAREK_CACHE_DIR=own");
  EXPECT_THAT(folder.sarek("cache", "SAREK_CACHE_DIR=own").out,
              AllOf(HasSubstr("/own: 5 entries"), HasSubstr("the limit is 256.0 MiB")));
  EXPECT_THAT(folder.sarek("cache clear", "SAREK_CACHE_DIR=own").out,
              HasSubstr("removed 5 entries"));
  EXPECT_TRUE(fs::is_empty(folder.path() / "own"));
  EXPECT_THAT(folder.sarek("cache", "XDG_CACHE_HOME=/x").out, HasSubstr("/x/sarek: 0 entries"));
  EXPECT_THAT(folder.sarek("cache", "XDG_CACHE_HOME=relative").out,
              HasSubstr("/.cache/sarek: 0 entries"));
  EXPECT_THAT(folder.sarek("cache", "SAREK_CACHE_MIB=lots").err,
              HasSubstr("SAREK_CACHE_MIB: ignoring 'lots'"));
}

TEST(KilledWriter, LeavesEachEntryWholeOrAbsent) {
  const Scratch folder;
  jit::DiskCache cache(folder.path(), 64 << 20);
  const std::string key = jit::digest_of({"key"});
  const std::array contents = {std::string(1 << 20, 'a'), std::string(2 << 20, 'b')};
  cache.store(key, contents[0]);
  for (int round = 0; round < 40; ++round) {
    const pid_t writer = fork();
    if (writer == 0) {
      for (size_t turn = 0;; ++turn) cache.store(key, contents[turn % 2]);
    }
    ASSERT_GT(writer, 0);
    usleep(500 * round);
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    const std::optional<std::string> found = cache.find(key);
    ASSERT_TRUE(found == contents[0] || found == contents[1]) << round;
  }
  ASSERT_TRUE(cache.clear().ok());
  EXPECT_TRUE(is_empty(folder.path()));
}

}  // namespace
}  // namespace sarek::test
