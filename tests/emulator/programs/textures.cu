// Samples textures at the points that it is given, and copies through a surface.

template <typename Texel>
cudaArray_t array_of(const Texel* texels, cudaExtent extent, unsigned flags) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<Texel>();
  cudaMemcpy3DParms copy = {};
  cudaMalloc3DArray(&copy.dstArray, &format, extent, flags);
  copy.srcPtr =
      make_cudaPitchedPtr((void*)texels, extent.width * sizeof(Texel), extent.width, extent.height);
  copy.extent = make_cudaExtent(extent.width, extent.height, extent.depth ? extent.depth : 1);
  copy.kind = cudaMemcpyDeviceToDevice;
  cudaMemcpy3D(&copy);
  return copy.dstArray;
}

cudaResourceDesc resource_of(cudaArray_t array) {
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray;
  resource.res.array.array = array;
  return resource;
}

enum Shape { plane, volume, layers, cube };

__global__ void sample_kernel(cudaTextureObject_t texture, Shape shape, const float3* points,
                              float* y) {
  const float3 p = points[threadIdx.x];
  if (shape == plane) y[threadIdx.x] = tex2D<float>(texture, p.x, p.y);
  if (shape == volume) y[threadIdx.x] = tex3D<float>(texture, p.x, p.y, p.z);
  if (shape == layers) y[threadIdx.x] = tex2DLayered<float>(texture, p.x, p.y, int(p.z));
  if (shape == cube) y[threadIdx.x] = texCubemap<float>(texture, p.x, p.y, p.z);
}

void sample(const float* texels, int depth, int height, int width, int shape, int addressing,
            bool is_linear, bool is_normalised, const float* points, float* y, int count) {
  const unsigned flags = shape == layers ? cudaArrayLayered : shape == cube ? cudaArrayCubemap : 0;
  const cudaArray_t array =
      array_of(texels, make_cudaExtent(width, height, shape == plane ? 0 : depth), flags);
  const cudaResourceDesc resource = resource_of(array);
  cudaTextureDesc settings = {};
  for (auto& mode : settings.addressMode) mode = cudaTextureAddressMode(addressing);
  settings.filterMode = is_linear ? cudaFilterModeLinear : cudaFilterModePoint;
  settings.normalizedCoords = is_normalised;
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &settings, nullptr);
  sample_kernel<<<1, count>>>(texture, Shape(shape), (const float3*)points, y);
  cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture);
  cudaFreeArray(array);
}

__global__ void fetch_kernel(cudaTextureObject_t texture, float4* y) {
  y[threadIdx.x] = tex1Dfetch<float4>(texture, int(threadIdx.x) - 1);
}

// Reads `count` texels of four bytes as fractions, and one before and one after them.
void fetch_bytes(const void* texels, bool is_signed, float* y, int count) {
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear.devPtr = (void*)texels;
  resource.res.linear.desc =
      is_signed ? cudaCreateChannelDesc<char4>() : cudaCreateChannelDesc<uchar4>();
  resource.res.linear.sizeInBytes = 4 * count;
  cudaTextureDesc settings = {};
  settings.readMode = cudaReadModeNormalizedFloat;
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &settings, nullptr);
  fetch_kernel<<<1, count + 2>>>(texture, (float4*)y);
  cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture);
}

__global__ void shift_kernel(cudaSurfaceObject_t to, cudaSurfaceObject_t from,
                             cudaSurfaceBoundaryMode mode) {
  const int x = threadIdx.x * sizeof(int), y = threadIdx.y;
  surf2Dwrite(surf2Dread<int>(from, x + sizeof(int), y, mode), to, x, y);
}

// Moves an image left by one.
void shift(int* image, int height, int width, int mode) {
  cudaArray_t arrays[2];
  cudaSurfaceObject_t surfaces[2];
  for (int i = 0; i < 2; ++i) {
    arrays[i] = array_of(image, make_cudaExtent(width, height, 0), cudaArraySurfaceLoadStore);
    const cudaResourceDesc resource = resource_of(arrays[i]);
    cudaCreateSurfaceObject(&surfaces[i], &resource);
  }
  shift_kernel<<<1, dim3(width, height)>>>(surfaces[1], surfaces[0], cudaSurfaceBoundaryMode(mode));
  const size_t row = width * sizeof(int);
  cudaMemcpy2DFromArray(image, row, arrays[1], 0, 0, row, height, cudaMemcpyDeviceToDevice);
  for (int i = 0; i < 2; ++i) {
    cudaDestroySurfaceObject(surfaces[i]);
    cudaFreeArray(arrays[i]);
  }
}
