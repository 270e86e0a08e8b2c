/* What a server says and counts when a client's connection fails or ends: two of its hooks. */
#ifndef SERVER_SERVICE_LOG_H
#define SERVER_SERVICE_LOG_H

#include "connection/connection.h"

void service_log_error(const struct connection *connection, const struct fault *fault);
void service_log_end(const struct connection *connection, const struct connection_result *result);

#endif
