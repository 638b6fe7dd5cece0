/* The CPUs that the process may use. */
#ifndef LIBTENSOR_OS_CPUS_H
#define LIBTENSOR_OS_CPUS_H

/* How many threads can run at once, by the process's affinity and the container's quota. */
int usable_cpu_count(void);

/* The whole CPUs, at least 1, in the tightest quota of a process's control groups and their
 * parents; INT_MAX if there is none. The paths are those of its files "cgroup" and "mountinfo". */
int quota_cpu_count(const char *groups_path, const char *mounts_path);

/* For a new thread. If OpenMP has bound its creator to one place, it may use all the places. */
void undo_openmp_binding(void);

#endif
