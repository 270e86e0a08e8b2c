/* The part of illumos's event ports that ../evport.c emulates. */
#ifndef EMULATED_PORT_H
#define EMULATED_PORT_H

#include <stdint.h>
#include <time.h>

#define PORT_SOURCE_FD 4

typedef unsigned int uint_t;

typedef struct {
    int portev_events;
    unsigned short portev_source;
    uintptr_t portev_object;
    void *portev_user;
} port_event_t;

int port_create(void);
int port_associate(int port, int source, uintptr_t object, int events, void *user);
int port_dissociate(int port, int source, uintptr_t object);
int port_getn(int port, port_event_t events[], uint_t capacity, uint_t *count,
              const struct timespec *timeout);

#endif
