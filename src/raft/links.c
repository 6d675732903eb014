#include "raft/links.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "base/log.h"

#define PROTOCOL "qsm1"

enum {
    REDIAL_MS = 250,
    REFUSED_REDIAL_MS = 1000,
    MAX_STRANGERS = 32, /* Accepted connections that have not finished their handshake. */
    LISTEN_BACKLOG = 64,
    ACCEPT_PAUSE_MS = 100,
    COMPLAINT_MS = 10000,
    IDENTITY_SIZE = 64,
};

_Static_assert((int)PEERS_KEY_SIZE == (int)CHANNEL_KEY_SIZE, "one key serves both");

struct outbound {
    struct peer *peer;
    struct channel *channel;
    bool open;
};

struct inbound {
    struct inbound *prev, *next; /* Among the strangers, until it is open. */
    struct links *links;
    struct channel *channel;
    bool open;
    int member;
    enum lane lane;
    char address[INET6_ADDRSTRLEN];
};

struct peer {
    struct links *links;
    int member;
    struct outbound out[N_LANES];
    struct inbound *in[N_LANES];
    uv_timer_t redial;
    uv_getaddrinfo_t lookup;
    bool looking_up;
    unsigned failures; /* Picks among the addresses of a name. */
    uint64_t complain_ms;
};

struct links {
    uv_loop_t *loop;
    const struct peers *peers;
    struct links_hooks hooks;
    uint8_t key[PEERS_KEY_SIZE];
    char cluster[32]; /* The start of every identity: the protocol, and a digest of the names. */
    struct peer members[CLUSTER_MAX_MEMBERS];

    int fd;
    uv_poll_t listener;
    uv_timer_t accept_pause;
    struct inbound *strangers; /* Oldest first. */
    int n_strangers;
    struct log_limit refusals;

    bool closing;
    int holds; /* Handles and lookups that the loop has yet to give back. */
};

size_t links_max_body_size(enum lane lane)
{
    static const size_t sizes[N_LANES] = {[LANE_RAFT] = 16 << 20, [LANE_SNAPSHOT] = INT32_MAX};
    return sizes[lane];
}

static void release(struct links *links)
{
    if (--links->holds == 0) {
        explicit_bzero(links->key, sizeof links->key);
        free(links);
    }
}

static void format_identity(const struct links *links, int from, int to, int lane,
                            char identity[IDENTITY_SIZE])
{
    snprintf(identity, IDENTITY_SIZE, "%s %c %c %c", links->cluster, '0' + from, '0' + to,
             '0' + lane);
}

static int resolve(const struct peers *peers, int member, int flags, struct addrinfo **addresses)
{
    char port[8];
    snprintf(port, sizeof port, "%u", peers->ports[member]);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags};
    return getaddrinfo(peers->hosts[member], port, &hints, addresses);
}

/* Dialling sockets reuse addresses too, so that none keeps a member on this host off its port. */
static int open_socket(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    }
    return fd;
}

static void dial(struct peer *peer);

static void on_redial(uv_timer_t *timer)
{
    dial(CONTAINER_OF(timer, struct peer, redial));
}

static void dial_later(struct peer *peer, const char *complaint)
{
    struct links *links = peer->links;
    const struct peers *peers = links->peers;
    if (complaint != NULL && uv_now(links->loop) >= peer->complain_ms) {
        peer->complain_ms = uv_now(links->loop) + COMPLAINT_MS;
        log_warn("raft", "no link to %s at %s port %u: %s", peers->names[peer->member],
                 peers->hosts[peer->member], peers->ports[peer->member], complaint);
    }
    uv_timer_start(&peer->redial, on_redial, complaint != NULL ? REFUSED_REDIAL_MS : REDIAL_MS, 0);
}

static void on_outbound_opened(void *ctx)
{
    struct outbound *outbound = ctx;
    struct peer *peer = outbound->peer;
    outbound->open = true;
    if (outbound == &peer->out[LANE_RAFT]) {
        log_info("raft", "link to %s is up", peer->links->peers->names[peer->member]);
    }
}

static void on_outbound_lost(void *ctx, const char *refusal)
{
    struct outbound *outbound = ctx;
    struct peer *peer = outbound->peer;
    if (outbound->open && outbound == &peer->out[LANE_RAFT]) {
        log_info("raft", "link to %s is down", peer->links->peers->names[peer->member]);
    }
    /* The lanes of one attempt fail together, and count once. */
    peer->failures += !outbound->open && !uv_is_active((uv_handle_t *)&peer->redial);
    outbound->channel = NULL;
    outbound->open = false;
    dial_later(peer, refusal);
}

static void connect_lanes(struct peer *peer, const struct addrinfo *addresses)
{
    static const struct channel_hooks hooks = {.opened = on_outbound_opened,
                                               .lost = on_outbound_lost};
    struct links *links = peer->links;
    const struct addrinfo *address = addresses;
    for (unsigned i = 0; i < peer->failures; i++) {
        if (address->ai_next == NULL) {
            address = addresses;
            peer->failures = 0;
        } else {
            address = address->ai_next;
        }
    }
    for (int lane = 0; lane < N_LANES; lane++) {
        struct outbound *outbound = &peer->out[lane];
        if (outbound->channel != NULL) {
            continue;
        }
        int fd = open_socket(address);
        if (fd < 0 ||
            (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
            if (fd >= 0) {
                close(fd);
            }
            on_outbound_lost(outbound, NULL);
            return;
        }
        char identity[IDENTITY_SIZE];
        format_identity(links, links->peers->self, peer->member, lane, identity);
        outbound->channel = channel_new(links->loop, fd, links->key, identity, &hooks, outbound);
    }
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses)
{
    struct peer *peer = CONTAINER_OF(lookup, struct peer, lookup);
    peer->looking_up = false;
    if (!peer->links->closing && status == 0) {
        connect_lanes(peer, addresses);
    } else if (!peer->links->closing) {
        dial_later(peer, uv_strerror(status));
    }
    uv_freeaddrinfo(addresses);
    release(peer->links);
}

/* Connects the lanes that are down. A name is looked up each time, since its address may move. */
static void dial(struct peer *peer)
{
    struct links *links = peer->links;
    struct addrinfo *addresses;
    uv_timer_stop(&peer->redial);
    if (resolve(links->peers, peer->member, AI_NUMERICHOST, &addresses) == 0) {
        connect_lanes(peer, addresses);
        freeaddrinfo(addresses);
    } else if (!peer->looking_up) {
        char port[8];
        snprintf(port, sizeof port, "%u", links->peers->ports[peer->member]);
        int status = uv_getaddrinfo(links->loop, &peer->lookup, on_looked_up,
                                    links->peers->hosts[peer->member], port,
                                    &(struct addrinfo){.ai_socktype = SOCK_STREAM});
        peer->looking_up = status == 0;
        links->holds += peer->looking_up;
        if (status != 0) {
            dial_later(peer, uv_strerror(status));
        }
    }
}

static const char *identify(void *ctx, const char *identity, size_t *max_body_size)
{
    struct inbound *inbound = ctx;
    const struct links *links = inbound->links;
    for (int member = 0; member < links->peers->n_members; member++) {
        for (int lane = 0; lane < N_LANES && member != links->peers->self; lane++) {
            char expected[IDENTITY_SIZE];
            format_identity(links, member, links->peers->self, lane, expected);
            if (strcmp(identity, expected) == 0) {
                inbound->member = member;
                inbound->lane = lane;
                *max_body_size = links_max_body_size(lane);
                return NULL;
            }
        }
    }
    if (strncmp(identity, links->cluster, strlen(links->cluster)) == 0) {
        return "its --peers gives our address to another member";
    }
    return strncmp(identity, PROTOCOL " ", strlen(PROTOCOL " ")) == 0
               ? "its --peers lists other members"
               : "it speaks another protocol";
}

static void unlist(struct inbound *inbound)
{
    struct links *links = inbound->links;
    if (inbound->open) {
        links->members[inbound->member].in[inbound->lane] = NULL;
    } else {
        DL_DELETE(links->strangers, inbound);
        links->n_strangers--;
    }
}

static void drop(struct inbound *inbound)
{
    if (inbound != NULL) {
        unlist(inbound);
        channel_close(inbound->channel);
        free(inbound);
    }
}

static void on_inbound_opened(void *ctx)
{
    struct inbound *inbound = ctx;
    struct peer *peer = &inbound->links->members[inbound->member];
    unlist(inbound);
    drop(peer->in[inbound->lane]);
    peer->in[inbound->lane] = inbound;
    inbound->open = true;
    if (uv_is_active((uv_handle_t *)&peer->redial)) {
        peer->failures = 0;
        dial(peer); /* It has just come up. */
    }
}

static bool on_received(void *ctx, const uint8_t *head, size_t size, struct buffer *body)
{
    const struct inbound *inbound = ctx;
    const struct links_hooks *hooks = &inbound->links->hooks;
    return hooks->received(hooks->ctx, inbound->member, inbound->lane, head, size, body);
}

static void on_inbound_lost(void *ctx, const char *refusal)
{
    struct inbound *inbound = ctx;
    struct links *links = inbound->links;
    if (refusal != NULL && log_allow(&links->refusals, uv_now(links->loop) * US_PER_MS)) {
        log_warn("raft", "refused a connection from %s: %s", inbound->address, refusal);
    }
    unlist(inbound);
    if (inbound->open && inbound->lane == LANE_RAFT) {
        links->hooks.hung_up(links->hooks.ctx, inbound->member);
    }
    free(inbound);
}

static void on_connection(uv_poll_t *listener, int status, int events);

static void on_accept_pause_over(uv_timer_t *timer)
{
    struct links *links = timer->data;
    uv_poll_start(&links->listener, UV_READABLE, on_connection);
}

static void on_connection(uv_poll_t *listener, int status, int events)
{
    static const struct channel_hooks hooks = {identify, on_inbound_opened, on_received,
                                               on_inbound_lost};
    (void)events;
    struct links *links = listener->data;
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    int fd = accept4(links->fd, (struct sockaddr *)&address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (status != 0 || (fd < 0 && errno != EAGAIN)) {
        /* Out of descriptors, say. The connection stays queued, and would make the loop spin. */
        uv_poll_stop(listener);
        uv_timer_start(&links->accept_pause, on_accept_pause_over, ACCEPT_PAUSE_MS, 0);
    }
    if (fd < 0) {
        return;
    }
    /* The oldest makes room, so that idle connections cannot keep a member out. */
    if (links->n_strangers == MAX_STRANGERS) {
        drop(links->strangers);
    }
    struct inbound *inbound = xcalloc(1, sizeof *inbound);
    inbound->links = links;
    inbound->channel = channel_new(links->loop, fd, links->key, NULL, &hooks, inbound);
    uv_ip_name((struct sockaddr *)&address, inbound->address, sizeof inbound->address);
    DL_APPEND(links->strangers, inbound);
    links->n_strangers++;
}

/* Returns a socket that listens on the first of our addresses that this machine has. */
static int listen_on_own_address(const struct peers *peers, struct error *error)
{
    const char *host = peers->hosts[peers->self];
    struct addrinfo *addresses;
    int status = resolve(peers, peers->self, 0, &addresses);
    if (status != 0) {
        return error_set(error, -EINVAL, "cannot look up this member's host %s: %s", host,
                         gai_strerror(status));
    }
    int fd = -EADDRNOTAVAIL;
    for (const struct addrinfo *address = addresses;
         address != NULL && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT);
         address = address->ai_next) {
        fd = open_socket(address);
        if (fd < 0) {
            fd = -errno;
        } else if (bind(fd, address->ai_addr, address->ai_addrlen) != 0 ||
                   listen(fd, LISTEN_BACKLOG) != 0) {
            status = -errno;
            close(fd);
            fd = status;
        }
    }
    freeaddrinfo(addresses);
    if (fd < 0) {
        error_format(error, "cannot listen for the cluster on %s port %u: %s", host,
                     peers->ports[peers->self],
                     fd == -EADDRNOTAVAIL ? "it is not an address of this machine" : strerror(-fd));
    }
    return fd;
}

static void name_cluster(struct links *links)
{
    struct buffer names = {0};
    for (int i = 0; i < links->peers->n_members; i++) {
        buffer_put(&names, links->peers->names[i], strlen(links->peers->names[i]) + 1);
    }
    uint64_t digest[4];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, names.bytes, names.size, digest) != 0) {
        abort();
    }
    snprintf(links->cluster, sizeof links->cluster, PROTOCOL " %016" PRIx64, be64toh(digest[0]));
    buffer_close(&names);
}

int links_new(uv_loop_t *loop, const struct peers *peers, const uint8_t *key,
              const struct links_hooks *hooks, struct links **links, struct error *error)
{
    int fd = listen_on_own_address(peers, error);
    if (fd < 0) {
        return fd;
    }
    struct links *new = xmalloc(sizeof *new);
    *new = (struct links){.loop = loop, .peers = peers, .hooks = *hooks, .fd = fd};
    memcpy(new->key, key, sizeof new->key);
    name_cluster(new);
    uv_poll_init(loop, &new->listener, fd);
    uv_timer_init(loop, &new->accept_pause);
    new->listener.data = new->accept_pause.data = new;
    new->holds = 2 + peers->n_members;
    uv_poll_start(&new->listener, UV_READABLE, on_connection);
    for (int member = 0; member < peers->n_members; member++) {
        struct peer *peer = &new->members[member];
        *peer = (struct peer){.links = new, .member = member};
        for (int lane = 0; lane < N_LANES; lane++) {
            peer->out[lane].peer = peer;
        }
        uv_timer_init(loop, &peer->redial);
        peer->redial.data = new;
        if (member != peers->self) {
            uv_timer_start(&peer->redial, on_redial, 0, 0);
        }
    }
    *links = new;
    return 0;
}

static void on_handle_closed(uv_handle_t *handle)
{
    release(handle->data);
}

void links_close(struct links *links)
{
    if (links == NULL) {
        return;
    }
    links->closing = true;
    uv_close((uv_handle_t *)&links->listener, on_handle_closed);
    uv_close((uv_handle_t *)&links->accept_pause, on_handle_closed);
    close(links->fd);
    struct inbound *stranger, *next;
    DL_FOREACH_SAFE (links->strangers, stranger, next) {
        drop(stranger);
    }
    for (int member = 0; member < links->peers->n_members; member++) {
        struct peer *peer = &links->members[member];
        for (int lane = 0; lane < N_LANES; lane++) {
            channel_close(peer->out[lane].channel);
            drop(peer->in[lane]);
        }
        if (peer->looking_up) {
            uv_cancel((uv_req_t *)&peer->lookup);
        }
        uv_close((uv_handle_t *)&peer->redial, on_handle_closed);
    }
}

struct channel *links_channel(const struct links *links, int member, enum lane lane)
{
    if (links == NULL || member < 0 || member >= links->peers->n_members) {
        return NULL;
    }
    const struct outbound *outbound = &links->members[member].out[lane];
    return outbound->open ? outbound->channel : NULL;
}
