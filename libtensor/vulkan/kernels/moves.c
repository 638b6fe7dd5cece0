#include "libtensor/vulkan/kernels/moves.h"

#include <string.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/vulkan/shaders/upload_args.h"

extern const shader moves_shader, upload_shader;

enum {
    LARGE_MOVE = 1 << 18 /* elements, which are worth a launch of their own */
};

_Static_assert(sizeof(moves_args) <= ARGS_LIMIT, "MOVE_LIMIT is too large");

int run_length(int64_t size_of_element, int longest, address addresses, int64_t offsets)
{
    uint64_t bits = addresses / (uint64_t)size_of_element | (uint64_t)offsets | (uint64_t)longest;
    return 1 << __builtin_ctzll(bits);
}

int walk_in_runs(walk *elements, int64_t size_of_element, int longest, int64_t offsets)
{
    int32_t *steps = elements->strides[0];
    for (int i = 0; i < WALK_OPERANDS; i++) {
        if (steps[i] != (i < 2))
            return 1;
    }
    for (uint32_t d = 1; d < elements->rank; d++)
        offsets |= elements->strides[d][0] | elements->strides[d][1];
    int length = run_length(size_of_element, longest, elements->data[0] | elements->data[1],
                            offsets | elements->sizes[0].size);
    elements->count /= (uint32_t)length;
    elements->sizes[0] = divisor_of(elements->sizes[0].size / (uint32_t)length);
    steps[0] = steps[1] = length;
    return length;
}

uint32_t walk_in_lanes(walk *elements, int64_t size_of_element, int64_t offsets)
{
    walk runs = *elements;
    if (walk_in_runs(&runs, size_of_element, 4, offsets) < 4)
        return 1;
    *elements = runs;
    return 4;
}

void finish_moves(move_list *list)
{
    launch_groups(list->device, list->groups, &(launch){&moves_shader, ARGS(list->args)});
    list->args.count = 0;
    list->groups = 0;
}

void add_move(move_list *list, const wk_tensor *to, const wk_tensor *from)
{
    if (to->numel == 0)
        return;
    walk elements = WALK(list->device, to, from);
    if (elements.rank > MOVE_DIMS || (to->numel >= LARGE_MOVE && elements.strides[0][1] != 1)) {
        launch_copy(list->device, to, from);
        return;
    }
    int64_t size = element_size(to);
    int length = walk_in_runs(&elements, size, (int)(LONGEST_RUN / size), 0);
    move *next = &list->args.moves[list->args.count++];
    *next = (move){elements.data[0], elements.data[1], (uint32_t)list->groups, elements.count,
                   .run_bytes = (uint32_t)(length * size)};
    for (int d = 0; d < MOVE_DIMS; d++) {
        if (d + 1 < MOVE_DIMS)
            next->sizes[d] = divisor_of(elements.sizes[d].size);
        next->to_strides[d] = elements.strides[d][0];
        next->from_strides[d] = elements.strides[d][1];
    }
    list->args.element_size = (uint32_t)size;
    list->groups += groups_for(elements.count, GROUP_SIZE);
    if (list->args.count == MOVE_LIMIT)
        finish_moves(list);
}

void add_move_into(move_list *list, const wk_tensor *to, int dim, int64_t first,
                   const wk_tensor *from)
{
    wk_tensor part = part_of(to, dim, first, from->sizes[dim], 1);
    add_move(list, &part, from);
}

void launch_upload(gpu *device, address to, const void *from, size_t size)
{
    upload_args args;
    for (size_t done = 0; done < size; done += sizeof args.words) {
        size_t part = size - done < sizeof args.words ? size - done : sizeof args.words;
        args = (upload_args){to + done, .count = (uint32_t)(part / sizeof *args.words)};
        memcpy(args.words, (const char *)from + done, part);
        launch_threads(device, args.count, &(launch){&upload_shader, ARGS(args)});
    }
}
