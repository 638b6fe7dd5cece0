/* Combining one value from each thread of a team, in a fixed order. A team is `width` neighbouring
 * threads of a work group, where `width` is a power of two that divides GROUP_SIZE. All threads of
 * the group make the call, with the same width, and each gets its own team's result.
 *
 *     DEFINE_TEAM_REDUCTION(team_sum, number, ADD)
 *     number total = team_sum(own, WIDTH);
 *
 * The type is a scalar or a vector, and `combine` must not depend on the order of its operands. */

/* Some drivers run narrower subgroups than gl_SubgroupSize says. GROUP_SIZE is a power of two. */
#define subgroup_lanes() (GROUP_SIZE / gl_NumSubgroups)

#define ADD(a, b) ((a) + (b))

#define DEFINE_TEAM_REDUCTION(name, type, combine)                                       \
    shared type name##_parts[GROUP_SIZE];                                                \
    type name(type value, uint width)                                                    \
    {                                                                                    \
        uint lanes = min(width, subgroup_lanes()), first = local_index() & ~(width - 1); \
        for (uint step = 1; step < lanes; step *= 2) {                                   \
            type other = subgroupShuffleXor(value, step);                                \
            value = combine(value, other);                                               \
        }                                                                                \
        if (width <= subgroup_lanes())                                                   \
            return value;                                                                \
        barrier();                                                                       \
        if (gl_SubgroupInvocationID == 0)                                                \
            name##_parts[local_index()] = value;                                         \
        barrier();                                                                       \
        value = name##_parts[first];                                                     \
        for (uint part = lanes; part < width; part += lanes)                             \
            value = combine(value, name##_parts[first + part]);                          \
        return value;                                                                    \
    }
