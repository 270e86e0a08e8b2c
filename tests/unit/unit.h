/* The whole unit-test framework.
 *
 *     static void sum_of_nothing_is_zero(void)
 *     {
 *         CHECK_EQ(sum(NULL, 0), 0);
 *     }
 *
 *     int main(void)
 *     {
 *         RUN(sum_of_nothing_is_zero);
 *         return unit_status();
 *     }
 *
 * Each test prints one line on stdout: "ok NAME", "not ok NAME: why" or "skip NAME: why". It runs
 * in a process of its own, so a crash, a hang or a sanitizer's report fails that test alone, and
 * its globals, descriptors, limits and signal handlers never reach the next. A failed check ends
 * the test at once, from any depth. With UNIT_ONLY=NAME in the environment, only that test runs,
 * and without a fork, for a debugger's sake. */
#ifndef UNIT_H
#define UNIT_H

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUN(test) unit_run(#test, test)

#define FAIL_TEST(...) unit_end(UNIT_FAILED, __FILE__, __LINE__, __VA_ARGS__)
#define SKIP(...) unit_end(UNIT_SKIPPED, __FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL_TEST("%s is false", #condition))
/* For integers of any type. */
#define CHECK_EQ(actual, expected) \
    unit_check_eq((intmax_t)(actual), (intmax_t)(expected), #actual, __FILE__, __LINE__)
#define CHECK_STR(actual, expected) unit_check_str(actual, expected, #actual, __FILE__, __LINE__)

#define UNIT_TIME_LIMIT_SECONDS 60

/* Exit statuses of a test that has printed its own line. */
enum unit_verdict { UNIT_FAILED = 70, UNIT_SKIPPED = 77 };

static struct {
    const char *name;
    unsigned seed; /* if a property test sets it, a failure names it */
    int failures;
} unit_state;

__attribute__((format(printf, 4, 5))) _Noreturn static inline void
unit_end(enum unit_verdict verdict, const char *file, int line, const char *format, ...)
{
    if (verdict == UNIT_SKIPPED)
        printf("skip %s: ", unit_state.name);
    else
        printf("not ok %s: %s:%d: ", unit_state.name, file, line);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    if (unit_state.seed != 0)
        printf(" (seed %u)", unit_state.seed);
    putchar('\n');
    fflush(stdout);
    _exit(verdict == UNIT_SKIPPED ? UNIT_SKIPPED
                                  : UNIT_FAILED); /* no leak check: it was cut short */
}

static inline void unit_check_eq(intmax_t actual, intmax_t expected, const char *text,
                                 const char *file, int line)
{
    if (actual != expected)
        unit_end(UNIT_FAILED, file, line, "%s is %jd, not %jd", text, actual, expected);
}

static inline void unit_check_str(const char *actual, const char *expected, const char *text,
                                  const char *file, int line)
{
    if (!actual)
        unit_end(UNIT_FAILED, file, line, "%s is NULL, not \"%s\"", text, expected);
    if (strcmp(actual, expected) != 0)
        unit_end(UNIT_FAILED, file, line, "%s is \"%s\", not \"%s\"", text, actual, expected);
}

/* Prints the line of a test that did not print its own. Returns false if the test failed. */
static inline bool unit_report(const char *name, int status)
{
    if (WIFSIGNALED(status)) {
        int signal_number = WTERMSIG(status);
        printf("not ok %s: %s\n", name,
               signal_number == SIGALRM ? "timed out" : strsignal(signal_number));
        return false;
    }
    int code = WEXITSTATUS(status);
    if (code == 0)
        printf("ok %s\n", name);
    else if (code != UNIT_FAILED && code != UNIT_SKIPPED)
        printf("not ok %s: exit status %d\n", name, code);
    return code == 0 || code == UNIT_SKIPPED;
}

static inline void unit_run(const char *name, void (*test)(void))
{
    unit_state.name = name;
    const char *only = getenv("UNIT_ONLY");
    if (only) {
        if (strcmp(only, name) == 0) {
            test();
            unit_report(name, 0);
        }
        return;
    }

    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(UNIT_TIME_LIMIT_SECONDS);
        test();
        exit(0); /* runs the leak check, where there is one */
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        FAIL_TEST("cannot run the test: %s", strerror(errno));
    if (!unit_report(name, status))
        unit_state.failures++;
}

/* What main returns. */
static inline int unit_status(void)
{
    return unit_state.failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* A number below `bound`, from a sequence that is the same everywhere for one initial `*seed`. */
static inline uint32_t unit_random(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*seed >> 32) % bound;
}

#endif
