// Runs a few lines of PTX as a kernel.
#pragma once

#include <gmock/gmock.h>

#include <bit>

#include "tests/doubles/ptx/module.h"

namespace sarek::doubles::ptx {

// The body has the registers %p, %h, %r and %d with the numbers 0 to 9, %t with the thread's number
// in the grid, %all with the address of `cells`, and %own with that of the thread's cell.
struct Snippet {
  Ending run() {
    const Module module(".version 8.0\n.target sm_90\n.address_size 64\n" + head + R"(
      .visible .entry k(.param .u64 cells) {
        .reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<10>, %t; .reg .b64 %d<10>, %all, %own;
        ld.param.u64 %all, [cells];
        mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x;
        mad.lo.u32 %t, %r0, %r1, %t;
        mad.wide.u32 %own, %t, 8, %all;
      )" + body + "}");
    const std::span memory(reinterpret_cast<char*>(cells.data()), 8 * cells.size());
    const auto arguments = std::bit_cast<std::array<char, 8>>(memory.data());
    return ptx::run(module, module.kernels.at("k"),
                    {{groups, 1, 1},
                     {threads, 1, 1},
                     dynamic_bytes,
                     arguments,
                     [&](const char*) { return memory; },
                     is_cooperative});
  }

  // What each thread leaves in %r0.
  std::vector<uint64_t> results() {
    body += "st.global.u32 [%own], %r0;";
    EXPECT_EQ(run(), Ending::kCompleted);
    return {cells.begin(), cells.begin() + size_t{groups} * threads};
  }

  std::string violation() {
    try {
      run();
    } catch (const Violation& caught) {
      return caught.what();
    }
    return "no violation";
  }

  std::string body;
  unsigned threads = 1;
  unsigned groups = 1;
  std::string head = {};
  unsigned dynamic_bytes = 0;
  bool is_cooperative = false;
  std::vector<uint64_t> cells = std::vector<uint64_t>(512);
};

}  // namespace sarek::doubles::ptx
