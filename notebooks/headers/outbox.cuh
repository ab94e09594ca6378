// A warp's 16x128 outputs, on their way from its registers to the copy engine.
#pragma once

#include "copy_engine.cuh"

struct Outbox {
  Panel<16> panels[2];

  // (top, left) is the corner of the block's tile in y. The stores go on after this returns.
  __device__ void send(const GroupProduct& product, const CUtensorMap& y, int top, int left) {
    const unsigned lane = threadIdx.x % 32;
    if (lane == 0) wait_for_stores();
    __syncwarp();  // Or the other lanes could overwrite outputs that have not left yet.
#pragma unroll
    for (int j = 0; j < 16; ++j) {
      for (int block = 0; block < 2; ++block) {
        half* pair = panels[j / 8].at(8 * block + lane / 4, j % 8 * 8 + lane % 4 * 2);
        *reinterpret_cast<unsigned*>(pair) = as_halves(&product.sums[j][2 * block]);
      }
    }
    publish_shared();
    __syncwarp();  // Or the panels could leave before they are full.
    if (lane == 0) {
      start_store(y, top + threadIdx.x / 32 * 16, left, panels[0]);
      start_store(y, top + threadIdx.x / 32 * 16, left + 64, panels[1]);
    }
  }
};
