#include "unit/raft/tally.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"

/* Every image starts like an lz4 frame, which libraft would unpack if it saw it. */
static const uint8_t magic[] = {0x04, 0x22, 0x4d, 0x18};

struct tally_state tally_add(struct tally_state state, const uint8_t *bytes, size_t size)
{
    uint64_t hash = rng_mix(state.hash + size + 1);
    for (size_t i = 0; i < size; i += 1 + i / 64) {
        hash = rng_mix(hash + bytes[i]);
    }
    return (struct tally_state){hash, state.count + 1};
}

static void set_state(struct tally *tally, struct tally_state state)
{
    tally->state = state;
    if (tally->changed != NULL) {
        tally->changed(tally);
    }
}

static void apply(void *ctx, uint64_t index, const uint8_t *bytes, size_t size)
{
    struct tally *tally = ctx;
    assert(index > tally->state.count);
    set_state(tally, tally_add(tally->state, bytes, size));
}

static void *snapshot_begin(void *ctx)
{
    struct tally *tally = ctx;
    tally->n_views += !tally->busy;
    return tally->busy ? NULL : xmemdup(tally, sizeof *tally);
}

static void snapshot_write(const void *view, struct buffer *image)
{
    const struct tally *tally = view;
    buffer_put(image, magic, sizeof magic);
    buffer_put(image, &tally->state, sizeof tally->state);
    memset(buffer_extend(image, tally->ballast), 'b', tally->ballast);
}

static void restore(void *ctx, struct buffer *image)
{
    struct tally *tally = ctx;
    struct tally_state state;
    assert(image->size == sizeof magic + sizeof state + tally->ballast);
    assert(memcmp(image->bytes, magic, sizeof magic) == 0);
    memcpy(&state, image->bytes + sizeof magic, sizeof state);
    buffer_close(image);
    tally->n_restores++;
    set_state(tally, state);
}

struct cluster_hooks tally_hooks(struct tally *tally)
{
    return (struct cluster_hooks){tally, apply, snapshot_begin, snapshot_write, free, restore};
}
