/* Combining one value from each thread of a team, in a fixed order. A team is `width` neighbouring
 * threads of a work group, where `width` is a power of two that divides GROUP_SIZE. All threads of
 * the group make the call, with the same width, and each gets its own team's result.
 *
 *     DEFINE_TEAM_REDUCTION(team_sum, number, ADD)
 *     number total = team_sum(own, WIDTH);
 *
 * With a third argument, also a power of two, a team's threads are that far apart.
 * The type is a scalar or a vector, and `combine` must not depend on the order of its operands. */

/* Some drivers run narrower subgroups than gl_SubgroupSize says. GROUP_SIZE is a power of two. */
#define subgroup_lanes() (GROUP_SIZE / gl_NumSubgroups)

#define ADD(a, b) ((a) + (b))

#define DEFINE_TEAM_REDUCTION(name, type, combine)              \
    shared type name##_parts[GROUP_SIZE];                       \
    type name(type value, uint width, uint spacing)             \
    {                                                           \
        uint span = width * spacing, step = spacing;            \
        for (; step < min(span, subgroup_lanes()); step *= 2) { \
            type other = subgroupShuffleXor(value, step);       \
            value = combine(value, other);                      \
        }                                                       \
        if (step >= span)                                       \
            return value;                                       \
        barrier();                                              \
        name##_parts[local_index()] = value;                    \
        barrier();                                              \
        uint first = local_index() & ~(span - step);            \
        value = name##_parts[first];                            \
        for (uint part = step; part < span; part += step)       \
            value = combine(value, name##_parts[first + part]); \
        return value;                                           \
    }                                                           \
    type name(type value, uint width)                           \
    {                                                           \
        return name(value, width, 1);                           \
    }
