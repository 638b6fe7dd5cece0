/* The linker sends the library's calls of write, fsync, close, rename and fopen here. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "libtensor/base/map.h"
#include "tests/support/test.h"

typedef struct trial {
    void (*job)(void *context);
    void *context;
    uint64_t folder, descriptors;
    size_t held;
    int failures;
} trial;

/* For each thread, so that tests of threads can write files without a race here. */
static _Thread_local int calls_to_failure;
static _Thread_local bool stutters;
_Thread_local int next_fopen_error; /* unless it is 0, that call fails with this errno */

/* What is only read is left out. So are folders: their sync comes after the rename, and not every
 * file system has one. */
static bool fails_now(int descriptor)
{
    if (calls_to_failure == 0 || (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return false;
    errno = ENOSPC;
    return --calls_to_failure == 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAP(result, name, parameters) \
    result __real_##name parameters;   \
    result __wrap_##name parameters;   \
    result __wrap_##name parameters

WRAP(ssize_t, write, (int descriptor, const void *bytes, size_t size))
{
    static _Thread_local int calls;
    if (stutters && calls++ % 2 == 0) {
        errno = EINTR;
        return -1;
    }
    return fails_now(descriptor) ? -1
                                 : __real_write(descriptor, bytes, stutters ? size / 2 + 1 : size);
}

WRAP(int, fsync, (int descriptor))
{
    /* No test cuts the power, and thousands of real syncs would take minutes. */
    return fails_now(descriptor) ? -1 : 0;
}

WRAP(int, close, (int descriptor))
{
    bool fails = fails_now(descriptor);
    return __real_close(descriptor) != 0 || fails ? -1 : 0;
}

WRAP(int, rename, (const char *from, const char *to))
{
    return fails_now(-1) ? -1 : __real_rename(from, to);
}

WRAP(FILE *, fopen64, (const char *path, const char *mode))
{
    if (!next_fopen_error)
        return __real_fopen64(path, mode);
    errno = next_fopen_error;
    next_fopen_error = 0;
    return NULL;
}
// NOLINTEND(bugprone-reserved-identifier)

uint64_t open_descriptors(void)
{
    uint64_t bits = 0;
    for (int descriptor = 0; descriptor < 64; descriptor++)
        bits |= (uint64_t)(fcntl(descriptor, F_GETFD) >= 0) << descriptor;
    return bits;
}

static uint64_t hash_of_file(const char *name)
{
    uint64_t hash = hash_bytes(0, name, strlen(name));
    FILE *stream = fopen(temporary_path(name), "rb");
    char chunk[4096];
    for (size_t size; stream && (size = fread(chunk, 1, sizeof chunk, stream)) > 0;)
        hash = hash_bytes(hash, chunk, size);
    if (stream)
        fclose(stream);
    return hash;
}

/* Of the names and contents of its files. */
static uint64_t hash_of_folder(void)
{
    wk_scope *scope = wk_scope_open();
    DIR *folder = opendir(temporary_path("."));
    uint64_t sum = 0;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        sum += hash_of_file(entry->d_name);
    closedir(folder);
    wk_scope_close(scope);
    return sum;
}

static void run_job(const trial *run)
{
    wk_scope *scope = wk_scope_open();
    run->job(run->context);
    wk_scope_close(scope);
}

static void check_failure(trial *run, const char *what, long number)
{
    if (wk_error() != WK_ERROR_IO || !strstr(wk_error_message(), "cannot write"))
        ck_abort_msg("%s %ld gave %d: %s", what, number, wk_error(), wk_error_message());
    wk_clear_error();
    if (hash_of_folder() != run->folder)
        ck_abort_msg("%s %ld changed the folder", what, number);
    if (open_descriptors() != run->descriptors || wk_memory_held() > run->held)
        ck_abort_msg("%s %ld leaked: %zu bytes are held, not %zu", what, number, wk_memory_held(),
                     run->held);
    run->failures++;
}

/* These run the job in a way that fails for small numbers, and return whether it should have. */
static bool fail_call(const trial *run, long number)
{
    calls_to_failure = (int)number + 1;
    run_job(run);
    bool reached = calls_to_failure == 0;
    calls_to_failure = 0;
    return reached;
}

static bool run_under_limit(const trial *run, int resource, long most)
{
    struct rlimit usual;
    getrlimit(resource, &usual);
    setrlimit(resource, &(struct rlimit){(rlim_t)most, usual.rlim_max});
    run_job(run);
    setrlimit(resource, &usual);
    return wk_error() != WK_OK;
}

static bool limit_file_size(const trial *run, long number)
{
    signal(SIGXFSZ, SIG_IGN);
    return run_under_limit(run, RLIMIT_FSIZE, number * 1021);
}

static bool limit_open_files(const trial *run, long number)
{
    return run_under_limit(run, RLIMIT_NOFILE, number);
}

/* It stays, so it would look like a leak if a failure that comes later needed more of it. */
static void grow_array_of_handles(void)
{
    wk_scope *scope = wk_scope_open();
    for (int i = 0; i < 1000; i++)
        wk_scalar(i);
    wk_scope_close(scope);
}

int fail_each_write(void (*job)(void *context), void *context, int way)
{
    static const struct {
        bool (*run)(const trial *run, long number);
        const char *what;
    } ways[WAYS_TO_FAIL_WRITES] = {{fail_call, "failing call"},
                                   {limit_file_size, "limit on file size"},
                                   {limit_open_files, "limit on open files"}};
    trial run = {job, context, hash_of_folder(), open_descriptors(), SIZE_MAX, 0};
    wk_set_cache_limit(0);
    grow_array_of_handles();
    ways[way].run(&run, 0); /* grows the other arrays of the scopes */
    check_failure(&run, ways[way].what, 0);
    run.held = wk_memory_held();
    for (long number = 1; ways[way].run(&run, number); number++)
        check_failure(&run, ways[way].what, number);
    ASSERT_OK();

    uint64_t written = hash_of_folder();
    stutters = true;
    run_job(&run);
    stutters = false;
    ASSERT_OK();
    ck_assert(written != run.folder && written == hash_of_folder());
    if (getenv("COUNT_FAILURES"))
        printf("%d failed writes\n", run.failures);
    return run.failures;
}
