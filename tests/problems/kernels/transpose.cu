// Transposes each matrix of a batch. A thread takes every element that is a grid away.

__global__ void kernel(const short* x, short* y, int count, int rows, int columns) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const int matrix = i / (rows * columns), row = i / columns % rows, column = i % columns;
    y[(matrix * columns + column) * rows + row] = x[i];
  }
}

void transpose(const short* x, short* y, int batch, int rows, int columns) {
  const int count = batch * rows * columns;
  kernel<<<min((count + 255) / 256, 1024), 256>>>(x, y, count, rows, columns);
}
