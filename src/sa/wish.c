#include "sa/wish.h"

#include <stdio.h>

#include "mad/rate.h"

enum { ANY = UMAD_SA_SELECTOR_LARGEST_AVAIL };

/* A number by which codes compare, or zero if 'code' stands for nothing. */
static uint32_t amount(enum sa_measure measure, uint8_t code)
{
    return measure == SA_MTU    ? mad_mtu_bytes(code)
           : measure == SA_RATE ? mad_rate_mbps(code)
                                : code + 1U;
}

enum sa_status sa_read_wishes(struct sa_query *query, const unsigned selector_fields[SA_MEASURES],
                              struct sa_wishes *wishes)
{
    for (enum sa_measure measure = 0; measure < SA_MEASURES; measure++) {
        unsigned field = selector_fields[measure];
        bool given = sa_has(query, field) && sa_has(query, field + 1);
        wishes->selectors[measure] = given ? sa_field(query, field) : ANY;
        wishes->codes[measure] = given ? sa_field(query, field + 1) : 0;
        query->mask &= ~(SA_BIT(field) | SA_BIT(field + 1));
        if (wishes->selectors[measure] != ANY && amount(measure, wishes->codes[measure]) == 0) {
            return sa_refuse(query, SA_INVALID, "%u is no %s code", wishes->codes[measure],
                             query->type->layout->fields[field + 1].name);
        }
    }
    return SA_OK;
}

bool sa_wish_holds(const struct sa_wishes *wishes, enum sa_measure measure, uint8_t code)
{
    uint32_t offered = amount(measure, code);
    uint32_t named = amount(measure, wishes->codes[measure]);
    switch (wishes->selectors[measure]) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
        return offered > named;
    case UMAD_SA_SELECTOR_LESS_THAN:
        return offered < named;
    case UMAD_SA_SELECTOR_EXACTLY:
        return offered == named;
    default:
        return true;
    }
}

bool sa_wish_fit(const struct sa_wishes *wishes, enum sa_measure measure, uint8_t *code)
{
    if (sa_wish_holds(wishes, measure, *code)) {
        return true;
    }
    uint32_t limit = amount(measure, *code);
    uint32_t best = 0;
    for (unsigned other = 0; other <= UMAD_SA_RATE_MTU_PKT_LIFE_MASK; other++) {
        uint32_t size = amount(measure, other);
        if (size > best && size < limit && sa_wish_holds(wishes, measure, other)) {
            best = size;
            *code = other;
        }
    }
    return best != 0;
}

static struct sa_wish_text describe(enum sa_measure measure, const char *relation, uint8_t code)
{
    struct sa_wish_text result;
    if (measure == SA_MTU) {
        snprintf(result.text, sizeof(result.text), "an MTU %s %u", relation, mad_mtu_bytes(code));
    } else if (measure == SA_RATE) {
        snprintf(result.text, sizeof(result.text), "a rate %s %g Gb/s", relation,
                 mad_rate_mbps(code) / 1000.0);
    } else {
        snprintf(result.text, sizeof(result.text), "a packet lifetime %s %u", relation, code);
    }
    return result;
}

struct sa_wish_text sa_code_text(enum sa_measure measure, uint8_t code)
{
    return describe(measure, "of", code);
}

struct sa_wish_text sa_wish_text(const struct sa_wishes *wishes, enum sa_measure measure)
{
    static const char *const relations[] = {"above", "below", "of", "of"};
    return describe(measure, relations[wishes->selectors[measure]], wishes->codes[measure]);
}
