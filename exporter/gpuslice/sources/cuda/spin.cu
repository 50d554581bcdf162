// The probe. One thread works and watches the GPU's wall clock. A jump in that clock is time during which
// another context had the GPU.
//
// Output, in 64-bit words: elapsed ns, gap count, stop reason, SM cycles while running, then each gap's start and end.
//
// A host compiler can build this file too, if it first defines read_clock and read_cycles.

typedef unsigned long long u64;

#ifdef __CUDACC__
// The value passes through the instruction so that the compiler cannot move the work across it.
__device__ __forceinline__ u64 read_clock(float &work) {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now), "+f"(work));
  return now;
}
__device__ __forceinline__ u64 read_cycles() { return clock64(); }
#endif

enum Stop { CYCLES, GPU_TIME, TIME_CAP, BUFFER_FULL, CLOCK_STUCK };

#define HEADER_WORDS 4
#define BATCH 128
// A batch takes over 0.15 us on any GPU, so this many take far longer than a tick of the slowest timer.
#define STUCK_BATCHES 2000

extern "C" __global__ void spin(u64 *out, u64 gap_ns, u64 min_running_ns, u64 max_running_ns, u64 max_elapsed_ns,
                                u64 cycles, u64 capacity) {
  float work = (float)gap_ns;
  const u64 start = read_clock(work);
  u64 last = start, last_cycles = read_cycles();
  u64 running = 0, running_cycles = 0, gaps = 0, still = 0;
  Stop stop;

  for (;;) {
#pragma unroll
    for (int i = 0; i < BATCH; i++) work = work * 0.999f + 0.5f;

    const u64 now = read_clock(work), now_cycles = read_cycles();
    const u64 step = now - last;
    if (now < last) {  // The driver can set the timer; nothing in this sample can be trusted then.
      stop = CLOCK_STUCK;
      break;
    }
    if (step > gap_ns) {
      out[HEADER_WORDS + 2 * gaps] = last - start;
      out[HEADER_WORDS + 2 * gaps + 1] = now - start;
      gaps++;
    } else {
      running += step;
      // A preemption between the two reads shows in the cycle counter one batch early. No SM does 10 cycles a ns.
      if (now_cycles - last_cycles < 10 * gap_ns) running_cycles += now_cycles - last_cycles;
    }
    still = step ? 0 : still + 1;
    last = now;
    last_cycles = now_cycles;

    // Whole cycles lie between gaps, so n of them take n + 1 gaps.
    if (gaps > cycles && running >= min_running_ns) stop = CYCLES;
    else if (gaps >= capacity) stop = BUFFER_FULL;
    else if (now - start >= max_elapsed_ns) stop = TIME_CAP;
    else if (running >= max_running_ns) stop = GPU_TIME;
    else if (still >= STUCK_BATCHES) stop = CLOCK_STUCK;
    else continue;
    break;
  }

  out[0] = last - start;
  out[1] = gaps;
  out[2] = stop;
  out[3] = work < 0.0f ? 0 : running_cycles;  // Never negative, but the compiler must keep the work to know.
}
