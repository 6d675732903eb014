/* Whole members on the real backend: one loop, files in a scratch folder, and TLS over loopback. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "check.h"
#include "raft/backend.h"
#include "raft/links.h"
#include "unit/raft/tally.h"

enum { N = 3, PATIENCE_S = 60 };

struct node {
    struct peers peers;
    struct peers_keys keys;
    uint64_t cluster_id; /* To start with. */
    char directory[64];
    struct backend *backend;
    struct cluster *cluster;
    struct tally tally;
    struct buffer inbox; /* For each message, its sender's number and then its bytes. */
};

static struct {
    uv_loop_t loop;
    uv_timer_t timer;
    char folder[32];
    int reservations[N];
    uint16_t ports[N];
    char list[128];
    struct node nodes[N];
    size_t ballast;
    struct buffer log;
    uint64_t deadline_us;
    struct error error;
} world;

#define AWAIT(condition)                                                            \
    for (world.deadline_us = now_us(NULL) + PATIENCE_S * US_PER_S; !(condition);) { \
        assert_true(now_us(NULL) < world.deadline_us);                              \
        turn();                                                                     \
    }

struct work {
    uv_work_t request;
    runtime_fn *work, *done;
    void *arg;
};

static uint64_t now_us(void *ctx)
{
    (void)ctx;
    return uv_hrtime() / 1000;
}

static void do_work(uv_work_t *request)
{
    struct work *work = CONTAINER_OF(request, struct work, request);
    work->work(work->arg);
}

static void after_work(uv_work_t *request, int status)
{
    (void)status;
    struct work *work = CONTAINER_OF(request, struct work, request);
    work->done(work->arg);
    free(work);
}

static void offload(void *ctx, runtime_fn *fn, runtime_fn *done, void *arg)
{
    (void)ctx;
    struct work *work = xmemdup(&(struct work){.work = fn, .done = done, .arg = arg}, sizeof *work);
    uv_queue_work(&world.loop, &work->request, do_work, after_work);
}

static void keep_line(void *ctx, enum log_level level, const char *module, const char *line)
{
    (void)ctx, (void)level, (void)module;
    buffer_put(&world.log, line, strlen(line));
}

static int count_logged(const char *text)
{
    int count = 0;
    for (size_t i = 0; i + strlen(text) <= world.log.size; i++) {
        count += memcmp(world.log.bytes + i, text, strlen(text)) == 0;
    }
    return count;
}

static void wake(uv_timer_t *timer)
{
    (void)timer;
}

static void turn(void)
{
    uv_run(&world.loop, UV_RUN_ONCE);
    for (int i = 0; i < N; i++) {
        if (world.nodes[i].cluster != NULL) {
            cluster_step(world.nodes[i].cluster);
            assert_null(cluster_failure(world.nodes[i].cluster));
            assert_int_equal(backend_update(world.nodes[i].backend, &world.error), 0);
        }
    }
}

static void receive(void *ctx, int member, const uint8_t *bytes, size_t size, struct buffer *body)
{
    (void)body;
    struct node *node = ctx;
    buffer_put_number(&node->inbox, (uint64_t)member);
    buffer_put(&node->inbox, bytes, size);
}

static int open_backend(int number, const char *list)
{
    struct node *node = &world.nodes[number];
    assert_int_equal(peers_parse(list, (char[]){'a' + number, 0}, &node->peers, &world.error), 0);
    node->peers.cluster_id = node->cluster_id;
    const struct backend_config config = {node->directory, &node->peers, &node->keys, receive,
                                          node};
    assert_int_equal(backend_new(&world.loop, &config, &node->backend, &world.error), 0);
    return backend_update(node->backend, &world.error);
}

static int start(int number, const char *list)
{
    static const struct runtime runtime = {.now_us = now_us, .offload = offload};
    struct node *node = &world.nodes[number];
    assert_int_equal(open_backend(number, list), 0);
    node->tally = (struct tally){.ballast = world.ballast};
    const struct cluster_hooks hooks = tally_hooks(&node->tally);
    const struct cluster_config config = {.peers = &node->peers, .snapshot_entries = 16};
    return cluster_new(&config, backend_io(node->backend), &runtime, &hooks, &node->cluster,
                       &world.error);
}

static void start_all(const char *list)
{
    for (int i = 0; i < N; i++) {
        assert_int_equal(start(i, list), 0);
    }
}

static void close_backend(void *arg)
{
    struct node *node = arg;
    backend_close(node->backend);
    node->backend = NULL;
}

static void stop(int number)
{
    struct node *node = &world.nodes[number];
    if (node->cluster != NULL) {
        cluster_close(node->cluster, close_backend, node);
        node->cluster = NULL;
    } else {
        close_backend(node);
    }
    AWAIT(node->backend == NULL);
}

static int leader(void)
{
    for (int i = 0; i < N; i++) {
        if (world.nodes[i].cluster != NULL && cluster_state(world.nodes[i].cluster).leading) {
            return i;
        }
    }
    return CLUSTER_NOBODY;
}

static bool all_agree(uint64_t count)
{
    for (int i = 0, lead = leader(); i < N; i++) {
        const struct node *node = &world.nodes[i];
        if (node->cluster != NULL &&
            (lead == CLUSTER_NOBODY || node->tally.state.count < count ||
             node->tally.state.hash != world.nodes[lead].tally.state.hash ||
             cluster_state(node->cluster).joining)) {
            return false;
        }
    }
    return true;
}

/* Commits entries until every running member has applied at least 'count'. */
static void commit_up_to(uint64_t count, size_t size)
{
    uint8_t *bytes = xcalloc(size, 1);
    AWAIT(all_agree(0));
    while (!all_agree(count)) {
        AWAIT(leader() != CLUSTER_NOBODY);
        struct node *node = &world.nodes[leader()];
        uint64_t before = node->tally.state.count;
        if (before >= count) {
            AWAIT(all_agree(count));
            break;
        }
        bytes[0] = (uint8_t)before;
        assert_int_equal(cluster_submit(node->cluster, bytes, size), 0);
        AWAIT(node->tally.state.count > before || !cluster_state(node->cluster).leading);
    }
    free(bytes);
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* A bound socket that does not listen keeps other programs off the port, and lets a member on. */
static void reserve_port(int number)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = world.reservations[number] = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    getsockname(fd, (struct sockaddr *)&address, &size);
    world.ports[number] = ntohs(address.sin_port);
}

static const char *list_at(const char *host, int shift)
{
    snprintf(world.list, sizeof world.list, "a=%s:%u,b=%s:%u,c=%s:%u", host, world.ports[shift % N],
             host, world.ports[(shift + 1) % N], host, world.ports[(shift + 2) % N]);
    return world.list;
}

static int connect_to(int number)
{
    struct sockaddr_in address = loopback(world.ports[number]);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return fd;
}

static bool is_cut_off(int fd)
{
    char bytes[256];
    ssize_t count = read(fd, bytes, sizeof bytes);
    return count == 0 || (count < 0 && errno != EAGAIN);
}

static int set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    strcpy(world.folder, "/tmp/qsm-raft-XXXXXX"); /* NOLINT: it fits. */
    assert_non_null(mkdtemp(world.folder));
    log_set_sink(keep_line, NULL);
    uv_loop_init(&world.loop);
    uv_timer_init(&world.loop, &world.timer);
    uv_timer_start(&world.timer, wake, 2, 2);
    for (int i = 0; i < N; i++) {
        reserve_port(i);
        snprintf(world.nodes[i].directory, sizeof world.nodes[i].directory, "%s/%d", world.folder,
                 i);
        world.nodes[i].keys = (struct peers_keys){{{7}}, 1};
    }
    list_at("127.0.0.1", 0);
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    for (int i = 0; i < N; i++) {
        stop(i);
        close(world.reservations[i]);
        buffer_close(&world.nodes[i].inbox);
    }
    uv_close((uv_handle_t *)&world.timer, NULL);
    uv_run(&world.loop, UV_RUN_DEFAULT);
    buffer_close(&world.log);
    return uv_loop_close(&world.loop) | nftw(world.folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void a_cluster_restarts_whole_on_new_addresses(void **state)
{
    (void)state;
    start_all(world.list);
    commit_up_to(40, 13);
    stop(leader());
    commit_up_to(42, CLUSTER_MAX_ENTRY_SIZE);
    struct tally_state before = world.nodes[leader()].tally.state;
    for (int i = 0; i < N; i++) {
        stop(i);
    }
    start_all(list_at("localhost", 1));
    AWAIT(all_agree(before.count));
    assert_int_equal(world.nodes[0].tally.state.hash, before.hash);
}

static void a_wiped_member_installs_a_snapshot_and_restarts_from_it(void **state)
{
    (void)state;
    world.ballast = 20 << 20;
    start_all(world.list);
    commit_up_to(20, 100);
    int lost = (leader() + 1) % N;
    AWAIT(count_logged("saved a snapshot") >= N);
    stop(lost);
    assert_int_equal(nftw(world.nodes[lost].directory, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
    for (int life = 0; life < 2; life++) {
        assert_int_equal(start(lost, world.list), 0);
        commit_up_to(21 + life, 100);
        assert_true(world.nodes[lost].tally.n_restores > 0);
        stop(lost);
    }
}

static void flip_a_byte(const char *pattern, off_t offset)
{
    char *path = xasprintf("%s/%s", world.nodes[0].directory, pattern);
    glob_t found;
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    int fd = open(found.gl_pathv[found.gl_pathc - 1], O_RDWR);
    uint8_t byte;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 1;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
    globfree(&found);
    free(path);
}

static void a_damaged_segment_is_refused_and_left_alone(void **state)
{
    (void)state;
    assert_int_equal(start(0, NULL), 0);
    commit_up_to(5, 1000);
    stop(0);
    flip_a_byte("0*.log", 2500);
    assert_int_equal(start(0, NULL), -EBADMSG);
    assert_non_null(strstr(world.error.text, "the Raft log is damaged: entry"));
    stop(0);
    flip_a_byte("0*.log", 2500);
    assert_int_equal(start(0, NULL), 0);
    AWAIT(all_agree(5));
}

static void a_port_in_use_is_named(void **state)
{
    (void)state;
    assert_int_equal(listen(world.reservations[0], 1), 0);
    assert_int_equal(open_backend(0, world.list), -EADDRINUSE);
    assert_non_null(strstr(world.error.text, "cannot listen for the cluster on 127.0.0.1:"));
}

static void a_member_that_called_before_the_cluster_formed_takes_its_calls(void **state)
{
    (void)state;
    struct node *early = &world.nodes[2], *founder = &world.nodes[0];
    assert_int_equal(open_backend(0, world.list), 0);
    assert_int_equal(open_backend(2, world.list), 0);
    AWAIT(count_logged("link to a is up") == 1 && count_logged("link to c is up") == 1 &&
          backend_connected(early->backend, 0));

    /* Another spelling of the address makes the founder call anew, now with the cluster's ID. */
    founder->peers.cluster_id = 7;
    snprintf(founder->peers.all[2].address, PEERS_ADDRESS_SIZE, "127.1:%u", world.ports[2]);
    founder->peers.revision++;
    assert_int_equal(backend_update(founder->backend, &world.error), 0);
    AWAIT(count_logged("link to c is up") == 2);
}

static void messages_arrive_whole_with_their_sender(void **state)
{
    (void)state;
    static uint8_t bytes[BACKEND_MAX_MESSAGE_SIZE + 1];
    bytes[BACKEND_MAX_MESSAGE_SIZE - 1] = 9;
    assert_int_equal(open_backend(2, world.list), 0);
    struct backend *sender = world.nodes[2].backend;
    assert_int_equal(backend_send(sender, 0, "x", 1), -ENOTCONN);
    assert_int_equal(open_backend(0, world.list), 0);
    AWAIT(backend_connected(sender, 0));
    assert_int_equal(backend_send(sender, 0, bytes, sizeof bytes), -EMSGSIZE);
    assert_int_equal(backend_send(sender, 0, "hi", 2), 0);
    assert_int_equal(backend_send(sender, 0, NULL, 0), 0);

    /* The loop does not turn, so the receiver reads nothing. */
    size_t sent = 0;
    for (; backend_send(sender, 0, bytes, sizeof bytes - 1) == 0; sent++) {
        assert_true(sent < 2000);
    }
    assert_int_equal(backend_send(sender, 0, "x", 1), -ENOBUFS);
    const struct buffer *inbox = &world.nodes[0].inbox;
    AWAIT(inbox->size == 4 + sent * sizeof bytes);
    assert_memory_equal(inbox->bytes, "\2hi\2\2", 5);
    assert_int_equal(inbox->bytes[inbox->size - 1], 9);
    stop(0);
    AWAIT(!backend_connected(sender, 0));
}

static void expect_refusal(const char *list, const char *cause)
{
    assert_int_equal(open_backend(1, list), 0);
    assert_int_equal(open_backend(0, list_at("127.0.0.1", 0)), 0);
    AWAIT(count_logged(cause) > 0 && count_logged("no link to a") > 0);
    assert_false(backend_connected(world.nodes[1].backend, 0));
    assert_int_equal(count_logged("link to a is up"), 0);
}

static void a_wrong_key_is_refused(void **state)
{
    (void)state;
    world.nodes[1].keys.keys[0][31] ^= 1;
    expect_refusal(world.list, "it has another cluster key");
}

static void another_member_list_is_refused(void **state)
{
    (void)state;
    *strstr(world.list, "c=") = 'd';
    expect_refusal(world.list, "their --peers list different members");
}

static void another_cluster_with_the_same_names_and_key_is_refused(void **state)
{
    (void)state;
    world.nodes[0].cluster_id = 1;
    world.nodes[1].cluster_id = 2;
    expect_refusal(world.list, "the two belong to different clusters");
}

static void a_member_without_a_log_listens_only_to_the_cluster_that_it_was_sent_to(void **state)
{
    (void)state;
    char *strays = xasprintf("a=127.0.0.1:%u,c=127.0.0.1:%u", world.ports[0], world.ports[2]);
    *strstr(world.list, ",c=") = '\0';
    world.nodes[1].cluster_id = 1;
    world.nodes[2].cluster_id = 2;
    assert_int_equal(open_backend(0, world.list), 0);
    assert_int_equal(open_backend(2, strays), 0);
    uint64_t start_us = now_us(NULL);
    AWAIT(now_us(NULL) > start_us + US_PER_S / 2); /* The stray calls first, and more than once. */
    assert_int_equal(open_backend(1, world.list), 0);
    AWAIT(backend_connected(world.nodes[1].backend, 0) && count_logged("different clusters") > 0);
    assert_false(backend_connected(world.nodes[2].backend, 0));
    free(strays);
}

static void the_key_changes_one_member_at_a_time(void **state)
{
    (void)state;
    static const struct peers_keys steps[] = {{{{8}, {7}}, 2}, {{{8}}, 1}};
    start_all(world.list);
    for (uint64_t i = 0; i < N * ARRAY_SIZE(steps); i++) {
        commit_up_to(i + 1, 8);
        stop(i % N);
        world.nodes[i % N].keys = steps[i / N];
        assert_int_equal(start(i % N, world.list), 0);
        AWAIT(backend_connected(world.nodes[i % N].backend, (i + 1) % N) &&
              backend_connected(world.nodes[(i + 1) % N].backend, i % N));
    }
    commit_up_to(10, 8);
}

static void swapped_addresses_are_refused(void **state)
{
    (void)state;
    char *a = strstr(world.list, "a="), *c = strstr(world.list, "c=");
    *a = 'c', *c = 'a';
    assert_int_equal(open_backend(1, world.list), 0);
    assert_int_equal(open_backend(0, list_at("127.0.0.1", 0)), 0);
    AWAIT(count_logged("gives this address to another member") > 0);
    assert_false(backend_connected(world.nodes[1].backend, 2));
}

static void strangers_are_cut_off_and_keep_no_member_out(void **state)
{
    (void)state;
    assert_int_equal(open_backend(0, world.list), 0);
    int fds[100];
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
        fds[i] = connect_to(0);
        turn();
    }
    AWAIT(is_cut_off(fds[50]));
    assert_int_equal(open_backend(1, world.list), 0);
    AWAIT(backend_connected(world.nodes[1].backend, 0));

    int talker = connect_to(0);
    assert_int_equal(write(talker, "GET / HTTP/1.0\r\n\r\n", 18), 18);
    AWAIT(is_cut_off(talker));
    close(talker);
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
        AWAIT(is_cut_off(fds[i]));
        close(fds[i]);
    }
    assert_true(count_logged("its handshake stalled") > 0);
    assert_int_equal(world.nodes[0].inbox.size, 0);
}

static void stay_silent(void *ctx)
{
    *(bool *)ctx = true;
}

static void ignore_loss(void *ctx, const char *refusal)
{
    (void)ctx, (void)refusal;
}

static void one_that_has_the_key_and_never_greets_is_cut_off(void **state)
{
    (void)state;
    static const struct channel_hooks hooks = {stay_silent, NULL, ignore_loss};
    bool opened = false;
    assert_int_equal(open_backend(0, world.list), 0);
    struct channel *channel =
        channel_new(&world.loop, connect_to(0), &world.nodes[1].keys, 0, &hooks, &opened);
    channel_admit(channel, 0); /* So that it is not our end that gives up. */
    AWAIT(count_logged("its handshake stalled") > 0);
    assert_true(opened);
}

static void ignore_hang_up(void *ctx, int member)
{
    (void)ctx, (void)member;
}

static void a_member_that_sends_nonsense_is_cut_off(void **state)
{
    (void)state;
    struct node *rogue = &world.nodes[1];
    struct links *links;
    assert_int_equal(open_backend(0, world.list), 0);
    assert_int_equal(peers_parse(world.list, "b", &rogue->peers, &world.error), 0);
    links = links_new(&world.loop, &rogue->peers, &rogue->keys,
                      &(struct links_hooks){.hung_up = ignore_hang_up});
    assert_int_equal(links_listen(links, &world.error), 0);
    AWAIT(links_channel(links, 0, STREAM_MESSAGE) != NULL);
    channel_send(links_channel(links, 0, STREAM_MESSAGE), "", 0, "body", 4, NULL, NULL);
    AWAIT(count_logged("too large") > 0);
    AWAIT(links_channel(links, 0, STREAM_RAFT) != NULL);
    channel_send(links_channel(links, 0, STREAM_RAFT), "\1\0\5", 3, NULL, 0, NULL, NULL);
    AWAIT(count_logged("malformed") > 0);
    assert_int_equal(world.nodes[0].inbox.size, 0);
    links_close(links);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    log_set_level(LOG_LEVEL_DEBUG);
    const struct CMUnitTest tests[] = {
        TEST(a_cluster_restarts_whole_on_new_addresses),
        TEST(a_wiped_member_installs_a_snapshot_and_restarts_from_it),
        TEST(a_damaged_segment_is_refused_and_left_alone),
        TEST(a_port_in_use_is_named),
        TEST(a_member_that_called_before_the_cluster_formed_takes_its_calls),
        TEST(messages_arrive_whole_with_their_sender),
        TEST(a_wrong_key_is_refused),
        TEST(another_member_list_is_refused),
        TEST(another_cluster_with_the_same_names_and_key_is_refused),
        TEST(a_member_without_a_log_listens_only_to_the_cluster_that_it_was_sent_to),
        TEST(the_key_changes_one_member_at_a_time),
        TEST(swapped_addresses_are_refused),
        TEST(strangers_are_cut_off_and_keep_no_member_out),
        TEST(one_that_has_the_key_and_never_greets_is_cut_off),
        TEST(a_member_that_sends_nonsense_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
