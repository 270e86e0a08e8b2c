/* --hexdump: traffic as offset, hex and text, or as JSON events. */
#ifndef REPORT_HEXDUMP_H
#define REPORT_HEXDUMP_H

#include "report/tap.h"

void hexdump_write(const struct tap *tap, enum tap_direction direction, struct bytes bytes);

#endif
