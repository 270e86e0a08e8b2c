/* The benchmark's load generator: load WORKLOAD NAME=VALUE... */
#include "workloads.h"

#include <signal.h>
#include <string.h>

static const struct {
    const char *name;
    void (*run)(struct load *load);
} workloads[] = {
    {"streams", streams_run},       {"idle", idle_run},           {"churn", churn_run},
    {"handshakes", handshakes_run}, {"datagrams", datagrams_run}, {"transfer", transfer_run},
    {"bare-relay", bare_relay_run},
};

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; argc > 1 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            struct load load;
            load_init(&load, argv + 2);
            workloads[i].run(&load);
            return 0;
        }
    }
    fail("usage: load WORKLOAD NAME=VALUE... (run.py starts this program)");
}
