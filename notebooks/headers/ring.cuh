// A ring of stages between one producer thread and the warps that multiply. Both sides count their
// turns from 0, and never start again.
#pragma once

#include "copy_engine.cuh"

template <typename Stage, int Stages>
struct alignas(16) Ring {
  Stage stages[Stages];
  Barrier full[Stages], empty[Stages];

  // All of the block's threads call this first.
  __device__ void set_up(int multiplying_warps) {
    if (threadIdx.x < Stages) {
      full[threadIdx.x].set_up(1);
      empty[threadIdx.x].set_up(multiplying_warps);
    }
    __syncthreads();  // Or a barrier could be used before it is set up.
  }

  // For the producer: waits until this turn's stage is free. All of it must then be loaded.
  __device__ Stage& to_fill(unsigned turn) {
    if (turn >= Stages) empty[turn % Stages].wait(turn / Stages - 1);
    landed(turn).arrive_expecting(sizeof(Stage));
    return stages[turn % Stages];
  }

  __device__ Barrier& landed(unsigned turn) { return full[turn % Stages]; }

  // For the others: adds the next `steps` stages to a product, and counts their turns.
  __device__ void multiply(GroupProduct& product, unsigned& turn, int steps) {
    int step = 0;
    do {  // If the loop could be skipped, the compiler would make each product wait for the last.
      landed(turn).wait(turn / Stages);
      product.start(stages[turn % Stages].a, stages[turn % Stages].b);
      product.wait<1>();  // This turn's batch goes on, and the last turn's is done.
      if (step > 0) release(turn - 1);
      ++turn;
    } while (++step < steps);
    product.wait<0>();
    release(turn - 1);
  }

  __device__ void release(unsigned turn) {
    if (threadIdx.x % 32 == 0) empty[turn % Stages].arrive();
  }
};

// One block for each multiprocessor, if there are that many tiles.
inline int blocks_for(int tiles) {
  int device = 0, multiprocessors = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  return tiles < multiprocessors ? tiles : multiprocessors;
}
