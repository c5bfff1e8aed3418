/* Simulates the motor and encoders that QEMU lacks: the two masses of this folder's bench.toml,
 * with a free load and no friction. */
#include "actuator.h"

enum { STEPS_A_SECOND = 20000, COUNTS_PER_TURN = 16384 };

static const float TURN = 6.2831853f, GEAR_RATIO = 10.0f, STIFFNESS = 4.8f;
static const float MOTOR_INERTIA = 4e-6f, MOTOR_DAMPING = 2.9e-5f;
static const float LOAD_INERTIA = 6.5e-4f, LOAD_DAMPING = 1e-4f;

static float motor_torque, motor_speed, load_speed, deflection;
static float load_angle; /* within a turn, so that it keeps its precision */

static int32_t count_of(float angle)
{
    const float turns = angle / TURN + 4.0f * GEAR_RATIO; /* above zero, to round one way */
    return (int32_t)(turns * (float)COUNTS_PER_TURN) % COUNTS_PER_TURN;
}

void actuator_read(int32_t counts[2])
{
    counts[0] = count_of(GEAR_RATIO * (load_angle + deflection));
    counts[1] = count_of(load_angle);
}

void actuator_drive(float torque)
{
    motor_torque = torque;
}

void actuator_advance(uint32_t hertz)
{
    const uint32_t steps = STEPS_A_SECOND / hertz;
    const float dt = 1.0f / (float)(steps * hertz);
    float turned = 0.0f;
    for (uint32_t step = 0; step < steps; step++) {
        const float spring = STIFFNESS * deflection;
        const float on_motor = motor_torque - spring / GEAR_RATIO - MOTOR_DAMPING * motor_speed;
        motor_speed += dt * on_motor / MOTOR_INERTIA;
        load_speed += dt * (spring - LOAD_DAMPING * load_speed) / LOAD_INERTIA;
        deflection += dt * (motor_speed / GEAR_RATIO - load_speed);
        turned += dt * load_speed;
    }
    load_angle += turned;
    load_angle -= TURN * (float)(int32_t)(load_angle / TURN);
}
