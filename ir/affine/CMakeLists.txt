sarek_library(sarek_affine
  SOURCES box.cc digit_prover.cc digits.cc enumerator.cc formula.cc number.cc prover.cc sites.cc
          slice.cc slice_runner.cc
  PUBLIC sarek_ir)
