/* A BIO that keeps ciphertext in borrowed buffers. It never reports an EOF or an error to OpenSSL,
 * which would then refuse to go on with the other direction; it leaves them in `stop`. */
#include "layer/tls/internal.h"

#include <string.h>

static struct buffer *take_buffer(const struct tls_bio *bio)
{
    struct buffer *buffer = pool_take_buffer(bio->pool);

    return buffer != NULL ? buffer : pool_take_reserve(bio->pool);
}

static struct io_result receive(struct tls_bio *bio)
{
    const size_t size = bio->may_receive;

    if (size == 0)
        return io_state(IO_WANT_READ);
    bio->may_receive = 0;
    bio->in = take_buffer(bio);
    if (bio->in == NULL)
        return io_await_memory();
    const struct io_result result = stream_read(bio->inner, bio->in->data, size);
    if (result.state == IO_DONE)
        bio->in->end = result.bytes;
    else
        pool_return_buffer(bio->pool, &bio->in);
    return result;
}

static int bio_read(BIO *handle, char *data, size_t size, size_t *taken)
{
    struct tls_bio *bio = BIO_get_data(handle);

    BIO_clear_retry_flags(handle);
    if (bio->in == NULL)
        bio->stop = receive(bio);
    if (bio->in == NULL) {
        BIO_set_retry_read(handle);
        return 0;
    }
    *taken = size_min(size, buffer_size(bio->in));
    memcpy(data, bio->in->data + bio->in->start, *taken);
    bio->in->start += *taken;
    if (buffer_size(bio->in) == 0)
        pool_return_buffer(bio->pool, &bio->in);
    return 1;
}

struct io_result tls_bio_flush(struct tls_bio *bio)
{
    struct io_result result = io_moved(0);

    while (result.state == IO_DONE && buffer_size(bio->out) > 0) {
        result = stream_write(bio->inner, bio->out->data + bio->out->start, buffer_size(bio->out));
        bio->out->start += result.state == IO_DONE ? result.bytes : 0;
    }
    if (result.state == IO_DONE || result.state == IO_ERROR)
        pool_return_buffer(bio->pool, &bio->out);
    return result;
}

static struct io_result make_room(struct tls_bio *bio)
{
    if (bio->out != NULL && bio->out->end == BUFFER_CAPACITY) {
        const struct io_result result = tls_bio_flush(bio);

        if (result.state != IO_DONE)
            return result;
    }
    if (bio->out == NULL)
        bio->out = take_buffer(bio);
    return bio->out != NULL ? io_moved(BUFFER_CAPACITY - bio->out->end) : io_await_memory();
}

static int bio_write(BIO *handle, const char *data, size_t size, size_t *taken)
{
    struct tls_bio *bio = BIO_get_data(handle);
    const struct io_result room = make_room(bio);

    BIO_clear_retry_flags(handle);
    if (room.state != IO_DONE || bio->out == NULL) {
        bio->stop = room;
        BIO_set_retry_write(handle);
        return 0;
    }
    *taken = size_min(size, room.bytes);
    memcpy(bio->out->data + bio->out->end, data, *taken);
    bio->out->end += *taken;
    return 1;
}

/* The stream flushes when OpenSSL has returned, so that a whole flight leaves together. */
static long bio_control(BIO *handle, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *tls_bio_method(void)
{
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "bio");

    if (method != NULL) {
        BIO_meth_set_read_ex(method, bio_read);
        BIO_meth_set_write_ex(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    return method;
}
