// The questions that fusion asks about one launch, and the form of their answers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/affine/interval.h"
#include "ir/affine/launch.h"
#include "ir/affine/slice.h"

namespace sarek::ir::affine {

using Stretch = IntervalOf<Number>;

template <typename T>
struct Answer {
  // When the answer is not settled, a value is a safe approximation.
  std::optional<T> value;
  // No other prover could do better. Without a value, this is a definite no.
  bool settled = false;
  std::string reason = {};  // Why there is no value.

  static Answer yes(T result) { return {std::move(result), true}; }
  static Answer no(std::string why) { return {std::nullopt, true, std::move(why)}; }
  static Answer unknown(std::string why) { return {std::nullopt, false, std::move(why)}; }
};

// Which threads reach an access, by global id along x.
struct Threads {
  Stretch possible;  // Contains all that may.
  Stretch certain;   // Each of these does.
};

// The bytes that an access touches, counted from its pointer.
struct Reach {
  Stretch bytes;
  bool attained = false;  // Both ends are certainly touched.
};

// The elements that some stores write, as ascending runs with gaps between them.
using Runs = std::vector<Stretch>;

inline bool covers(const Runs& runs, Stretch needed) {
  return needed.empty() ||
         std::ranges::any_of(runs, [&](Stretch run) { return run.contains(needed); });
}

struct Precedence {
  // Between the last store to an element and that element's anchor, the thread stores no other.
  bool immediate = false;
};

// Each question is about the targets of a slice.
class Method {
 public:
  virtual ~Method() = default;

  virtual Answer<Threads> threads(const Slice& access, const Launch& launch) = 0;
  virtual Answer<Reach> reach(const Slice& access, const Launch& launch) = 0;

  // The `origin` such that thread i touches only the element at `origin + i * stride`.
  virtual Answer<Number> origin(const Slice& access, const Launch& launch) = 0;

  // The elements that are stored, provided that none is stored twice and data decides nothing.
  virtual Answer<Runs> coverage(const Slice& stores, const Launch& launch) = 0;

  // The first `anchors` targets store each element at most once. Holds if the other targets touch
  // an element that is so stored only in the thread that stores it, and only before it does.
  virtual Answer<Precedence> precedence(const Slice& accesses, size_t anchors,
                                        const Launch& launch) = 0;
};

// The reasons that both provers give.
inline constexpr const char* kIndexIsData = "its index depends on data";
inline constexpr const char* kGuardIsData = "its guard depends on data";
inline constexpr const char* kStoredTwice = "it stores an element more than once";
inline constexpr const char* kNotOwnIndex = "it is not at the thread's own index";

}  // namespace sarek::ir::affine
