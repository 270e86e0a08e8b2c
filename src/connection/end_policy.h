/* How the connections of a rule end. docs/architecture.md has the table that follows from it. */
#ifndef CONNECTION_END_POLICY_H
#define CONNECTION_END_POLICY_H

#include "io/bridge.h"

struct end_policy {
    struct bridge_policy bridge;
    /* Whether a connection may end before both sides have. Only then does the rest apply. */
    bool may_leave;
    usec silence_limit; /* -w, or FOREVER */
    usec quit_after;    /* -q: the silence that ends it once the right side has ended; or FOREVER */
    bool quits_at_once; /* then quit_after counts even while the peer talks */
    bool awaits_input;  /* after the peer's EOF, whatever feeds the right side */
    bool serves_in_turn; /* -k: the right side outlasts the connection */
    bool hints;          /* a person may wonder why it waits for the peer's EOF */
};

#endif
