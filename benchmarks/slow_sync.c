/* Preloaded, it makes every sync to disk take 1 ms longer, as on an ordinary SSD or a network volume. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

static int delayed(const char *name, int descriptor) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return ((int (*)(int))dlsym(RTLD_NEXT, name))(descriptor);
}

int fsync(int descriptor) { return delayed("fsync", descriptor); }
int fdatasync(int descriptor) { return delayed("fdatasync", descriptor); }
