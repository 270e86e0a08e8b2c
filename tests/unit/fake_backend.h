/* A back end for ae whose kernel is the test. It takes the place of the one in libae.a, holds the
 * loop to the contract in backend.h, and never sleeps. */
#ifndef FAKE_BACKEND_H
#define FAKE_BACKEND_H

#include "ae/backend.h"
#include "unit.h"

enum { FAKE_DESCRIPTORS = 64 };

struct aeBackend {
    /* Set by the test. */
    int ready[FAKE_DESCRIPTORS];
    aeWatchResult answer; /* to all but a removal; a failure is ENOMEM */
    bool is_one_shot;

    int watched[FAKE_DESCRIPTORS];
    int changes;  /* that the loop asked for */
    int sleep_ms; /* that the last poll would have slept; -1 is for ever */
};

static aeBackend kernel;

const char *aeGetApiName(void)
{
    return "fake";
}

bool aeBackendIsOneShot(void)
{
    return kernel.is_one_shot;
}

aeBackend *aeBackendCreate(void)
{
    kernel = (aeBackend){.answer = AE_WATCH_DONE};
    return &kernel;
}

void aeBackendDelete(aeBackend *backend)
{
    CHECK(backend == &kernel);
}

aeWatchResult aeBackendWatch(aeBackend *backend, int fd, int from, int to)
{
    CHECK(fd < FAKE_DESCRIPTORS && from != to);
    CHECK_EQ(from, backend->watched[fd]);
    backend->changes++;
    if (to != AE_NONE && backend->answer != AE_WATCH_DONE) {
        errno = ENOMEM;
        return backend->answer;
    }
    backend->watched[fd] = to;
    return AE_WATCH_DONE;
}

int aeBackendPoll(aeBackend *backend, int timeoutMs, aeFired *fired)
{
    int count = 0;
    for (int fd = 0; fd < FAKE_DESCRIPTORS; fd++) {
        int mask = backend->watched[fd] & backend->ready[fd];
        if (mask == AE_NONE)
            continue;
        fired[count++] = (aeFired){.fd = fd, .mask = mask};
        if (backend->is_one_shot)
            backend->watched[fd] = AE_NONE;
    }
    backend->sleep_ms = count > 0 ? 0 : timeoutMs;
    return count;
}

#endif
