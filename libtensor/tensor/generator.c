#include "libtensor/tensor/generator.h"

#include <wick/random.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/op.h"

struct wk_generator {
    random_state state;
};

random_state *default_random_state(void)
{
    return &this_thread.random;
}

random_state take_random_stream(void)
{
    return (random_state){this_thread.random.seed, this_thread.random.stream++};
}

void swap_generator(wk_generator *generator)
{
    /* An export restores the default generator, and knows of no other. */
    if (!generator || this_thread.tracer)
        return;
    random_state own = generator->state;
    generator->state = this_thread.random;
    this_thread.random = own;
}

static random_state *state_of(wk_generator *generator)
{
    return generator ? &generator->state : &this_thread.random;
}

void wk_seed(uint64_t seed)
{
    this_thread.random = (random_state){.seed = seed};
}

wk_generator *wk_generator_new(uint64_t seed)
{
    API_CALL;
    wk_generator *generator = failed() ? NULL : wk_handle_new(sizeof *generator, NULL);
    if (generator)
        generator->state.seed = seed;
    return generator;
}

void wk_generator_seed(wk_generator *generator, uint64_t seed)
{
    if (generator || !failed())
        *state_of(generator) = (random_state){.seed = seed};
}

wk_tensor *wk_generator_get_state(const wk_generator *generator)
{
    API_CALL;
    random_state state = generator ? generator->state : this_thread.random;
    return wk_from_array((uint64_t[]){state.seed, state.stream}, WK_INT64, WK_DIMS(2), NULL);
}

wk_status wk_generator_set_state(wk_generator *generator, const wk_tensor *state)
{
    API_CALL;
    uint64_t words[2];
    if (READY(state) && check_dtype_in(state, DTYPE_BIT(WK_INT64), "the state") &&
        check_shape(state, WK_DIMS(2), "the state") &&
        wk_to_array(state, words, WK_INT64, 2) == WK_OK)
        *state_of(generator) = (random_state){words[0], words[1]};
    return wk_error();
}
