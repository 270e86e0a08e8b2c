/* What --ca and --client-ca name: a file in any form, or a hashed directory. */
#ifndef LAYER_TLS_CA_FILES_H
#define LAYER_TLS_CA_FILES_H

#include "layer/tls/bundle.h"
#include "layer/tls/store.h"

/* Adds all the certificates, of which there must be one. A directory is read at once too, so that
 * no handshake waits for a disk, or needs privileges that have been dropped. */
bool ca_files_read(const struct loading *loading, struct bundle *bundle);

#endif
