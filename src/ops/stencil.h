/* Sampling a plane of up to three axes between its elements. A stencil lists the elements around
 * one point with their weights, and then serves every channel. It is built outermost axis first. */
#ifndef QM_OPS_STENCIL_H
#define QM_OPS_STENCIL_H

#include <stddef.h>

enum { QM_STENCIL_AXES = 3, QM_STENCIL_SIDE = 4 };

typedef struct {
    size_t count;
    struct {
        size_t place;
        float weight;
    } taps[QM_STENCIL_SIDE * QM_STENCIL_SIDE * QM_STENCIL_SIDE];
} qm_stencil;

/* The neighbours of a point along one axis. Their indices are whole, but are held as floats so
 * that any coordinate, even NaN, is safe. */
typedef struct {
    size_t count;
    float indices[QM_STENCIL_SIDE], weights[QM_STENCIL_SIDE];
} qm_neighbours;

qm_neighbours qm_nearest_neighbour(float at);
qm_neighbours qm_linear_neighbours(float at);
qm_neighbours qm_cubic_neighbours(float at);
/* The kernel of cubic convolution, at a distance from its centre. */
float qm_cubic_weight(float distance, float a);

void qm_stencil_start(qm_stencil *stencil, float weight);
/* Neighbours outside the axis count as zeros. */
void qm_stencil_add_axis(qm_stencil *stencil, size_t size, qm_neighbours neighbours);
float qm_stencil_apply(const qm_stencil *stencil, const float *plane);

#endif
