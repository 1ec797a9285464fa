#include "benchmarks/applications/waves.h"

#include <cmath>
#include <vector>

namespace sarek::applications {
namespace {

class Waves : public Application {
 public:
  Waves(const Device& device, int size, const std::vector<float>& stiffness)
      : module_(device.load(SAREK_APPLICATIONS "/waves.cu")),
        grid_{size, size, size},
        stiffness_(device.upload(stiffness)),
        trace_(device.alloc<float>(size)) {
    for (Buffer<float>* each : {&p_, &vx_, &vy_, &vz_}) *each = device.upload(stiffness);
  }

  void pass(Queue& queue) override {
    constexpr float kStep = 0.4F;
    const auto [nx, ny, nz] = grid_;
    const Geometry cells{{(nx + 63) / 64, (ny + 3) / 4, nz}, {64, 4, 1}};
    for (int i = 0; i < 8; ++i, ++steps_) {
      queue.launch(push_, cells, vx_, vy_, vz_, p_, kStep, ByValue(grid_));
      queue.launch(squeeze_, cells, p_, vx_, vy_, vz_, stiffness_, kStep, ByValue(grid_));
      queue.launch(absorb_, {{(nx + 15) / 16, (nz + 15) / 16}, {16, 16}}, p_, ByValue(grid_));
      queue.launch(excite_, {1, 1}, p_, std::sin(0.3F * static_cast<float>(steps_)),
                   ByValue(grid_));
    }
    queue.launch(listen_, cover(nx), trace_, p_, ByValue(grid_));
    queue.read(trace_);
  }

  std::uint64_t checksum(Queue& queue) const override {
    Checksum sum;
    for (const Buffer<float>& each : {p_, vx_, vy_, vz_, trace_}) sum.add(queue, each);
    return sum.value();
  }

 private:
  struct Grid {
    int nx, ny, nz;
  };

  const Module module_;
  const Kernel push_ = module_["push"];
  const Kernel squeeze_ = module_["squeeze"];
  const Kernel absorb_ = module_["absorb"];
  const Kernel excite_ = module_["excite"];
  const Kernel listen_ = module_["listen"];

  const Grid grid_;
  int steps_ = 0;
  Buffer<float> stiffness_, trace_, p_, vx_, vy_, vz_;
};

}  // namespace

Recipe waves(int size) {
  std::vector<float> stiffness(size_t{1} * size * size * size);
  for (size_t i = 0; i < stiffness.size(); ++i)
    stiffness[i] = 0.5F + static_cast<float>(i % 13) / 32;
  return {.title = "waves, " + std::to_string(size) + " cubed",
          .set_up = [size, stiffness = std::move(stiffness)](const Device& device) {
            return std::make_unique<Waves>(device, size, stiffness);
          }};
}

}  // namespace sarek::applications
