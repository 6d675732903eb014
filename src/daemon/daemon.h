/* qsmd: joins a member to a real port, disk, network and control socket, and runs it until told to
 * stop. */
#ifndef QSM_DAEMON_DAEMON_H
#define QSM_DAEMON_DAEMON_H

/* The whole program. Returns its exit status. */
int daemon_main(int argc, char **argv);

#endif
