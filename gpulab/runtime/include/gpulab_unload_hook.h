// For the emulator. Gives a library's shared arrays and variables back when it is unloaded.
#pragma once

#include "gpulab/launch.h"

static struct gpulab_UnloadHook {
  GPULAB_UNWATCHED ~gpulab_UnloadHook() { gpulab::emulator::forget_library(this); }
} gpulab_unload_hook;
