#include "libtensor/os/file_access.h"

#include <errno.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum {
    MOST_ACL_ENTRIES = 512
};

typedef struct acl {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry entries[MOST_ACL_ENTRIES];
} acl;

/* Under another group, anyone may move between that class and the others. So both get only what
 * they and each named group had. */
static void narrow_for_new_group(acl *list, size_t count)
{
    unsigned shared = S_IRWXO;
    for (size_t i = 0; i < count; i++) {
        if (list->entries[i].e_tag & (ACL_GROUP_OBJ | ACL_GROUP | ACL_MASK | ACL_OTHER))
            shared &= list->entries[i].e_perm;
    }
    for (size_t i = 0; i < count; i++) {
        if (list->entries[i].e_tag & (ACL_GROUP_OBJ | ACL_OTHER))
            list->entries[i].e_perm = (__le16)shared;
    }
}

static mode_t mode_for_new_group(mode_t mode)
{
    mode_t shared = mode & mode >> 3 & S_IRWXO;
    return (mode & S_IRWXU) | shared << 3 | shared;
}

static bool found_no_acl(void)
{
    return errno == ENODATA || errno == ENOTSUP;
}

/* An ACL sets the mode too. A mode alone would switch on an ACL that came from the folder. */
static void copy_permissions(int descriptor, const char *path, mode_t mode, bool has_group)
{
    acl list;
    ssize_t size = getxattr(path, ACL_ATTRIBUTE, &list, sizeof list);
    if (size >= (ssize_t)sizeof list.header) {
        if (!has_group)
            narrow_for_new_group(&list, ((size_t)size - sizeof list.header) / sizeof *list.entries);
        fsetxattr(descriptor, ACL_ATTRIBUTE, &list, (size_t)size, 0);
    } else if (found_no_acl() && (fremovexattr(descriptor, ACL_ATTRIBUTE) == 0 || found_no_acl())) {
        fchmod(descriptor, has_group ? mode : mode_for_new_group(mode));
    }
}

static bool set_owner(int descriptor, uid_t user, gid_t group)
{
    struct stat now;
    return fchown(descriptor, user, group) == 0 ||
           (fstat(descriptor, &now) == 0 && now.st_gid == group);
}

void copy_access(int descriptor, const char *path, const struct stat *status)
{
    bool has_group = set_owner(descriptor, (uid_t)-1, status->st_gid);
    copy_permissions(descriptor, path, status->st_mode & 0777, has_group);
    /* This comes last, since a process may have the right to give a file away and no other. */
    set_owner(descriptor, status->st_uid, (gid_t)-1);
}

static bool have_same_acl(const char *first, const char *second)
{
    acl lists[2];
    ssize_t size = getxattr(first, ACL_ATTRIBUTE, &lists[0], sizeof *lists);
    return size == getxattr(second, ACL_ATTRIBUTE, &lists[1], sizeof *lists) &&
           (size <= 0 || memcmp(&lists[0], &lists[1], (size_t)size) == 0);
}

bool is_as_private(const char *path, const struct stat *status, const char *other)
{
    struct stat wanted;
    return stat(other, &wanted) == 0 && S_ISREG(status->st_mode) &&
           status->st_uid == wanted.st_uid && !(status->st_mode & ~wanted.st_mode) &&
           (!(status->st_mode & (S_IRWXG | S_IRWXO)) ||
            (status->st_gid == wanted.st_gid && have_same_acl(path, other)));
}
