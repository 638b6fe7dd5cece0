#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "index_args.h"

ARGS(index_merge_args);

/* An entry's place is the number of those before it, in each of the sorted runs that merge with its
 * own. The searches advance together, so that their loads overlap. */
void run()
{
    uint own = thread_index();
    if (own >= args.count)
        return;
    uint64_t entry = load_bits(args.from, int(own), 8);
    uint length = 1u << args.run_shift, own_run = (own >> args.run_shift) % MERGED_RUNS;
    uint first = ((own >> args.run_shift) - own_run) << args.run_shift;
    uint last_run = (args.count - 1 - first) >> args.run_shift;
    uint before[MERGED_RUNS];
    [[unroll]] for (uint k = 0; k < MERGED_RUNS; k++) before[k] =
        k == own_run ? own & (length - 1) : 0;
    for (uint step = length; step > 0; step /= 2) {
        [[unroll]] for (uint k = 0; k < MERGED_RUNS; k++)
        {
            uint probe = first + k * length + before[k] + step - 1;
            bool is_there =
                k != own_run && k <= last_run && before[k] + step <= length && probe < args.count;
            uint64_t other = load_bits(args.from, int(is_there ? probe : own), 8);
            before[k] += is_there && (k < own_run ? other <= entry : other < entry) ? step : 0;
        }
    }
    [[unroll]] for (uint k = 0; k < MERGED_RUNS; k++) first += before[k];
    store_bits(args.to, int(first), 8, entry);
}
