#include "data/input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define LFS_SIGNATURE "version https://git-lfs"

enum {
    LARGEST_READ = 1 << 30,
    CHUNK_SIZE = 1 << 14
};

static void close_input(void *self)
{
    input *file = self;
    if (file->stream)
        gzclose(file->stream);
}

input *input_open(const char *path)
{
    input *file = wk_handle_new(sizeof *file, close_input);
    struct stat status;
    if (!file)
        return NULL;
    file->path = path;
    if (stat(path, &status) != 0 || !(file->stream = gzopen(path, "rbe")))
        return fail_null(WK_ERROR_IO, "cannot read \"%s\": %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
        return fail_null(WK_ERROR_IO, "cannot read \"%s\": it is a %s", path,
                         S_ISDIR(status.st_mode) ? "folder" : "device");
    int64_t ratio = gzdirect(file->stream) ? 1 : BEST_DEFLATE_RATIO;
    if (S_ISFIFO(status.st_mode) ||
        __builtin_mul_overflow(status.st_size, ratio, &file->most_bytes))
        file->most_bytes = INT64_MAX;
    return file;
}

static bool check_stream(const input *file)
{
    int code;
    gzerror(file->stream, &code);
    if (code == Z_ERRNO)
        return fail(WK_ERROR_IO, "cannot read \"%s\": %s", file->path, strerror(errno));
    if (code == Z_MEM_ERROR)
        return fail(WK_ERROR_MEMORY, "out of memory for reading \"%s\"", file->path);
    return code == Z_OK || fail(WK_ERROR_FORMAT, "\"%s\" is %s", file->path,
                                code == Z_BUF_ERROR ? "cut short" : "a damaged gzip file");
}

int64_t input_read(input *file, void *bytes, int64_t size)
{
    int64_t done = 0;
    for (int count = 1; done < size && count > 0; done += count) {
        unsigned wanted = size - done < LARGEST_READ ? (unsigned)(size - done) : LARGEST_READ;
        count = gzread(file->stream, (char *)bytes + done, wanted);
        if (!check_stream(file))
            return -1;
    }
    return done;
}

buffer *input_read_whole(const char *path)
{
    input *file = input_open(path);
    buffer *contents = file ? buffer_new() : NULL;
    char chunk[CHUNK_SIZE];
    for (int64_t count = sizeof chunk; count == sizeof chunk;) {
        count = contents ? input_read(file, chunk, sizeof chunk) : -1;
        if (count < 0 || !buffer_append(contents, chunk, (size_t)count))
            return NULL;
    }
    if (strncmp(contents->bytes, LFS_SIGNATURE, strlen(LFS_SIGNATURE)) == 0)
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" is a Git LFS pointer, not the file itself; run `git lfs pull`",
                         path);
    return contents;
}
