// An application with a queue of its own, in one of the forms that are compared.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "benchmarks/applications/application.h"

namespace sarek::applications {

enum class Form { kFused, kUnfused, kReplayed };

const char* name_of(Form form);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Pass {
  double seconds;
  std::uint64_t submitted;
  std::uint64_t issued;
};

class Instance {
 public:
  Instance(std::shared_ptr<Application> application, const Device& device, Form form);

  // One for each form that the recipe has, in the order of Form. Where memory lies changes a time
  // by more than the form does, so instances that are timed share one application.
  static std::vector<Instance> in_every_form(const Recipe& recipe, const Device& device,
                                             bool share);

  Form form() const { return form_; }
  Pass pass();
  std::uint64_t checksum() { return application_->checksum(queue_); }

 private:
  Form form_;
  Queue queue_;
  std::shared_ptr<Application> application_;
};

// Runs them all equally far, until the device has nothing left to prove or compile. Returns false
// if it gave up.
bool warm_up(const Device& device, std::vector<Instance>& instances);

}  // namespace sarek::applications
