#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wick/file.h>

#include "libtensor/scope.h"

struct wk_file {
    FILE *stream;             /* NULL once it has failed or was committed */
    char path[PATH_MAX];      /* with links resolved */
    char temporary[PATH_MAX]; /* empty if there is none to remove */
};

static void abandon(void *self)
{
    wk_file *file = self;
    if (file->stream)
        fclose(file->stream);
    if (*file->temporary)
        unlink(file->temporary);
    file->stream = NULL;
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
                     file->path, (long)getpid(), (unsigned long long)next_serial());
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

wk_file *wk_file_create(const char *path)
{
    API_CALL;
    wk_file *file = READY(path) ? wk_handle_new(sizeof *file, abandon) : NULL;
    if (!file)
        return NULL;
    if (!realpath(path, file->path) && snprintf(file->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return fail_null(WK_ERROR_IO, "cannot write \"%.100s...\": the path is too long", path);

    int descriptor = open_output(file);
    file->stream = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
    if (file->stream)
        return file;
    fail_writing(file);
    if (descriptor >= 0)
        close(descriptor);
    return NULL;
}

static bool is_open(const wk_file *file)
{
    return READY(file) &&
           (file->stream || fail(WK_ERROR_IO, "\"%s\" is no longer open", file->path));
}

wk_status wk_file_write(wk_file *file, const void *bytes, size_t size)
{
    API_CALL;
    if (is_open(file) && (size == 0 || PRESENT(bytes)))
        return size == 0 || fwrite(bytes, 1, size, file->stream) == size ? WK_OK
                                                                         : fail_writing(file);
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
    if (fflush(file->stream) != 0 || (replaces && fsync(fileno(file->stream)) != 0))
        return fail_writing(file);
    int closed = fclose(file->stream);
    file->stream = NULL;
    if (closed != 0 || (replaces && rename(file->temporary, file->path) != 0))
        return fail_writing(file);
    *file->temporary = '\0';
    if (replaces)
        sync_folder(file->path);
    return WK_OK;
}
