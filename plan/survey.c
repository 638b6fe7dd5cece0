/* Which sizes to measure a program at.
 *
 * The largest are not enough. A kernel may need more memory with another method, a slice needs a
 * copy only while it is not the whole, and the model may reject the corner where all are largest: a
 * mask is as long as the past and the new tokens together. So where the combinations are few, all
 * are tried. Otherwise the survey walks along each direction in which the sizes can move, from the
 * smallest that the model takes to the largest, in several orders. A guess is left where it asks
 * for the most, which for the start of a slice is not its largest.
 *
 * A value may still be largest somewhere else, as a remainder is, or a product of two sizes with a
 * bound on their sum. So the survey notes where each was largest, and climbs on from there. */
#include <stdlib.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "plan/measurer.h"

enum {
    MOST_EXHAUSTIVE_STEPS = 1 << 18, /* combinations times steps */
    MOST_DENSE_STEPS = 1 << 18,      /* likewise, for trying every size along all directions */
    MOST_CLIMBING_STEPS = 1 << 20,   /* for climbing while values grow */
    MOST_LEAPING_STEPS = 1 << 17,    /* for also looking beyond where they stop growing */
    MOST_ORDERS = 4,
    MOST_PARTNERS = 16,
    DENSE_STRETCH = 17, /* at either end of a walk, every size is tried */
    NO_PARTNER = -1,
    ALL_GUESSES = -2
};

/* An axis or a guess. Its sizes are `step` apart. */
typedef struct knob {
    int64_t origin, step, count;
    const plan_guess *guess;
} knob;

/* The knobs that move together. */
typedef struct direction {
    int first, partner;
    bool is_trade; /* the partner gives up what the first gains */
} direction;

/* Places of the knobs at which some value was larger than ever before. */
typedef struct peak {
    int climbs; /* how many have started from it: the first is hasty, the second leaps */
    int64_t places[];
} peak;

typedef struct record {
    int64_t numel;
    peak *where;
} record;

typedef struct surveyor {
    measurer *measurer;
    knob *knobs;
    int knob_count;
    int64_t *places; /* by knob: how many steps it is from its origin. The model takes these */
    int64_t *sizes;
    LIST_OF(direction) directions;
    record *records; /* by value, or NULL if every combination is tried */
} surveyor;

/* How far a knob goes for each step along a direction: 1, 0 or -1. */
static int pace_of(const surveyor *self, direction way, int index)
{
    if (index == way.partner)
        return way.is_trade ? -1 : 1;
    return index == way.first || (way.partner == ALL_GUESSES && self->knobs[index].guess);
}

/* How far the bounds let a direction go, up for a `sign` of 1 and down for -1. */
static int64_t reach_of(const surveyor *self, direction way, int sign)
{
    int64_t reach = INT64_MAX;
    for (int i = 0; i < self->knob_count; i++) {
        int pace = sign * pace_of(self, way, i);
        if (pace != 0)
            reach = min_int64(reach, pace > 0 ? self->knobs[i].count - 1 - self->places[i]
                                              : self->places[i]);
    }
    return max_int64(reach, 0);
}

static void check_bounded(const surveyor *self, direction way)
{
    for (int i = 0; i < self->knob_count && self->measurer->grew; i++) {
        const plan_guess *guess = self->knobs[i].guess;
        if (guess && guess->is_open && pace_of(self, way, i) &&
            llabs(self->sizes[i]) >= guess->high)
            fail_for_no_bound(guess);
    }
}

static bool measure_here(const surveyor *self, direction way, int64_t distance)
{
    for (int i = 0; i < self->knob_count; i++)
        self->sizes[i] = self->knobs[i].origin +
                         self->knobs[i].step * (self->places[i] + pace_of(self, way, i) * distance);
    return measure_at(self->measurer, self->sizes);
}

/* After a measurement that the model took. Returns whether any value broke its record. */
static bool note_records(const surveyor *self, direction way, int64_t distance)
{
    const plan_program *program = self->measurer->program;
    peak *here = NULL;
    for (size_t i = 0; self->records && i < program->values.count; i++) {
        const plan_value *value = program->values.items[i];
        int64_t numel = runner_tensor(self->measurer->runner, value)->numel;
        if (!value->varies || value->size == 0 || numel <= self->records[i].numel)
            continue;
        here = here ? here
                    : scope_allocate(1, sizeof *here + (size_t)self->knob_count * sizeof(int64_t));
        self->records[i] = (record){numel, here};
    }
    for (int i = 0; here && i < self->knob_count; i++)
        here->places[i] = self->places[i] + pace_of(self, way, i) * distance;
    return here;
}

/* Whether the model takes the sizes that far from the present ones. */
static bool try_sizes(const surveyor *self, direction way, int64_t distance)
{
    if (failed())
        return false;
    errors_mute();
    bool is_taken = measure_here(self, way, distance);
    errors_unmute(is_rejection(wk_error()));
    if (is_taken)
        check_bounded(self, way);
    return is_taken;
}

/* A distance along a walk, and what the model does there. */
typedef struct stop {
    int64_t distance;
    bool is_taken;
    uint64_t branches;
} stop;

typedef struct walker {
    const surveyor *survey;
    direction way;
    int sign;
    int64_t farthest; /* that the model takes */
    int64_t best; /* that asks for the most: for a count the farthest such, and else the nearest */
    double most;
} walker;

static stop visit(walker *self, int64_t distance)
{
    bool is_taken = try_sizes(self->survey, self->way, self->sign * distance);
    if (is_taken) {
        self->farthest = max_int64(self->farthest, distance);
        note_records(self->survey, self->way, self->sign * distance);
    }
    const plan_guess *guess = self->survey->knobs[self->way.first].guess;
    double total = self->survey->measurer->total;
    bool wins_ties = guess && !guess->may_be_negative && distance > self->best;
    if (is_taken && (total > self->most || (total == self->most && wins_ties))) {
        self->best = distance;
        self->most = total;
    }
    return (stop){distance, is_taken, is_taken ? self->survey->measurer->branches : 0};
}

/* Memory jumps where the model takes another branch, or starts to reject the sizes. */
static void visit_edges(walker *self, stop near, stop far)
{
    if (far.distance - near.distance <= 1 ||
        (near.is_taken == far.is_taken && near.branches == far.branches))
        return;
    stop middle = visit(self, near.distance + (far.distance - near.distance) / 2);
    visit_edges(self, near, middle);
    visit_edges(self, middle, far);
}

static walker explore(const surveyor *self, direction way, int sign)
{
    walker walking = {self, way, sign, .farthest = 0};
    int64_t reach = reach_of(self, way, sign);
    int64_t affordable = MOST_DENSE_STEPS /
                         max_int64((int64_t)self->measurer->program->steps.count, 1) /
                         (int64_t)self->directions.count;
    int64_t dense = reach <= affordable ? reach : DENSE_STRETCH;
    for (stop last = visit(&walking, 0); last.distance < reach;) {
        stop next = visit(
            &walking,
            min_int64(last.distance + (last.distance < dense ? 1 : last.distance / 3), reach));
        visit_edges(&walking, last, next);
        last = next;
    }
    for (int64_t back = 1; back < DENSE_STRETCH && walking.farthest - back > dense; back++)
        visit(&walking, walking.farthest - back);
    return walking;
}

static void move_along(const surveyor *self, direction way, int64_t distance)
{
    for (int i = 0; i < self->knob_count; i++)
        self->places[i] += pace_of(self, way, i) * distance;
}

static bool is_of_guesses(const surveyor *self, direction way)
{
    return self->knobs[way.first].guess && (way.partner < 0 || self->knobs[way.partner].guess);
}

/* Takes the axes to their farthest, starting with the direction `first`. */
static void walk_axes(const surveyor *self, size_t first, int sign)
{
    for (size_t turn = 0; turn < self->directions.count; turn++) {
        direction way = self->directions.items[(first + turn) % self->directions.count];
        if (!is_of_guesses(self, way))
            move_along(self, way, sign * explore(self, way, sign).farthest);
    }
}

static void climb_guesses(const surveyor *self)
{
    for (size_t i = 0; i < self->directions.count; i++) {
        direction way = self->directions.items[i];
        if (!is_of_guesses(self, way))
            continue;
        walker up = explore(self, way, 1), down = explore(self, way, -1);
        move_along(self, way, up.most >= down.most ? up.best : -down.best);
    }
}

static bool can_move(const surveyor *self, direction way)
{
    return (reach_of(self, way, 1) > 0 && try_sizes(self, way, 1)) ||
           (reach_of(self, way, -1) > 0 && try_sizes(self, way, -1));
}

/* Knobs that move only together come first, while nothing has used up their partners' room. */
static void find_directions(surveyor *self)
{
    for (int i = 0; i < self->knob_count; i++) {
        if (self->knobs[i].count == 1 || can_move(self, (direction){i, .partner = NO_PARTNER}))
            continue;
        for (int j = self->knobs[i].guess ? ALL_GUESSES : 0;
             j < min_int64(self->knob_count, MOST_PARTNERS); j++) {
            if (j != i && j != NO_PARTNER && can_move(self, (direction){i, .partner = j}))
                (void)LIST_PUSH(&self->directions, (direction){i, .partner = j});
        }
    }
    for (int i = 0; i < self->knob_count; i++)
        (void)LIST_PUSH(&self->directions, (direction){i, .partner = NO_PARTNER});
}

static void walk_all_ways(surveyor *self)
{
    size_t size = (size_t)self->measurer->program->axis_count * sizeof *self->places;
    int64_t *lowest = scope_allocate(size, 1);
    find_directions(self);
    if (!lowest)
        return;
    walk_axes(self, 0, -1);
    memcpy(lowest, self->places, size);
    for (size_t first = 0, orders = 0; first < self->directions.count && orders < MOST_ORDERS;
         first++) {
        if (first > 0 && is_of_guesses(self, self->directions.items[first]))
            continue;
        memcpy(self->places, lowest, size);
        walk_axes(self, first, 1);
        climb_guesses(self);
        if (orders++ > 0 || self->directions.count == 1)
            continue;
        climb_guesses(self);
        for (size_t i = 0; i < self->directions.count; i++) {
            if (!is_of_guesses(self, self->directions.items[i]))
                explore(self, self->directions.items[i], -1);
        }
    }
}

typedef struct climber {
    const surveyor *survey;
    bool leaps;
    int64_t steps_left;
} climber;

/* Tries distances that double, both ways. */
static void climb_along(climber *self, direction way)
{
    const surveyor *survey = self->survey;
    for (int sign = -1; sign <= 1; sign += 2) {
        int64_t reach = reach_of(survey, way, sign);
        for (int64_t distance = 1; distance <= reach && self->steps_left > 0; distance *= 2) {
            self->steps_left -= (int64_t)survey->measurer->program->steps.count;
            bool rises = try_sizes(survey, way, sign * distance) &&
                         note_records(survey, way, sign * distance);
            if (!rises && !self->leaps)
                break;
        }
    }
}

static void climb_from(climber *self, peak *start)
{
    const surveyor *survey = self->survey;
    start->climbs = 1 + self->leaps;
    memcpy(survey->places, start->places, (size_t)survey->knob_count * sizeof *start->places);
    for (size_t i = 0; i < survey->directions.count; i++)
        climb_along(self, survey->directions.items[i]);
    for (int i = 0; i < survey->knob_count; i++) {
        for (int j = i + 1; j < min_int64(survey->knob_count, i + MOST_PARTNERS); j++)
            climb_along(self, (direction){i, j, true});
    }
}

static void climb_peaks(climber self)
{
    const record *records = self.survey->records;
    for (size_t i = 0; i < self.survey->measurer->program->values.count; i++) {
        while (records[i].where && records[i].where->climbs <= self.leaps && self.steps_left > 0 &&
               !failed())
            climb_from(&self, records[i].where);
    }
}

static void walk_and_climb(surveyor *self)
{
    self->records = scope_allocate(self->measurer->program->values.count, sizeof *self->records);
    note_records(self, (direction){NO_PARTNER, .partner = NO_PARTNER}, 0);
    walk_all_ways(self);
    if (failed())
        return;
    climb_peaks((climber){self, false, MOST_CLIMBING_STEPS});
    climb_peaks((climber){self, true, MOST_LEAPING_STEPS});
}

static void try_every_combination(const surveyor *self, int index)
{
    direction way = {index, .partner = NO_PARTNER};
    for (self->places[index] = 0; self->places[index] < self->knobs[index].count;
         self->places[index]++) {
        if (index > 0)
            try_every_combination(self, index - 1);
        else
            try_sizes(self, way, 0);
    }
}

static void set_knobs(const surveyor *self, const plan_program *program)
{
    for (int i = 0; i < program->axis_count; i++) {
        const dynamic_axis *axis = &program->axes[i];
        self->knobs[i] = (knob){axis->low, axis->multiple, .count = size_count(axis)};
        self->places[i] = (axis->example - axis->low) / axis->multiple;
    }
    for (int i = program->axis_count; i < self->knob_count; i++) {
        const plan_guess *guess = &program->guesses.items[i - program->axis_count];
        int64_t low = guess->may_be_negative ? -guess->high : 0;
        self->knobs[i] = (knob){low, 1, guess->high - low + 1, guess};
        self->places[i] = max_int64(min_int64(guess->example, INT32_MAX), -INT32_MAX) - low;
    }
}

bool survey_sizes(measurer *gauge)
{
    const plan_program *program = gauge->program;
    size_t count = (size_t)program->axis_count + program->guesses.count;
    surveyor self = {gauge, scope_allocate(count, sizeof(knob)), (int)count,
                     scope_allocate(count, sizeof(int64_t)),
                     .sizes = scope_allocate(count, sizeof(int64_t))};
    if (failed())
        return false;
    set_knobs(&self, program);
    if (!measure_here(&self, (direction){NO_PARTNER, .partner = NO_PARTNER}, 0) || count == 0)
        return !failed();
    double work = (double)program->steps.count;
    for (size_t i = 0; i < count; i++)
        work *= (double)self.knobs[i].count;
    if (work <= MOST_EXHAUSTIVE_STEPS)
        try_every_combination(&self, self.knob_count - 1);
    else
        walk_and_climb(&self);
    memory_free(self.directions.items);
    return !failed();
}
