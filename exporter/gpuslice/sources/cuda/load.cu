// A fixed amount of work: each thread runs one chain of dependent multiply-adds.

extern "C" __global__ void load(float *out, unsigned long long steps) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const int count = (int)steps;
  float work = (float)thread;
  for (int i = 0; i < count; i++) work = work * 0.999f + 0.5f;
  out[thread] = work;
}
