// Preloaded, it refuses new threads while the file that NO_THREADS names exists, as a full pids cgroup does.

#include <cerrno>
#include <cstdlib>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

extern "C" int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                              void *argument) noexcept {
  if (access(getenv("NO_THREADS"), F_OK) == 0) return EAGAIN;
  return ((decltype(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes, run, argument);
}
