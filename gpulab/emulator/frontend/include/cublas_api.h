// The emulator has all of its cuBLAS in one header.
#pragma once

#include "cublas_v2.h"
