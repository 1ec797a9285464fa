// Each kernel of a program alone: unfused through Sarek, against nvcc's build.
#pragma once

#include "benchmarks/ways/nvcc_run.h"
#include "benchmarks/ways/way.h"

namespace sarek::benchmarks {

// Walks both runs of the program through its steps, from the contents that they have. At each
// kernel's largest launch, both repeat that launch in a graph, so the host's costs stay out of the
// time.
void time_single_kernels(const cli::Program& program, const Device& device,
                         const cli::ProgramRun& through_sarek, const CudaStream& stream,
                         const NvccRun& through_nvcc, const Schedule& schedule, Findings& findings);

}  // namespace sarek::benchmarks
