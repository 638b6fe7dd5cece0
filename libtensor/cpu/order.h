/* Keys that put elements of any dtype in order, so that searching and sorting are written once. */
#ifndef LIBTENSOR_CPU_ORDER_H
#define LIBTENSOR_CPU_ORDER_H

#include "libtensor/cpu/convert.h"

/* Keys that rise as the elements do, or fall if `descending`. Both zeros have the same key. So have
 * all NaNs, which count as larger than infinity: UINT64_MAX, or 0 if `descending`. */
void load_order_keys(uint64_t *keys, strided_row from, int64_t count, bool descending);

#endif
