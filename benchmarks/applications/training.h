// A perceptron that learns by gradient descent with momentum: tiled products, and many small
// operators.
#pragma once

#include "benchmarks/applications/application.h"

namespace sarek::applications {

// A pass is one step on 32 examples, and a read of their losses. Three layers are `width` wide,
// which is a multiple of 16.
Recipe training(int width);

}  // namespace sarek::applications
