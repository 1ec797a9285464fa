// What the harness has found. Each finding is a line of JSON on standard output, written at once,
// so a process that is cut short has given all that it had.
#pragma once

#include <exception>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

namespace sarek::benchmarks {

class Findings {
 public:
  using Json = nlohmann::ordered_json;

  static void add(const Json& finding) {
    std::cout << finding.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  }

  void add_problem(const std::string& text) {
    has_problems_ = true;
    add({{"problem", text}});
  }

  // What `work` throws becomes a problem, so that the other measurements go on. Returns whether it
  // got through.
  template <typename Work>
  bool attempt(const std::string& what, const Work& work) {
    try {
      work();
      return true;
    } catch (const std::exception& error) {
      add_problem(what + ": " + error.what());
      return false;
    }
  }

  bool has_problems() const { return has_problems_; }

 private:
  bool has_problems_ = false;
};

}  // namespace sarek::benchmarks
