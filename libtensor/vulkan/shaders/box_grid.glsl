/* The taps around a point of a grid, as in cpu/vector/resample_grid.c. */

/* Brings a position into the image as the padding says, and multiplies `slope` by the derivative.
 */
number padded(number position, number size, inout number slope)
{
    if (args.grid_padding == GRID_ZEROS)
        return position;
    if (args.grid_padding == GRID_REFLECTION && size > 1) {
        number start = args.align_corners != 0 ? 0 : -0.5, span = size - args.align_corners;
        number phase = position - start;
        phase -= 2 * span * floor(phase / (2 * span));
        /* The quotient can be a little off. */
        phase += phase < 0 ? 2 * span : phase >= 2 * span ? -2 * span : 0;
        slope *= phase < span ? 1 : -1;
        position = start + (phase < span ? phase : 2 * span - phase);
    }
    slope *= position > 0 && position < size - 1 ? 1 : 0;
    return clamp(position, 0, size - 1);
}

/* For each axis: the point lies at base + fraction, and the weights have a common factor. */
number base[BOX_AXES], fraction[BOX_AXES], factor[BOX_AXES];

/* The cubic filter pads each of its taps, and the others the point itself. */
#define is_cubic(axis) (args.axes[axis].grid.count == 4)

taps taps_around(uint axis, uint point)
{
    number coordinate = load(args.grid, int(point * AXES + axis), DTYPE);
    number size = args.axes[axis].from_size, slope = (size - args.align_corners) / 2;
    coordinate = isnan(coordinate) ? -1 : clamp(coordinate, -1e15, 1e15);
    precise number position = (coordinate + 1) * slope - (args.align_corners != 0 ? 0 : 0.5);
    if (!is_cubic(axis))
        position = padded(position, size, slope);
    factor[axis] = 1;
    for (int order = 0; order < args.axes[axis].grid.order; order++)
        factor[axis] *= slope;
    base[axis] = args.axes[axis].grid.count == 1 ? roundEven(position) : floor(position);
    fraction[axis] = position - base[axis];
    return taps(args.axes[axis].grid.first, args.axes[axis].grid.count, 1);
}

bool find_grid_tap(uint axis, int k, inout int item, out number weight)
{
    number size = args.axes[axis].from_size, index = base[axis] + item, unused = 0;
    if (is_cubic(axis))
        index = padded(index, size, unused);
    weight = 0;
    [[unroll]] for (int power = 3; power >= 0; power--) weight =
        weight * fraction[axis] + args.axes[axis].grid.coefficients[k][power];
    weight *= factor[axis];
    item = min(int(index), args.axes[axis].from_size - 1);
    return index >= 0 && index < size;
}
