/* Chooses the command that a command line names, reads its arguments, and runs it. */
#ifndef QSM_CTL_COMMAND_LINE_H
#define QSM_CTL_COMMAND_LINE_H

/* The whole program. */
int ctl_main(int argc, char **argv);

#endif
