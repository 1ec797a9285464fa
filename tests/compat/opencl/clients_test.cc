// Other people's programs and loaders, from Debian's packages.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/command.h"

namespace sarek::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Clients : public ::testing::Test {
 protected:
  std::string output_of(const std::string& script) const {
    const Finished finished = place.shell(script);
    EXPECT_EQ(finished.status, 0) << script << "\n" << finished.out << finished.err;
    return finished.out;
  }

  Workplace place;
};

TEST_F(Clients, UnderExecClinfoSeesOnlySarekOnEachDevice) {
  place.need("clinfo -l | grep Portable");
  if (IsSkipped() || HasFailure()) return;
  for (const std::string device : {"cpu", "opencl"}) {
    // The inner one must still know the vendors.
    EXPECT_THAT(output_of("\"$SAREK\" exec -- \"$SAREK\" exec --device " + device + " -- clinfo"),
                AllOf(::testing::ContainsRegex("Number of platforms +1\n"),
                      HasSubstr("Sarek " + device + " ("), Not(HasSubstr(": error"))));
  }
}

TEST_F(Clients, BesideOthersItComesLastAndNeverRunsOnItself) {
  place.need("clinfo -l | grep Portable");
  if (IsSkipped() || HasFailure()) return;
  // Loaders go by the order of the folder where they have no other.
  for (const char* name : {"first/a.icd", "second/z.icd"}) {
    const std::filesystem::path folder = place.write(name, SAREK_ICD "\n").parent_path();
    std::filesystem::copy("/etc/OpenCL/vendors/pocl.icd", folder);
    EXPECT_THAT(
        output_of("SAREK_DEVICE=opencl OCL_ICD_VENDORS='" + folder.string() + "' clinfo -l"),
        AllOf(HasSubstr("Platform #0: Portable"), HasSubstr("Platform #1: Sarek"),
              HasSubstr("Sarek opencl (pthread")));
  }
}

TEST_F(Clients, PyOpenClsArraysFuseAndKeepTheirBytes) {
  place.need("/usr/bin/python3 -c 'import pyopencl'");
  if (IsSkipped() || HasFailure()) return;
  const std::string run =
      " \"$SAREK\" exec --device cpu --report r.json -- /usr/bin/python3 '" SAREK_SOURCE_DIR
      "/tests/compat/opencl/arrays.py'";
  const std::string unfused = output_of("SAREK_OPT_DISABLE=window" + run);
  const auto plain = nlohmann::json::parse(place.read("r.json"));
  EXPECT_EQ(output_of("SAREK_COMPILE=synchronous" + run), unfused);
  const auto fused = nlohmann::json::parse(place.read("r.json"));
  EXPECT_GE(plain.at("issued"), 60);
  EXPECT_EQ(fused.at("submitted"), plain.at("issued"));
  EXPECT_LE(fused.at("issued"), 6);
}

TEST_F(Clients, ClblastPassesItsOwnTestOfADotProduct) {
  place.need("command -v clblast_test_xdot");
  if (IsSkipped() || HasFailure()) return;
  EXPECT_THAT(output_of("\"$SAREK\" exec --device cpu -- clblast_test_xdot -q"),
              AllOf(HasSubstr("36 test(s) passed"), HasSubstr("0 test(s) failed")));
}

}  // namespace
}  // namespace sarek::test
