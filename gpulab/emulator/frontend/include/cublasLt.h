// The emulator's stand-in for cuBLASLt.
#pragma once

#include "cublas_v2.h"
#include "gpulab/host/blas_lt.h"
