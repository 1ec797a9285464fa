#include "benchmarks/applications/instance.h"

#include "benchmarks/timing.h"

namespace sarek::applications {

const char* name_of(Form form) {
  if (form == Form::kFused) return "fused";
  return form == Form::kUnfused ? "unfused" : "replayed";
}

Instance::Instance(std::shared_ptr<Application> application, const Device& device, Form form)
    : form_(form),
      queue_(device, form == Form::kUnfused ? QueueOptions{.window = 0} : QueueOptions{}),
      application_(std::move(application)) {
  if (form == Form::kReplayed) application_->record(queue_);
}

std::vector<Instance> Instance::in_every_form(const Recipe& recipe, const Device& device,
                                              bool share) {
  std::vector<Instance> instances;
  std::shared_ptr<Application> application;
  for (const Form form : {Form::kFused, Form::kUnfused, Form::kReplayed}) {
    if (form == Form::kReplayed && !recipe.can_replay) continue;
    if (!application || !share) application = recipe.set_up(device);
    instances.emplace_back(application, device, form);
  }
  return instances;
}

Pass Instance::pass() {
  const QueueStatistics before = queue_.statistics();
  const Stopwatch watch;
  form_ == Form::kReplayed ? application_->replay(queue_) : application_->pass(queue_);
  const double seconds = watch.seconds();
  const QueueStatistics after = queue_.statistics();
  return {seconds, after.submitted - before.submitted, after.issued - before.issued};
}

bool warm_up(const Device& device, std::vector<Instance>& instances) {
  return benchmarks::warm_up(device, [&] {
    for (Instance& instance : instances) instance.pass();
  });
}

}  // namespace sarek::applications
