// The CUDA runtime API. Every source includes it, so it only declares: ../../../src defines.
// The namespace gpulab_cuda keeps these symbols apart from libcudart's.
#pragma once

#include "host/errors.h"
#include "host/graphs.h"
#include "host/kernels.h"
#include "host/memory.h"
#include "host/properties.h"
#include "host/queues.h"
#include "host/textures.h"

// Helper headers test these to learn which of CUDA's headers came before them.
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__

#define CUDARTAPI
#define CUDART_CB
