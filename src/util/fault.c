#include "util/fault.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "util/text.h"

/* A huge word in the user's input must leave room for the cause that follows it. */
enum { CONTEXT_MAX = 320 };

void fault_record(struct fault *fault, enum status status, int error, const char *format, ...)
{
    struct text text = text_on(fault->text, sizeof fault->text);
    va_list arguments;

    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    if (error != 0)
        text_add(&text, "%s%s", text.length > 0 ? ": " : "", strerror(error));
    fault->status = status;
    fault->error = error;
    fault->command_status = 0;
    fault->cause_at = 0;
}

void fault_record_unrunnable(struct fault *fault, const char *program, int error)
{
    fault_record(fault, STATUS_REFUSED, error, "can't run %s", program);
    fault->command_status = error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
}

void fault_add_context(struct fault *fault, const char *format, ...)
{
    const struct fault cause = *fault;
    struct text text = text_on(fault->text, CONTEXT_MAX);
    va_list arguments;

    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    text.capacity = sizeof fault->text;
    text_add(&text, ": ");
    fault->cause_at = text.length;
    text_add(&text, "%s", cause.text);
}

struct text fault_text(struct fault *fault)
{
    return (struct text){fault->text, strlen(fault->text), sizeof fault->text};
}
