/* qsmd, one member of the subnet manager's cluster. */
#include "daemon/daemon.h"

int main(int argc, char **argv)
{
    return daemon_main(argc, argv);
}
