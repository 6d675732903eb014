/*
 * Wire layouts as data. One list of fields makes a host-order struct, its decoder and encoder, and
 * the table that the printer and the SA's matcher walk, so that they cannot disagree.
 *
 * A list is a macro that takes N and B:
 *   N(type, member, first bit, bits, "Name", style)    a big-endian number of 1 to 64 bits
 *   B(member, first byte, bytes, "Name", style)        bytes kept as they are
 * Bit 0 is the top bit of the first byte, as in the specification. Bits outside every field are
 * ignored when decoding and written as zero. Decoding zeroes padding, so results compare whole.
 */
#ifndef QSM_MAD_LAYOUT_H
#define QSM_MAD_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* How a field is shown. A key is never shown, and a reserved field is left out. */
enum mad_style { MAD_DEC, MAD_HEX, MAD_KEY, MAD_TEXT, MAD_GID, MAD_RESERVED };

struct mad_field {
    const char *name;
    uint16_t first_bit, bits;
    bool is_bytes;
    enum mad_style style;
};

struct mad_layout {
    const char *name;
    size_t wire_size;
    size_t n_fields;
    const struct mad_field *fields;
};

/* A number may touch at most eight bytes. */
static inline uint64_t mad_get_bits(const uint8_t *wire, unsigned first_bit, unsigned bits)
{
    unsigned end = first_bit + bits;
    uint64_t value = 0;
    for (unsigned i = first_bit / 8; i < (end + 7) / 8; i++) {
        value = value << 8 | wire[i];
    }
    return value >> (-end % 8) & UINT64_MAX >> (64 - bits);
}

static inline void mad_set_bits(uint8_t *wire, unsigned first_bit, unsigned bits, uint64_t value)
{
    unsigned end = first_bit + bits;
    uint64_t mask = UINT64_MAX >> (64 - bits) << (-end % 8);
    value <<= -end % 8;
    for (unsigned i = (end + 7) / 8; i-- > first_bit / 8; mask >>= 8, value >>= 8) {
        wire[i] = (uint8_t)((wire[i] & ~mask) | (value & mask));
    }
}

#define MAD_NUMBER_MEMBER_(type, member, ...) type member;
#define MAD_BYTES_MEMBER_(member, first_byte, bytes, ...) uint8_t member[bytes];

/* In a header: struct mad_ID, mad_ID_layout, mad_ID_decode() and mad_ID_encode(). Their 'wire'
 * holds mad_ID_layout.wire_size bytes. */
#define MAD_DECLARE(id, LIST)                                           \
    struct mad_##id {                                                   \
        LIST(MAD_NUMBER_MEMBER_, MAD_BYTES_MEMBER_)                     \
    };                                                                  \
    extern const struct mad_layout mad_##id##_layout;                   \
    void mad_##id##_decode(const uint8_t *wire, struct mad_##id *host); \
    void mad_##id##_encode(const struct mad_##id *host, uint8_t *wire)

#define MAD_NUMBER_FIELD_(type, member, first_bit, bits, name, style) \
    {name, first_bit, bits, false, style},
#define MAD_BYTES_FIELD_(member, first_byte, bytes, name, style) \
    {name, (first_byte)*8, (bytes)*8, true, style},
#define MAD_NUMBER_DECODE_(type, member, first_bit, bits, ...)                     \
    _Static_assert((bits) <= sizeof(type) * 8 && (first_bit) % 8 + (bits) <= 64 && \
                       (first_bit) + (bits) <= WIRE_SIZE * 8,                      \
                   #member " does not fit");                                       \
    host->member = (type)mad_get_bits(wire, first_bit, bits);
#define MAD_BYTES_DECODE_(member, first_byte, bytes, ...)                         \
    _Static_assert((first_byte) + (bytes) <= WIRE_SIZE, #member " does not fit"); \
    memcpy(host->member, wire + (first_byte), bytes);
#define MAD_NUMBER_ENCODE_(type, member, first_bit, bits, ...) \
    mad_set_bits(wire, first_bit, bits, host->member);
#define MAD_BYTES_ENCODE_(member, first_byte, bytes, ...) \
    memcpy(wire + (first_byte), host->member, bytes);

/* In one source file: what MAD_DECLARE promised, for an attribute of 'size' bytes. */
#define MAD_DEFINE(id, LIST, name, size)                                                       \
    void mad_##id##_decode(const uint8_t *wire, struct mad_##id *host)                         \
    {                                                                                          \
        enum { WIRE_SIZE = (size) };                                                           \
        memset(host, 0, sizeof(*host));                                                        \
        LIST(MAD_NUMBER_DECODE_, MAD_BYTES_DECODE_)                                            \
    }                                                                                          \
    void mad_##id##_encode(const struct mad_##id *host, uint8_t *wire)                         \
    {                                                                                          \
        memset(wire, 0, size);                                                                 \
        LIST(MAD_NUMBER_ENCODE_, MAD_BYTES_ENCODE_)                                            \
    }                                                                                          \
    static const struct mad_field id##_fields[] = {LIST(MAD_NUMBER_FIELD_, MAD_BYTES_FIELD_)}; \
    const struct mad_layout mad_##id##_layout = {                                              \
        name, size, sizeof(id##_fields) / sizeof(id##_fields[0]), id##_fields}

#endif
