/* --hexdump: traffic as offset, hex and text, or as JSON events. */
#ifndef REPORT_HEXDUMP_H
#define REPORT_HEXDUMP_H

#include "report/log.h"

enum hexdump_direction { HEXDUMP_RECEIVED, HEXDUMP_SENT };

/* label is "", or names the client where there can be several. Waits for a full stderr. */
void hexdump_write(struct log *log, const char *label, enum hexdump_direction direction,
                   uint64_t offset, struct bytes bytes);

#endif
