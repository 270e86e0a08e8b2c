/* Echo and relay for datagrams: all the clients of one listener, on the main thread. */
#ifndef CONNECTION_UDP_SERVER_H
#define CONNECTION_UDP_SERVER_H

#include "connection/admission.h"
#include "connection/rule.h"
#include "connection/worker.h"

struct udp_server;

/* Borrows all of these. It starts once it has a rule. NULL when memory is short. */
struct udp_server *udp_server_new(struct worker *worker, const struct listener *listener,
                                  struct service_stats *stats, struct admission *admission);

/* Borrows the rule. Flows that it denies, or would send another way, end. */
void udp_server_set_rule(struct udp_server *server, struct rule *rule);

/* Takes no new clients, and ends each flow at its first short pause after a reply. */
void udp_server_drain(struct udp_server *server);

/* Ends all flows. Accepts NULL. */
void udp_server_free(struct udp_server *server);

#endif
