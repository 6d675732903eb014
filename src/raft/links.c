#include "raft/links.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "base/listener.h"
#include "base/log.h"
#include "raft/greeting.h"

enum {
    REDIAL_MS = 250,
    REFUSED_REDIAL_MS = 1000,
    MAX_STRANGERS = 32, /* Accepted connections that have not finished their handshake. */
    ACCEPT_PAUSE_MS = 100,
    COMPLAINT_MS = 10000,
};

struct outbound {
    struct link *link;
    struct channel *channel;
    bool greeted, open;
    int key; /* The one to try next. */
};

struct inbound {
    struct inbound *prev, *next; /* Among the strangers, until it is open. */
    struct links *links;
    struct channel *channel;
    bool open;
    int member;
    enum stream stream;
    uint64_t cluster_id;
    char address[INET6_ADDRSTRLEN];
};

struct link {
    struct links *links;
    int member;
    uint64_t id; /* With 'address', whom the connections are with. */
    char address[PEERS_ADDRESS_SIZE];
    struct outbound out[N_STREAMS];
    struct inbound *in[N_STREAMS];
    uv_timer_t redial;
    uv_getaddrinfo_t lookup;
    bool looking_up;
    unsigned failures; /* Picks among the addresses of a name. */
    uint64_t complain_ms;
};

struct links {
    uv_loop_t *loop;
    struct peers *peers;
    struct links_hooks hooks;
    struct peers_keys keys;
    /* Until the log names our cluster, it is the first one that we find where our peers should be.
     */
    uint64_t found_id;
    uint64_t revision;
    struct link members[PEERS_MAX];

    int fd; /* Negative until we listen. */
    uv_poll_t listener;
    uv_timer_t accept_pause;
    struct inbound *strangers; /* Oldest first. */
    int n_strangers;
    struct log_limit refusals;

    bool closing;
    int holds; /* Handles and lookups that the loop has yet to give back. */
};

size_t links_max_body_size(enum stream stream)
{
    static const size_t sizes[N_STREAMS] = {
        [STREAM_RAFT] = 16 << 20, [STREAM_SNAPSHOT] = INT32_MAX};
    return sizes[stream];
}

static void release(struct links *links)
{
    if (--links->holds == 0) {
        explicit_bzero(&links->keys, sizeof links->keys);
        free(links);
    }
}

static uint64_t cluster_id(const struct links *links)
{
    return links->peers->cluster_id != 0 ? links->peers->cluster_id : links->found_id;
}

struct endpoint {
    char host[PEERS_ADDRESS_SIZE];
    const char *port;
};

/* The port points into 'address', which peers.c has checked. */
static struct endpoint split_address(const char *address)
{
    struct endpoint endpoint = {.port = strrchr(address, ':') + 1};
    int bracket = address[0] == '[';
    snprintf(endpoint.host, sizeof endpoint.host, "%.*s",
             (int)(endpoint.port - 1 - address) - 2 * bracket, address + bracket);
    return endpoint;
}

static int resolve(const char *address, int flags, struct addrinfo **addresses)
{
    struct endpoint endpoint = split_address(address);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags};
    return getaddrinfo(endpoint.host, endpoint.port, &hints, addresses);
}

static const char *name_of(const struct link *link)
{
    return link->links->peers->all[link->member].name;
}

/* One that is no member is answered while it calls us: it may be a leader that we have not heard
 * of, or have yet to learn that it was removed. */
static bool is_wanted(const struct link *link)
{
    const struct peers *peers = link->links->peers;
    bool calls = false;
    for (int stream = 0; stream < N_STREAMS; stream++) {
        calls |= link->in[stream] != NULL;
    }
    return link->links->fd >= 0 && link->member != peers->self && link->address[0] != '\0' &&
           (calls || peers->all[link->member].role != PEER_OUTSIDER);
}

/* Dialling sockets reuse addresses too, so that none keeps a member on this host off its port. */
static int open_socket(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0) { /* Its port may be one that a member on this machine is about to listen on. */
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    }
    return fd;
}

static void dial(struct link *link);

static void on_redial(uv_timer_t *timer)
{
    dial(CONTAINER_OF(timer, struct link, redial));
}

static void dial_later(struct link *link, const char *complaint)
{
    struct links *links = link->links;
    if (complaint != NULL && uv_now(links->loop) >= link->complain_ms) {
        link->complain_ms = uv_now(links->loop) + COMPLAINT_MS;
        log_warn("raft", "no link to %s at %s: %s", name_of(link), link->address, complaint);
    }
    uv_timer_start(&link->redial, on_redial, complaint != NULL ? REFUSED_REDIAL_MS : REDIAL_MS, 0);
}

static void greet(void *ctx)
{
    struct outbound *outbound = ctx;
    struct link *link = outbound->link;
    struct buffer greeting = {0};
    outbound->greeted = true;
    greeting_write(link->links->peers, link->member, (unsigned)(outbound - link->out), &greeting);
    channel_send(outbound->channel, greeting.bytes, greeting.size, NULL, 0, NULL, NULL);
    buffer_close(&greeting);
}

static void on_outbound_lost(void *ctx, const char *refusal)
{
    struct outbound *outbound = ctx;
    struct link *link = outbound->link;
    if (outbound->open && outbound == &link->out[STREAM_RAFT]) {
        log_info("raft", "link to %s is down", name_of(link));
    }
    /* The streams of one attempt fail together, and count once. */
    link->failures += !outbound->open && !uv_is_active((uv_handle_t *)&link->redial);
    bool tries_next_key =
        refusal != NULL && !outbound->greeted && outbound->key + 1 < link->links->keys.count;
    *outbound = (struct outbound){.link = link, .key = tries_next_key ? outbound->key + 1 : 0};
    if (tries_next_key) {
        link->failures = 0;
        uv_timer_start(&link->redial, on_redial, 0, 0);
    } else {
        dial_later(link, refusal);
    }
}

static void hang_up(struct outbound *outbound, const char *refusal)
{
    if (outbound->channel != NULL) {
        channel_close(outbound->channel);
        on_outbound_lost(outbound, refusal);
    }
}

/* The answer to a greeting is the cluster's ID, and then the reason if it is a refusal. */
static bool take_answer(void *ctx, const uint8_t *head, size_t size, struct buffer *body)
{
    (void)body; /* None is admitted. */
    struct outbound *outbound = ctx;
    struct link *link = outbound->link;
    struct reader answer = {head, size, false};
    uint64_t id = reader_number(&answer), own_id = cluster_id(link->links);
    if (answer.failed || outbound->open) {
        return false;
    }
    if (answer.left > 0) {
        struct error reason;
        error_format(&reason, "%.*s", (int)answer.left, (const char *)answer.next);
        hang_up(outbound, reason.text);
    } else if (id != 0 && own_id != 0 && id != own_id) {
        hang_up(outbound, "the two belong to different clusters");
    } else {
        link->links->found_id = own_id != 0 ? own_id : id;
        outbound->open = true;
        channel_admit(outbound->channel, 0);
        if (outbound == &link->out[STREAM_RAFT]) {
            log_info("raft", "link to %s is up", name_of(link));
        }
    }
    return true;
}

static void connect_streams(struct link *link, const struct addrinfo *addresses)
{
    static const struct channel_hooks hooks = {greet, take_answer, on_outbound_lost};
    struct links *links = link->links;
    const struct addrinfo *address = addresses;
    for (unsigned i = 0; i < link->failures; i++) {
        if (address->ai_next == NULL) {
            address = addresses;
            link->failures = 0;
        } else {
            address = address->ai_next;
        }
    }
    for (int stream = 0; stream < N_STREAMS; stream++) {
        struct outbound *outbound = &link->out[stream];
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
        outbound->channel =
            channel_new(links->loop, fd, &links->keys, outbound->key, &hooks, outbound);
    }
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses)
{
    struct link *link = CONTAINER_OF(lookup, struct link, lookup);
    link->looking_up = false;
    if (!link->links->closing && status == 0) {
        connect_streams(link, addresses);
    } else if (!link->links->closing) {
        dial_later(link, uv_strerror(status));
    }
    uv_freeaddrinfo(addresses);
    release(link->links);
}

/* Connects the streams that are down. A name is looked up each time, since its address may move. */
static void dial(struct link *link)
{
    struct links *links = link->links;
    struct addrinfo *addresses;
    uv_timer_stop(&link->redial);
    if (!is_wanted(link)) {
        return;
    }
    if (resolve(link->address, AI_NUMERICHOST, &addresses) == 0) {
        connect_streams(link, addresses);
        freeaddrinfo(addresses);
    } else if (!link->looking_up) {
        struct endpoint endpoint = split_address(link->address);
        int status = uv_getaddrinfo(links->loop, &link->lookup, on_looked_up, endpoint.host,
                                    endpoint.port, &(struct addrinfo){.ai_socktype = SOCK_STREAM});
        link->looking_up = status == 0;
        links->holds += link->looking_up;
        if (status != 0) {
            dial_later(link, uv_strerror(status));
        }
    }
}

static void unlist(struct inbound *inbound)
{
    struct links *links = inbound->links;
    if (inbound->open) {
        links->members[inbound->member].in[inbound->stream] = NULL;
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

static void complain(struct inbound *inbound, const char *refusal)
{
    struct links *links = inbound->links;
    if (log_allow(&links->refusals, uv_now(links->loop) * US_PER_MS)) {
        log_warn("raft", "%s a connection from %s: %s", inbound->open ? "ended" : "refused",
                 inbound->address, refusal);
    }
}

static void send_answer(struct inbound *inbound, const char *refusal)
{
    struct buffer answer = {0};
    buffer_put_number(&answer, cluster_id(inbound->links));
    buffer_put(&answer, refusal, strlen(refusal));
    channel_send(inbound->channel, answer.bytes, answer.size, NULL, 0, NULL, NULL);
    buffer_close(&answer);
}

static void admit(struct inbound *inbound, const struct greeting *greeting)
{
    struct links *links = inbound->links;
    int member = peers_learn(links->peers, greeting->from.name);
    struct peer *peer = &links->peers->all[member];
    if (peer->role == PEER_OUTSIDER && peer->listed[0] == '\0') {
        memcpy(peer->address, greeting->from.address, sizeof peer->address);
        links->peers->revision++;
    }
    links_update(links);
    struct link *link = &links->members[member];
    unlist(inbound);
    drop(link->in[greeting->stream]);
    link->in[greeting->stream] = inbound;
    inbound->member = member;
    inbound->stream = greeting->stream;
    inbound->cluster_id = greeting->cluster_id;
    inbound->open = true;
    channel_admit(inbound->channel, links_max_body_size(inbound->stream));
    send_answer(inbound, "");
    link->failures = uv_is_active((uv_handle_t *)&link->redial) ? 0 : link->failures;
    dial(link); /* It may have just come up. */
}

static void take_greeting(struct inbound *inbound, const uint8_t *head, size_t size)
{
    struct links *links = inbound->links;
    struct greeting greeting;
    const char *refusal = greeting_read(links->peers, cluster_id(links), head, size, &greeting);
    if (refusal == NULL && greeting.stream >= N_STREAMS) {
        refusal = "the two speak different protocols";
    }
    if (refusal != NULL) {
        complain(inbound, refusal);
        send_answer(inbound, refusal);
        drop(inbound);
    } else if (greeting.cluster_id != 0 && cluster_id(links) == 0) {
        /* Any cluster with the key could call. It calls again when our own call reaches it. Calls
         * that are open were answered before the cluster had an ID, so one is made anew. */
        drop(inbound);
        for (int member = 0; member < links->peers->count; member++) {
            hang_up(&links->members[member].out[STREAM_SNAPSHOT], NULL);
            dial(&links->members[member]);
        }
    } else {
        admit(inbound, &greeting);
    }
}

static bool on_received(void *ctx, const uint8_t *head, size_t size, struct buffer *body)
{
    struct inbound *inbound = ctx;
    const struct links_hooks *hooks = &inbound->links->hooks;
    if (!inbound->open) {
        take_greeting(inbound, head, size);
        return true;
    }
    return hooks->received(hooks->ctx, inbound->member, inbound->stream, head, size, body);
}

static void on_inbound_lost(void *ctx, const char *refusal)
{
    struct inbound *inbound = ctx;
    struct links *links = inbound->links;
    if (refusal != NULL) {
        complain(inbound, refusal);
    }
    unlist(inbound);
    if (inbound->open && inbound->stream == STREAM_RAFT) {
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
    static const struct channel_hooks hooks = {NULL, on_received, on_inbound_lost};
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
    inbound->channel =
        channel_new(links->loop, fd, &links->keys, CHANNEL_ACCEPTING, &hooks, inbound);
    getnameinfo((struct sockaddr *)&address, size, inbound->address, sizeof inbound->address, NULL,
                0, NI_NUMERICHOST);
    DL_APPEND(links->strangers, inbound);
    links->n_strangers++;
}

/* Returns a socket that listens on the first of our addresses that this machine has. */
static int listen_on_own_address(const struct peers *peers, struct error *error)
{
    const char *own = peers->all[peers->self].address;
    struct addrinfo *addresses;
    int status = resolve(own, 0, &addresses);
    if (status != 0) {
        return error_set(error, -EINVAL, "cannot look up this member's address %s: %s", own,
                         gai_strerror(status));
    }
    int fd = -EADDRNOTAVAIL;
    for (const struct addrinfo *address = addresses;
         address != NULL && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT);
         address = address->ai_next) {
        fd = listener_open(address->ai_addr, false);
    }
    bool has_run = peers->cluster_id != 0;
    if (fd == -EADDRNOTAVAIL && has_run && addresses != NULL) {
        fd = listener_open(addresses->ai_addr, true);
    }
    freeaddrinfo(addresses);
    if (fd < 0) {
        error_format(error, "cannot listen for the cluster on %s: %s", own,
                     fd == -EADDRNOTAVAIL ? "it is not an address of this machine" : strerror(-fd));
    }
    return fd;
}

int links_listen(struct links *links, struct error *error)
{
    if (links->fd >= 0) {
        return 0;
    }
    if (links->keys.count == 0 || links->peers->all[links->peers->self].address[0] == '\0') {
        return error_set(error, -EINVAL,
                         "to have other members, %s must be started with --cluster-key, and with "
                         "its own address in --peers",
                         links->peers->all[links->peers->self].name);
    }
    int fd = listen_on_own_address(links->peers, error);
    if (fd < 0) {
        return fd;
    }
    links->fd = fd;
    uv_poll_init(links->loop, &links->listener, fd);
    links->listener.data = links;
    links->holds++;
    uv_poll_start(&links->listener, UV_READABLE, on_connection);
    links->revision = UINT64_MAX;
    links_update(links);
    return 0;
}

static void update_link(struct link *link)
{
    const struct peer *peer = &link->links->peers->all[link->member];
    bool is_another = link->id != peer->id;
    bool has_moved = strcmp(link->address, peer->address) != 0;
    link->id = peer->id;
    memcpy(link->address, peer->address, sizeof link->address);
    for (int stream = 0; stream < N_STREAMS; stream++) {
        struct inbound *inbound = link->in[stream];
        if (inbound != NULL && (is_another || (inbound->cluster_id != 0 &&
                                               inbound->cluster_id != cluster_id(link->links)))) {
            drop(inbound);
        }
    }
    for (int stream = 0; stream < N_STREAMS && (is_another || has_moved || !is_wanted(link));
         stream++) {
        hang_up(&link->out[stream], NULL);
    }
    if (has_moved || !uv_is_active((uv_handle_t *)&link->redial)) {
        uv_timer_start(&link->redial, on_redial, 0, 0);
    }
}

void links_update(struct links *links)
{
    if (links->revision != links->peers->revision) {
        links->revision = links->peers->revision;
        for (int member = 0; member < links->peers->count; member++) {
            update_link(&links->members[member]);
        }
    }
}

struct links *links_new(uv_loop_t *loop, struct peers *peers, const struct peers_keys *keys,
                        const struct links_hooks *hooks)
{
    struct links *new = xmalloc(sizeof *new);
    *new = (struct links){.loop = loop, .peers = peers, .hooks = *hooks, .keys = *keys, .fd = -1};
    uv_timer_init(loop, &new->accept_pause);
    new->accept_pause.data = new;
    new->holds = 1 + PEERS_MAX;
    for (int member = 0; member < PEERS_MAX; member++) {
        struct link *link = &new->members[member];
        *link = (struct link){.links = new, .member = member};
        for (int stream = 0; stream < N_STREAMS; stream++) {
            link->out[stream].link = link;
        }
        uv_timer_init(loop, &link->redial);
        link->redial.data = new;
    }
    return new;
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
    uv_close((uv_handle_t *)&links->accept_pause, on_handle_closed);
    if (links->fd >= 0) {
        uv_close((uv_handle_t *)&links->listener, on_handle_closed);
        close(links->fd);
    }
    struct inbound *stranger, *next;
    DL_FOREACH_SAFE (links->strangers, stranger, next) {
        drop(stranger);
    }
    for (int member = 0; member < PEERS_MAX; member++) {
        struct link *link = &links->members[member];
        for (int stream = 0; stream < N_STREAMS; stream++) {
            channel_close(link->out[stream].channel);
            drop(link->in[stream]);
        }
        if (link->looking_up) {
            uv_cancel((uv_req_t *)&link->lookup);
        }
        uv_close((uv_handle_t *)&link->redial, on_handle_closed);
    }
}

struct channel *links_channel(const struct links *links, int member, enum stream stream)
{
    if (links == NULL || member < 0 || member >= links->peers->count) {
        return NULL;
    }
    const struct outbound *outbound = &links->members[member].out[stream];
    return outbound->open ? outbound->channel : NULL;
}
