// The whole of Sarek's API. docs/api.md is its guide, and docs/terms.md has CUDA's and OpenCL's
// words for its classes. Every call reports failure by throwing a sarek::Error; see error.h.
#pragma once

#include "sarek/buffer.h"
#include "sarek/cache.h"
#include "sarek/device.h"
#include "sarek/error.h"
#include "sarek/image.h"
#include "sarek/module.h"
#include "sarek/native.h"
#include "sarek/policy.h"
#include "sarek/queue.h"
#include "sarek/submission.h"
