// Reads a slice as affine forms: for each target, the guards that it runs under and its offset.
#pragma once

#include <optional>
#include <vector>

#include "ir/affine/questions.h"
#include "ir/affine/values.h"

namespace sarek::ir::affine {

struct Site {
  int target;
  Predicate predicate;
  std::optional<Form> offset;
  bool offset_is_data;
  bool in_loop;
  bool may_be_cut_off = false;        // A loop's test may fail, and then hold again.
  std::vector<Form> iterations = {};  // Of the counted loops around it, from the innermost.
};

// In program order, without the targets that no thread can reach. All forms are in live digits.
// In an open space, counted loops, any division by a constant, min and max are affine, too.
std::vector<Site> find_sites(const Slice& slice, const Launch& launch, DigitSpace& space);

}  // namespace sarek::ir::affine
