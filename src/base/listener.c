#include "base/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/log.h"

static void turn_on(int fd, int level, int option)
{
    setsockopt(fd, level, option, &(int){1}, sizeof(int));
}

int listener_open(const struct sockaddr *address, bool may_come)
{
    bool is_ipv6 = address->sa_family == AF_INET6;
    socklen_t size = is_ipv6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -errno;
    }
    turn_on(fd, SOL_SOCKET, SO_REUSEADDR);
    if (is_ipv6) {
        turn_on(fd, IPPROTO_IPV6, IPV6_V6ONLY);
    }
    int rc = bind(fd, address, size);
    if (rc < 0 && errno == EADDRNOTAVAIL && may_come) {
        char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
        getnameinfo(address, size, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
        log_warn("network", "%s is not an address of this machine: port %s opens once it is", host,
                 port);
        turn_on(fd, IPPROTO_IP, IP_FREEBIND);
        rc = bind(fd, address, size);
    }
    if (rc < 0 || listen(fd, SOMAXCONN) < 0) {
        rc = -errno;
        close(fd);
        return rc;
    }
    return fd;
}
