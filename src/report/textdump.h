/* --textdump: traffic as escaped text under a heading, or as JSON events. */
#ifndef REPORT_TEXTDUMP_H
#define REPORT_TEXTDUMP_H

#include "report/tap.h"

void textdump_write(const struct tap *tap, enum tap_direction direction, struct bytes bytes);

#endif
