/* The motor and the encoders, as the board port sees them. */
#ifndef ACTUATOR_H
#define ACTUATOR_H

#include <stdint.h>

#define ACTUATOR_MAX_TORQUE 0.5f /* Nm */

void actuator_read(int32_t counts[2]);

/* Holds `torque` for the next tick. */
void actuator_drive(float torque);

/* Advances the model by one tick. Real hardware needs no such call. */
void actuator_advance(uint32_t hertz);

#endif
