#include "ops/stencil.h"

#include <math.h>

qm_neighbours qm_nearest_neighbour(float at)
{
    return (qm_neighbours){1, {rintf(at)}, {1}};
}

qm_neighbours qm_linear_neighbours(float at)
{
    const float below = floorf(at), part = at - below;
    return (qm_neighbours){2, {below, below + 1}, {1 - part, part}};
}

qm_neighbours qm_cubic_neighbours(float at)
{
    qm_neighbours near = {.count = QM_STENCIL_SIDE};
    for (size_t i = 0; i < near.count; i++) {
        near.indices[i] = floorf(at) + (float)i - 1;
        near.weights[i] = qm_cubic_weight(near.indices[i] - at, -0.75F);
    }
    return near;
}

float qm_cubic_weight(float distance, float a)
{
    const float d = fabsf(distance);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
}

void qm_stencil_start(qm_stencil *stencil, float weight)
{
    stencil->count = 1;
    stencil->taps[0].place = 0;
    stencil->taps[0].weight = weight;
}

void qm_stencil_add_axis(qm_stencil *stencil, size_t size, qm_neighbours neighbours)
{
    qm_neighbours inside = {0};
    for (size_t i = 0; i < neighbours.count; i++) {
        if (neighbours.indices[i] >= 0 && neighbours.indices[i] < (double)size) {
            inside.indices[inside.count] = neighbours.indices[i];
            inside.weights[inside.count++] = neighbours.weights[i];
        }
    }
    /* Backward, so that no tap is overwritten before its last use. */
    for (size_t i = inside.count; i-- > 0;) {
        for (size_t from = 0, to = i * stencil->count; from < stencil->count; from++, to++) {
            stencil->taps[to].place = stencil->taps[from].place * size + (size_t)inside.indices[i];
            stencil->taps[to].weight = stencil->taps[from].weight * inside.weights[i];
        }
    }
    stencil->count *= inside.count;
}

float qm_stencil_apply(const qm_stencil *stencil, const float *plane)
{
    float sum = 0;
    for (size_t i = 0; i < stencil->count; i++)
        sum += stencil->taps[i].weight * plane[stencil->taps[i].place];
    return sum;
}
