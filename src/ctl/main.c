/* qsmctl, the operator's way to a running qsmd. */
#include "ctl/command_line.h"

int main(int argc, char **argv)
{
    return ctl_main(argc, argv);
}
