/* Stdin and stdout as a transport. They are opened once, and lent to each connection. */
#ifndef TRANSPORT_STDIO_H
#define TRANSPORT_STDIO_H

#include <stdint.h>

/* What is left of stdin if it is a regular file, and otherwise 0. */
uint64_t stdio_input_size(void);

#endif
