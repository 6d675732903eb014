/* A set of small numbers in an array of bytes: number N is bit N % 8 of byte N / 8. */
#ifndef QSM_BASE_BITS_H
#define QSM_BASE_BITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BITS_SIZE(count) (((count) + 7) / 8)

static inline bool bits_get(const uint8_t *bits, size_t n)
{
    return bits[n / 8] >> n % 8 & 1;
}

static inline void bits_set(uint8_t *bits, size_t n)
{
    bits[n / 8] |= (uint8_t)(1 << n % 8);
}

static inline void bits_clear(uint8_t *bits, size_t n)
{
    bits[n / 8] &= (uint8_t) ~(1 << n % 8);
}

/* The length of 'bits' without the zero bytes at its end. */
static inline size_t bits_used(const uint8_t *bits, size_t size)
{
    while (size > 0 && bits[size - 1] == 0) {
        size--;
    }
    return size;
}

#endif
