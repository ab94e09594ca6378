// A thread owns a row, and gives its largest value and where that first stands.

__global__ void kernel(const float* x, float* value, int* index, int rows, int columns) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float best = -INFINITY;
  int where = 0;
  for (int i = 0; i < columns; ++i) {
    if (x[row * columns + i] > best) {
      best = x[row * columns + i];
      where = i;
    }
  }
  value[row] = best;
  index[row] = where;
}

void row_max(const float* x, float* value, int* index, int rows, int columns) {
  kernel<<<(rows + 127) / 128, 128>>>(x, value, index, rows, columns);
}
