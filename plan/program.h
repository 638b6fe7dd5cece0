/* A program is a graph made ready to run: a list of kernel calls whose operands have places. It
 * never changes, so any number of plans can share it.
 *
 * It holds no layouts. A runner finds those with each op's `infer`, at its first run and whenever a
 * size changes. The program is made in these steps:
 *
 *   writes_in_place.c  finds the writes that need no copy
 *   steps.c            turns nodes into steps, and step_control.c those that have bodies
 *   survey.c           tries sizes up to the bounds, and measurer.c notes what memory each needs
 *   host_steps.c       finds the steps of a device's program that the host computes
 *   placement.c        gives each value its place in the block */
#ifndef PLAN_PROGRAM_H
#define PLAN_PROGRAM_H

#include "trace/axes.h"
#include "trace/trace_graph.h"

typedef enum memory_kind {
    IN_BLOCK,   /* at `offset` in each runner's block */
    IN_PORT,    /* a buffer of the caller's, or the state */
    IN_PROGRAM, /* a constant, at `data` */
    ON_HOST,    /* in a device's program: in memory of its own, in each runner */
} memory_kind;

/* A tensor, or a step's scratch memory. A write in place gives the value that it took. */
typedef struct plan_value {
    size_t index;
    wk_dtype dtype;
    wk_dims shape;         /* the largest size that each dimension was seen to have */
    unsigned dynamic_dims; /* a bit for each */

    /* Its own memory, which a view lacks. */
    memory_kind kind;
    size_t size, offset;
    int port;
    char *data;
    wk_device device; /* of a constant */

    /* Where it is or may be a view: of what. A reshape can have both this and its own memory. */
    struct plan_value *parent;

    /* The layout that it has whatever `infer` says: row-major, or else with these strides. */
    bool is_row_major;
    const int64_t *strides;
    int64_t first_element;     /* of a constant, in its memory */
    const wk_tensor *borrowed; /* its tensor in the graph, until the program has what it needs */

    const struct plan_port *feeds; /* the state whose next value it is, or NULL */

    /* What placement needs to know. */
    bool varies; /* its layout may change from run to run */
    bool follows_sizes_alone;
    bool gives_size;    /* it does, and a size follows from its elements in turn */
    bool was_view;      /* when it was last measured */
    bool was_strided;   /* ever: it was not contiguous */
    int layout_count;   /* how many it had, counting each change */
    size_t last_step;   /* that uses it or a view of it */
    size_t hosts_until; /* likewise, of the values that take over its memory */
    bool is_placed;
    struct plan_value *host; /* a value that is dead by then, whose memory it takes over */
    bool needs_no_copy;      /* of an output: its result is computed in the port */
} plan_value;

typedef enum step_kind {
    STEP_OP,
    STEP_OUTPUT,    /* a copy into a port, unless its input was computed there */
    STEP_CHECK,     /* of require_op */
    STEP_BRANCH,    /* (condition) */
    STEP_LOOP,      /* (condition, state...), which its body's last steps set */
    STEP_SCAN,      /* (a sequence) */
    STEP_NEW_STACK, /* gives a stack with no items, in the shape of its expand_attrs */
    STEP_STACK,     /* (item): puts it in the trip's place in its output */
} step_kind;

typedef struct plan_step {
    step_kind kind;
    op_call call;          /* with no tensors and no scratch memory */
    plan_value **operands; /* the inputs, then the outputs; an absent one is NULL */
    const char *module_path;

    struct size_code *sizes; /* computes the dynamic attributes, or NULL */
    plan_value *scratch;     /* it starts with the packed memory, unless call.packs_once is set */
    bool through_float32;    /* see find_kernel */
    bool was_packed_empty;   /* so it is packed again at other sizes */
    unsigned spare_inputs;   /* bits for the inputs whose memory the first output could take */
    int guess;               /* the index of its guess, if it has one */

    /* The steps of its bodies follow it. */
    size_t second_body, next;
    size_t undoes; /* of a step that undoes a write: the index of that */
} plan_step;

/* A number that only the data decides. The survey tries it like the size of an axis. */
typedef struct plan_guess {
    int64_t example, high;
    bool may_be_negative; /* as far as -high */
    bool is_open;         /* nothing bounds it, so no memory may follow it up to `high` */
    const char *subject;
} plan_guess;

enum {
    NO_GUESS = -1,
    NO_STATE = -1
};

/* An input or an output of the graph. */
typedef struct plan_port {
    plan_value *value;
    size_t size; /* the most bytes that it spans */
    int state;   /* its index among the states, or NO_STATE */

    /* A recording needs fixed addresses. So on a device, what the caller passes is copied to and
     * from a room in the block. */
    bool has_room;
    size_t room_offset;

    /* Of an input. */
    const char *name;
    wk_dims example, least, most;
    int axes[WK_MAX_DIMS]; /* each may be FIXED_AXIS */
} plan_port;

/* An input that an output feeds, from one run to the next. */
typedef struct plan_state {
    int input, output;
    wk_tensor *first;
} plan_state;

/* A handle. */
typedef struct plan_program {
    arena *memory;
    int threads;
    wk_device device; /* that of its graph */

    LIST_OF(plan_value *) values;
    LIST_OF(plan_step) steps; /* those from `run_count` on undo the writes to the state */
    size_t run_count;
    LIST_OF(plan_guess) guesses;
    int64_t data_bound; /* as in its request */
    bool follows_data;  /* so a run cannot count on the layouts of the one before */

    plan_port *ports; /* the graph's inputs, then its outputs */
    int input_count, port_count;
    const dynamic_axis *axes;
    int axis_count;
    plan_state *states;
    int state_count;

    size_t block_size; /* the values, the states, and then the rooms */
    size_t
        *state_offsets; /* two for each: a run reads one and writes the other, or they are equal */
    int most_outputs, most_slots; /* of any step, and of any size code */
} plan_program;

/* Only `threads` must be set. */
typedef struct program_request {
    int threads;
    const axis_set *axes; /* those of the trace, which all have ranges */
    int64_t data_bound;   /* see wk_plan_opts.max_data_size */

    const char *const *names; /* of the inputs, for messages */

    /* For each port: NULL if it is row-major, and else a tensor of its fixed shape whose strides it
     * has. Such an output is dense and aligned, and serves as scratch memory until it is written.
     */
    const wk_tensor *const *layouts;

    const plan_state *states;
    int state_count;
} program_request;

/* The program of a graph whose constants are folded, and on the host. It copies what it needs. */
plan_program *program_of_trace(wk_trace *trace, const program_request *request);

/* Its computing steps, one a line, as text of the current scope. */
const char *program_to_string(const plan_program *program);

static inline int step_operand_count(const plan_step *step)
{
    return step->call.input_count + step->call.output_count;
}

static inline plan_value *step_output(const plan_step *step, int index)
{
    return step->operands[step->call.input_count + index];
}

static inline bool gives_only_views(const op_def *op)
{
    return op->write_back && !(op->flags & OP_VIEW_OR_COPY);
}

#endif
