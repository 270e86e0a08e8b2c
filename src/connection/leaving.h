/* When a connection ends before both its sides have, and whether that end is clean. In the words of
 * its one use, the right side is stdin and stdout, and the left one the peer. */
#ifndef CONNECTION_LEAVING_H
#define CONNECTION_LEAVING_H

#include "io/bridge.h"

enum leaving_cause {
    LEAVING_NOT,
    LEAVING_FINISHED, /* nothing more is to be sent */
    LEAVING_YIELDED,  /* to the next client */
    LEAVING_SILENCE,  /* -w */
    LEAVING_GOAL,     /* --expect or -W */
    LEAVING_DEAD_LINK,
};

/* Starts out zeroed. Times are 0 until the event. */
struct leaving {
    enum leaving_cause cause;
    bool is_clean;    /* the peer may take what it got for the whole stream */
    bool drops_input; /* that was there, or was on its way */
    bool has_hinted;
    usec delivered_at; /* all of stdin */
    usec goal_reached_at;
    usec probed_at;
};

struct connection;

/* The review of the bridge in a connection. */
usec leaving_review(struct bridge *bridge);

/* Before the bridge is stopped from outside. */
void leaving_interrupt(struct connection *connection);

/* For a bridge that did not break: fills the fault, or the bridge's failed_stream, if the end is a
 * failure all the same. */
void leaving_judge(struct connection *connection, enum bridge_reason reason, struct fault *fault);

#endif
