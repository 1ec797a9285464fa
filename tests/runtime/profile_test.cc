// --profile: what it counts, what it advises, and its page in a browser.
#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "tests/support/command.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

constexpr const char* kProfiledSource =
    R"(kernel void scale(global const float* x, global float* t) {
  t[get_global_id(0)] = 2 * x[get_global_id(0)];  // </script><img src=x onerror="document.title='run'">
}
kernel void shift(global const float* t, global float* y) {
  y[get_global_id(0)] = t[get_global_id(0)] + 1;
})";

constexpr const char* kProfiledProgram = R"({"sources": ["<b>k.cl"],
  "buffers": {"x": {"type": "f32", "count": 4096, "value": 1}, "t": {"type": "f32", "count": 4096},
              "y": {"type": "f32", "count": 4096}},
  "steps": [{"repeat": 6, "steps": [
    {"launch": "scale", "groups": 64, "threads": 64, "args": ["x", "t"]}, BETWEEN
    {"launch": "shift", "groups": 64, "threads": 64, "args": ["t", "y"]}, AFTER {"sync": true}]}]})";

class Profiles : public ::testing::Test {
 protected:
  void write(const std::string& between, const std::string& after) const {
    folder.write("<b>k.cl", kProfiledSource);
    folder.write("p.json",
                 absl::StrReplaceAll(kProfiledProgram, {{"BETWEEN", between}, {"AFTER", after}}));
  }

  // What the page holds.
  nlohmann::json profile(
      const std::string& arguments = R"(exec --profile p.html -- "$SAREK" run p.json)") {
    finished = folder.sarek(arguments);
    EXPECT_EQ(finished.status, 0) << finished.err;
    const std::string page = folder.read("p.html");
    const size_t start = page.find('{', page.find(R"(id="summary")"));
    return nlohmann::json::parse(page.substr(start, page.find("</script>") - start));
  }

  Workplace folder;
  Finished finished = {};
};

TEST_F(Profiles, CountEachKernelAndCompareEachFusionOnAnyStream) {
  write("", R"({"discard": "t"},)");
  for (const std::string way : {"", " --replay", " --device opencl", " --device opencl --replay"}) {
    if (!SAREK_HAS_OPENCL && way.find("opencl") != std::string::npos) continue;
    const nlohmann::json summary =
        profile(R"(exec --profile p.html -- "$SAREK" run p.json --outputs out)" + way);
    EXPECT_THAT(folder.read("out/y.npy"), ::testing::EndsWith(std::string("\0\0\x40\x40", 4)));
    ASSERT_EQ(summary.at("kernels").size(), 2U) << way;
    for (const nlohmann::json& kernel : summary.at("kernels")) {
      EXPECT_EQ(kernel.at("calls"), 6);
      EXPECT_EQ(kernel.at("bytes"), 6 * 2 * 4096 * 4);
      EXPECT_GT(kernel.at("bandwidth_share"), 0);
    }
    const nlohmann::json& fusion = summary.at("fusions").at(0);
    EXPECT_EQ(fusion.at("name"), "scale + shift");
    EXPECT_EQ(fusion.at("calls"), 4);
    EXPECT_TRUE(fusion.at("saved").is_number());
    EXPECT_EQ(summary.at("queues").at(0).size(), 8U);
    EXPECT_EQ(summary.at("losses").size(), 0U);
  }
  EXPECT_THAT(finished.err, HasSubstr("bandwidth"));
}

TEST_F(Profiles, NameAWaitAndThenAStoreUntilBothAreGone) {
  write(R"({"sync": true},)", "");
  nlohmann::json losses = profile().at("losses");
  ASSERT_EQ(losses.size(), 1U);
  EXPECT_THAT(losses[0].at("reason"), HasSubstr("ends the window"));
  EXPECT_EQ(losses[0].at("count"), 6);
  EXPECT_EQ(losses[0].at("quotes").at(1).at("lines").at(0),
            "  y[get_global_id(0)] = t[get_global_id(0)] + 1;");
  EXPECT_THAT(finished.err, HasSubstr("does not need that wait"));

  write("", "");
  losses = profile().at("losses");
  ASSERT_EQ(losses.size(), 1U);
  EXPECT_THAT(losses[0].at("reason"), HasSubstr("scale still stores to its argument 't'"));
  EXPECT_THAT(losses[0].at("remedy"), HasSubstr("free or discard"));

  write("", R"({"discard": "t"},)");
  EXPECT_EQ(profile("bench p.json --passes 2 --profile p.html").at("losses").size(), 0U);
  EXPECT_THAT(finished.out,
              ::testing::AllOf(HasSubstr("byte for byte"), HasSubstr("scale + shift")));
}

TEST_F(Profiles, BlameAWaitOnlyForTheValuesThatWouldFuse) {
  folder.write("k.cl", R"(kernel void bump(global int* y) { y[get_global_id(0)] += 1; }
    kernel void pick(global const int* y, global int* z, int s) { int i = get_global_id(0); z[i] = y[i * s] + y[i]; })");
  const auto pass = [](const char* stride) {
    return std::string(
               R"({"launch": "bump", "groups": 48, "threads": 64, "args": ["y"]}, {"sync": true},
      {"launch": "pick", "groups": 16, "threads": 64, "args": ["y", "z", )") +
           stride + R"(]}, {"sync": true})";
  };
  folder.write("p.json", R"({"sources": ["k.cl"], "buffers": {"y": {"type": "i32", "count": 3072},
    "z": {"type": "i32", "count": 1024}}, "steps": [)" +
                             pass("1") + "," + pass("3") + "," + pass("3") + "]}");
  const nlohmann::json losses = profile().at("losses");
  ASSERT_EQ(losses.size(), 1U);
  EXPECT_EQ(losses[0].at("count"), 1);
}

TEST_F(Profiles, KeepTheProgramsStatusAndRefuseABadPathFirst) {
  const Finished failed = folder.sarek("exec --profile p.html -- sh -c 'exit 3'");
  EXPECT_EQ(failed.status, 3);
  EXPECT_THAT(failed.err, HasSubstr("No launch was recorded"));
  EXPECT_EQ(folder.sarek("exec --profile p.html -- sh -c 'kill -9 $$'").status, 137);
  EXPECT_EQ(folder.sarek("exec --profile p.html -- no-such-program").status, 127);
  folder.write("k.cu", "mine");
  EXPECT_THAT(folder.sarek("exec --profile k.cu -- true").err, HasSubstr("is not a web page"));
  EXPECT_EQ(folder.read("k.cu"), "mine");
  const Finished refused = folder.sarek("exec --profile no/p.html -- echo ran");
  EXPECT_THAT(refused.err, HasSubstr("cannot write the profile 'no/p.html'"));
  EXPECT_EQ(refused.out, "");
}

TEST_F(Profiles, ABrowserShowsNamesAndSourceAsText) {
  folder.need("command -v chromium");
  if (IsSkipped() || HasFailure()) return;
  write(R"({"sync": true},)", "");
  profile(R"(exec --profile p.html -- sh -c '"$SAREK" run p.json' '<img src=x>')");
  // Its sandbox needs rights that a container lacks.
  std::string shown =
      folder
          .shell(
              "chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
              R"(--user-data-dir=browser --dump-dom "file://$PWD/p.html")")
          .out;
  shown = shown.substr(0, shown.find("<script"));
  EXPECT_THAT(shown,
              Not(::testing::AnyOf(HasSubstr("<img"), HasSubstr("<b>"), HasSubstr("<title>run"))));
  for (const char* text : {"&lt;/script&gt;&lt;img src=x onerror", "&lt;b&gt;k.cl",
                           "p.json &lt;img src=x&gt;</h1>", "does not need that wait",
                           "<summary>shift</summary>", R"(style="height: 56px)", "marker-end"})
    EXPECT_THAT(shown, HasSubstr(text));
}

TEST_F(Profiles, ATraceShowsEachLaunchOfASubmit) {
  write(R"({"sync": true},)", "");
  for (const std::string device : {"cpu", "vulkan"}) {
    if (!SAREK_HAS_VULKAN && device == "vulkan") continue;
    EXPECT_EQ(
        folder.sarek("bench p.json --replay --passes 3 --device " + device, "SAREK_TRACE=t.json")
            .status,
        0);
    const nlohmann::json events = nlohmann::json::parse(folder.read("t.json"));
    int launches_within = 0;
    int submits = 0;
    // An event is written as it ends, so a submit follows its launches.
    for (size_t at = 1; at < events.size(); ++at) {
      if (events[at].value("cat", "") != "submit") continue;
      ++submits;
      launches_within += events[at - 1].value("cat", "") == "launch" &&
                                 events[at - 1].at("ts") >= events[at].at("ts")
                             ? 1
                             : 0;
    }
    EXPECT_GE(submits, 48);
    EXPECT_GE(launches_within, 48) << device;
  }
}

}  // namespace
}  // namespace sarek::test
