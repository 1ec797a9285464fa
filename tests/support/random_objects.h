// Random C++ that works on structs: bit-fields, unions, padding, packed members, pointers,
// initialisers and byte copies. It has no undefined behaviour, and reads no indeterminate byte, so
// any compiler for a machine with C's usual layout is its reference.
#pragma once

#include <string>

namespace sarek::test {

// No generated struct is larger.
inline constexpr int kMaxObjectBytes = 4096;

// What all programs need. It goes first.
std::string object_prelude();

// Defines, in the namespace pSEED, a type `Root` and
//
//   __device__ unsigned long run(unsigned long h, Root& near, Root& far, const int* in, int zero);
//
// The two objects are the caller's own and uninitialised, `in` has four numbers, and the compiler
// should not know that `zero` is 0. The result is a hash of all that the function has computed.
std::string random_object_program(unsigned seed);

}  // namespace sarek::test
