/* qsmctl, the operator's way to a running qsmd. */
#include "ctl/ctl.h"

int main(int argc, char **argv)
{
    return ctl_main(argc, argv);
}
