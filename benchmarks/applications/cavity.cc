#include "benchmarks/applications/cavity.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace sarek::applications {
namespace {

constexpr float kViscosity = 0.3F;

Geometry cells(int n) { return {{(n + 31) / 32, (n + 7) / 8}, {32, 8}}; }
int tiles(int n) { return cells(n).groups.x * cells(n).groups.y; }
size_t with_ghosts(size_t n) { return (n + 2) * (n + 2); }

class Cavity : public Application {
 public:
  Cavity(const Device& device, int n, const std::vector<float>& dye)
      : module_(device.load(SAREK_APPLICATIONS "/cavity.cu")), n_(n), dye_(device.upload(dye)) {
    const auto field = [&](int size) { return device.alloc<float>(with_ghosts(size)); };
    for (int k = n; k >= 4; k /= 2) levels_.push_back({k, field(k), field(k), field(k), field(k)});
    for (Buffer<float>* each : {&u_, &v_, &f_, &g_, &next_dye_}) *each = field(n);
    speeds_ = device.alloc<float>(tiles(n));
    squares_ = device.alloc<float>(tiles(n));
    totals_ = device.alloc<float>(2);
  }

  void pass(Queue& queue) override {
    for (int i = 0; i < 4; ++i) step(queue);
    const Level& top = levels_[0];
    queue.launch(speed_partial_, cells(n_), speeds_, u_, v_, n_);
    queue.launch(max_finish_, {1, 256}, totals_, speeds_, tiles(n_));
    queue.launch(residual_, cells(n_), top.r, top.p, top.rhs, n_);
    queue.launch(squares_partial_, cells(n_), squares_, top.r, n_);
    queue.launch(sum_finish_, {1, 256}, totals_.view(1), squares_, tiles(n_));
    std::array<float, 2> totals = {};
    queue.read(totals_, totals);
    dt_ = 0.4F / (totals[0] + 4 * kViscosity);
  }

  std::uint64_t checksum(Queue& queue) const override {
    Checksum sum;
    for (const Buffer<float>& each : {u_, v_, dye_, levels_[0].p, totals_}) sum.add(queue, each);
    return sum.value();
  }

 private:
  struct Level {
    int n;
    Buffer<float> p, next_p, rhs, r;
  };

  void step(Queue& queue) {
    const Level& top = levels_[0];
    queue.launch(wall_u_, cover(n_), u_, 1.0F, n_);
    queue.launch(wall_v_, cover(n_), v_, n_);
    queue.launch(momentum_u_, cells(n_), f_, u_, v_, dt_, kViscosity, n_);
    queue.launch(momentum_v_, cells(n_), g_, u_, v_, dt_, kViscosity, n_);
    queue.launch(divergence_, cells(n_), top.rhs, f_, g_, 1 / dt_, n_);
    cycle(queue, 0);
    queue.launch(correct_u_, cells(n_), u_, f_, top.p, dt_, n_);
    queue.launch(correct_v_, cells(n_), v_, g_, top.p, dt_, n_);
    queue.launch(advect_, cells(n_), next_dye_, dye_, u_, v_, dt_, n_);
    std::swap(dye_, next_dye_);
  }

  void cycle(Queue& queue, size_t depth) {
    Level& level = levels_[depth];
    if (depth + 1 == levels_.size()) return smooth(queue, level, 8);
    const Level& below = levels_[depth + 1];
    smooth(queue, level, 2);
    queue.launch(residual_, cells(level.n), level.r, level.p, level.rhs, level.n);
    queue.launch(coarsen_, cells(below.n), below.rhs, level.r, below.n);
    queue.fill(below.p, 0);
    cycle(queue, depth + 1);
    queue.launch(prolong_add_, cells(level.n), level.p, below.p, level.n);
    queue.launch(neumann_, cover(level.n), level.p, level.n);
    smooth(queue, level, 2);
  }

  void smooth(Queue& queue, Level& level, int sweeps) const {
    for (int i = 0; i < sweeps; ++i) {
      queue.launch(jacobi_, cells(level.n), level.next_p, level.p, level.rhs, level.n);
      queue.launch(neumann_, cover(level.n), level.next_p, level.n);
      std::swap(level.p, level.next_p);
    }
  }

  const Module module_;
  const Kernel wall_u_ = module_["wall_u"];
  const Kernel wall_v_ = module_["wall_v"];
  const Kernel neumann_ = module_["neumann"];
  const Kernel momentum_u_ = module_["momentum_u"];
  const Kernel momentum_v_ = module_["momentum_v"];
  const Kernel divergence_ = module_["divergence"];
  const Kernel jacobi_ = module_["jacobi"];
  const Kernel residual_ = module_["residual"];
  const Kernel coarsen_ = module_["coarsen"];
  const Kernel prolong_add_ = module_["prolong_add"];
  const Kernel correct_u_ = module_["correct_u"];
  const Kernel correct_v_ = module_["correct_v"];
  const Kernel advect_ = module_["advect"];
  const Kernel speed_partial_ = module_["speed_partial"];
  const Kernel squares_partial_ = module_["squares_partial"];
  const Kernel max_finish_ = module_["max_finish"];
  const Kernel sum_finish_ = module_["sum_finish"];

  const int n_;
  float dt_ = 0.25F;
  std::vector<Level> levels_;
  Buffer<float> dye_, next_dye_, u_, v_, f_, g_, speeds_, squares_, totals_;
};

}  // namespace

Recipe cavity(int size) {
  std::vector<float> dye(with_ghosts(size));
  std::fill(dye.begin() + dye.size() / 2, dye.end(), 1.0F);
  return {.title = "cavity, " + std::to_string(size) + " x " + std::to_string(size),
          .set_up = [size, dye = std::move(dye)](const Device& device) {
            return std::make_unique<Cavity>(device, size, dye);
          }};
}

}  // namespace sarek::applications
