/* A BIO that keeps ciphertext in borrowed buffers. It never reports an EOF or an error to OpenSSL,
 * which would then refuse to go on with the other direction; it leaves them in `stop`. */
#include "io/tls/internal.h"

#include <errno.h>
#include <string.h>

static struct io_result receive(struct tls_wire *wire)
{
    const size_t size = wire->may_receive;

    if (size == 0)
        return io_state(IO_WANT_READ);
    wire->may_receive = 0;
    wire->in = pool_take_buffer(wire->pool);
    if (wire->in == NULL)
        return io_error(ENOMEM);
    const struct io_result result = stream_read(wire->inner, wire->in->data, size);
    if (result.state == IO_DONE)
        wire->in->end = result.bytes;
    else
        pool_return_buffer(wire->pool, &wire->in);
    return result;
}

static int wire_read(BIO *bio, char *data, size_t size, size_t *taken)
{
    struct tls_wire *wire = BIO_get_data(bio);

    BIO_clear_retry_flags(bio);
    if (wire->in == NULL)
        wire->stop = receive(wire);
    if (wire->in == NULL) {
        BIO_set_retry_read(bio);
        return 0;
    }
    *taken = size_min(size, buffer_size(wire->in));
    memcpy(data, wire->in->data + wire->in->start, *taken);
    wire->in->start += *taken;
    if (buffer_size(wire->in) == 0)
        pool_return_buffer(wire->pool, &wire->in);
    return 1;
}

struct io_result tls_wire_flush(struct tls_wire *wire)
{
    struct io_result result = io_moved(0);

    while (result.state == IO_DONE && buffer_size(wire->out) > 0) {
        result =
            stream_write(wire->inner, wire->out->data + wire->out->start, buffer_size(wire->out));
        wire->out->start += result.state == IO_DONE ? result.bytes : 0;
    }
    if (result.state == IO_DONE || result.state == IO_ERROR)
        pool_return_buffer(wire->pool, &wire->out);
    return result;
}

static struct io_result make_room(struct tls_wire *wire)
{
    if (wire->out != NULL && wire->out->end == BUFFER_CAPACITY) {
        const struct io_result result = tls_wire_flush(wire);

        if (result.state != IO_DONE)
            return result;
    }
    if (wire->out == NULL)
        wire->out = pool_take_buffer(wire->pool);
    return wire->out != NULL ? io_moved(BUFFER_CAPACITY - wire->out->end) : io_error(ENOMEM);
}

static int wire_write(BIO *bio, const char *data, size_t size, size_t *taken)
{
    struct tls_wire *wire = BIO_get_data(bio);
    const struct io_result room = make_room(wire);

    BIO_clear_retry_flags(bio);
    if (room.state != IO_DONE || wire->out == NULL) {
        wire->stop = room;
        BIO_set_retry_write(bio);
        return 0;
    }
    *taken = size_min(size, room.bytes);
    memcpy(wire->out->data + wire->out->end, data, *taken);
    wire->out->end += *taken;
    return 1;
}

/* The stream flushes when OpenSSL has returned, so that a whole flight leaves together. */
static long wire_control(BIO *bio, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *tls_wire_method(void)
{
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "wire");

    if (method != NULL) {
        BIO_meth_set_read_ex(method, wire_read);
        BIO_meth_set_write_ex(method, wire_write);
        BIO_meth_set_ctrl(method, wire_control);
    }
    return method;
}
