sarek_library(sarek_policy SOURCES environment.cc explain.cc policy.cc PUBLIC sarek_absl)
