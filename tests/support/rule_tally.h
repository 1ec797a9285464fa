// Counts in how many generated programs each rule, and each of its forms, has fired.
#pragma once

#include <iostream>
#include <map>
#include <set>
#include <string>

#include "sarek/device.h"

namespace sarek::test {

class RuleTally {
 public:
  void hear(const Decision& made) {
    // A form is known by the words of its reason.
    constexpr std::pair<const char*, const char*> kForms[] = {
        {"one-group prologue", "each group of"},
        {"line buffer", "only a few rows"},
        {"stencil prologue", "in shared memory"},
        {"epilogue in rows", "numbered along rows"},
        {"split", "split into one for each element"}};
    if (!made.fused) return;
    heard_.insert(made.rule);
    for (const auto& [form, words] : kForms) {
      if (made.reason.find(words) != std::string::npos) heard_.insert(form);
    }
  }

  // A rewrite is known by a name that it leaves in a new fused kernel.
  void see(const std::string& ir) {
    if (ir.find("\"overlay\"") != std::string::npos) heard_.insert("overlay");
    if (ir.find("\"early\"") != std::string::npos) heard_.insert("early loads");
  }

  void begin_program() { heard_.clear(); }
  void count_program() {
    for (const std::string& name : heard_) ++fired[name];
    ++programs_;
  }

  void print() const {
    for (const auto& [name, count] : fired)
      std::cout << name << " fired in " << count << " of " << programs_ << " programs\n";
  }

  std::map<std::string, unsigned> fired;

 private:
  std::set<std::string> heard_;
  unsigned programs_ = 0;
};

}  // namespace sarek::test
