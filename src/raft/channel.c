#include "raft/channel.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "base/util.h"

/* With a pre-shared key GnuTLS would choose ChaCha20, which no processor does in hardware. */
#define PRIORITIES                                                                                \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:-KX-ALL:+ECDHE-PSK:-GROUP-ALL:+GROUP-X25519:-CIPHER-ALL:+AES-" \
    "128-GCM"

enum {
    HANDSHAKE_MS = 4000, /* Three round trips, on the longest link that we allow for. */
    MAX_HANDSHAKE_SIZE = 4096,
    DEAD_MS = 1500, /* Unacknowledged for this long, data or a keepalive ends the connection. */
    BYTES_PER_TURN = 1 << 20,
};

struct frame {
    struct frame *prev, *next;
    const uint8_t *body;
    size_t front_size, size, written;
    runtime_fn *done;
    void *arg;
    uint8_t front[]; /* The sizes and the head. */
};

struct channel {
    uv_poll_t poll;
    uv_timer_t timer;
    int fd, n_handles, events;
    bool open, closed;
    const struct channel_hooks *hooks;
    void *ctx;

    gnutls_session_t session;
    gnutls_psk_client_credentials_t client;
    gnutls_psk_server_credentials_t server;
    const struct peers_keys *keys;
    const char *refusal;

    struct frame *frames;
    size_t backlog;

    uint32_t sizes[2];
    struct buffer head, body;
    size_t got, max_body_size;
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct channel *channel, int events)
{
    if (events != channel->events) {
        channel->events = events;
        uv_poll_start(&channel->poll, events, on_poll);
    }
}

static void finish_frame(struct channel *channel)
{
    struct frame *frame = channel->frames;
    DL_DELETE(channel->frames, frame);
    channel->backlog -= frame->size;
    if (frame->done != NULL) {
        frame->done(frame->arg);
    }
    free(frame);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct channel *channel = handle->data;
    if (--channel->n_handles > 0) {
        return;
    }
    gnutls_deinit(channel->session);
    if (channel->client != NULL) {
        gnutls_psk_free_client_credentials(channel->client);
    } else {
        gnutls_psk_free_server_credentials(channel->server);
    }
    buffer_close(&channel->head);
    buffer_close(&channel->body);
    free(channel);
}

void channel_close(struct channel *channel)
{
    if (channel == NULL) {
        return;
    }
    channel->closed = true;
    uv_close((uv_handle_t *)&channel->poll, on_handle_closed);
    uv_close((uv_handle_t *)&channel->timer, on_handle_closed);
    close(channel->fd);
    while (channel->frames != NULL) {
        finish_frame(channel);
    }
}

static void lose(struct channel *channel, const char *refusal)
{
    channel_close(channel);
    channel->hooks->lost(channel->ctx, refusal);
}

static bool would_block(ssize_t status)
{
    return status == GNUTLS_E_AGAIN || status == GNUTLS_E_INTERRUPTED;
}

static bool is_disconnection(ssize_t status)
{
    return status == 0 || status == GNUTLS_E_PREMATURE_TERMINATION ||
           status == GNUTLS_E_PULL_ERROR || status == GNUTLS_E_PUSH_ERROR;
}

static void flush(struct channel *channel)
{
    for (size_t spent = 0; channel->frames != NULL && spent < BYTES_PER_TURN;) {
        struct frame *frame = channel->frames;
        size_t at = frame->written;
        ssize_t count =
            at < frame->front_size
                ? gnutls_record_send(channel->session, frame->front + at, frame->front_size - at)
                : gnutls_record_send(channel->session, frame->body + (at - frame->front_size),
                                     frame->size - at);
        if (count < 0) {
            if (!would_block(count)) {
                shutdown(channel->fd, SHUT_RDWR); /* The next read reports it. */
            }
            break;
        }
        spent += (size_t)count;
        frame->written += (size_t)count;
        if (frame->written == frame->size) {
            finish_frame(channel);
        }
    }
    watch(channel, channel->frames != NULL ? UV_READABLE | UV_WRITABLE : UV_READABLE);
}

size_t channel_backlog(const struct channel *channel)
{
    return channel->backlog;
}

void channel_send(struct channel *channel, const void *head, size_t head_size, const void *body,
                  size_t body_size, runtime_fn *done, void *arg)
{
    const uint32_t sizes[] = {htonl((uint32_t)head_size), htonl((uint32_t)body_size)};
    size_t front_size = sizeof sizes + head_size;
    struct frame *frame = xmalloc(sizeof *frame + front_size);
    *frame = (struct frame){
        .body = body,
        .front_size = front_size,
        .size = front_size + body_size,
        .done = done,
        .arg = arg,
    };
    memcpy(frame->front, sizes, sizeof sizes);
    if (head_size > 0) {
        memcpy(frame->front + sizeof sizes, head, head_size);
    }
    DL_APPEND(channel->frames, frame);
    channel->backlog += frame->size;
    if (channel->frames == frame) {
        flush(channel);
    }
}

/* Reads into whichever part of the frame comes next. */
static ssize_t read_part(struct channel *channel)
{
    const struct buffer parts[] = {
        {.bytes = (uint8_t *)channel->sizes, .size = sizeof channel->sizes},
        channel->head,
        channel->body,
    };
    size_t at = channel->got, i = 0;
    for (; i + 1 < ARRAY_SIZE(parts) && at >= parts[i].size; i++) {
        at -= parts[i].size;
    }
    return gnutls_record_recv(channel->session, parts[i].bytes + at, parts[i].size - at);
}

/* Acts on the bytes read so far. Returns what is wrong with them, or NULL. */
static const char *digest_input(struct channel *channel)
{
    if (channel->got == sizeof channel->sizes) {
        size_t head_size = ntohl(channel->sizes[0]), body_size = ntohl(channel->sizes[1]);
        if (head_size > CHANNEL_MAX_HEAD_SIZE || body_size > channel->max_body_size) {
            return "it sent a message that is too large";
        }
        buffer_extend(&channel->head, head_size);
        channel->body =
            (struct buffer){body_size > 0 ? xmalloc(body_size) : NULL, body_size, body_size};
    }
    if (channel->got < sizeof channel->sizes + channel->head.size + channel->body.size) {
        return NULL;
    }
    struct buffer body = channel->body;
    size_t head_size = channel->head.size;
    channel->body = (struct buffer){0};
    channel->got = channel->head.size = 0;
    return channel->hooks->received(channel->ctx, channel->head.bytes, head_size, &body)
               ? NULL
               : "it sent a malformed message";
}

static void receive(struct channel *channel)
{
    /* The socket does not announce what GnuTLS has already taken from it. */
    for (size_t spent = 0; !channel->closed && (spent < BYTES_PER_TURN ||
                                                gnutls_record_check_pending(channel->session));) {
        ssize_t count = read_part(channel);
        if (would_block(count)) {
            return;
        }
        if (count <= 0) {
            lose(channel, is_disconnection(count) ? NULL : gnutls_strerror((int)count));
            return;
        }
        spent += (size_t)count;
        channel->got += (size_t)count;
        const char *fault = digest_input(channel);
        if (fault != NULL && !channel->closed) {
            lose(channel, fault);
        }
    }
}

static const char *explain_handshake(const struct channel *channel, int status)
{
    if (channel->refusal != NULL) {
        return channel->refusal;
    }
    if (is_disconnection(status)) {
        return NULL;
    }
    if (status == GNUTLS_E_FATAL_ALERT_RECEIVED) {
        return "it has another cluster key";
    }
    return status == GNUTLS_E_RECEIVED_ILLEGAL_PARAMETER ? "it has another cluster key"
                                                         : "it does not speak the cluster's TLS";
}

static void shake_hands(struct channel *channel)
{
    int status = gnutls_handshake(channel->session);
    if (would_block(status)) {
        watch(channel, gnutls_record_get_direction(channel->session) ? UV_WRITABLE : UV_READABLE);
    } else if (status < 0) {
        gnutls_alert_send_appropriate(channel->session, status);
        lose(channel, explain_handshake(channel, status));
    } else {
        channel->open = true;
        watch(channel, UV_READABLE);
        if (channel->hooks->opened != NULL) {
            channel->hooks->opened(channel->ctx);
        }
    }
}

void channel_admit(struct channel *channel, size_t max_body_size)
{
    uv_timer_stop(&channel->timer);
    channel->max_body_size = max_body_size;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;
    if (status != 0) {
        lose(channel, NULL);
    } else if (!channel->open) {
        shake_hands(channel);
    } else {
        if (events & UV_WRITABLE) {
            flush(channel);
        }
        if (events & UV_READABLE) {
            receive(channel);
        }
    }
}

static void on_deadline(uv_timer_t *timer)
{
    struct channel *channel = timer->data;
    lose(channel, channel->server != NULL ? "its handshake stalled" : NULL);
}

/* These calls fail only for want of memory. */
static void must(int status)
{
    if (status < 0) {
        abort();
    }
}

struct key_name {
    char text[32];
};

/* Tells the other end which key is meant, and gives nothing of it away. */
static struct key_name name_key(const uint8_t *key)
{
    static const char purpose[] = "qsm key name";
    struct key_name name;
    uint64_t digest[4];
    must(
        gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, PEERS_KEY_SIZE, purpose, strlen(purpose), digest));
    snprintf(name.text, sizeof name.text, "qsm %016" PRIx64, be64toh(digest[0]));
    return name;
}

static int find_key(gnutls_session_t session, const char *name, gnutls_datum_t *key)
{
    struct channel *channel = gnutls_session_get_ptr(session);
    for (int i = 0; i < channel->keys->count; i++) {
        if (strcmp(name, name_key(channel->keys->keys[i]).text) == 0) {
            *key =
                (gnutls_datum_t){xmemdup(channel->keys->keys[i], PEERS_KEY_SIZE), PEERS_KEY_SIZE};
            return 0;
        }
    }
    channel->refusal = "it has another cluster key";
    return -1;
}

static void start_tls(struct channel *channel, int number)
{
    unsigned side = number != CHANNEL_ACCEPTING ? GNUTLS_CLIENT : GNUTLS_SERVER;
    must(gnutls_init(&channel->session,
                     side | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS));
    must(gnutls_priority_set_direct(channel->session, PRIORITIES, NULL));
    if (number != CHANNEL_ACCEPTING) {
        const gnutls_datum_t key = {(unsigned char *)channel->keys->keys[number], PEERS_KEY_SIZE};
        must(gnutls_psk_allocate_client_credentials(&channel->client));
        must(gnutls_psk_set_client_credentials(channel->client, name_key(key.data).text, &key,
                                               GNUTLS_PSK_KEY_RAW));
        must(gnutls_credentials_set(channel->session, GNUTLS_CRD_PSK, channel->client));
    } else {
        must(gnutls_psk_allocate_server_credentials(&channel->server));
        gnutls_psk_set_server_credentials_function(channel->server, find_key);
        must(gnutls_credentials_set(channel->session, GNUTLS_CRD_PSK, channel->server));
    }
    gnutls_session_set_ptr(channel->session, channel);
    gnutls_handshake_set_max_packet_length(channel->session, MAX_HANDSHAKE_SIZE);
    gnutls_transport_set_int(channel->session, channel->fd);
}

static void tune_socket(int fd)
{
    static const struct {
        int level, name, value;
    } options[] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 1},
        {IPPROTO_TCP, TCP_KEEPINTVL, 1},
        {IPPROTO_TCP, TCP_USER_TIMEOUT, DEAD_MS},
    };
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
    }
}

struct channel *channel_new(uv_loop_t *loop, int fd, const struct peers_keys *keys, int key,
                            const struct channel_hooks *hooks, void *ctx)
{
    struct channel *channel = xmalloc(sizeof *channel);
    *channel = (struct channel){.fd = fd, .n_handles = 2, .hooks = hooks, .ctx = ctx, .keys = keys};
    tune_socket(fd);
    start_tls(channel, key);
    must(uv_poll_init(loop, &channel->poll, fd));
    uv_timer_init(loop, &channel->timer);
    channel->poll.data = channel->timer.data = channel;
    uv_timer_start(&channel->timer, on_deadline, HANDSHAKE_MS, 0);
    watch(channel, key != CHANNEL_ACCEPTING ? UV_WRITABLE : UV_READABLE);
    return channel;
}
