// The emulator's stand-in for the driver API's header. Programs mostly include it out of habit, or
// for the version. The emulator has none of the driver's calls.
#pragma once

#include "cuda_runtime.h"

#define CUDA_VERSION 13000

typedef cudaStream_t CUstream;
typedef cudaEvent_t CUevent;
