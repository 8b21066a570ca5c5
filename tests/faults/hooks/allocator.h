/* Stands in for malloc() and mmap() in the whole program, other libraries included. */
#ifndef QM_TESTS_ALLOCATOR_H
#define QM_TESTS_ALLOCATOR_H

#include <stdbool.h>
#include <stddef.h>

/* Is asked before each allocation of the calling thread. NULL refuses none. */
typedef bool refusal_fn(void);
void refuse_allocations(refusal_fn *refuses);

/* Those that are allocated or mapped now. */
size_t live_bytes(void);

#endif
