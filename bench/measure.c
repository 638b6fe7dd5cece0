#include "bench/measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wick/error.h>

enum {
    WARM_UP_CALLS = 3,
    MOST_CALLS = 1 << 17
};

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Past MOST_CALLS, later times replace the earliest. */
double median_seconds(void (*call)(void *user), void *user, double seconds, double fewest)
{
    static double times[MOST_CALLS];
    for (int i = 0; i < WARM_UP_CALLS; i++)
        call(user);
    size_t count = 0;
    double now = seconds_now(), end = now + seconds;
    do {
        double start = now;
        call(user);
        now = seconds_now();
        times[count++ % MOST_CALLS] = now - start;
    } while ((double)count < fewest || (now < end && wk_error() == WK_OK));
    count = count < MOST_CALLS ? count : MOST_CALLS;
    qsort(times, count, sizeof *times, compare_doubles);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

double mean_seconds(void (*call)(void *user), void *user, double seconds, double fewest)
{
    for (int i = 0; i < WARM_UP_CALLS; i++)
        call(user);
    double start = seconds_now(), spent;
    int64_t count = 0;
    do {
        call(user);
        spent = seconds_now() - start;
    } while ((double)++count < fewest || (spent < seconds && wk_error() == WK_OK));
    return spent / (double)count;
}

/* Not getrusage, whose figure starts at that of the parent process. */
double peak_resident_mb(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 0;
    double kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, status);) {
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtod(line + strlen(key), NULL);
    }
    fclose(status);
    return kibibytes * 1024 / 1e6;
}
