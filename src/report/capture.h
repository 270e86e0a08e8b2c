/* --pcap: the file or FIFO, and the events of a connection as packets. When a write fails the
 * capture ends with a log line, and later calls do nothing. Any thread may call in. */
#ifndef REPORT_CAPTURE_H
#define REPORT_CAPTURE_H

#include "report/log.h"
#include "report/packet.h"

/* Sets log->capture, and borrows the path. For a FIFO it waits for a reader, for as long as the
 * log is patient; after that there is no capture, and no failure. */
bool capture_open(struct log *log, const char *path, struct fault *fault);

/* Delivers what is queued, as log_drain does. Harmless without a capture. */
void capture_close(struct log *log);

/* Its queue, to keep sources within bounds; NULL for a NULL capture. */
struct spool *capture_spool(struct capture *capture);

/* These take NULL too. */
void capture_datagram(struct capture *capture, const struct packet_link *link,
                      enum packet_side from, struct bytes payload);
void capture_connect(struct capture *capture, struct packet_link *link);
void capture_data(struct capture *capture, struct packet_link *link, enum packet_side from,
                  struct bytes payload);
void capture_end(struct capture *capture, struct packet_link *link, enum packet_side from,
                 enum packet_flag fin_or_reset);

#endif
