/* Which operators a build has, in the runtime and in the operator library.
 *
 *   QM_HAS(op)                1 or 0, also in #if
 *   QM_IF_SELECTED(op, ...)   the other arguments, or nothing */
#ifndef QM_KERNELS_SELECTION_H
#define QM_KERNELS_SELECTION_H

#ifdef QM_SELECTION
#include QM_SELECTION /* written by cmake/Selection.cmake */
#define QM_HAS(op) QM_HAS_##op
#define QM_IF_SELECTED(op, ...) QM_IF_##op(__VA_ARGS__)
#else
#define QM_HAS(op) 1
#define QM_IF_SELECTED(op, ...) __VA_ARGS__
#endif

#endif
