// The whole of Sarek's API. docs/api.md is its manual.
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
