/* What a reload means for a datagram flow, which unlike a connection may never end by itself. */
#ifndef CONNECTION_SUCCESSION_H
#define CONNECTION_SUCCESSION_H

#include "connection/rule.h"

/* The target of `rule` that stands for this one of `previous`. NULL if it is gone, is reached in
 * another way, or has to give way to one that is now preferred to it. */
struct endpoint *succession_find(struct rule *rule, const struct rule *previous,
                                 const struct endpoint *target);

#endif
