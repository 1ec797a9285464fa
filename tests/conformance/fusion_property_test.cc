// Random sequences of launches on overlapping views give the same bytes fused and unfused.

#include "tests/support/device_test.h"
#include "tests/support/dice.h"
#include "tests/support/fusion_kernels.h"

namespace sarek::test {
namespace {

constexpr size_t kArenaSize = 600;
constexpr size_t kViewSize = 200;

class Sequence {
 public:
  Sequence(unsigned seed, const Device& device, const Module& module, Queue& queue)
      : dice_(seed), module_(module), queue_(queue) {
    for (unsigned i = 0; i < 3; ++i)
      arenas_.push_back(device.upload(random_values(kArenaSize, -1.0F, 1.0F, i)));
  }

  // Records its steps with the arenas as slots. Then it submits them several times, each with other
  // counts and bindings.
  std::vector<float> replay(const Device& device) {
    SubmissionBuilder builder(device);
    std::vector<Slot<float>> slots;
    slots.reserve(arenas_.size());
    for (const Buffer<float>& arena : arenas_) slots.push_back(builder.slot(arena));
    const std::vector<Block> blocks = builder.capture(queue_, [&] {
      for (int steps = dice_.between(2, 6); steps > 0; --steps) step();
    });
    const RunGuard run(builder.finish());
    for (int round = 0; round < 4; ++round) {
      for (const Block& block : blocks) {
        if (!dice_.one_in(3)) continue;
        const bool is_launch = block.parameters().back().name == "n";
        run.set(block, is_launch ? "n" : "count", dice_.pick({96, 90, 50, 0}));
      }
      const int turn = dice_.between(0, 2);
      queue_.submit(run, {{slots[0], arenas_[turn]},
                          {slots[1], arenas_[(turn + 1) % 3]},
                          {slots[2], arenas_[(turn + 2) % 3]}});
    }
    return contents();
  }

  // The bytes of the arenas that are not discarded.
  std::vector<float> run() {
    const Batch batch = queue_.batch();
    for (int steps = dice_.between(2, 5); steps > 0; --steps) step();
    if (dice_.one_in(2)) queue_.discard(arenas_.back());
    arenas_.pop_back();
    return contents();
  }

 private:
  std::vector<float> contents() {
    queue_.finish();
    std::vector<float> results;
    for (const Buffer<float>& arena : arenas_)
      std::ranges::copy(queue_.read(arena), std::back_inserter(results));
    return results;
  }

  struct Place {
    int arena;
    size_t offset;

    bool operator==(const Place&) const = default;
  };

  Place any_place() {
    return {dice_.between(0, 2), dice_.pick<size_t>({0, 0, 0, 0, 1, 90, 200, 400})};
  }
  Buffer<float> view(Place place) const {
    return arenas_[place.arena].view(place.offset, kViewSize);
  }

  // Within one launch, an output may share bytes with another view only element for element.
  Place place_for_output(std::initializer_list<Place> others, bool may_be_in_place) {
    while (true) {
      const Place place = any_place();
      const auto is_safe = [&](Place other) {
        return other.arena != place.arena || (may_be_in_place && other == place) ||
               std::max(other.offset, place.offset) - std::min(other.offset, place.offset) >=
                   kViewSize;
      };
      if (std::ranges::all_of(others, is_safe)) return place;
    }
  }

  void step() {
    const Place in = dice_.one_in(5) ? any_place() : last_output_;
    const Place other = any_place();
    const int n = dice_.pick({96, 96, 96, 96, 90, 50});
    const Geometry geometry =
        cover(n + dice_.pick({0, 0, 40}), dice_.pick<size_t>({32, 32, 32, 20}));
    const auto output = [&](std::initializer_list<Place> others, bool may_be_in_place) {
      return view(last_output_ = place_for_output(others, may_be_in_place));
    };
    switch (dice_.between(0, 11)) {
      case 0: return queue_.fill(output({}, false), 0.25F);
      case 1: return queue_.copy(view(in), output({in}, false));
      case 2: return queue_.launch(module_["looped"], {2, 20}, view(in), output({in}, true), n);
      case 3:
        return queue_.launch(module_["gathered"], geometry, view(in), view(other),
                             output({in, other}, false), n);
      case 4: {
        const int from_step = dice_.pick({1, 1, -1, 2});
        const int to_step = dice_.pick({1, 1, -1, 2});
        const int from = from_step < 0 ? 95 : dice_.between(0, 1);
        return queue_.launch(module_["strided"], geometry, view(in), output({in}, false), from_step,
                             from, to_step, to_step < 0 ? 95 : 0, n);
      }
      case 5: {
        const Place first = place_for_output({in}, false);
        const Buffer<float> second = output({in, first}, false);
        if (dice_.one_in(2))
          return queue_.launch(module_["both"], geometry, view(in), view(first), second,
                               dice_.pick({n, 50}), n);
        return queue_.launch(module_[dice_.pick({"lagged", "crossed", "either"})], geometry,
                             view(in), view(first), second, n);
      }
      case 6:
      case 7: {
        const char* name = dice_.pick(
            {"pairs", "thirds", "positives", "twice", "placed", "mirrored", "leaky", "rectified"});
        return queue_.launch(module_[name], geometry, view(in), output({in}, true), n);
      }
      default:
        return queue_.launch(module_["add"], geometry, view(in), view(other),
                             output({in, other}, true), n);
    }
  }

  Dice dice_;
  const Module& module_;
  Queue& queue_;
  std::vector<Buffer<float>> arenas_;
  Place last_output_ = {0, 0};
};

class FusionProperty : public DeviceTest {};

// One device serves all sequences, so a verdict that is cached under too little shows up, too.
TEST_F(FusionProperty, RandomSequencesKeepTheirBytes) {
  const Module module = load(device, kFusionKernels);
  Queue unfused(device, {.window = 0});
  const unsigned count = rounds(backend() == "interpreter" ? 300 : backend() == "cpu" ? 60 : 16);
  for (unsigned seed = 0; seed < count; ++seed) {
    ASSERT_TRUE(same_bytes(Sequence(seed, device, module, queue).run(),
                           Sequence(seed, device, module, unfused).run()))
        << "seed " << seed;
  }
  const QueueStatistics counts = queue.statistics();
  EXPECT_EQ(counts.submitted, unfused.statistics().issued);
  EXPECT_LT(counts.issued, counts.submitted * 19 / 20);
  EXPECT_GT(counts.fused, count / 6);
  EXPECT_EQ(counts.fallbacks, 0U);
}

TEST_F(FusionProperty, RandomSubmissionsKeepTheirBytesAsTheirValuesChange) {
  const Module module = load(device, kFusionKernels);
  Queue unfused(device);
  const unsigned count = rounds(backend() == "interpreter" ? 200 : backend() == "cpu" ? 25 : 5);
  for (unsigned seed = 0; seed < count; ++seed) {
    const std::vector<float> fused = Sequence(seed, device, module, queue).replay(device);
    set_fusion_enabled(backend(), false);
    const std::vector<float> plain = Sequence(seed, device, module, unfused).replay(device);
    set_fusion_enabled(backend(), true);
    ASSERT_TRUE(same_bytes(fused, plain)) << "seed " << seed;
  }
  EXPECT_EQ(queue.statistics().submitted, unfused.statistics().issued);
  EXPECT_GT(queue.statistics().fused, count / 3);
}

}  // namespace
}  // namespace sarek::test
