#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wick/file.h>

#include "libtensor/base/scope.h"

enum {
    BUFFER_SIZE = 1 << 13,
    LARGEST_WRITE = 1 << 30,
    MOST_LINKS = 40
};

/* It has a buffer of its own, since a forked child that exits would write stdio's a second time. */
struct wk_file {
    int descriptor;           /* negative once it has failed or was committed */
    pid_t owner;              /* a forked child leaves the temporary file alone */
    char path[PATH_MAX];      /* with links resolved */
    char temporary[PATH_MAX]; /* empty if there is none to remove */
    size_t buffered;
    char buffer[BUFFER_SIZE];
};

static void abandon(void *self)
{
    wk_file *file = self;
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (*file->temporary && file->owner == getpid())
        unlink(file->temporary);
    file->descriptor = -1;
    *file->temporary = '\0';
}

static wk_status fail_writing(wk_file *file)
{
    record_error(WK_ERROR_IO, "cannot write \"%s\": %s", file->path, strerror(errno));
    abandon(file);
    return wk_error();
}

/* The length of the part of `path` that names its folder, with the last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static int open_temporary(wk_file *file)
{
    char name[PATH_MAX];
    int descriptor;
    do {
        int length =
            snprintf(name, sizeof name, "%.*s.wick-%ld-%llx.tmp", folder_length(file->path),
                     file->path, (long)file->owner, (unsigned long long)next_serial());
        errno = ENAMETOOLONG;
        if (length >= (int)sizeof name)
            return -1;
        descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor < 0 && errno == EEXIST);
    if (descriptor >= 0)
        memcpy(file->temporary, name, sizeof name);
    return descriptor;
}

static int open_output(wk_file *file)
{
    struct stat old;
    if (stat(file->path, &old) != 0)
        return *file->path ? open_temporary(file) : -1;
    if (!S_ISREG(old.st_mode))
        return open(file->path, O_WRONLY | O_CLOEXEC);
    if (access(file->path, W_OK) != 0)
        return -1;
    int descriptor = open_temporary(file);
    if (descriptor >= 0)
        fchmod(descriptor, old.st_mode & 0777);
    return descriptor;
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

wk_file *wk_file_create(const char *path)
{
    API_CALL;
    wk_file *file = READY(path) ? wk_handle_new(sizeof *file, abandon) : NULL;
    if (!file)
        return NULL;
    file->descriptor = -1;
    file->owner = getpid();
    if (!realpath(path, file->path) && snprintf(file->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return fail_null(WK_ERROR_IO, "cannot write \"%.100s...\": the path is too long", path);
    follow_dangling_links(file->path);
    file->descriptor = open_output(file);
    if (file->descriptor >= 0)
        return file;
    fail_writing(file);
    return NULL;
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
    if (is_open(file) && (size == 0 || PRESENT(bytes)))
        return size == 0 || append(file, bytes, size) ? WK_OK : fail_writing(file);
    if (file)
        abandon(file);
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

wk_status wk_file_commit(wk_file *file)
{
    API_CALL;
    if (!is_open(file))
        return wk_error();
    bool replaces = *file->temporary;
    if (!flush(file) || (replaces && fsync(file->descriptor) != 0))
        return fail_writing(file);
    int closed = close(file->descriptor);
    file->descriptor = -1;
    if (closed != 0 || (replaces && rename(file->temporary, file->path) != 0))
        return fail_writing(file);
    *file->temporary = '\0';
    if (replaces)
        sync_folder(file->path);
    return WK_OK;
}
