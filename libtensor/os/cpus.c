#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for the affinity
#include "libtensor/os/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libtensor/tensor/dims.h"

enum {
    LINE_SIZE = 2048
};

/* These are NULL unless the host or OpenBLAS has brought an OpenMP runtime. */
__attribute__((weak)) int omp_get_proc_bind(void);
__attribute__((weak)) int omp_get_num_places(void);
__attribute__((weak)) int omp_get_place_num_procs(int place);
__attribute__((weak)) void omp_get_place_proc_ids(int place, int *ids);

/* Under OMP_PROC_BIND, merely loading that runtime narrows the first thread's affinity. */
static bool find_openmp_places(cpu_set_t *cpus)
{
    if (!omp_get_proc_bind || !omp_get_num_places || !omp_get_place_num_procs ||
        !omp_get_place_proc_ids || !omp_get_proc_bind())
        return false;
    CPU_ZERO(cpus);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int ids[CPU_SETSIZE], count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE)
            return false;
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < count; i++)
            CPU_SET(ids[i], cpus);
    }
    return CPU_COUNT(cpus) > 0;
}

void undo_openmp_binding(void)
{
    cpu_set_t cpus;
    if (find_openmp_places(&cpus))
        sched_setaffinity(0, sizeof cpus, &cpus);
}

/* The count serves all threads, so one that is held to a single CPU must not decide it alone. */
static int64_t affinity_cpu_count(void)
{
    cpu_set_t cpus, first_threads;
    if (find_openmp_places(&cpus))
        return CPU_COUNT(&cpus);
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return max_int64(sysconf(_SC_NPROCESSORS_ONLN), 1);
    if (sched_getaffinity(getpid(), sizeof first_threads, &first_threads) == 0)
        CPU_OR(&cpus, &cpus, &first_threads);
    return CPU_COUNT(&cpus);
}

/* Number `index` of those that a file starts with, or 0. */
static int64_t read_number(const char *folder, const char *name, int index)
{
    char text[3 * LINE_SIZE];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    int64_t number = 0;
    for (char *next = fgets(text, sizeof text, file); next && index >= 0; index--)
        number = strtoll(next, &next, 10);
    fclose(file);
    return number;
}

/* A fraction is dropped, since a thread that the quota stops holds up the others. */
static int64_t quota_of_group(const char *folder, bool is_version_2)
{
    int64_t quota = read_number(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0)
        return INT_MAX;
    int64_t period = is_version_2 ? read_number(folder, "cpu.max", 1)
                                  : read_number(folder, "cpu.cfs_period_us", 0);
    return period > 0 ? max_int64(quota / period, 1) : INT_MAX;
}

static bool lists_cpu(const char *names)
{
    char padded[LINE_SIZE + 2];
    snprintf(padded, sizeof padded, ",%s,", names);
    return strstr(padded, ",cpu,");
}

/* `mount` is a line of mountinfo. It shows the groups under `root` in a folder. */
static int64_t quota_in_mount(const char *mount, const char *group, bool is_version_2)
{
    char root[LINE_SIZE], folder[2 * LINE_SIZE], type[LINE_SIZE], options[LINE_SIZE];
    const char *tail = strstr(mount, " - ");
    if (!tail || sscanf(mount, "%*s %*s %*s %s %s", root, folder) != 2 ||
        sscanf(tail, " - %s %*s %s", type, options) != 2 ||
        strcmp(type, is_version_2 ? "cgroup2" : "cgroup") != 0 ||
        !(is_version_2 || lists_cpu(options)))
        return INT_MAX;
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root), top = strlen(folder);
    if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/'))
        return INT_MAX;
    snprintf(folder + top, LINE_SIZE, "%s", group + hidden);
    int64_t cpus = quota_of_group(folder, is_version_2);
    for (char *slash; (slash = strrchr(folder + top, '/'));) {
        *slash = '\0';
        cpus = min_int64(cpus, quota_of_group(folder, is_version_2));
    }
    return cpus;
}

/* `line` is "ID:CONTROLLERS:GROUP", with no controllers in version 2. */
static int64_t quota_of_hierarchy(char *line, const char *mounts_path)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":"), *group = strsep(&line, "\n");
    FILE *mounts =
        group && (!*controllers || lists_cpu(controllers)) ? fopen(mounts_path, "re") : NULL;
    if (!mounts)
        return INT_MAX;
    int64_t cpus = INT_MAX;
    for (char mount[LINE_SIZE]; fgets(mount, sizeof mount, mounts);)
        cpus = min_int64(cpus, quota_in_mount(mount, group, !*controllers));
    fclose(mounts);
    return cpus;
}

int quota_cpu_count(const char *groups_path, const char *mounts_path)
{
    FILE *groups = fopen(groups_path, "re");
    if (!groups)
        return INT_MAX;
    int64_t cpus = INT_MAX;
    for (char line[LINE_SIZE]; fgets(line, sizeof line, groups);)
        cpus = min_int64(cpus, quota_of_hierarchy(line, mounts_path));
    fclose(groups);
    return (int)cpus;
}

int usable_cpu_count(void)
{
    return (int)min_int64(affinity_cpu_count(),
                          quota_cpu_count("/proc/self/cgroup", "/proc/self/mountinfo"));
}
