// What is read from a text without parsing it: the words of build options, and a source's includes.
#include "ir/frontend/build_options.h"
#include "ir/frontend/includes.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

std::vector<std::string> defines_in(const std::string& options) {
  ir::Source source;
  EXPECT_TRUE(ir::add_build_options(options, source).ok()) << options;
  return source.defines;
}

TEST(BuildOptions, AreSplitAtSpacesOutsideDoubleQuotes) {
  EXPECT_THAT(defines_in(" -DA\t-D B\r\n-DC\f-DD \"\" "), ElementsAre("A", "B", "C", "D"));
  EXPECT_THAT(defines_in(R"(-DA="x y" "-DB=1 + 2" -DC=x\ y -DD="open end)"),
              ElementsAre("A=x y", "B=1 + 2", "C=x y", "D=open end"));
  EXPECT_THAT(defines_in(R"(-DA=\"x\" -DB="\"x y\"" -DC=\\ -DD=\'x\')"),
              ElementsAre(R"(A="x")", R"(B="x y")", R"(C=\)", "D='x'"));
}

TEST(BuildOptions, KeepCharacterLiteralsAndOtherBackslashes) {
  EXPECT_THAT(defines_in(R"(-DA='a' -DB='\n' -DC="' '" -DD=1'000 -DE=\"a\tb\" -DF=\)"),
              ElementsAre("A='a'", R"(B='\n')", "C=' '", "D=1'000", R"(E="a\tb")", R"(F=\)"));
}

TEST(IncludedNames, AreFoundInEverySpelling) {
  for (const char* text :
       {"#include <a.h>", "\xEF\xBB\xBF#include \"a.h\"", "#if 0\n  #  include <a.h>\n#endif",
        "/* */ # /* */ include /* */ <a.h>", "#inc\\\nlude <a\\\r\n.h>", "%:include <a.h>",
        "?\?=include <a.h>", "#include_next <a.h>", "#import <a.h>",
        "#warning don't use x/*\n#include <a.h>", "f(\"/*\");\n#include <a.h>",
        "f(R\"(\"/*)\");\n#include <a.h>", "f(1'0, \"'/*\");\n#include <a.h>\n#error"})
    EXPECT_EQ(ir::included_names(text), std::set<std::string>{"a.h"}) << text;
  EXPECT_EQ(ir::included_names("#include <a//b.h>\n#include \"c#/d.h\""),
            (std::set<std::string>{"a//b.h", "c#/d.h"}));
}

TEST(IncludedNames, AreNotTakenFromCommentsOrStrings) {
  EXPECT_EQ(ir::included_names("// #include X\n/*\n#include <a.h>\n__has_include */\n"
                               "f(\"#include X\");\n#define S(include) #include\n#\ninclude();"),
            std::set<std::string>());
}

TEST(IncludedNames, AreUnknownWhereMacrosOrTheDiskDecide) {
  for (const char* text : {"#include NAME", "#include", "#include <a.h", "#include \"a.h\nx",
                           "#if __has_include(<a.h>)\n#endif", "#define HAS __has_include_next"})
    EXPECT_EQ(ir::included_names(text), std::nullopt) << text;
}

}  // namespace
}  // namespace sarek::test
