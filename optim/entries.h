/* Building the state dict of an optimizer or a schedule. */
#ifndef OPTIM_ENTRIES_H
#define OPTIM_ENTRIES_H

#include <wick/tensor.h>

#include "libtensor/base/memory.h"

/* Start it zeroed. Its names and tensors belong to the current scope. */
typedef LIST_OF(wk_named_tensor) entry_list;

/* These do nothing while an error is pending. */
void entries_add(entry_list *list, const char *name, wk_tensor *x);
void entries_add_number(entry_list *list, const char *name, wk_dtype dtype, double value);

/* Frees the list, and returns its entries in the current scope. */
wk_named_tensors entries_finish(entry_list *list);

/* The value of an entry that entries_add_number made. */
double entry_number(const wk_named_tensor *entry);

#endif
