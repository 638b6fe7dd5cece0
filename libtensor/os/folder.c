#include "libtensor/os/folder.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtensor/base/error.h"

bool folder_make(const char *path)
{
    if (mkdir(path, 0777) == 0)
        return true;
    return errno != EEXIST &&
           fail(WK_ERROR_IO, "cannot make the folder \"%s\": %s", path, strerror(errno));
}

void folder_remove(const char *path)
{
    rmdir(path);
}
