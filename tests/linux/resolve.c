/*
 * resolve ADDRESS [FOR_MS PAUSE_MS]: has rdma_cm find the path to an IPv4 address, as before a
 * connection, and prints the time and outcome of each try. It speaks the kernel's own interface,
 * because librdmacm wants a user-space driver for the adapter.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ADDRESS_RESOLVED = 0, ROUTE_RESOLVED = 2, QP_RC = 2, TIMEOUT_MS = 2000, PORT = 4420 };

static int fd;

static void call(unsigned command, const void *body, size_t size, size_t answer_size)
{
    struct {
        struct rdma_ucm_cmd_hdr header;
        char body[512];
    } message = {{command, size, answer_size}, {0}};
    memcpy(message.body, body, size);
    if (write(fd, &message, sizeof(message.header) + size) < 0) {
        perror("resolve: rdma_cm");
        exit(2);
    }
}

#define CALL(command, type, answer_size, ...) \
    call(RDMA_USER_CM_CMD_##command, &(struct type){__VA_ARGS__}, sizeof(struct type), answer_size)

static struct rdma_ucm_event_resp next_event(void)
{
    struct rdma_ucm_event_resp event = {0};
    CALL(GET_EVENT, rdma_ucm_get_event, sizeof(event), .response = (size_t)&event);
    return event;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int resolve(const struct sockaddr_in6 *to)
{
    struct rdma_ucm_create_id_resp made = {0};
    struct rdma_ucm_destroy_id_resp ended;
    struct rdma_ucm_query_route_resp route = {0};
    double start = now();
    CALL(CREATE_ID, rdma_ucm_create_id, sizeof(made), .response = (size_t)&made, .ps = RDMA_PS_TCP,
         .qp_type = QP_RC, .uid = 1); /* An ID with no UID gets no events. */
    CALL(RESOLVE_IP, rdma_ucm_resolve_ip, 0, .dst_addr = *to, .id = made.id,
         .timeout_ms = TIMEOUT_MS);
    struct rdma_ucm_event_resp event = next_event();
    if (event.event == ADDRESS_RESOLVED) {
        CALL(RESOLVE_ROUTE, rdma_ucm_resolve_route, 0, .id = made.id, .timeout_ms = TIMEOUT_MS);
        event = next_event();
    }
    printf("%.6f %.1f ms ", start, (now() - start) * 1000);
    if (event.event == ROUTE_RESOLVED) {
        CALL(QUERY_ROUTE, rdma_ucm_query, sizeof(route), .response = (size_t)&route, .id = made.id);
        const struct ib_user_path_rec *path = &route.ib_route[0];
        printf("resolved slid %u dlid %u pkey %04x sl %u mtu %u rate %u life %u\n",
               ntohs(path->slid), ntohs(path->dlid), ntohs(path->pkey), path->sl, path->mtu,
               path->rate, path->packet_life_time);
    } else {
        printf("failed event %u: %s\n", event.event, strerror(-(int)event.status));
    }
    fflush(stdout);
    CALL(DESTROY_ID, rdma_ucm_destroy_id, sizeof(ended), .response = (size_t)&ended, .id = made.id);
    return event.event != ROUTE_RESOLVED;
}

int main(int argc, char **argv)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 any;
    } to = {.v4 = {.sin_family = AF_INET, .sin_port = htons(PORT)}};
    if ((argc != 2 && argc != 4) || inet_pton(AF_INET, argv[1], &to.v4.sin_addr) != 1) {
        fputs("usage: resolve ADDRESS [FOR_MS PAUSE_MS]\n", stderr);
        return 2;
    }
    fd = open("/dev/infiniband/rdma_cm", O_RDWR);
    if (fd < 0) {
        perror("resolve: /dev/infiniband/rdma_cm");
        return 2;
    }
    int failed = 0;
    double end = now() + (argc > 3 ? strtod(argv[2], NULL) / 1000 : 0);
    do {
        failed |= resolve(&to.any);
    } while (argc > 3 && now() < end && usleep(strtol(argv[3], NULL, 10) * 1000) == 0);
    return failed;
}
