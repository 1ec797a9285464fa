sarek_library(sarek_affine
  SOURCES box.cc dependence.cc digit_prover.cc digits.cc enumerator.cc footprints.cc formula.cc
          integer_problem.cc number.cc prover.cc sites.cc slabs.cc slice.cc slice_runner.cc values.cc
  PUBLIC sarek_ir
  PRIVATE PkgConfig::ISL)
