/* This calls inflate itself, because gzread drops whatever follows a gzip stream. */
#include "data/input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define LFS_SIGNATURE "version https://git-lfs"
#define GZIP_SIGNATURE "\x1f\x8b"

enum {
    LARGEST_READ = 1 << 30,
    GZIP_FORMAT = MAX_WBITS + 16
};

static void close_input(void *self)
{
    input *file = self;
    if (file->is_gzipped)
        inflateEnd(&file->zlib);
    if (file->stream)
        fclose(file->stream);
}

static bool fail_reading(const input *file)
{
    return fail(status_of_errno(), "cannot read \"%s\": %s", file->path, strerror(errno));
}

static bool check_zlib(const input *file, int code)
{
    if (code == Z_MEM_ERROR)
        return fail(WK_ERROR_MEMORY, "out of memory for reading \"%s\"", file->path);
    return code == Z_OK || code == Z_STREAM_END ||
           fail(WK_ERROR_FORMAT, "\"%s\" is %s", file->path,
                code == Z_BUF_ERROR ? "cut short" : "a damaged gzip file");
}

/* Afterwards no input remains only if the file has ended. */
static bool refill(input *file)
{
    if (file->zlib.avail_in > 0)
        return true;
    file->zlib.next_in = file->chunk;
    file->zlib.avail_in = (uInt)fread(file->chunk, 1, sizeof file->chunk, file->stream);
    return !ferror(file->stream) || fail_reading(file);
}

input *input_open(const char *path)
{
    input *file = wk_handle_new(sizeof *file, close_input);
    struct stat status;
    if (!file)
        return NULL;
    file->path = path;
    if (stat(path, &status) != 0 || !(file->stream = fopen(path, "rbe"))) {
        fail_reading(file);
        return NULL;
    }
    if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
        return fail_null(WK_ERROR_IO, "cannot read \"%s\": it is a %s", path,
                         S_ISDIR(status.st_mode) ? "folder" : "device");
    if (!refill(file))
        return NULL;
    file->is_gzipped = memcmp(file->chunk, GZIP_SIGNATURE, 2) == 0;
    if (file->is_gzipped && !check_zlib(file, inflateInit2(&file->zlib, GZIP_FORMAT)))
        return NULL;
    int64_t ratio = file->is_gzipped ? BEST_DEFLATE_RATIO : 1;
    if (S_ISFIFO(status.st_mode) ||
        __builtin_mul_overflow(status.st_size, ratio, &file->most_bytes))
        file->most_bytes = INT64_MAX;
    return file;
}

static int64_t read_plain(input *file, unsigned char *bytes, size_t size)
{
    size_t done = size < file->zlib.avail_in ? size : file->zlib.avail_in;
    memcpy(bytes, file->zlib.next_in, done);
    file->zlib.next_in += done;
    file->zlib.avail_in -= (uInt)done;
    done += fread(bytes + done, 1, size - done, file->stream);
    return !ferror(file->stream) || fail_reading(file) ? (int64_t)done : -1;
}

static bool start_next_member(input *file)
{
    if (*file->zlib.next_in != GZIP_SIGNATURE[0])
        return fail(WK_ERROR_FORMAT,
                    "\"%s\" has other bytes after its gzip stream; remove them, or compress them "
                    "too",
                    file->path);
    return check_zlib(file, inflateReset(&file->zlib));
}

static int64_t read_gzipped(input *file, unsigned char *bytes, int64_t size)
{
    z_stream *zlib = &file->zlib;
    int64_t done = 0;
    while (done < size && refill(file) && (!file->member_ended || zlib->avail_in > 0)) {
        if (file->member_ended && !start_next_member(file))
            return -1;
        zlib->next_out = bytes + done;
        zlib->avail_out = size - done < LARGEST_READ ? (uInt)(size - done) : LARGEST_READ;
        int code = inflate(zlib, Z_NO_FLUSH);
        if (!check_zlib(file, code))
            return -1;
        file->member_ended = code == Z_STREAM_END;
        done = zlib->next_out - bytes;
    }
    return failed() ? -1 : done;
}

int64_t input_read(input *file, void *bytes, int64_t size)
{
    if (size == 0)
        return 0;
    return file->is_gzipped ? read_gzipped(file, bytes, size)
                            : read_plain(file, bytes, (size_t)size);
}

buffer *input_read_whole(const char *path)
{
    input *file = input_open(path);
    buffer *contents = file ? buffer_new() : NULL;
    if (!contents)
        return NULL;
    /* A plain file takes one block, with a byte to spare so that the first read finds the end. */
    bool has_size = !file->is_gzipped && file->most_bytes < INT64_MAX;
    size_t wanted = has_size ? (size_t)file->most_bytes + 1 : sizeof file->chunk;
    for (bool ended = false; !ended; wanted = sizeof file->chunk) {
        char *room = buffer_extend(contents, wanted);
        int64_t count = room ? input_read(file, room, (int64_t)wanted) : -1;
        if (count < 0)
            return NULL;
        buffer_truncate(contents, contents->size - wanted + (size_t)count);
        ended = (size_t)count < wanted;
    }
    if (strncmp(contents->bytes, LFS_SIGNATURE, strlen(LFS_SIGNATURE)) == 0)
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" is a Git LFS pointer, not the file itself; run `git lfs pull`",
                         path);
    return contents;
}
