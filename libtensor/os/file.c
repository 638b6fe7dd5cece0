#include "libtensor/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtensor/base/scope.h"
#include "libtensor/os/file_access.h"
#include "libtensor/os/lock.h"

enum {
    BUFFER_SIZE = 1 << 13,
    LARGEST_WRITE = 1 << 30,
    MOST_LINKS = 40,
    USUAL_MODE = 0666
};

/* It has a buffer of its own, since a forked child that exits would write stdio's a second time. */
struct wk_file {
    int descriptor;           /* negative once it has failed or was committed */
    pid_t owner;              /* a forked child leaves the temporary file alone */
    char path[PATH_MAX];      /* with links resolved */
    char temporary[PATH_MAX]; /* empty if there is none to remove */
    wk_file *_Atomic next;    /* among those that have one */
    size_t buffered;
    char buffer[BUFFER_SIZE];
};

/* The files that have a temporary one. It changes under the library's lock, which a signal handler
 * cannot take. So those are counted, and a file that leaves the list waits until none is left. */
static wk_file *_Atomic unfinished;
static atomic_int discarders;

static void list_temporary(wk_file *file)
{
    lock_library();
    file->next = unfinished;
    unfinished = file;
    unlock_library();
}

static void forget_temporary(wk_file *file)
{
    lock_library();
    wk_file *_Atomic *link = &unfinished;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    unlock_library();
    while (discarders > 0)
        continue;
    *file->temporary = '\0';
}

static void remove_temporary(const wk_file *file)
{
    if (file->owner == getpid())
        unlink(file->temporary);
}

void wk_file_discard_all(void)
{
    discarders++;
    for (const wk_file *file = unfinished; file; file = file->next)
        remove_temporary(file);
    discarders--;
}

static void abandon(void *self)
{
    wk_file *file = self;
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
    if (*file->temporary) {
        remove_temporary(file);
        forget_temporary(file);
    }
}

static bool fail_writing(wk_file *file)
{
    record_error(WK_ERROR_IO, "cannot write \"%s\": %s", file->path, strerror(errno));
    abandon(file);
    return false;
}

const char *file_target(const wk_file *file)
{
    return file->path;
}

int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static int open_temporary(wk_file *file, mode_t mode)
{
    do {
        if (snprintf(file->temporary, PATH_MAX, "%.*s.wick-%ld-%llx.tmp", folder_length(file->path),
                     file->path, (long)file->owner,
                     (unsigned long long)next_serial()) >= PATH_MAX) {
            *file->temporary = '\0';
            errno = ENAMETOOLONG;
            return -1;
        }
        list_temporary(file);
        int descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0)
            return descriptor;
        forget_temporary(file);
    } while (errno == EEXIST);
    return -1;
}

/* It starts private, since whoever opens a file keeps it when its permissions narrow. */
static int open_temporary_like(wk_file *file, const char *path, const struct stat *status)
{
    int descriptor = open_temporary(file, status->st_mode & S_IRWXU);
    if (descriptor >= 0)
        copy_access(descriptor, path, status);
    return descriptor;
}

static int open_output(wk_file *file)
{
    struct stat old;
    if (stat(file->path, &old) != 0)
        return errno == ENOENT && *file->path ? open_temporary(file, USUAL_MODE) : -1;
    if (!S_ISREG(old.st_mode))
        return open(file->path, O_WRONLY | O_CLOEXEC);
    return access(file->path, W_OK) == 0 ? open_temporary_like(file, file->path, &old) : -1;
}

/* The file follows `other`, unless it replaces one. */
static int open_beside(wk_file *file, const wk_file *other)
{
    struct stat status;
    if (lstat(file->path, &status) == 0 && is_as_private(file->path, &status, other->temporary))
        return open_temporary_like(file, file->path, &status);
    return fstat(other->descriptor, &status) == 0
               ? open_temporary_like(file, other->temporary, &status)
               : -1;
}

/* realpath cannot follow a link whose target is yet to be made. `path` has room for PATH_MAX. */
static void follow_dangling_links(char *path)
{
    char target[PATH_MAX];
    for (int i = 0; i < MOST_LINKS && access(path, F_OK) != 0 && errno == ENOENT; i++) {
        ssize_t length = readlink(path, target, sizeof target);
        int kept = length > 0 && *target != '/' ? folder_length(path) : 0;
        if (length <= 0 || kept + length >= PATH_MAX)
            return;
        memcpy(path + kept, target, (size_t)length);
        path[kept + length] = '\0';
    }
}

static wk_file *new_file(const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return fail_null(WK_ERROR_IO, "cannot write \"%.100s...\": the path is too long", path);
    wk_file *file = wk_handle_new_of("wk_file", sizeof *file, abandon);
    if (file) {
        file->descriptor = -1;
        file->owner = getpid();
        snprintf(file->path, PATH_MAX, "%s", path);
    }
    return file;
}

wk_file *wk_file_create(const char *path)
{
    API_CALL;
    char real[PATH_MAX];
    wk_file *file = READY(path) ? new_file(realpath(path, real) ? real : path) : NULL;
    if (!file)
        return NULL;
    follow_dangling_links(file->path);
    file->descriptor = open_output(file);
    return file->descriptor >= 0 || fail_writing(file) ? file : NULL;
}

static const char *path_beside(const wk_file *other, const char *name)
{
    return scope_format("%.*s%s", folder_length(other->path), other->path, name);
}

bool file_would_shut_out(const wk_file *other, const char *name)
{
    struct stat old;
    const char *path = path_beside(other, name);
    return path && lstat(path, &old) == 0 && !is_as_private(path, &old, other->temporary);
}

wk_file *file_create_beside(const wk_file *other, const char *name)
{
    const char *path = path_beside(other, name);
    wk_file *file = path ? new_file(path) : NULL;
    if (!file)
        return NULL;
    file->descriptor = open_beside(file, other);
    return file->descriptor >= 0 || fail_writing(file) ? file : NULL;
}

static bool is_open(const wk_file *file)
{
    return READY(file) &&
           (file->descriptor >= 0 || fail(WK_ERROR_IO, "\"%s\" is no longer open", file->path));
}

static bool write_all(int descriptor, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t wanted = size - done < LARGEST_WRITE ? size - done : LARGEST_WRITE;
        errno = EIO;
        ssize_t count = write(descriptor, bytes + done, wanted);
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool flush(wk_file *file)
{
    size_t size = file->buffered;
    file->buffered = 0;
    return write_all(file->descriptor, file->buffer, size);
}

static bool append(wk_file *file, const char *bytes, size_t size)
{
    if (size > BUFFER_SIZE - file->buffered && !flush(file))
        return false;
    if (size > BUFFER_SIZE)
        return write_all(file->descriptor, bytes, size);
    memcpy(file->buffer + file->buffered, bytes, size);
    file->buffered += size;
    return true;
}

wk_status wk_file_write(wk_file *file, const void *bytes, size_t size)
{
    API_CALL;
    if (is_open(file) && (size == 0 || PRESENT(bytes))) {
        if (size > 0 && !append(file, bytes, size))
            fail_writing(file);
    } else if (PRESENT(file)) {
        abandon(file);
    }
    return wk_error();
}

/* Makes the rename last through a power cut, where the file system can. */
static void sync_folder(const char *path)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

bool file_finish(wk_file *file)
{
    if (!is_open(file))
        return false;
    if (!flush(file) || (*file->temporary && fsync(file->descriptor) != 0))
        return fail_writing(file);
    int closed = close(file->descriptor);
    file->descriptor = -1;
    return closed == 0 || fail_writing(file);
}

bool file_publish(wk_file *file)
{
    if (!*file->temporary)
        return true;
    if (rename(file->temporary, file->path) != 0)
        return fail_writing(file);
    forget_temporary(file);
    sync_folder(file->path);
    return true;
}

wk_status wk_file_commit(wk_file *file)
{
    API_CALL;
    return file_finish(file) && file_publish(file) ? WK_OK : wk_error();
}
