#include "libtensor/os/file_data.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "libtensor/base/map.h"
#include "libtensor/base/scope.h"
#include "libtensor/os/file.h"
#include "libtensor/tensor/dims.h"

#define DATA_NAME "%s.%016" PRIx64 ".data"

enum {
    HASH_DIGITS = 16,
    SEARCH_STEP = 1 << 13,
    LONGEST_WAIT_MS = 5000,
    MOST_SURVEYS = 3
};

struct old_data {
    DIR *folder;
    const char *owner; /* the name of the file that they belong to */
    map unused;        /* by hash; the value is NULL once the data is known to be in use */
};

static const char *name_of(const wk_file *file)
{
    return file_target(file) + folder_length(file_target(file));
}

wk_file *data_file_create(const wk_file *file, uint64_t hash, const char **name)
{
    do
        *name = scope_format(DATA_NAME, name_of(file), hash++);
    while (*name && file_would_shut_out(file, *name));
    return *name ? file_create_beside(file, *name) : NULL;
}

/* If `text` starts with the name of one of the owner's data files, its hash, and otherwise 0. */
static uint64_t hash_in_name(const old_data *old, const char *text)
{
    size_t length = strlen(old->owner);
    if (strncmp(text, old->owner, length) != 0 || text[length] != '.')
        return 0;
    const char *digits = text + length + 1;
    bool is_data = strspn(digits, "0123456789abcdef") == HASH_DIGITS &&
                   strncmp(digits + HASH_DIGITS, ".data", strlen(".data")) == 0;
    return is_data ? strtoull(digits, NULL, 16) : 0;
}

/* A NUL must come somewhere from byte `size` on. */
static void keep_named(old_data *old, const char *bytes, size_t size)
{
    const char *end = bytes + size;
    for (; (bytes = memchr(bytes, *old->owner, (size_t)(end - bytes))); bytes++) {
        uint64_t hash = hash_in_name(old, bytes);
        if (hash)
            map_find(&old->unused, hash)->value = NULL;
    }
}

bool keep_data_named_in(old_data *old, const file_reader *file, int64_t start, int64_t end)
{
    char bytes[SEARCH_STEP + NAME_MAX + 1];
    for (; start < end; start += SEARCH_STEP) {
        int64_t size = min_int64(end - start, SEARCH_STEP + NAME_MAX);
        if (!file_read_at(file, start, bytes, size))
            return false;
        bytes[size] = '\0';
        keep_named(old, bytes, (size_t)size);
    }
    return true;
}

/* The lock is on the folder itself, so none is ever left behind. The wait has an end, because
 * another program may hold that lock for its own purposes. */
static DIR *lock_folder(const char *path)
{
    char name[PATH_MAX + 1];
    snprintf(name, sizeof name, "%.*s.", folder_length(path), path);
    DIR *folder = opendir(name);
    for (int waited = 0; folder && flock(dirfd(folder), LOCK_EX | LOCK_NB) != 0; waited++) {
        if (errno != EWOULDBLOCK || waited == LONGEST_WAIT_MS) {
            closedir(folder);
            return NULL;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return folder;
}

static void unlock_folder(DIR *folder)
{
    flock(dirfd(folder), LOCK_UN); /* closing would leave it to a child that was just forked */
    closedir(folder);
}

/* Returns whether a file called `new_name` is there already. That one is not listed. */
static bool list_old_data(old_data *old, const char *new_name)
{
    bool has_new = false;
    for (const struct dirent *entry; !failed() && (entry = readdir(old->folder));) {
        uint64_t hash = hash_in_name(old, entry->d_name);
        if (strcmp(entry->d_name, new_name) == 0)
            has_new = true;
        else if (hash)
            map_put(&old->unused, hash, old);
    }
    return has_new;
}

/* A link may itself lead to the data. Returns false if the neighbour could not be read. */
static bool search_neighbour(old_data *old, const char *name, reference_search *search)
{
    int folder = dirfd(old->folder);
    char target[PATH_MAX + 1];
    ssize_t length = readlinkat(folder, name, target, PATH_MAX);
    if (length > 0) {
        target[length] = '\0';
        keep_named(old, target, (size_t)length);
    }
    struct stat status;
    if (fstatat(folder, name, &status, 0) != 0)
        return length > 0 && (errno == ENOENT || errno == ELOOP || errno == ENOTDIR);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    file_reader file = {name, status.st_size,
                        .descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.descriptor < 0)
        return false;
    posix_fadvise(file.descriptor, 0, 0, POSIX_FADV_RANDOM); /* most of it is never read */
    errors_mute();
    bool was_read = search(old, &file);
    errors_unmute(true);
    close(file.descriptor);
    return was_read;
}

/* Returns whether it saw every file. It may miss one that is renamed meanwhile. */
static bool survey_folder(old_data *old, reference_search *search)
{
    struct stat before, after;
    if (fstat(dirfd(old->folder), &before) != 0)
        return false;
    rewinddir(old->folder);
    for (const struct dirent *entry; errno = 0, entry = readdir(old->folder);) {
        if (!search_neighbour(old, entry->d_name, search))
            return false;
    }
    return errno == 0 && fstat(dirfd(old->folder), &after) == 0 &&
           before.st_mtim.tv_sec == after.st_mtim.tv_sec &&
           before.st_mtim.tv_nsec == after.st_mtim.tv_nsec;
}

static void remove_unused(old_data *old, reference_search *search)
{
    bool is_sure = false;
    for (int i = 0; i < MOST_SURVEYS && old->unused.count > 0 && !is_sure; i++)
        is_sure = survey_folder(old, search);
    for (size_t i = 0; is_sure && i < old->unused.capacity; i++) {
        map_entry entry = old->unused.entries[i];
        char name[NAME_MAX + 1];
        if (entry.value && snprintf(name, sizeof name, DATA_NAME, old->owner, entry.key) > 0)
            unlinkat(dirfd(old->folder), name, 0);
    }
}

/* A signal between the two renames would leave data that nothing refers to. */
static bool publish_both(wk_file *file, wk_file *data, bool data_is_new)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual);
    if (file_publish(data) && !file_publish(file) && data_is_new)
        unlink(file_target(data));
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return !failed();
}

bool commit_with_data(wk_file *file, wk_file *data, reference_search *search)
{
    if ((data && !file_finish(data)) || !file_finish(file))
        return false;
    old_data old = {lock_folder(file_target(file)), .owner = name_of(file)};
    bool data_is_new = old.folder && !list_old_data(&old, data ? name_of(data) : "");
    if (!failed() && (data ? publish_both(file, data, data_is_new) : file_publish(file)))
        remove_unused(&old, search);
    if (old.folder)
        unlock_folder(old.folder);
    map_free(&old.unused);
    return !failed();
}
