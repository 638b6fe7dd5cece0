#include "libtensor/tensor/generator.h"

#include <pthread.h>
#include <stdatomic.h>
#include <wick/random.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"

/* Threads that set no seed take theirs from one SplitMix64 sequence, which wk_seed restarts. It is
 * a single word, so that a plan's first draw needs no lock. */
#define SEQUENCE_STEP UINT64_C(0x9E3779B97F4A7C15)
static _Atomic uint64_t seed_sequence;
static _Atomic uint64_t rank_key;
static _Atomic uint64_t fork_count;
static _Thread_local uint64_t fork_number; /* of the fork that this thread is making */
static uint64_t fork_key;                  /* it changes only while a process has one thread */

/* It maps 0 to 0, so the first thread of rank 0 starts at seed 0 if nothing was seeded. */
static uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

static void change_derived_seed(uint64_t change)
{
    if (this_thread.generator.origin == SEED_DERIVED)
        this_thread.generator.state.seed ^= change;
}

static void number_fork(void)
{
    fork_number = ++fork_count;
}

static void give_child_own_streams(void)
{
    uint64_t key = scramble(fork_key ^ scramble(fork_number * SEQUENCE_STEP));
    change_derived_seed(fork_key ^ key);
    fork_key = key;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(number_fork, NULL, give_child_own_streams);
}

random_state *default_random_state(void)
{
    wk_generator *own = &this_thread.generator;
    if (own->origin == SEED_MISSING) {
        uint64_t seed =
            scramble(atomic_fetch_add(&seed_sequence, SEQUENCE_STEP)) ^ rank_key ^ fork_key;
        *own = (wk_generator){{.seed = seed}, SEED_DERIVED};
    }
    return &own->state;
}

random_state take_random_stream(void)
{
    random_state *state = default_random_state();
    return (random_state){state->seed, state->stream++};
}

void swap_generator(wk_generator *generator)
{
    if (generator)
        note_side_effect("draws from a generator other than the default one");
    /* An export restores the default generator, and knows of no other. */
    if (!generator || this_thread.tracer)
        return;
    wk_generator other = *generator;
    *generator = this_thread.generator;
    this_thread.generator = other;
}

static void give_state(wk_generator *generator, random_state state)
{
    note_side_effect("sets the state of a generator");
    *(generator ? generator : &this_thread.generator) = (wk_generator){state, SEED_GIVEN};
}

void wk_seed(uint64_t seed)
{
    give_state(NULL, (random_state){.seed = seed});
    seed_sequence = scramble(seed) + SEQUENCE_STEP;
}

void wk_set_random_rank(uint64_t rank)
{
    uint64_t key = scramble(rank);
    change_derived_seed(atomic_exchange(&rank_key, key) ^ key);
}

wk_generator *wk_generator_new(uint64_t seed)
{
    API_CALL;
    wk_generator *generator =
        failed() ? NULL : wk_handle_new_of("wk_generator", sizeof *generator, NULL);
    if (generator)
        give_state(generator, (random_state){.seed = seed});
    return generator;
}

void wk_generator_seed(wk_generator *generator, uint64_t seed)
{
    API_CALL;
    if (generator && PRESENT(generator))
        give_state(generator, (random_state){.seed = seed});
    else if (!failed())
        wk_seed(seed);
}

wk_tensor *wk_generator_get_state(const wk_generator *generator)
{
    API_CALL;
    if (!OPTIONAL(generator))
        return NULL;
    random_state state = generator ? generator->state : *default_random_state();
    return wk_from_array((uint64_t[]){state.seed, state.stream}, WK_INT64, WK_DIMS(2), NULL);
}

wk_status wk_generator_set_state(wk_generator *generator, const wk_tensor *state)
{
    API_CALL;
    uint64_t words[2];
    if (READY(state) && OPTIONAL(generator) &&
        check_dtype_in(state, DTYPE_BIT(WK_INT64), "the state") &&
        check_shape(state, WK_DIMS(2), "the state") &&
        wk_to_array(state, words, WK_INT64, 2) == WK_OK)
        give_state(generator, (random_state){words[0], words[1]});
    return wk_error();
}
