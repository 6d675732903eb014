#include "fabric/ring_list.h"

#include <stdio.h>
#include <stdlib.h>

#include "fabric/links.h"

struct ring_place {
    uint64_t guid;
    size_t position;
    /* Its rail: what follows the host's name in the description, and the port's number. */
    struct plain_name adapter;
    unsigned number;
    unsigned twin; /* The earlier ports of its host that are described alike. */
};

static int compare_adapters(const struct ring_place *a, const struct ring_place *b)
{
    int order = strverscmp(a->adapter.text, b->adapter.text);
    return order != 0 ? order : (int)a->number - (int)b->number;
}

static int compare_rails(const struct ring_place *a, const struct ring_place *b)
{
    int order = compare_adapters(a, b);
    return order != 0 ? order : (int)a->twin - (int)b->twin;
}

static int by_rail(const void *left, const void *right)
{
    const struct ring_place *a = left;
    const struct ring_place *b = right;
    int order = compare_rails(a, b);
    return order != 0 ? order : order_of(a->position, b->position);
}

void ring_list_add(struct ring_list *list, const struct fabric_port *port, size_t first)
{
    struct ring_place place = {.guid = port->guid, .position = first, .number = port->number};
    char description[MAD_SMP_DATA_SIZE + 1];
    fabric_describe(fabric_node_of(port), description);
    snprintf(place.adapter.text, sizeof(place.adapter.text), "%s",
             description + strcspn(description, " "));
    for (size_t i = first; i < list->count; i++) {
        place.twin += compare_adapters(&list->places[i], &place) == 0;
    }
    list->has_rails |= list->count > first;
    ARRAY_APPEND(list->places, list->count, list->capacity, place);
}

static bool share_a_name(const struct ring_place *a, size_t n_a, const struct ring_place *b,
                         size_t n_b)
{
    for (size_t i = 0; i < n_a * n_b; i++) {
        if (strcmp(a[i / n_b].adapter.text, b[i % n_b].adapter.text) == 0) {
            return true;
        }
    }
    return false;
}

/* A host that calls all its adapters otherwise than the first host does joins that one's rails in
 * the order of the names. */
static void match_rails(struct ring_list *list)
{
    struct ring_place *places = list->places;
    for (size_t first = 0, end = 0, n_rails = 0; first < list->count; first = end) {
        while (end < list->count && places[end].position == first) {
            end++;
        }
        qsort(places + first, end - first, sizeof(*places), by_rail);
        n_rails = first == 0 ? end : n_rails;
        bool is_foreign = !share_a_name(places, n_rails, places + first, end - first);
        for (size_t i = 0; is_foreign && i < MIN(n_rails, end - first); i++) {
            uint64_t guid = places[first + i].guid;
            places[first + i] = places[i];
            places[first + i].guid = guid;
            places[first + i].position = first;
        }
    }
}

void ring_list_each(struct ring_list *list,
                    void (*visit)(void *ctx, const uint64_t *ports, size_t count), void *ctx)
{
    uint64_t *ring = xcalloc(list->count, sizeof(*ring));
    const struct ring_place *places = list->places;
    if (list->has_rails) {
        match_rails(list);
        qsort(list->places, list->count, sizeof(*places), by_rail);
    }
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count &&
               (!list->has_rails || compare_rails(&places[first], &places[end]) == 0)) {
            ring[end - first] = places[end].guid;
            end++;
        }
        visit(ctx, ring, end - first);
    }
    free(ring);
}

void ring_list_close(struct ring_list *list)
{
    free(list->places);
    *list = (struct ring_list){0};
}
