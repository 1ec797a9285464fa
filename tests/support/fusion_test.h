#pragma once

#include <array>
#include <functional>
#include <optional>

#include "tests/support/device_test.h"
#include "tests/support/fusion_kernels.h"

namespace sarek::test {

inline constexpr int kN = 1000;

class Fusion : public DeviceTest {
 protected:
  void SetUp() override { use(device); }

  void use(const Device& chosen, Contraction mode = Contraction::kSource) {
    device = chosen;
    module.emplace(load(device, kFusionKernels, Language::kCuda, mode));
    hear_decisions_afresh();
  }

  void hear_decisions_afresh() {
    decisions.clear();
    device.on_decision([this](const Decision& made) {
      decisions += made.to_string() + "\n" + made.detail + "\n";
    });
  }

  template <typename... Arguments>
  void launch(const char* name, const Geometry& geometry, const Arguments&... arguments) {
    queue.launch(module.value()[name], geometry, arguments...);
  }
  template <typename... Arguments>
  void map(const char* name, const Arguments&... arguments) {
    launch(name, cover(kN, 64), arguments...);
  }

  // Runs `program` unfused and then fused, on fresh buffers. It must give the same bytes in all but
  // the temporaries, in `launches` launches, and for a reason that mentions `because`.
  void expect(uint64_t launches, const std::string& because, const std::function<void()>& program) {
    std::array<std::vector<float>, 2> results;
    hear_decisions_afresh();
    for (const bool fuses : {false, true}) {
      queue = Queue(device, {.window = fuses ? size_t{256} : 0});
      unsigned seed = 0;
      for (Buffer<float>* kept : {&a, &b, &t, &u, &out})
        *kept = device.upload(random_values(size_t{4} * kN, -1.0F, 1.0F, ++seed));
      for (Buffer<float>* fresh : {&temporary, &other_temporary}) *fresh = device.alloc<float>(kN);
      const Batch batch = queue.batch();
      program();
      queue.finish();
      for (const Buffer<float>* kept : {&a, &b, &t, &u, &out}) {
        std::ranges::copy(queue.read(*kept), std::back_inserter(results[fuses]));
      }
    }
    EXPECT_TRUE(same_bytes(results[0], results[1]));
    EXPECT_EQ(queue.statistics().issued, launches) << decisions;
    EXPECT_THAT(decisions, HasSubstr(because));
  }

  // scale(t) -> out, after a producer.
  void expect_after(uint64_t launches, const std::string& because,
                    const std::function<void()>& producer) {
    expect(launches, because, [&] {
      producer();
      map("scale", t, out, 3, kN);
    });
  }

  std::optional<Module> module;
  std::string decisions;
  Buffer<float> a, b, t, u, out, temporary, other_temporary;
};

}  // namespace sarek::test
