/* A board port of the device core for a Cortex-M4.
 *
 * The core runs in SysTick and PendSV, which share a priority and so never interrupt each other.
 * The UART's handler has a higher priority and only moves bytes. */
#include "actuator.h"
#include "mps2.h"
#include "seadaq_device.h"

#define BAUD 921600u
#define MAX_RATE 2000u
#define MIN_RATE 10u
#define IDLE_RATE 100u /* until the host configures one */
#define HANG_CLOCKS (CLOCK_HZ / 2)
#define CORE_PRIORITY 0x80u
#define EMERGENCY_STOP_BUTTON 1u

enum { QUEUE_BYTES = 128 }; /* divides 256, at which the indices wrap */

/* One handler writes and another reads. */
typedef struct {
    volatile uint8_t bytes[QUEUE_BYTES];
    volatile uint8_t put, taken;
} queue;

extern uint32_t kept_over_reset;

static queue inbox, outbox;
static seadaq_device device;
static uint32_t tick_rate;

static size_t waiting(const queue *bytes)
{
    return (uint8_t)(bytes->put - bytes->taken);
}

static void put(queue *bytes, uint8_t byte)
{
    bytes->bytes[bytes->put % QUEUE_BYTES] = byte;
    bytes->put++;
}

static uint8_t take(queue *bytes)
{
    const uint8_t byte = bytes->bytes[bytes->taken % QUEUE_BYTES];
    bytes->taken++;
    return byte;
}

static enum seadaq_state read_sensors(void *context, seadaq_readings *readings)
{
    (void)context;
    actuator_read(readings->encoder);
    return BUTTONS & EMERGENCY_STOP_BUTTON ? SEADAQ_FAULT_EMERGENCY_STOP : SEADAQ_DISARMED;
}

static void drive(void *context, bool enabled, float command)
{
    (void)context;
    actuator_drive(enabled ? command : 0.0f);
}

static void send(void *context, const uint8_t *frame, size_t length)
{
    (void)context;
    if (waiting(&outbox) + length <= QUEUE_BYTES) {
        while (length--) {
            put(&outbox, *frame++);
        }
        IRQ_PEND = 1u << UART_TX_IRQ;
    }
}

static bool set_rate(void *context, uint32_t hertz)
{
    (void)context;
    if (hertz < MIN_RATE || CLOCK_HZ % hertz != 0) {
        return false;
    }
    tick_rate = hertz;
    SYSTICK_RELOAD = CLOCK_HZ / hertz - 1;
    SYSTICK_VALUE = 0;
    return true;
}

static seadaq_board board = {
    .identity = {.features = SEADAQ_HAS_MOTOR,
                 .max_rate = MAX_RATE,
                 .max_command = ACTUATOR_MAX_TORQUE},
    .read = read_sensors,
    .drive = drive,
    .send = send,
    .set_rate = set_rate,
};

void on_uart(void)
{
    UART_INTERRUPT_CLEAR = UART_TX | UART_RX;
    while (UART_STATE & UART_RX) {
        const uint8_t byte = (uint8_t)UART_DATA;
        if (waiting(&inbox) < QUEUE_BYTES) {
            put(&inbox, byte); /* a byte that is dropped fails its frame's CRC */
        }
        if (byte == 0 || waiting(&inbox) >= QUEUE_BYTES / 2) {
            SYSTEM_PEND = PENDSV;
        }
    }
    while (waiting(&outbox) && !(UART_STATE & UART_TX)) {
        UART_DATA = take(&outbox);
    }
}

void on_frame(void)
{
    while (waiting(&inbox)) {
        const uint8_t byte = take(&inbox);
        seadaq_device_receive(&device, &byte, 1);
    }
}

void on_tick(void)
{
    actuator_advance(tick_rate);
    seadaq_device_tick(&device);
    /* The core's watchdog counts ticks, so the hardware watchdog must detect that ticks stop. */
    WATCHDOG_FEED = 1;
}

void on_failure(void)
{
    actuator_drive(0.0f);
    SYSTEM_RESET = RESET_REQUEST;
    for (;;) {
    }
}

int main(void)
{
    /* This board has no random number generator; this RAM is random at power-up, then counts. */
    board.identity.boot_id = ++kept_over_reset;
    UART_DIVIDER = CLOCK_HZ / BAUD;
    UART_CONTROL = UART_ENABLE_WITH_INTERRUPTS;
    seadaq_device_init(&device, &board);

    PENDSV_SYSTICK_PRIORITIES = CORE_PRIORITY << 24 | CORE_PRIORITY << 16;
    set_rate(NULL, IDLE_RATE);
    SYSTICK_CONTROL = SYSTICK_ENABLE_ON_CPU_CLOCK;
    WATCHDOG_LOAD = HANG_CLOCKS;
    WATCHDOG_CONTROL = WATCHDOG_ENABLE_WITH_RESET;
    IRQ_ENABLE = 1u << UART_RX_IRQ | 1u << UART_TX_IRQ;
    for (;;) {
        __asm__ volatile("wfi");
    }
}
