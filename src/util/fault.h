/* Why something failed: an exit status and one line for the user. */
#ifndef UTIL_FAULT_H
#define UTIL_FAULT_H

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The values are the documented exit statuses. */
enum status {
    STATUS_OK = 0,
    STATUS_REFUSED = 1,
    STATUS_USAGE = 2,
    STATUS_LOOKUP = 3,
    STATUS_TIMEOUT = 4,
    STATUS_TLS = 5,
    STATUS_BROKEN = 6,
};

/* As in a shell. */
enum { EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

enum { FAULT_TEXT_SIZE = 640 };

struct fault {
    enum status status;
    int error;          /* the errno behind it, or 0 */
    int command_status; /* as a shell gives it, if a command's failure is the cause; or 0 */
    size_t cause_at;    /* where the text goes on after its outermost context */
    char text[FAULT_TEXT_SIZE];
};

/* Overwrites the fault. A non-zero error adds ": " and its description to the text. */
void fault_record(struct fault *fault, enum status status, int error, const char *format, ...)
    PRINTF_LIKE(4);

/* For a command that could not be started. */
void fault_record_unrunnable(struct fault *fault, const char *program, int error);

/* Puts a context and ": " in front of the text. */
void fault_add_context(struct fault *fault, const char *format, ...) PRINTF_LIKE(2);

/* The text without its outermost context. */
static inline const char *fault_cause(const struct fault *fault)
{
    return fault->text + fault->cause_at;
}

static inline int fault_exit_status(const struct fault *fault)
{
    return fault->command_status != 0 ? fault->command_status : (int)fault->status;
}

/* No failure, and no text. */
static inline void fault_clear(struct fault *fault)
{
    fault->status = STATUS_OK;
    fault->error = 0;
    fault->command_status = 0;
    fault->cause_at = 0;
    fault->text[0] = '\0';
}

struct text;

/* For adding to the end of the fault's text. */
struct text fault_text(struct fault *fault);

static inline bool fault_false(void)
{
    return false;
}

/* Each of these is false, so that a function can record its failure and return in one line. */
#define FAIL_ERRNO(fault, status, ...) (fault_record(fault, status, __VA_ARGS__), fault_false())
#define FAIL(fault, status, ...) FAIL_ERRNO(fault, status, 0, __VA_ARGS__)
#define FAIL_USAGE(fault, ...) FAIL(fault, STATUS_USAGE, __VA_ARGS__)
#define FAIL_MEMORY(fault) FAIL(fault, STATUS_REFUSED, "out of memory")
#define FAIL_IN(fault, ...) (fault_add_context(fault, __VA_ARGS__), fault_false())

#endif
