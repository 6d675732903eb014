#include "api/client.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { READ_SIZE = 64 << 10, WAITING_MS = 250 };

struct connection {
    const struct api_client *client;
    int fd;
    struct buffer input;
    size_t taken; /* The part of 'input' that has been handled. */
};

static int describe(const struct api_client *client, int cause, struct error *error)
{
    switch (cause) {
    case ENOENT:
    case ECONNREFUSED:
        return error_set(error, -cause, "no qsmd is listening on %s", client->path);
    case EAGAIN:
        return error_set(error, -ETIMEDOUT, "qsmd on %s has not answered for %u s", client->path,
                         client->timeout_s);
    case ECONNRESET:
        return error_set(error, -cause, "qsmd on %s hung up before it had answered", client->path);
    default:
        return error_set(error, -cause, "cannot use the socket %s: %s", client->path,
                         strerror(cause));
    }
}

static int dial(struct connection *connection, struct error *error)
{
    struct sockaddr_un address;
    int rc = api_address(connection->client->path, &address, error);
    if (rc < 0) {
        return rc;
    }
    struct timeval timeout = {.tv_sec = connection->client->timeout_s};
    int fd = connection->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
        connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0) {
        return describe(connection->client, errno, error);
    }
    return 0;
}

static int send_request(struct connection *connection, const json_t *request, struct error *error)
{
    struct buffer line = {0};
    api_put_line(&line, request);
    int rc = 0;
    if (line.size > API_MAX_LINE) {
        rc = error_set(error, -EMSGSIZE, "the request is longer than the limit of %d MiB",
                       API_MAX_LINE >> 20);
    }
    for (size_t sent = 0; sent < line.size && rc == 0;) {
        ssize_t size = TEMP_FAILURE_RETRY(
            send(connection->fd, line.bytes + sent, line.size - sent, MSG_NOSIGNAL));
        if (size >= 0) {
            sent += (size_t)size;
        } else if (errno == EPIPE || errno == ECONNRESET) {
            break; /* The daemon has refused early, and its reason is there to read. */
        } else {
            rc = describe(connection->client, errno, error);
        }
    }
    buffer_close(&line);
    return rc;
}

/* Returns false if the daemon has been silent for too long. */
static bool await_input(const struct connection *connection)
{
    const struct api_client *client = connection->client;
    struct pollfd input = {.fd = connection->fd, .events = POLLIN};
    for (uint64_t silent_ms = WAITING_MS; TEMP_FAILURE_RETRY(poll(&input, 1, WAITING_MS)) == 0;
         silent_ms += WAITING_MS) {
        if (client->timeout_s != 0 && silent_ms / 1000 >= client->timeout_s) {
            return false;
        }
        if (client->waiting != NULL) {
            client->waiting();
        }
    }
    return true;
}

static int read_more(struct connection *connection, struct error *error)
{
    struct buffer *input = &connection->input;
    if (connection->taken > 0) {
        input->size -= connection->taken;
        memmove(input->bytes, input->bytes + connection->taken, input->size);
        connection->taken = 0;
    }
    if (input->size > API_MAX_LINE) {
        return error_set(error, -EMSGSIZE, "the answer is longer than the limit of %d MiB",
                         API_MAX_LINE >> 20);
    }
    if (!await_input(connection)) {
        return describe(connection->client, EAGAIN, error);
    }
    uint8_t *room = buffer_extend(input, READ_SIZE);
    ssize_t size = TEMP_FAILURE_RETRY(recv(connection->fd, room, READ_SIZE, 0));
    input->size -= READ_SIZE - (size_t)MAX(size, 0);
    return size > 0 ? 0 : describe(connection->client, size < 0 ? errno : ECONNRESET, error);
}

/* '*line' is NULL if what came is not JSON. */
static int read_line(struct connection *connection, json_t **line, struct error *error)
{
    struct buffer *input = &connection->input;
    for (size_t length = 0;;) {
        if (connection->taken + length == input->size) {
            int rc = read_more(connection, error);
            if (rc < 0) {
                return rc;
            }
        }
        const char *start = (const char *)input->bytes + connection->taken;
        if (start[length++] == '\n') {
            *line = json_loadb(start, length, 0, NULL);
            connection->taken += length;
            return 0;
        }
    }
}

static int take_line(const struct api_client *client, json_t *line, json_t **result,
                     struct error *error)
{
    json_t *item = json_object_get(line, "item");
    const char *refusal = json_string_value(json_object_get(line, "error"));
    if (item != NULL) {
        return client->item != NULL ? client->item(client->ctx, item, error) : 0;
    }
    if (refusal != NULL) {
        return error_set(error, -EREMOTEIO, "%s", refusal);
    }
    *result = json_incref(json_object_get(line, "result"));
    if (*result == NULL) {
        return error_set(error, -EPROTO, "what listens on %s is not qsmd", client->path);
    }
    return 0;
}

int api_request(const struct api_client *client, const json_t *request, json_t **result,
                struct error *error)
{
    struct connection connection = {.client = client, .fd = -1};
    *result = NULL;
    int rc = dial(&connection, error);
    if (rc == 0) {
        rc = send_request(&connection, request, error);
    }
    while (rc == 0 && *result == NULL) {
        json_t *line = NULL;
        rc = read_line(&connection, &line, error);
        if (rc == 0) {
            rc = take_line(client, line, result, error);
        }
        json_decref(line);
    }
    if (connection.fd >= 0) {
        close(connection.fd);
    }
    buffer_close(&connection.input);
    return rc;
}
