// A Llama-style transformer that decodes greedily, with 18 launches a layer and 4 more a token.
#pragma once

#include <string>

#include "benchmarks/applications/application.h"

namespace sarek::applications {

// A pass yields one token, and reads it. The first is the prefill of the prompt, which is never
// replayed. `matvec` names the kernel of llm.cu that multiplies a matrix by one token's vector.
Recipe language_model(int layers, const std::string& matvec);

}  // namespace sarek::applications
