"""How long the actuator has been still, for the zero and the start of an experiment."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from cext.core.records cimport Sample
from cext.sensing.encoders cimport Tracking


cdef struct StandstillLimits:
    double duration
    double timeout
    double counts[2]  # by which each encoder may move

# Sums of the readings over a span in which neither encoder has moved.
cdef struct Standstill:
    int64_t samples
    double span
    int64_t first[2]
    int64_t count_sums[2]  # of the differences from `first`
    double load_cell_sum


cdef inline double update_standstill(
    const StandstillLimits* limits, Standstill* still, const Tracking* tracking,
    const Sample* sample,
) noexcept nogil:
    """Seconds for which each encoder has stayed within its limit."""
    cdef int index
    for index in range(2):
        if llabs(tracking.counts[index].total - still.first[index]) > limits.counts[index]:
            still.samples = 0
    if still.samples == 0:
        memset(still, 0, sizeof(Standstill))
        for index in range(2):
            still.first[index] = tracking.counts[index].total
    else:
        still.span += sample.dt
    still.samples += 1
    still.load_cell_sum += sample.load_cell
    for index in range(2):
        still.count_sums[index] += tracking.counts[index].total - still.first[index]
    return still.span
