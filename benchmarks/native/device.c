/* A device that times its host: the real core and a locked actuator, behind a pty.
 *
 * usage: device RATE DELAY_TICKS [streaming]
 *
 * It prints the pty's path. For each number N on stdin it times the next N samples, from just
 * before one is written until an answer to it or to a newer one has been read. It then writes N
 * float32 seconds (infinity for no answer) and N bytes (1 where no answer came for its tick in
 * time). A sample that is sent back counts as an answer.
 * With `streaming` it does not wait for a handshake. It ends when stdin closes. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pty.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "seadaq_device.h"

enum { PRIORITY = 48, REMEMBERED = 1 << 16, SUBSTEPS = 4 };
static const double COUNTS_A_RADIAN = 16384 / (2 * M_PI), GRACE = 0.5, LONGEST_CATCH_UP = 0.2;

static int port;
static uint32_t rate, delay;
static seadaq_device core;
static double angle, speed, command, written_at[REMEMBERED];
static struct {
    uint32_t first, count, timed;
    float *seconds;
    uint8_t *late;
} window;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The actuator of benchmarks/bench.toml, seen from its motor. */
static void advance_plant(void)
{
    const double torque = command * (0.85 - 8 * command * command), dt = 1.0 / rate / SUBSTEPS;
    for (int step = 0; step < SUBSTEPS; step++) {
        speed += dt * (torque - 0.048 * angle - 2.9e-5 * speed) / 4e-6;
        angle += dt * speed;
    }
}

static enum seadaq_state read_sensors(void *, seadaq_readings *readings)
{
    readings->encoder[0] = (int32_t)(lround(5000 + angle * COUNTS_A_RADIAN) & 16383);
    readings->encoder[1] = 9000;
    readings->load_cell = (int32_t)lround(0.48 * angle / 1e-5);
    readings->measured = (float)command;
    readings->temperature = 2500;
    return SEADAQ_DISARMED;
}

static void drive(void *, bool enabled, float value)
{
    command = enabled ? value : 0;
}

static void send_frame(void *, const uint8_t *frame, size_t length)
{
    if (length == SEADAQ_SAMPLE_FRAME) {
        written_at[core.tick % REMEMBERED] = now();
    }
    (void)!write(port, frame, length);
}

static bool set_rate(void *, uint32_t hertz)
{
    return hertz == rate;
}

static void receive(void)
{
    static seadaq_decoder decoder;
    uint8_t bytes[4096];
    const ssize_t count = read(port, bytes, sizeof bytes);
    const double read_at = now();
    if (count <= 0) {
        return;
    }
    seadaq_device_receive(&core, bytes, (size_t)count);
    const uint8_t *next = bytes;
    seadaq_message answer;
    while (seadaq_decode(&decoder, &next, bytes + count, &answer)) {
        const bool answers = answer.type == SEADAQ_COMMAND || answer.type == SEADAQ_SAMPLE;
        while (answers && window.timed < window.count &&
               (int32_t)(answer.tick - window.first - window.timed) >= 0) {
            const uint32_t index = window.timed++, tick = window.first + index;
            window.seconds[index] = (float)(read_at - written_at[tick % REMEMBERED]);
            window.late[index] = tick != answer.tick || core.tick - tick >= delay;
        }
    }
}

static void open_window(void)
{
    char line[32] = "";
    if (read(STDIN_FILENO, line, sizeof line - 1) <= 0) {
        exit(0);
    }
    window.count = (uint32_t)atol(line);
    window.seconds = malloc(window.count * sizeof(float));
    window.late = memset(malloc(window.count), 1, window.count);
    for (uint32_t index = 0; index < window.count; index++) {
        window.seconds[index] = INFINITY;
    }
    window.first = core.tick + 2;
}

static void close_window(void)
{
    fwrite(window.seconds, sizeof(float), window.count, stdout);
    fwrite(window.late, 1, window.count, stdout);
    fflush(stdout);
    free(window.seconds);
    free(window.late);
    window.count = window.timed = 0;
}

static void start_streaming(void)
{
    const seadaq_message configure = {.type = SEADAQ_CONFIGURE, .settings = {rate, rate, 0.12f}};
    uint8_t frame[SEADAQ_MAX_FRAME];
    seadaq_device_receive(&core, frame, seadaq_encode(&configure, frame));
}

int main(int argc, char **argv)
{
    static seadaq_board board = {
        .identity = {.features = SEADAQ_HAS_MOTOR | SEADAQ_HAS_LOAD_CELL | SEADAQ_HAS_MEASURED |
                                 SEADAQ_HAS_TEMPERATURE,
                     .max_rate = 20000,
                     .max_command = 0.5f,
                     .load_cell_scale = 1e-5f},
        .read = read_sensors,
        .drive = drive,
        .send = send_frame,
        .set_rate = set_rate,
    };
    board.identity.boot_id = (uint32_t)getpid() << 16 ^ (uint32_t)time(NULL);
    struct termios raw = {0};
    cfmakeraw(&raw);
    int host_end;
    if (argc < 3 || openpty(&port, &host_end, NULL, &raw, NULL) != 0) {
        return 1;
    }
    rate = (uint32_t)atol(argv[1]);
    delay = (uint32_t)atol(argv[2]);
    fcntl(port, F_SETFL, O_NONBLOCK);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){PRIORITY});
    prctl(PR_SET_TIMERSLACK, 1);
    seadaq_device_init(&core, &board);
    if (argc > 3) {
        start_streaming();
    }
    printf("%s\n", ttyname(host_end));
    fflush(stdout);

    struct pollfd inputs[] = {{port, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    double due = now(), start = due;
    for (;;) {
        const struct timespec left = {0, (long)(1e9 * fmax(start - now(), 0))};
        ppoll(inputs, 2, &left, NULL);
        if (inputs[0].revents) {
            receive();
        }
        if (inputs[1].revents) {
            open_window();
        }
        const double time = now();
        if (time < start) {
            continue;
        }
        advance_plant();
        seadaq_device_tick(&core);
        const uint32_t last_chance = window.first + window.count + (uint32_t)(GRACE * rate);
        if (window.count && (window.timed == window.count || core.tick == last_chance)) {
            close_window();
        }
        /* After a stall it catches up gently, since a burst would make any host late. */
        due = (time - due > LONGEST_CATCH_UP ? time : due) + 1.0 / rate;
        start = fmax(due, time + 0.75 / rate);
    }
}
