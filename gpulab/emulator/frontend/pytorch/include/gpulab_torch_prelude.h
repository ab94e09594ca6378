// The part of gpulab_torch.h that is the same for every source, and so can be precompiled.
#pragma once

#include "cuda_runtime.h"

// Extensions count on PyTorch's headers to bring these in.
#include <float.h>
#include <limits.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "gpulab_torch/accessors.h"
#include "gpulab_torch/dispatch.h"
#include "gpulab_torch/kernel_helpers.h"
#include "gpulab_torch/value.h"
