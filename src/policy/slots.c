#include "policy/slots.h"

/* The keys that the table is to hold, the most important first. */
struct choice {
    const struct slots_request *request;
    struct slots *slots;
    size_t size;
    size_t count;
    uint16_t keys[SLOTS_MAX];
    bool placed[SLOTS_MAX];
};

static uint16_t key_at(struct fabric_keys keys, size_t index)
{
    return index < keys.count && keys.keys[index] & MAD_PKEY_DEFAULT ? keys.keys[index] : 0;
}

static bool holds(struct fabric_keys keys, uint16_t key)
{
    for (size_t i = 0; i < keys.count; i++) {
        if (keys.keys[i] == key) {
            return true;
        }
    }
    return false;
}

static enum membership membership_in(struct fabric_keys keys, uint16_t pkey)
{
    return (holds(keys, pkey) ? MEMBERSHIP_LIMITED : 0) |
           (holds(keys, pkey | MAD_PKEY_FULL) ? MEMBERSHIP_FULL : 0);
}

static void want(struct choice *choice, uint16_t key)
{
    if (choice->count < MIN(choice->request->room, choice->size)) {
        choice->keys[choice->count++] = key;
    } else {
        choice->slots->n_surplus++;
    }
}

static void want_grant(struct choice *choice, const struct grant *grant)
{
    const struct slots_request *request = choice->request;
    unsigned membership = grant->membership;
    if (request->ceiling != NULL &&
        !(request->needs_full_default && grant->pkey == MAD_PKEY_DEFAULT)) {
        unsigned most = membership_in(*request->ceiling, grant->pkey);
        /* No policy leaves a port without the default key, and the SA cannot be asked without. */
        most =
            most == MEMBERSHIP_NONE && grant->pkey == MAD_PKEY_DEFAULT ? MEMBERSHIP_LIMITED : most;
        /* What the two have in common, or else the lesser. */
        membership = membership & most ? membership & most : MIN(membership, most);
        choice->slots->n_withheld += membership != grant->membership;
    }
    if (membership & MEMBERSHIP_FULL) {
        want(choice, grant->pkey | MAD_PKEY_FULL);
    }
    if (membership & MEMBERSHIP_LIMITED) {
        want(choice, grant->pkey);
    }
}

/* If not all fit: the default key, the one for index 0, those that are there, and then the rest. */
static unsigned rank(const struct slots_request *request, const struct grant *grant)
{
    return grant->pkey == MAD_PKEY_DEFAULT                                   ? 0
           : grant->indx0                                                    ? 1
           : membership_in(request->present, grant->pkey) != MEMBERSHIP_NONE ? 2
                                                                             : 3;
}

static void put(struct choice *choice, size_t which, size_t index)
{
    choice->slots->keys[index] = choice->keys[which];
    choice->slots->count = MAX(choice->slots->count, index + 1);
    choice->placed[which] = true;
}

/* Leaves keys where the table has them. 'mask' says which bits must agree. */
static void keep(struct choice *choice, uint16_t mask)
{
    struct fabric_keys present = choice->request->present;
    for (size_t index = 0; index < MIN(present.count, choice->size); index++) {
        for (size_t i = 0;
             key_at(present, index) != 0 && choice->slots->keys[index] == 0 && i < choice->count;
             i++) {
            if (!choice->placed[i] && ((choice->keys[i] ^ present.keys[index]) & mask) == 0) {
                put(choice, i, index);
            }
        }
    }
}

enum suitability { ITS_OLD_SLOT, NEVER_USED, EMPTY, EMPTIED_EARLIER, UNSUITABLE };

static enum suitability judge_slot(const struct choice *choice, uint16_t key, size_t index)
{
    const struct slots_request *request = choice->request;
    uint16_t earlier = key_at(request->earlier, index);
    bool is_its_own = ((earlier ^ key) & MAD_PKEY_DEFAULT) == 0;
    if (choice->slots->keys[index] != 0) {
        return UNSUITABLE;
    }
    if (key_at(request->present, index) == 0) {
        return is_its_own ? ITS_OLD_SLOT : earlier == 0 ? NEVER_USED : EMPTY;
    }
    /* A table that refuses to be emptied must not keep a key waiting for ever. */
    return !request->in_use || earlier == 0 || is_its_own ? EMPTIED_EARLIER : UNSUITABLE;
}

static void add(struct choice *choice, size_t which)
{
    enum suitability best = UNSUITABLE;
    size_t best_index = 0;
    for (size_t index = 0; index < choice->size && best != ITS_OLD_SLOT; index++) {
        enum suitability suitability = judge_slot(choice, choice->keys[which], index);
        best_index = suitability < best ? index : best_index;
        best = MIN(best, suitability);
    }
    if (best != UNSUITABLE) {
        put(choice, which, best_index);
    } else {
        choice->slots->n_deferred++;
    }
}

/* The one move. The key that has index 0 and must stay in the table takes the mover's old slot if
 * there is no other, so that it is never missing. */
static void move_to_front(struct choice *choice, uint16_t pkey)
{
    uint16_t *keys = choice->slots->keys;
    size_t mover = 0;
    while (mover < choice->count && (choice->keys[mover] & MAD_PKEY_DEFAULT) != pkey) {
        mover++;
    }
    if (mover == choice->count || (keys[0] & MAD_PKEY_DEFAULT) == pkey) {
        return;
    }
    size_t from = 0, to = 1;
    while (choice->placed[mover] && keys[from] != choice->keys[mover]) {
        from++;
    }
    while (to < choice->size && judge_slot(choice, keys[0], to) > EMPTY) {
        to++;
    }
    to = to < choice->size ? to : from;
    if (keys[0] != 0 && to == 0) {
        return; /* The table is full. A later change makes the move. */
    }
    uint16_t displaced = keys[0];
    keys[from] = 0;
    if (displaced != 0) {
        keys[to] = displaced;
        choice->slots->count = MAX(choice->slots->count, to + 1);
    }
    put(choice, mover, 0);
}

void slots_choose(const struct slots_request *request, struct slots *slots)
{
    const struct grants *grants = request->grants;
    struct choice choice = {
        .request = request, .slots = slots, .size = MIN(request->size, SLOTS_MAX)};
    *slots = (struct slots){0};
    for (unsigned wanted_rank = 0; wanted_rank <= 3; wanted_rank++) {
        for (size_t i = 0; i < grants->count; i++) {
            if (rank(request, &grants->list[i]) == wanted_rank) {
                want_grant(&choice, &grants->list[i]);
            }
        }
    }
    keep(&choice, UINT16_MAX);
    keep(&choice, MAD_PKEY_DEFAULT);
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->list[i].indx0) {
            move_to_front(&choice, grants->list[i].pkey);
        }
    }
    if (slots->keys[0] == 0) {
        move_to_front(&choice, MAD_PKEY_DEFAULT);
    }
    for (size_t i = 0; i < choice.count; i++) {
        if (!choice.placed[i]) {
            add(&choice, i);
        }
    }
    while (slots->count > 0 && slots->keys[slots->count - 1] == 0) {
        slots->count--;
    }
}
