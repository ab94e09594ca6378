static __global__ void increment(float* values) { values[threadIdx.x] += 1; }

void add_one(float* values, int count) { increment<<<1, count>>>(values); }
