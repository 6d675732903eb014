/* TCP sockets that listen, also on an address that the machine has yet to get. */
#ifndef QSM_BASE_LISTENER_H
#define QSM_BASE_LISTENER_H

#include <stdbool.h>
#include <sys/socket.h>

/* Returns a socket that does not block, or a negative errno. An address that the machine lacks is
 * -EADDRNOTAVAIL. With 'may_come' it is a warning, and the socket works once the address is there:
 * at a boot, the network may be waiting for the fabric. */
int listener_open(const struct sockaddr *address, bool may_come);

#endif
