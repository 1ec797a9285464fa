// Sarek has none of the driver API's calls, but many programs include this and use none.
#pragma once
#include <stdint.h>
#include <stdlib.h>

#define CUDA_VERSION 12000
