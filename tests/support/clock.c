/* Preloaded into redis-server, this moves its wall clock by the seconds in the file that CLOCK_FILE names.
   libfaketime cannot do it, because it clashes with Redis's allocator. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int gettimeofday(struct timeval *result, void *zone) {
    char offset[32] = {0};
    struct timespec now;
    int file = open(getenv("CLOCK_FILE"), O_RDONLY);
    read(file, offset, sizeof offset - 1);
    close(file);
    clock_gettime(CLOCK_REALTIME, &now);
    result->tv_sec = now.tv_sec + atol(offset);
    result->tv_usec = now.tv_nsec / 1000;
    return 0;
}
