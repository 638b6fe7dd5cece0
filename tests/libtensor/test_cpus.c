/* The default number of threads. Control groups are mocked in a temporary folder. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for the affinity
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "libtensor/base/scope.h"
#include "libtensor/os/cpus.h"
#include "tests/support/test.h"

static void put(const char *name, const char *text)
{
    FILE *file = fopen(temporary_path(name), "w");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

/* The group `root` of one hierarchy is mounted at "top", which holds "a" and "a/b". */
static void mount_groups(const char *root, const char *kind)
{
    mkdir(temporary_path("top"), 0700);
    mkdir(temporary_path("top/a"), 0700);
    mkdir(temporary_path("top/a/b"), 0700);
    put("mountinfo", scope_format("22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
                                  "37 36 0:33 %s %s rw shared:9 - %s\n",
                                  root, temporary_path("top"), kind));
}

static int quota_in(const char *groups)
{
    put("cgroup", groups);
    return quota_cpu_count(temporary_path("cgroup"), temporary_path("mountinfo"));
}

TEST(the_tightest_quota_of_version_2_counts)
{
    mount_groups("/", "cgroup2 cgroup2 rw");
    put("top/a/b/cpu.max", "max 100000\n");
    ck_assert_int_eq(quota_in("0::/a/b\n"), INT_MAX);
    put("top/cpu.max", "800000 100000\n");
    ck_assert_int_eq(quota_in("0::/\n"), 8);
    ck_assert_int_eq(quota_in("0::/a/b\n"), 8);
    put("top/a/cpu.max", "175000 50000\n");
    ck_assert_int_eq(quota_in("0::/a/b\n"), 3);
    put("top/a/b/cpu.max", "20000 100000\n");
    ck_assert_int_eq(quota_in("0::/a/b\n"), 1);
    ck_assert_int_eq(quota_in("0::/a\n"), 3);
}

TEST(version_1_counts_in_a_container_that_sees_a_part_of_it)
{
    mount_groups("/docker/x", "cgroup cgroup rw,cpu,cpuacct");
    put("top/cpu.cfs_quota_us", "400000\n");
    put("top/cpu.cfs_period_us", "100000\n");
    put("top/a/cpu.cfs_quota_us", "-1\n");
    put("top/a/cpu.cfs_period_us", "100000\n");
    put("top/a/b/cpu.cfs_quota_us", "200000\n");
    put("top/a/b/cpu.cfs_period_us", "100000\n");
    ck_assert_int_eq(quota_in("3:cpuset:/docker/x/a/b\n2:cpu,cpuacct:/docker/x\n0::/\n"), 4);
    ck_assert_int_eq(quota_in("2:cpu,cpuacct:/docker/x/a\n"), 4);
    ck_assert_int_eq(quota_in("2:cpu,cpuacct:/docker/x/a/b\n"), 2);
    ck_assert_int_eq(quota_in("2:cpu,cpuacct:/docker/xy\n"), INT_MAX);
}

TEST(files_that_are_missing_or_garbled_set_no_quota)
{
    ck_assert_int_eq(quota_in("0::/\n"), INT_MAX);
    mount_groups("/", "cgroup2 cgroup2 rw");
    put("top/cpu.max", "100000 0\n");
    ck_assert_int_eq(quota_in("0::/\n\n:\nwords\n0::"), INT_MAX);
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
}

static void *count_on_one_cpu(void *count)
{
    keep_to_one_cpu();
    *(int *)count = usable_cpu_count();
    return NULL;
}

TEST(a_pinned_thread_does_not_lower_the_count_of_the_process)
{
    int count = 0;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, count_on_one_cpu, &count), 0);
    pthread_join(thread, NULL);
    ck_assert_int_eq(count, usable_cpu_count());
}

LOOP_TEST(the_default_count_follows_the_environment_and_then_the_affinity, 5)
{
    static const char *const settings[] = {"3", "5,2", "99999", "0", "many"};
    static const int counts[] = {3, 5, 1024, 1, 1};
    keep_to_one_cpu();
    setenv("OMP_NUM_THREADS", settings[_i], 1);
    ck_assert_int_eq(wk_num_threads(), counts[_i]);
}
