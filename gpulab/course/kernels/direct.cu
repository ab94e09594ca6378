// One thread owns one output: it multiplies a window of every channel by one filter, and adds up.
// x is [batch][channels][height][width] and weight is [maps][channels][window][window].
// Requires fewer than 2^31 outputs.

struct Conv {
  int batch, channels, height, width, maps, window, out_height, out_width;
};

__global__ void conv_kernel(const float* x, const float* weight, float* y, Conv conv) {
  const int pixels = conv.out_height * conv.out_width;
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= conv.batch * conv.maps * pixels) return;

  const int column = index % conv.out_width;
  const int row = index / conv.out_width % conv.out_height;
  const int map = index / pixels % conv.maps;
  const size_t image = index / pixels / conv.maps;
  x += image * conv.channels * conv.height * conv.width;
  weight += map * conv.channels * conv.window * conv.window;

  float sum = 0.0f;
  for (int channel = 0; channel < conv.channels; ++channel) {
    for (int p = 0; p < conv.window; ++p) {
      for (int q = 0; q < conv.window; ++q) {
        sum += weight[(channel * conv.window + p) * conv.window + q] *
               x[(channel * conv.height + row + p) * conv.width + column + q];
      }
    }
  }
  y[index] = sum;
}

void conv2d(const float* x, const float* weight, float* y, int batch, int channels, int height,
            int width, int maps, int window, int out_height, int out_width) {
  const Conv conv{batch, channels, height, width, maps, window, out_height, out_width};
  const int outputs = batch * maps * out_height * out_width;
  conv_kernel<<<(outputs - 1) / 256 + 1, 256>>>(x, weight, y, conv);
}
