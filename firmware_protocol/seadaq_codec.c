#include "seadaq_codec.h"

#include <string.h>

#include "seadaq_crc.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fields are copied as they lie in memory, which needs a little-endian processor"
#endif

enum { CRC_BYTES = 4 };

#define SETTINGS(FIELD) FIELD(settings.rate) FIELD(settings.watchdog_ticks) FIELD(settings.limit)

/* The layout of every message, once, for both directions. */
#define LAYOUTS(FIELD)                                                                         \
    case SEADAQ_HELLO:                                                                         \
        FIELD(version) FIELD(nonce) break;                                                     \
    case SEADAQ_CONFIGURE:                                                                     \
        FIELD(nonce) SETTINGS(FIELD) break;                                                    \
    case SEADAQ_ARM:                                                                           \
    case SEADAQ_CLEAR:                                                                         \
        FIELD(tick) FIELD(token) break;                                                        \
    case SEADAQ_COMMAND:                                                                       \
        FIELD(tick) FIELD(delay) FIELD(value) break;                                           \
    case SEADAQ_DISARM:                                                                        \
        FIELD(tick) break;                                                                     \
    case SEADAQ_INFO:                                                                          \
        FIELD(version) FIELD(nonce) FIELD(identity.boot_id) FIELD(identity.features)           \
        FIELD(identity.max_rate) FIELD(identity.max_command) FIELD(identity.load_cell_scale)   \
        SETTINGS(FIELD) break;                                                                 \
    case SEADAQ_SAMPLE:                                                                        \
        FIELD(tick) FIELD(readings.encoder) FIELD(readings.load_cell) FIELD(value)             \
        FIELD(readings.measured) FIELD(readings.temperature) FIELD(token) FIELD(bad_frames)    \
        FIELD(status) break;

#define PUT(field)                                      \
    memcpy(at, &message->field, sizeof message->field); \
    at += sizeof message->field;

#define TAKE(field)                                     \
    memcpy(&message->field, at, sizeof message->field); \
    at += sizeof message->field;

size_t seadaq_encode(const seadaq_message *message, uint8_t *frame)
{
    uint8_t *const payload = frame + 1;
    uint8_t *at = payload;
    PUT(type)
    switch (message->type) {
        LAYOUTS(PUT)
    default:
        return 0;
    }
    const uint32_t crc = seadaq_crc(payload, (size_t)(at - payload));
    memcpy(at, &crc, CRC_BYTES);
    at += CRC_BYTES;

    /* COBS, in place: each zero becomes the distance to the next one. */
    uint8_t *next_zero = at;
    frame[0] = *at = 0;
    for (uint8_t *byte = at; byte != frame;) {
        if (*--byte == 0) {
            *byte = (uint8_t)(next_zero - byte);
            next_zero = byte;
        }
    }
    return (size_t)(at - frame) + 1;
}

/* `frame` has room for the longest layout, so the length can be checked after the fields. */
static bool unpack(uint8_t *frame, size_t length, seadaq_message *message)
{
    if (length < 2 + CRC_BYTES || length >= SEADAQ_MAX_FRAME) {
        return false;
    }
    size_t zero = frame[0];
    while (zero < length) {
        const size_t distance = frame[zero];
        frame[zero] = 0;
        zero += distance;
    }
    const uint8_t *at = frame + 1;
    const uint8_t *const end = frame + length - CRC_BYTES;
    uint32_t crc;
    memcpy(&crc, end, CRC_BYTES);
    if (zero != length || crc != seadaq_crc(at, (size_t)(end - at))) {
        return false;
    }
    TAKE(type)
    const bool names_version = message->type == SEADAQ_HELLO || message->type == SEADAQ_INFO;
    if (names_version && at < end && *at != SEADAQ_VERSION) {
        /* The layout of another version is unknown, so read only the version. */
        message->version = *at;
        message->nonce = 0;
        return true;
    }
    switch (message->type) {
        LAYOUTS(TAKE)
    default:
        return false;
    }
    return at == end;
}

bool seadaq_decode(seadaq_decoder *decoder, const uint8_t **next, const uint8_t *end,
                   seadaq_message *message)
{
    while (*next < end) {
        const uint8_t *const delimiter = memchr(*next, 0, (size_t)(end - *next));
        const size_t count = (size_t)((delimiter ? delimiter : end) - *next);
        if (count < SEADAQ_MAX_FRAME - decoder->length) {
            memcpy(decoder->frame + decoder->length, *next, count);
            decoder->length += count;
        } else {
            decoder->length = SEADAQ_MAX_FRAME;
        }
        *next += count;
        if (!delimiter) {
            break;
        }
        ++*next;
        const size_t length = decoder->length;
        decoder->length = 0;
        if (unpack(decoder->frame, length, message)) {
            return true;
        }
        decoder->bad_frames += length > 0;
    }
    return false;
}
