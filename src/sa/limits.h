/* Every bound on what hosts can ask of the SA. docs/reference/administrator.md states them. */
#ifndef QSM_SA_LIMITS_H
#define QSM_SA_LIMITS_H

enum {
    /* Requests that wait. Ports share each bound as sa_has_room() says, and the rest is dropped. */
    SA_MAX_QUEUED_BYTES = 64 << 20,
    SA_MAX_SEARCH_BYTES = 8 << 20, /* Those that are answered off the loop. */
    SA_MAX_UNCOMMITTED = 32768,
    /* One that its host has not repeated for this long is no longer waited for. */
    SA_MAX_WAIT_S = 10,
    /* A read that it has not repeated for this long gives way to those that it has. */
    SA_FRESH_MS = 100,

    SA_MAX_REQUEST_BYTES = 8448, /* Room for a MultiPathRecord with 510 GIDs. */
    SA_MAX_REPLY_BYTES = 32 << 20,
    SA_MAX_PATHS_TRIED = 1 << 20, /* For one request. */
    SA_MAX_PATHS_ON_LOOP = 32,    /* A request that needs more starts again as a search. */

    /* How many records one port's searches can examine. Any more, and it is not answered. */
    SA_RECORDS_AT_ONCE = 1 << 22,
    SA_RECORDS_PER_S = 1 << 17,

    /* What one port can have registered. Any more is refused. */
    SA_MAX_JOINS_PER_PORT = 4096,
    SA_MAX_SERVICES_PER_PORT = 1024,
    SA_MAX_SUBSCRIPTIONS_PER_PORT = 256,
    SA_MLID_SHARE_PER_PORT = 4, /* Its groups may take one MLID in this many. */
    /* A switch of any size then has a table that fits one record of the log. */
    SA_MAX_MLIDS = 8000,

    /* Once the fabric has this many joins, a port that has its assured ones is refused more. */
    SA_MAX_JOINS = 1 << 18,
    SA_ASSURED_JOINS = 32,
    /* After ClientReregister. IPoIB pauses for up to 16 s between the tries of a join. */
    SA_RENEWAL_S = 60,

    /* How fast one port can change the replicated state. Any faster, and it is not answered. */
    SA_CHANGES_AT_ONCE = 8192,
    SA_CHANGES_PER_S = 200,

    /* The writes a second that a standby passes to the master, from all ports and from one. */
    SA_PASSED_PER_S = 2048,
    SA_PASSED_PER_PORT_S = 64,

    /* How often one port's refusals are logged, so that they leave room for others'. */
    SA_LINES_AT_ONCE = 10,
    SA_SECONDS_PER_LINE = 10,

    SA_MAX_NOTICES = 16384, /* A subscriber that is further behind loses the oldest. */
    SA_MAX_REPORTS_IN_FLIGHT = 32,
};

#endif
