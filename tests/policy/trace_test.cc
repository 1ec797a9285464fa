#include <nlohmann/json.hpp>

#include "tests/support/command.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

TEST(Trace, KeepsUtf8AndMarksOtherBytes) {
  const Workplace folder;
  const std::string name = "\"f\xC3\xBCr";
  folder.write(name + "\xFF/k.cl", "kernel void k(global int* x) { *x = 1; }");
  folder.write(name + "\xFF/p.json", R"({"sources": ["k.cl"], "buffers": {}, "steps": []})");
  EXPECT_EQ(folder.sarek("run '" + name + "\xFF/p.json'", "SAREK_TRACE=trace.json").status, 0);
  const nlohmann::json events = nlohmann::json::parse(folder.read("trace.json"));
  EXPECT_EQ(events.at(1)["name"], name + "\xEF\xBF\xBD/k.cl");
}

}  // namespace
}  // namespace sarek::test
