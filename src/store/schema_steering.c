/* The stored form of fabric/steering.h. */
#include "store/schema_lists.h"

const struct record_kinds schema_steering_kinds = {NULL, 0};
