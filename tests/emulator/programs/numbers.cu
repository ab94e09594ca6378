// Device maths, vector types, and the 16-bit types. Each kernel writes one row for each function.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T, int Count>
__device__ void write_column(T* y, const T (&results)[Count]) {
  const int length = gridDim.x * blockDim.x, index = blockIdx.x * blockDim.x + threadIdx.x;
  for (int row = 0; row < Count; ++row) y[row * length + index] = results[row];
}

__global__ void maths_kernel(const float* x, float* y) {
  const float a = x[threadIdx.x];
  float sine, cosine;
  sincosf(a, &sine, &cosine);
  write_column(y, {__expf(a), __logf(a), rsqrtf(a), __powf(a, 1.5f), sine, cosine, tanhf(a),
                   erff(a), __fdividef(1.0f, a), __saturatef(a - 1), max(a, 1.0f), sinpif(a),
                   float(__float2int_rn(a * 4)), float(__float2int_rd(-a)), normcdff(a)});
}
void maths(const float* x, float* y, int count) { maths_kernel<<<1, count>>>(x, y); }

__global__ void bits_kernel(const unsigned* x, long long* y) {
  const unsigned a = x[threadIdx.x];
  write_column<long long>(y, {__popc(a), __clz(a), __ffs(a), __brev(a), __umulhi(a, 12345u),
                              __byte_perm(a, 0, 0x0123), __funnelshift_r(a, 1u, 4)});
}
void bits(const unsigned* x, long long* y, int count) { bits_kernel<<<1, count>>>(x, y); }

__global__ void vector_kernel(const float4* x, float2* y) {
  const float4 a = x[threadIdx.x];
  y[threadIdx.x] = make_float2(a.x + a.y, a.z * a.w);
}
void vectors(const float4* x, float2* y, int count) { vector_kernel<<<1, count>>>(x, y); }
int vector_layouts() {
  return sizeof(float3) == 12 && alignof(float3) == 4 && alignof(float2) == 8 &&
         alignof(uint4) == 16 && alignof(uchar4) == 4 && alignof(double2) == 16 &&
         alignof(half2) == 4 && sizeof(half) == 2;
}

__global__ void rounding_kernel(const float* x, half* y, nv_bfloat16* z, float* back) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = __float2half(x[i]);
  z[i] = __float2bfloat16(x[i]);
  back[i] = __half2float(y[i]);
}
void rounding(const float* x, half* y, nv_bfloat16* z, float* back, int count) {
  rounding_kernel<<<count / 256, 256>>>(x, y, z, back);
}

__global__ void half_kernel(const half* left, const half* right, half* y) {
  const half a = left[threadIdx.x], b = right[threadIdx.x];
  const float as_float = a;
  half sum = a;
  sum += b;
  write_column(
      y, {a + b, sum, a - b, __hmul(a, b), -a, __hfma(a, b, a), __hmax(a, b), __hmax_nan(a, b),
          __hmin_nan(a, b), half(a < b ? 1 : 0), half(as_float * 2), __habs(a), hfloor(a)});
}
void halves(const half* left, const half* right, half* y, int count) {
  half_kernel<<<1, count>>>(left, right, y);
}

__global__ void pair_kernel(const half2* left, const half2* right, half2* y) {
  const half2 a = left[threadIdx.x], b = right[threadIdx.x];
  write_column(y, {a + b, __hmul2(a, b), __hfma2(a, b, a), __hmax2_nan(a, b), __hmin2(a, b),
                   __hgt2(a, b), __lowhigh2highlow(a), __shfl_xor_sync(0xffffffff, a, 1)});
}
void pairs(const half2* left, const half2* right, half2* y, int count) {
  pair_kernel<<<1, count>>>(left, right, y);
}
