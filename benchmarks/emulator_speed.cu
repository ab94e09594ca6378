// The twin of the Numba kernel in emulator_speed.py.

__global__ void kernel(const float* x, float* y, int outputs, int side) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < outputs) {
    const int corner = i / (side / 2) * 2 * side + i % (side / 2) * 2;
    y[i] = fmaxf(fmaxf(x[corner], x[corner + 1]), fmaxf(x[corner + side], x[corner + side + 1]));
  }
}

void pool(const float* x, float* y, int outputs, int side, int block) {
  kernel<<<(outputs + block - 1) / block, block>>>(x, y, outputs, side);
}
