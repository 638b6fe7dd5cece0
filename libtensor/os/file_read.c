#include "libtensor/os/file_read.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"

enum {
    PIPE_CHUNK = 1 << 16,
    PIPE_LIMIT = INT32_MAX,
    LARGEST_READ = 1 << 30,
    LONGEST_SIGNATURE = 64
};

static void close_reader(void *self)
{
    file_reader *file = self;
    if (file->descriptor >= 0)
        close(file->descriptor);
    memory_free(file->piped);
}

static bool fail_reading(const file_reader *file, const char *reason)
{
    return fail(WK_ERROR_IO, "cannot read \"%s\": %s", file->path, reason);
}

static bool drain_pipe(file_reader *file)
{
    size_t capacity = 0;
    file->is_pipe = true;
    while (file->size <= PIPE_LIMIT) {
        if (!memory_reserve(&file->piped, &capacity, (size_t)file->size + PIPE_CHUNK, 1))
            return false;
        ssize_t count = read(file->descriptor, file->piped + file->size, PIPE_CHUNK);
        if (count == 0)
            return true;
        if (count > 0)
            file->size += count;
        else if (errno != EINTR)
            return fail_reading(file, strerror(errno));
    }
    return fail_reading(file, "the pipe holds more than 2 GiB; save it as a file");
}

static bool find_size(file_reader *file)
{
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return fail_reading(file, strerror(errno));
    if (S_ISFIFO(status.st_mode))
        return drain_pipe(file);
    if (!S_ISREG(status.st_mode))
        return fail_reading(file, S_ISDIR(status.st_mode) ? "it is a folder" : "it is a device");
    file->size = status.st_size;
    return true;
}

static bool starts_with(const file_reader *file, const char *signature)
{
    char start[LONGEST_SIGNATURE];
    int64_t length = (int64_t)strlen(signature);
    return file->size >= length && file_read_at(file, 0, start, length) &&
           memcmp(start, signature, (size_t)length) == 0;
}

static file_reader *unless_lfs_pointer(file_reader *file)
{
    if (starts_with(file, "version https://git-lfs"))
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" is a Git LFS pointer, not the file itself; run `git lfs pull`",
                         file->path);
    return failed() ? NULL : file;
}

file_reader *file_open(const char *path)
{
    file_reader *file = wk_handle_new(sizeof *file, close_reader);
    if (!file)
        return NULL;
    file->path = path;
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return find_size(file) ? unless_lfs_pointer(file) : NULL;
}

file_reader *file_over_memory(const char *name, const void *bytes, size_t size)
{
    file_reader *file = scope_allocate(1, sizeof *file);
    if (!file)
        return NULL;
    *file = (file_reader){name, (int64_t)size, .descriptor = -1, .is_pipe = true,
                          .piped = (char *)bytes};
    return unless_lfs_pointer(file);
}

bool file_check_span(const file_reader *file, int64_t offset, int64_t size)
{
    return (offset >= 0 && size >= 0 && offset <= file->size && size <= file->size - offset) ||
           fail(WK_ERROR_FORMAT,
                "\"%s\" is cut short: it has %" PRId64 " bytes, but should hold %" PRId64
                " from byte %" PRId64 " on",
                file->path, file->size, size, offset);
}

bool file_read_at(const file_reader *file, int64_t offset, void *bytes, int64_t size)
{
    if (!file_check_span(file, offset, size))
        return false;
    if (file->is_pipe && size > 0) {
        memcpy(bytes, file->piped + offset, (size_t)size);
        return true;
    }
    for (int64_t done = 0; done < size;) {
        ssize_t count = pread(file->descriptor, (char *)bytes + done,
                              (size_t)min_int64(size - done, LARGEST_READ), offset + done);
        if (count > 0)
            done += count;
        else if (count == 0)
            return fail_reading(file, "it shrank while it was being read");
        else if (errno != EINTR)
            return fail_reading(file, strerror(errno));
    }
    return true;
}

char *file_read_span(const file_reader *file, int64_t offset, int64_t size)
{
    char *bytes = file_check_span(file, offset, size) ? scope_allocate((size_t)size + 1, 1) : NULL;
    return bytes && file_read_at(file, offset, bytes, size) ? bytes : NULL;
}

void record_wrong_format(const file_reader *file, const char *expected)
{
    static const struct {
        const char *signature, *hint;
    } others[] = {
        {"PK\3\4", ": it is a ZIP archive, as torch.save and numpy.savez write"},
        {"\x1f\x8b", ": it is compressed with gzip"},
        {"\x93NUMPY", ": it is a .npy file"},
        {"\x89HDF", ": it is an HDF5 file"},
        {"GGUF", ": it is a GGUF file"},
        {"<!DOCTYPE", ": it is a web page, so its download probably failed"},
        {"<!doctype", ": it is a web page, so its download probably failed"},
        {"<html", ": it is a web page, so its download probably failed"},
    };
    const char *hint = file->size == 0 ? ": it is empty" : "";
    for (int i = 0; i < COUNT_OF(others); i++) {
        if (starts_with(file, others[i].signature))
            hint = others[i].hint;
    }
    record_error(WK_ERROR_FORMAT, "\"%s\" is not %s%s", file->path, expected, hint);
}
