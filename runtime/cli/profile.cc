#include "runtime/cli/profile.h"

#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "runtime/cli/failure.h"
#include "runtime/cli/profile_summary.h"

namespace sarek::cli {
namespace {

constexpr absl::string_view kPage =
#include "profile_page.inc"
    ;

void write_page(const std::filesystem::path& page, const std::string& text,
                std::ios::openmode mode) {
  if (!(std::ofstream(page, mode) << text).flush())
    fail("cannot write the profile '", page.string(), "': ", std::strerror(errno));
}

// The script puts each string in as text. Only "<" could end the element that holds them.
std::string page_for(const nlohmann::json& summary) {
  const std::string data = summary.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return absl::StrReplaceAll(kPage, {{"$SUMMARY", absl::StrReplaceAll(data, {{"<", "\\u003c"}})}});
}

// No name may steer the terminal.
std::string printable(std::string text, size_t width = std::string::npos) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return text.size() <= width ? text : text.substr(0, width - 3) + "...";
}

std::string as_time(double seconds) {
  if (std::isnan(seconds)) return "-";
  return std::fabs(seconds) >= 1      ? absl::StrFormat("%.2f s", seconds)
         : std::fabs(seconds) >= 1e-3 ? absl::StrFormat("%.1f ms", 1e3 * seconds)
                                      : absl::StrFormat("%.1f us", 1e6 * seconds);
}

void print_table(const nlohmann::json& summary, std::ostream& out) {
  constexpr size_t kNameWidth = 44;
  constexpr size_t kRows = 5;
  const auto name_of = [](const nlohmann::json& row) {
    return printable(row.at("name"), kNameWidth);
  };
  const double total = summary.at("seconds");
  out << absl::StrFormat("%-*s %8s %10s %6s %10s %10s\n", kNameWidth, "kernel", "calls", "time",
                         "share", "moved", "bandwidth");
  for (const nlohmann::json& row : summary.at("kernels") | std::views::take(kRows)) {
    const nlohmann::json& share = row.at("bandwidth_share");
    out << absl::StrFormat("%-*s %8.0f %10s %5.0f%% %7.2f MB %10s\n", kNameWidth, name_of(row),
                           row.at("calls").get<double>(), as_time(row.at("seconds")),
                           100 * row.at("seconds").get<double>() / total,
                           1e-6 * row.at("bytes").get<double>(),
                           share.is_null() || std::isnan(share.get<double>())
                               ? "-"
                               : absl::StrFormat("%.0f%%", 100 * share.get<double>()));
  }
  if (!summary.at("fusions").empty())
    out << absl::StrFormat("\n%-*s %8s %10s %17s\n", kNameWidth, "fusion", "calls", "time",
                           "saved");
  for (const nlohmann::json& row : summary.at("fusions") | std::views::take(kRows)) {
    out << absl::StrFormat("%-*s %8.0f %10s %17s\n", kNameWidth, name_of(row),
                           row.at("calls").get<double>(), as_time(row.at("seconds")),
                           row.at("saved").is_null() ? "not measured" : as_time(row.at("saved")));
  }
  // The costliest few, and beyond those what can be helped.
  constexpr size_t kCostliest = 2;
  size_t shown = 0;
  for (const nlohmann::json& row : summary.at("losses")) {
    const std::string remedy = row.at("remedy");
    if (shown == kCostliest + kRows || (shown >= kCostliest && remedy.empty())) continue;
    if (shown++ == 0) out << "\nwhat is left to gain, by estimate\n";
    out << absl::StrFormat("%9s  %s: %s.\n", as_time(row.at("seconds")), name_of(row),
                           printable(row.at("reason")));
    if (!remedy.empty()) out << absl::StrFormat("%9s  %s.\n", "", printable(remedy));
  }
}

}  // namespace

ProfileSession::ProfileSession(std::filesystem::path page)
    : page_(std::move(page)),
      records_(absolute(std::filesystem::temp_directory_path() / "sarek-profile-XXXXXX")) {
  std::error_code error;
  if (is_regular_file(page_, error) &&
      !absl::StartsWithIgnoreCase(page_.extension().string(), ".htm") &&
      file_size(page_, error) != 0)
    fail("the profile would replace '", page_.string(),
         "', which is not a web page; give it a name that ends in .html");
  write_page(page_, "", std::ios::app);
  const int file = mkstemp(records_.data());
  if (file < 0) fail("cannot create '", records_, "': ", std::strerror(errno));
  close(file);
  setenv("SAREK_PROFILE", records_.c_str(), 1);
}

ProfileSession::~ProfileSession() { unlink(records_.c_str()); }

void ProfileSession::finish(const std::string& title, std::ostream& table) const {
  // The summary launches kernels of its own.
  for (const char* variable : {"SAREK_PROFILE", "SAREK_REPORT", "SAREK_TRACE", "SAREK_CAPTURE"})
    unsetenv(variable);
  std::ifstream records(records_);
  nlohmann::json summary = summarise_profile(records);
  summary["title"] = title;
  write_page(page_, page_for(summary), std::ios::trunc);
  if (summary.at("kernels").empty()) {
    table << "No launch was recorded: the program ran no kernel through Sarek, or ended without "
             "exit handlers.\n";
    return;
  }
  print_table(summary, table);
  table << "\nThe whole profile is " << printable(page_.string()) << "\n";
}

}  // namespace sarek::cli
