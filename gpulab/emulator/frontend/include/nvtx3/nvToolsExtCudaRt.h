// The emulator has all of NVTX in one header.
#pragma once

#include "nvToolsExt.h"
