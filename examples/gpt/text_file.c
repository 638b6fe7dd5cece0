#include "text_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <wick/wick.h>

char *read_text(const char *path)
{
    struct stat info;
    FILE *file = stat(path, &info) == 0 ? fopen(path, "rb") : NULL;
    if (!file) {
        wk_fail(WK_ERROR_USER, "%s: %s", path, strerror(errno));
        return NULL;
    }
    size_t size = (size_t)info.st_size;
    char *text = wk_handle_new(size + 1, NULL);
    if (text && (fread(text, 1, size, file) != size || strlen(text) != size))
        wk_fail(WK_ERROR_USER, "%s: it is not a text file", path);
    fclose(file);
    return wk_error() == WK_OK ? text : NULL;
}

char *read_text_in(const char *folder, const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return read_text(path);
}

bool has_file(const char *folder, const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return stat(path, &(struct stat){0}) == 0;
}
