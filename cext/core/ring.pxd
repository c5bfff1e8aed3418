"""A lock-free queue of fixed-size items, from one producer to one consumer."""

from libc.stdint cimport int64_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from cext.core.system cimport load, store


cdef struct Ring:
    char* items
    int64_t item_size
    int64_t capacity
    int64_t pushed
    int64_t popped


cdef inline int allocate_ring(Ring* ring, int64_t item_size, int64_t at_least) except -1:
    """The owner frees `items`."""
    ring.item_size, ring.capacity = item_size, 1 << (<object>(at_least - 1)).bit_length()
    ring.items = <char*>malloc(item_size * ring.capacity)
    if ring.items == NULL:
        raise MemoryError
    # Touched now, so that a tick never waits for a page.
    memset(ring.items, 0xFF, item_size * ring.capacity)
    return 0


cdef inline int64_t queued(const Ring* ring) noexcept nogil:
    return load(&ring.pushed) - load(&ring.popped)


cdef inline bint push(Ring* ring, const void* item) noexcept nogil:
    if queued(ring) == ring.capacity:
        return False
    cdef int64_t slot = ring.pushed & (ring.capacity - 1)
    memcpy(ring.items + slot * ring.item_size, item, ring.item_size)
    store(&ring.pushed, ring.pushed + 1)
    return True


cdef inline bint pop(Ring* ring, void* item) noexcept nogil:
    if queued(ring) == 0:
        return False
    cdef int64_t slot = ring.popped & (ring.capacity - 1)
    memcpy(item, ring.items + slot * ring.item_size, ring.item_size)
    store(&ring.popped, ring.popped + 1)
    return True
