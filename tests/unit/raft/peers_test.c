#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "raft/peers.h"

#define KEY "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=" /* The bytes 0 to 31. */

static struct error error;

static void expect_error(const char *cause)
{
    if (strstr(error.text, cause) == NULL) {
        fail_msg("'%s' does not say '%s'", error.text, cause);
    }
}

static void members_are_sorted_whatever_their_order_and_spacing(void **state)
{
    (void)state;
    struct peers peers;
    const char *list = " c=sm-3.example:7, a = 10.0.0.1:65535 ,b=[fe80::1%ib0]:7,";
    assert_int_equal(peers_parse(list, "b", &peers, &error), 0);
    assert_int_equal(peers.count, 3);
    assert_int_equal(peers.self, 1);
    assert_string_equal(peers.all[0].address, "10.0.0.1:65535");
    assert_string_equal(peers.all[1].address, "[fe80::1%ib0]:7");
    assert_string_equal(peers.all[2].name, "c");
    assert_int_equal(peers_find(&peers, "d"), CLUSTER_NOBODY);
}

static void only_an_outsider_ever_gives_up_its_number(void **state)
{
    (void)state;
    struct peers peers;
    assert_int_equal(peers_parse("a=h:1,b=h:2,c=h:3", "b", &peers, &error), 0);
    peers.all[1].role = PEER_OUTSIDER;
    for (int i = 0; i < 3 * PEERS_MAX; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        int member = peers_learn(&peers, name);
        assert_in_range(member, 3, PEERS_MAX - 1);
        assert_int_equal(peers_find(&peers, name), member);
    }
}

static void a_bad_list_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "does not list this member, 'a'"},
        {"b=h:1,c=h:2", "does not list this member, 'a'"},
        {"a=h:1,a=h:2", "lists 'a' twice"},
        {"a=h:1,b=H:1", "'a' and 'b' the same address"},
        {"a=h:0", "bad port '0'"},
        {"a=h:65536", "bad port"},
        {"a=h:http", "bad port"},
        {"a=h", "is not NAME=HOST:PORT"},
        {"h:1", "is not NAME=HOST:PORT"},
        {"a=[::1]", "is not NAME=HOST:PORT"},
        {"a=h:1 b=h:2", "commas go between members"},
        {"a=::1:7", "IPv6 address in brackets"},
        {"a=[h]:7", "bad host"},
        {"a=:7", "bad host"},
        {"=h:1", "bad member name ''"},
        {"a\033b=h:1", "bad member name 'a?b'"},
        {"a=h:1,b=h:2,c=h:3,d=h:4,e=h:5,f=h:6,g=h:7,h=h:8", "more than 7 members"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct peers peers;
        assert_int_equal(peers_parse(cases[i][0], "a", &peers, &error), -EINVAL);
        expect_error(cases[i][1]);
    }
}

static int read_key(const char *text, struct peers_keys *keys)
{
    char path[64];
    int fd = memfd_create("key", 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int status = peers_read_keys(path, keys, &error);
    close(fd);
    return status;
}

static void a_key_survives_editors(void **state)
{
    (void)state;
    static const char *const texts[] = {KEY "\r\n\r\n" KEY, KEY, KEY "\r\n",
                                        "\xef\xbb\xbf" KEY "\n", "\n\n \t" KEY "  \n\n"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        struct peers_keys keys;
        assert_int_equal(read_key(texts[i], &keys), 0);
        assert_int_equal(keys.count, i == 0 ? 2 : 1);
        for (size_t j = 0; j < PEERS_KEY_SIZE; j++) {
            assert_int_equal(keys.keys[keys.count - 1][j], j);
        }
    }
}

static void a_bad_key_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" \n", "is empty"},
        {"c2hvcnQ=\n", "too short: 5 bytes"},
        {"AAAA" KEY, "too long: 35 bytes"},
        {"not a key!\n", "not base64"},
        {KEY "\n" KEY "\n" KEY, "more than 2 keys"},
    };
    struct peers_keys keys;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(read_key(cases[i][0], &keys), -EINVAL);
        expect_error(cases[i][1]);
    }
    assert_int_equal(peers_read_keys("/nonexistent/key", &keys, &error), -ENOENT);
    expect_error("cannot read cluster key /nonexistent/key");
    assert_int_equal(peers_read_keys("/", &keys, &error), -EISDIR);
    assert_int_equal(peers_read_keys("/dev/zero", &keys, &error), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_are_sorted_whatever_their_order_and_spacing),
        cmocka_unit_test(only_an_outsider_ever_gives_up_its_number),
        cmocka_unit_test(a_bad_list_is_refused_with_its_cause),
        cmocka_unit_test(a_key_survives_editors),
        cmocka_unit_test(a_bad_key_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
