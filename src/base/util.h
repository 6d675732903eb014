/*
 * Allocation that cannot fail, and a few macros. Out of memory ends the process: a standby takes
 * over, which is safer than a master that carries on with half of a change.
 */
#ifndef QSM_BASE_UTIL_H
#define QSM_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

#define US_PER_MS UINT64_C(1000)
#define US_PER_S UINT64_C(1000000)
#define NEVER UINT64_MAX /* A deadline that does not come. */

void *xmalloc(size_t size) __attribute__((returns_nonnull, malloc));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *xrealloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull, malloc));
char *xstrdup(const char *text) __attribute__((returns_nonnull, malloc));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* Returns 'array', moved if need be so that it has room for element number 'count'. */
void *xgrow(void *array, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

#define ARRAY_APPEND(array, count, capacity, ...)                  \
    ((array) = xgrow(array, count, &(capacity), sizeof(*(array))), \
     (array)[(count)++] = (__VA_ARGS__))

/* qsort(), for an array that may be NULL while it is empty. */
void sort_array(void *array, size_t count, size_t size, int (*compare)(const void *, const void *));
/* For a comparison: negative, zero or positive. */
static inline int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Compares structs whole. Only for those whose padding is zeroed, as in rows and decoded MADs. */
static inline bool bytes_equal(const void *a, const void *b, size_t size)
{
    return memcmp(a, b, size) == 0;
}

#endif
