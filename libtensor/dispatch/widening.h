/* The half operands that a float32 kernel cannot take. It sees float32 tensors in their place,
 * which lie at the start of the scratch memory. These are the kernel's three steps for such a call.
 */
#ifndef LIBTENSOR_DISPATCH_WIDENING_H
#define LIBTENSOR_DISPATCH_WIDENING_H

#include "libtensor/dispatch/kernel.h"

/* Which those are, in a call that has its kernel. */
operand_set operands_to_widen(const op_call *call);

void prepare_widened(op_call *call);

/* For a plan, which gives the packed inputs as float32, with their bits in `widened` cleared. No
 * `pack` uses scratch memory. */
void pack_widened(const op_call *call);

/* It packs first, unless packs_once is set. */
void run_widened(const op_call *call);

#endif
