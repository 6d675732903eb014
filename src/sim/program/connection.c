/* Owns the connections and their buffers, and cuts what they receive into frames. */
#include "sim/program/server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

enum { READ_SIZE = 256 << 10, KEPT_CAPACITY = 16 << 20 };

void connection_open(struct server *server, int fd)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->server = server;
    connection->fd = fd;
    DL_APPEND(server->connections, connection);
    server->n_connections++;
}

void connection_close(struct connection *connection)
{
    DL_DELETE(connection->server->connections, connection);
    connection->server->n_connections--;
    ports_release(connection);
    trace_stop(connection);
    close(connection->fd);
    buffer_close(&connection->in);
    buffer_close(&connection->out);
    free(connection);
}

static void drop_front(struct buffer *buffer, size_t size)
{
    if (size > 0) {
        buffer->size -= size;
        memmove(buffer->bytes, buffer->bytes + size, buffer->size);
    }
    if (buffer->size == 0 && buffer->capacity > KEPT_CAPACITY) {
        buffer_close(buffer);
    }
}

static void handle_frames(struct connection *connection)
{
    struct buffer *in = &connection->in;
    size_t used = 0;
    struct frame frame;
    while (!connection->closing && in->size - used >= sizeof(frame)) {
        memcpy(&frame, in->bytes + used, sizeof(frame));
        if (frame.size > in->size - used - sizeof(frame)) {
            connection->closing = frame.size > MAX_FRAME;
            break;
        }
        const uint8_t *body = in->bytes + used + sizeof(frame);
        connection->closing = frame.type == FRAME_COMMAND
                                  ? !command_run(connection, body, frame.size)
                                  : !ports_handle(connection, frame.type, body, frame.size);
        used += sizeof(frame) + frame.size;
    }
    drop_front(in, used);
}

void connection_read(struct connection *connection)
{
    ssize_t got = recv(connection->fd, buffer_extend(&connection->in, READ_SIZE), READ_SIZE, 0);
    connection->in.size -= READ_SIZE - MAX(got, 0);
    if (got > 0) {
        handle_frames(connection);
    } else if (got == 0 || errno != EAGAIN) {
        connection->closing = true;
    }
}

size_t connection_backlog(const struct connection *connection)
{
    return connection->out.size - connection->out_sent;
}

void connection_flush(struct connection *connection)
{
    if (connection_backlog(connection) == 0) {
        return;
    }
    ssize_t sent = send(connection->fd, connection->out.bytes + connection->out_sent,
                        connection_backlog(connection), MSG_NOSIGNAL);
    if (sent < 0) {
        connection->closing |= errno != EAGAIN;
        return;
    }
    connection->out_sent += sent;
    /* Waiting until half is sent keeps the copying in proportion to the sending. */
    if (connection->out_sent >= connection_backlog(connection)) {
        drop_front(&connection->out, connection->out_sent);
        connection->out_sent = 0;
    }
}

uint8_t *connection_queue(struct connection *connection, enum frame_type type, size_t size)
{
    buffer_put(&connection->out, &(struct frame){type, size}, sizeof(struct frame));
    return buffer_extend(&connection->out, size);
}

void connection_put(struct connection *connection, enum frame_type type, const void *body,
                    size_t size)
{
    memcpy(connection_queue(connection, type, size), body, size);
}

void connection_answer(struct connection *connection, int32_t result)
{
    connection_put(connection, FRAME_RESULT, &result, sizeof(result));
}
