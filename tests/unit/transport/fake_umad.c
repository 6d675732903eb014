#include "fake_umad.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "base/util.h"
#include "mad/smp.h"

struct arrival {
    struct arrival *prev, *next;
    size_t size;
    ib_user_mad_t umad;
};

struct fake_umad fake_umad;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arrival *arrivals[FAKE_MAX_PORTS];
static _Atomic bool found_empty[FAKE_MAX_PORTS];

static int fail_with(int cause, int result)
{
    errno = cause;
    return result;
}

static int find_port(const char *adapter, int number)
{
    for (int i = 0; fake_umad.ports[i].adapter != NULL; i++) {
        if (strcmp(fake_umad.ports[i].adapter, adapter) == 0 &&
            fake_umad.ports[i].number == number) {
            return i;
        }
    }
    return -ENODEV;
}

struct umad_device_node *umad_get_ca_device_list(void)
{
    static struct umad_device_node nodes[FAKE_MAX_PORTS];
    struct umad_device_node *list = NULL;
    for (int i = 0; fake_umad.ports[i].adapter != NULL; i++) {
        nodes[i] = (struct umad_device_node){list, fake_umad.ports[i].adapter};
        list = &nodes[i];
    }
    return list;
}

void umad_free_ca_device_list(struct umad_device_node *head)
{
    (void)head;
}

int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
    while (fake_umad.holds_port_reads) {
        usleep(200);
    }
    int index = find_port(ca_name, portnum);
    if (index < 0) {
        return index;
    }
    const struct fake_port *fake = &fake_umad.ports[index];
    *port = (umad_port_t){.state = fake->unlinked ? MAD_PORT_DOWN : MAD_PORT_INIT,
                          .capmask = htobe32(fake->sm_disabled ? MAD_CAP_SM_DISABLED : 0),
                          .port_guid = htobe64(fake->guid),
                          .pkeys_size = FAKE_N_PKEYS,
                          .pkeys = xmemdup(fake->pkeys, sizeof(fake->pkeys))};
    snprintf(port->link_layer, sizeof(port->link_layer),
             fake->ethernet ? "Ethernet" : "InfiniBand");
    return 0;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    int rc = -ENODEV;
    for (int i = 0; i < UMAD_CA_MAX_PORTS; i++) {
        umad_port_t port;
        if (umad_get_port(ca_name, i, &port) == 0) {
            ca->ports[i] = xmemdup(&port, sizeof(port));
            ca->numports = i;
            rc = 0;
        }
    }
    return rc;
}

int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
    snprintf(path, (size_t)max, "issm%d", find_port(ca_name, portnum));
    return fake_umad.no_module ? -EINVAL : 0;
}

int fake_open(const char *path, int flags, ...) __asm__("__wrap_open");
int fake_open(const char *path, int flags, ...)
{
    (void)path;
    (void)flags;
    fake_umad.issm_fd =
        fake_umad.issm_errno != 0 ? fail_with(fake_umad.issm_errno, -1) : eventfd(0, 0);
    return fake_umad.issm_fd;
}

int umad_open_port(const char *ca_name, int portnum)
{
    return fake_umad.open_errno != 0 ? fail_with(fake_umad.open_errno, -EIO)
                                     : find_port(ca_name, portnum);
}

int umad_close_port(int portid)
{
    (void)portid;
    return 0;
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)])
{
    fake_umad.agents[mgmt_class].fd = portid;
    fake_umad.agents[mgmt_class].version = mgmt_version;
    fake_umad.agents[mgmt_class].rmpp_version = rmpp_version;
    fake_umad.agents[mgmt_class].methods = method_mask[0];
    return fake_umad.register_errno != 0 ? fail_with(fake_umad.register_errno, -EPERM) : mgmt_class;
}

void *umad_get_mad(void *umad)
{
    return ((ib_user_mad_t *)umad)->data;
}

int umad_set_pkey(void *umad, int pkey_index)
{
    ((ib_user_mad_t *)umad)->addr.pkey_index = (uint16_t)pkey_index;
    return 0;
}

int umad_get_pkey(void *umad)
{
    return ((ib_user_mad_t *)umad)->addr.pkey_index;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    while (fake_umad.holds_sends) {
        usleep(200);
    }
    fake_umad.last_sent.fd = portid;
    fake_umad.last_sent.agent = agentid;
    fake_umad.last_sent.size = length;
    fake_umad.last_sent.timeout_ms = (uint32_t)timeout_ms;
    fake_umad.last_sent.retries = (uint32_t)retries;
    fake_umad.last_sent.address = ((ib_user_mad_t *)umad)->addr;
    return fake_umad.send_errno != 0 ? fail_with(fake_umad.send_errno, -EIO) : 0;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    if (fake_umad.receive_errno != 0) {
        return -fake_umad.receive_errno;
    }
    pthread_mutex_lock(&lock);
    struct arrival *first = arrivals[portid];
    int rc = timeout_ms == 0 ? -EAGAIN : -ETIMEDOUT;
    if (first != NULL) {
        rc = (int)first->size > *length ? -ENOSPC : 0;
        *length = (int)first->size;
    }
    if (rc == 0) {
        memcpy(umad, &first->umad, sizeof(first->umad) + first->size);
        DL_DELETE(arrivals[portid], first);
        free(first);
    }
    found_empty[portid] = rc == -ETIMEDOUT;
    pthread_mutex_unlock(&lock);
    if (rc == -ETIMEDOUT) {
        usleep(200);
    }
    return rc;
}

void fake_umad_arrive(int fd, const ib_user_mad_t *header, uint8_t mgmt_class, uint32_t tid,
                      size_t size)
{
    struct arrival *arrival = xcalloc(1, sizeof(*arrival) + size);
    arrival->size = size;
    if (header != NULL) {
        arrival->umad = *header;
    }
    uint8_t *mad = umad_get_mad(&arrival->umad);
    mad_header_encode(
        &(struct mad_header){
            .base_version = 1, .mgmt_class = mgmt_class, .method = fake_umad.method, .tid = tid},
        mad);
    pthread_mutex_lock(&lock);
    DL_APPEND(arrivals[fd], arrival);
    found_empty[fd] = false;
    pthread_mutex_unlock(&lock);
}

void fake_umad_await_read(int fd)
{
    while (!found_empty[fd]) {
        usleep(200);
    }
}
