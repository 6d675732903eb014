qsmd(8)

# NAME

qsmd - one member of an InfiniBand subnet manager cluster

# SYNOPSIS

*qsmd* [_OPTION_]...

# DESCRIPTION

*qsmd* gives ports their LIDs, fills the switches' forwarding tables, writes
partitions, and answers hosts as their subnet administrator. Three members
replicate all of that, and one is master. If it fails, another takes over.
*qsmd* stays in the foreground.

# OPTIONS
@OPTIONS@
# CONFIGURATION FILE

Each line sets one of the options above *--config*, without its dashes:

```
name = "a"    # A comment.
```

A relative path starts from the file's directory. *qsmctl init* writes the files
and keys for a new cluster.

# SIGNALS

On SIGTERM or SIGINT, a master hands over and then stops. A second signal stops
it at once. On SIGHUP, it reads the API's certificates again.

# EXIT STATUS

0 after a clean stop, or once the member has been removed from its cluster. 2 if
only an operator can help, so systemd does not start it again: a setting or key is
invalid, the data directory is another member's or a removed one's, or its damage
cannot be mended. 1 for any other failure.

# FILES

_/etc/qsm/qsmd.conf_
	The settings.

_/var/lib/qsm_
	The Raft log, and the state as an SQLite database. It holds keys.

_/var/lib/qsm-backups_
	Scheduled backups, as *qsmctl init* sets them up.

_/run/qsm/qsmd.sock_
	The control socket.

# SEE ALSO

*qsmctl*(8), and the manual in _/usr/share/doc/qsm_.
