// Preloaded, it moves the wall clock by the seconds in the file that CLOCK_OFFSET names.

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int clock_gettime(clockid_t clock, timespec *now) noexcept {
  const int status = syscall(SYS_clock_gettime, clock, now);
  if (FILE *file = clock == CLOCK_REALTIME ? fopen(getenv("CLOCK_OFFSET"), "r") : nullptr) {
    long offset;
    if (fscanf(file, "%ld", &offset) == 1) now->tv_sec += offset;
    fclose(file);
  }
  return status;
}
