/* The way between two ports, link by link, with the terms that the administrator would give. */
#include "view/reports.h"

#include "fabric/links.h"
#include "mad/rate.h"
#include "sa/policy.h"

static json_t *describe_links(const struct fabric *fabric, const struct fabric_path *path)
{
    json_t *links = json_array();
    for (unsigned i = 0; i < path->n_links; i++) {
        const struct fabric_port *from = path->exits[i], *to = fabric_peer(fabric, from);
        json_array_append_new(
            links, json_pack("{s:s, s:o, s:i, s:s, s:o, s:i, s:i, s:f}", "from",
                             links_node_name(fabric, from->node_guid).text, "from_guid",
                             json_of_guid(from->node_guid), "from_port", from->number, "to",
                             links_node_name(fabric, to->node_guid).text, "to_guid",
                             json_of_guid(to->node_guid), "to_port", to->number, "mtu",
                             mad_mtu_bytes(MIN(fabric_port_mtu(from), fabric_port_mtu(to))), "gbps",
                             MIN(fabric_port_mbps(from), fabric_port_mbps(to)) / 1000.0));
    }
    return links;
}

static json_t *describe_fault(const struct fabric *fabric, const struct fabric_path *path,
                              unsigned lid)
{
    struct plain_name name = links_node_name(fabric, path->end->node_guid);
    uint64_t guid = path->end->node_guid;
    switch (path->outcome) {
    case FABRIC_PATH_NO_ROUTE:
        return json_sprintf("%s (" GUID_FMT ") has no route to LID %u", name.text, guid, lid);
    case FABRIC_PATH_NO_LINK:
        return json_sprintf("port %u of %s (" GUID_FMT ") has no link", path->end->number,
                            name.text, guid);
    case FABRIC_PATH_STRAYS:
        return json_sprintf("the route to LID %u ends at %s (" GUID_FMT ")", lid, name.text, guid);
    case FABRIC_PATH_LOOPS:
        return json_sprintf("the route to LID %u runs in a circle", lid);
    default:
        return json_null();
    }
}

/* Lists the partitions that may carry a path for which a host asks nothing special. 'terms' come as
 * the route has them, and go as the QoS policy leaves them in the first partition. */
static json_t *allowed_keys(const struct fabric *fabric, const struct fabric_port *from,
                            const struct fabric_port *to, struct sa_terms *terms)
{
    const struct sa_query query = {.io = &(struct sa_io){0}, .fabric = fabric};
    const struct sa_terms route = *terms;
    json_t *pkeys = json_array();
    for (uint16_t key = 0; (key = fabric_next_path_key(fabric, from, to, key)) != 0;) {
        struct sa_terms granted = route;
        if (sa_policy_path(&query, &(struct qos_question){.from = from, .to = to}, key, 0,
                           &granted)) {
            *terms = json_array_size(pkeys) == 0 ? granted : *terms;
            json_array_append_new(pkeys, json_sprintf("0x%04x", key));
        }
    }
    return pkeys;
}

json_t *path_describe(const struct fabric *fabric, const struct fabric_port *from, unsigned slid,
                      const struct fabric_port *to, unsigned dlid)
{
    struct fabric_path out, back;
    struct fabric_tracer tracer = {.fabric = fabric};
    fabric_trace(&tracer, from, to, slid, dlid, &out, &back);
    fabric_tracer_reset(&tracer);
    bool reversible = back.outcome == FABRIC_PATH_ARRIVES;
    const struct fabric_path *other = reversible ? &back : &out;
    struct sa_terms terms = {.mtu = MIN(out.mtu, other->mtu), .mbps = MIN(out.mbps, other->mbps)};
    json_t *pkeys = allowed_keys(fabric, from, to, &terms);
    json_t *problem =
        out.outcome != FABRIC_PATH_ARRIVES || json_array_size(pkeys) > 0
            ? describe_fault(fabric, &out, dlid)
        : fabric_next_path_key(fabric, from, to, 0) == 0
            ? json_string("the ports share no partition in which one is a full member")
            : json_string("the QoS policy allows none of the partitions that the ports share");
    return json_pack("{s:i, s:i, s:o, s:i, s:f, s:i, s:o, s:b, s:o}", "slid", slid, "dlid", dlid,
                     "links", describe_links(fabric, &out), "mtu", mad_mtu_bytes(terms.mtu), "gbps",
                     terms.mbps / 1000.0, "sl", terms.sl, "pkeys", pkeys, "reversible", reversible,
                     "problem", problem);
}
