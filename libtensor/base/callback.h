/* The user data of a callback, which wick owns from the moment that it is given. */
#ifndef LIBTENSOR_BASE_CALLBACK_H
#define LIBTENSOR_BASE_CALLBACK_H

#include "libtensor/base/error.h"
#include "libtensor/base/object.h"

typedef struct user_data {
    void *pointer;
    wk_destructor destroy;
} user_data;

static inline void free_user_data(user_data user)
{
    if (user.destroy)
        user.destroy(user.pointer);
}

/* A handle that starts with a user_data, which `destroy` must free. If `valid` is false or memory
 * runs out, it frees the user's data and returns NULL. The reference is the caller's. */
static inline void *callback_new_of(const char *kind, bool valid, size_t size,
                                    wk_destructor destroy, user_data user)
{
    user_data *object = valid ? handle_new(kind, size, destroy) : NULL;
    if (object)
        *object = user;
    else
        free_user_data(user);
    return object;
}

static inline void *callback_new(bool valid, size_t size, wk_destructor destroy, user_data user)
{
    return callback_new_of(plain_kind, valid, size, destroy, user);
}

/* PRESENT for a function, whose pointer C does not let be a void pointer. */
#define FUNCTION_PRESENT(function) ((function) || (record_missing_argument(#function), false))

#endif
