sarek_library(sarek_policy SOURCES environment.cc explain.cc policy.cc report.cc trace.cc
  PUBLIC sarek_absl
  PRIVATE nlohmann_json::nlohmann_json)
