#include "server/service_log.h"

#include "report/access_log.h"

void service_log_error(const struct connection *connection, const struct fault *fault)
{
    access_log_error(connection_log(connection), &connection->owner->stats.errors,
                     connection_subject(connection), fault->text);
}

static void log_closed(const struct connection *connection, const struct connection_result *result)
{
    static const char *const reasons[] = {[CONNECTION_CLOSED] = "closed",
                                          [CONNECTION_IDLE] = "idle timeout",
                                          [CONNECTION_CANCELLED] = "shutdown"};
    const char *reason = reasons[result->outcome];
    const struct endpoint *target =
        connection->target != NULL ? connection->target : &connection->rule->targets[0];

    access_log_closed(connection_log(connection),
                      &(struct access_log_entry){
                          connection_subject(connection), transport_name(target, false).text,
                          result->bytes_in, result->bytes_out, connection->started,
                          reason != NULL ? reason : result->fault.text});
}

/* A reset is an everyday event that the other side is told of. A device that breaks is not. */
static bool needs_operator(const struct connection *connection,
                           const struct connection_result *result)
{
    return result->fault.status != STATUS_BROKEN ||
           (result->blames_right && connection->target != NULL &&
            connection->target->transport->is_device);
}

void service_log_end(const struct connection *connection, const struct connection_result *result)
{
    const bool has_failed = connection_has_failed(result);

    counters_add(connection_counters(connection), COUNTER_FAILED, has_failed);
    if (connection_log(connection)->options.verbose)
        log_closed(connection, result);
    else if (has_failed && needs_operator(connection, result))
        service_log_error(connection, &result->fault);
}
