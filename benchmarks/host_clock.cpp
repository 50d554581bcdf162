// The shipped kernel on a CPU core, with Linux's clock in place of the GPU's.

#include <time.h>

static unsigned long long read_clock(float &work) {
  timespec now;
  asm volatile("" : "+m"(work));
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}
static unsigned long long read_cycles() { return 0; }

#define __global__
#include "spin.cu"
