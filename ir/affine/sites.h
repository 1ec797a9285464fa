// Reads a slice as affine forms: for each target, the guards that it runs under and its offset.
#pragma once

#include <optional>
#include <vector>

#include "ir/affine/digits.h"
#include "ir/affine/questions.h"

namespace sarek::ir::affine {

// What is known to hold where a statement runs. With neither flag it runs exactly there.
struct Guard {
  std::vector<Form> constraints = {};  // Each is at least zero.
  bool depends_on_data = false;
  bool has_other_form = false;  // Something more decides that is not affine.

  bool exact() const { return !depends_on_data && !has_other_form; }
};

struct Site {
  int target;
  Guard guard;
  std::optional<Form> offset;
  bool offset_is_data;
  bool in_loop;
};

// In program order, without the targets that no thread can reach. All forms are in live digits.
std::vector<Site> find_sites(const Slice& slice, const Launch& launch, DigitSpace& space);

}  // namespace sarek::ir::affine
