qsmctl(8)

# NAME

qsmctl - inspect and control an InfiniBand subnet manager cluster

# SYNOPSIS

*qsmctl* [*--socket* _PATH_] _COMMAND_ ...

# DESCRIPTION

*qsmctl* talks to the *qsmd* on the same machine, through its control socket,
or with *--server* to the API of a member on any machine.
Any member will do: a change is passed on to the leader. Every command takes
*--json*, and none asks a question unless its input is a terminal.

# OPTIONS
@OPTIONS@
# COMMANDS

@COMMANDS@
# SETTINGS OF THE FABRIC

*qsmctl settings set* changes these. A time is an exponent: 4.096 us \* 2^N.
@SETTINGS@
# EXIT STATUS

0 on success, 1 on failure, and 2 for a mistake on the command line.

# SEE ALSO

*qsmd*(8), and the manual in _/usr/share/doc/qsm_.
