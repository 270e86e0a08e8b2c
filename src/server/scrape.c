#include "server/scrape.h"

#include <stdio.h>
#include <stdlib.h>

#include "server/connection_table.h"
#include "server/http_request_line.h"

/* For the request, and then for each piece of the page. */
#define PATIENCE (5 * SECOND)
#define PLAIN_TEXT "text/plain; charset=utf-8"

enum { REQUEST_MAX = 8 * 1024, PIECE_SIZE = 64 * 1024, LINES_PER_STEP = 1024 };

/* The size of a chunk has a fixed width, so that it can be filled in afterwards. */
#define CHUNK_HEADER "%05zx\r\n"
enum { CHUNK_HEADER_SIZE = 7, FRAMING_MAX = 16 };

enum scrape_state { SCRAPE_ASKING, SCRAPE_COUNTING, SCRAPE_ANSWERING, SCRAPE_CLOSING };

struct scrape {
    struct list node;
    struct list ready_node;
    struct scrape_site *site;
    struct stream *stream;
    struct timer deadline;
    enum scrape_state state;
    bool is_chunked;
    bool has_body;
    /* One of these while there is more of the page to come. */
    struct metrics *metrics;
    struct census *census;
    struct text text; /* the request, and later what is being sent */
    size_t sent;
    char buffer[PIECE_SIZE];
};

static struct loop *loop_of(const struct scrape *scrape)
{
    return &scrape->site->job->worker->loop;
}

static void drop_page(struct scrape *scrape)
{
    metrics_free(scrape->metrics);
    census_free(scrape->census);
    scrape->metrics = NULL;
    scrape->census = NULL;
}

static void end(struct scrape *scrape)
{
    stream_unwatch(scrape->stream, loop_of(scrape));
    stream_close(&scrape->stream, scrape->state != SCRAPE_CLOSING);
    timer_stop(&scrape->deadline);
    drop_page(scrape);
    list_remove(&scrape->node);
    list_remove(&scrape->ready_node);
    scrape->site->count--;
    free(scrape);
}

static void make_ready(struct scrape *scrape)
{
    stream_unwatch(scrape->stream, loop_of(scrape));
    list_append(&scrape->site->ready, &scrape->ready_node);
    if (!timer_is_running(&scrape->site->turn))
        timer_start(&scrape->site->turn, 0);
}

static void on_event(aeEventLoop *ae, int fd, void *data, int mask)
{
    make_ready(data);
}

/* Has the next step follow as the result says, or ends the scrape. */
static void go_on(struct scrape *scrape, struct io_result result)
{
    if (result.state == IO_DONE)
        make_ready(scrape);
    else if (io_mask(result.state) == AE_NONE ||
             !stream_watch(scrape->stream, loop_of(scrape), io_mask(result.state), on_event,
                           scrape))
        end(scrape);
}

/* The answer. */

/* Without a page, the status is the body. */
static void begin_answer(struct scrape *scrape, const char *status, const char *type)
{
    const bool has_page = scrape->metrics != NULL || scrape->census != NULL;
    struct text *text = &scrape->text;

    *text = text_on(scrape->buffer, sizeof scrape->buffer);
    text_add(text, "HTTP/1.1 %s\r\nContent-Type: %s\r\nConnection: close\r\n", status, type);
    if (!has_page)
        text_add(text, "Content-Length: %zu\r\n", strlen(status) + 1);
    else if (scrape->is_chunked)
        text_add(text, "Transfer-Encoding: chunked\r\n");
    text_add(text, "\r\n");
    if (!scrape->has_body)
        drop_page(scrape);
    else if (!has_page)
        text_add(text, "%s\n", status);
    scrape->state = SCRAPE_ANSWERING;
    timer_start_deadline(&scrape->deadline, PATIENCE);
    make_ready(scrape);
}

static void refuse(struct scrape *scrape, const char *status)
{
    drop_page(scrape);
    begin_answer(scrape, status, PLAIN_TEXT);
}

static void refuse_for_memory(struct scrape *scrape)
{
    refuse(scrape, "503 Service Unavailable");
}

static bool add_line(struct scrape *scrape)
{
    if (scrape->metrics != NULL)
        return metrics_next(scrape->metrics, &scrape->text);
    const struct census_entry *entry = census_next(scrape->census);
    if (entry != NULL)
        connection_table_add_json(&scrape->text, entry);
    return entry != NULL;
}

static void frame_chunk(struct text *text, bool is_last)
{
    const size_t size = text->length - CHUNK_HEADER_SIZE;
    struct phrase header;

    snprintf(header.text, sizeof header.text, CHUNK_HEADER, size);
    memcpy(text->data, header.text, CHUNK_HEADER_SIZE);
    if (size > 0)
        text_add(text, "\r\n");
    else
        text->length = 0;
    if (is_last)
        text_add(text, "0\r\n\r\n");
}

static void make_piece(struct scrape *scrape)
{
    struct text *text = &scrape->text;
    bool has_more = true;

    *text = text_on(scrape->buffer, sizeof scrape->buffer);
    scrape->sent = 0;
    text->length = scrape->is_chunked ? CHUNK_HEADER_SIZE : 0;
    for (int i = 0; has_more && i < LINES_PER_STEP &&
                    text->length + METRICS_LINE_MAX + FRAMING_MAX < text->capacity;
         i++)
        has_more = add_line(scrape);
    if (scrape->is_chunked)
        frame_chunk(text, !has_more);
    if (!has_more)
        drop_page(scrape);
    timer_start_deadline(&scrape->deadline, PATIENCE);
}

static void answer(struct scrape *scrape)
{
    const struct text *text = &scrape->text;
    struct io_result result = io_moved(0);

    if (scrape->sent == text->length && scrape->metrics == NULL && scrape->census == NULL) {
        scrape->state = SCRAPE_CLOSING;
        go_on(scrape, stream_shutdown(scrape->stream));
        return;
    }
    if (scrape->sent == text->length)
        make_piece(scrape);
    if (scrape->sent < text->length)
        result =
            stream_write(scrape->stream, text->data + scrape->sent, text->length - scrape->sent);
    scrape->sent += result.state == IO_DONE ? result.bytes : 0;
    go_on(scrape, result);
}

/* Closing with input unread would be a reset, which could overtake the answer. */
static void await_close(struct scrape *scrape)
{
    go_on(scrape, stream_read(scrape->stream, scrape->buffer, sizeof scrape->buffer));
}

/* The request. */

static void serve_metrics(struct scrape *scrape)
{
    scrape->metrics = metrics_read(scrape->site->table, scrape->site->reload);
    if (scrape->metrics != NULL)
        begin_answer(scrape, "200 OK", "text/plain; version=0.0.4; charset=utf-8");
    else
        refuse_for_memory(scrape);
}

static void on_census(void *data)
{
    struct scrape *scrape = data;

    if (census_is_whole(scrape->census))
        begin_answer(scrape, "200 OK", "application/x-ndjson");
    else
        refuse_for_memory(scrape);
}

static void serve_connections(struct scrape *scrape)
{
    scrape->state = SCRAPE_COUNTING;
    scrape->census = connection_table_census(scrape->site->job, on_census, scrape);
    if (scrape->census == NULL)
        refuse_for_memory(scrape);
}

static void route(struct scrape *scrape, const struct http_request_line *request)
{
    const bool is_head = bytes_equal(request->method, "HEAD");
    const bool reads = is_head || bytes_equal(request->method, "GET");

    scrape->is_chunked = request->takes_chunks;
    scrape->has_body = !is_head;
    if (reads && bytes_equal(request->path, "/metrics"))
        serve_metrics(scrape);
    else if (reads && bytes_equal(request->path, "/connections"))
        serve_connections(scrape);
    else
        refuse(scrape, "404 Not Found");
}

static void read_request(struct scrape *scrape)
{
    struct text *text = &scrape->text;
    const struct io_result result =
        stream_read(scrape->stream, text->data + text->length, REQUEST_MAX - text->length);
    struct http_request_line request;

    text->length += result.state == IO_DONE ? result.bytes : 0;
    if (http_request_line_parse(&request, (struct bytes){text->data, text->length}))
        route(scrape, &request);
    else if (text->length == REQUEST_MAX)
        refuse(scrape, "431 Request Header Fields Too Large");
    else
        go_on(scrape, result);
}

/* Turns. */

static void take_turn(struct timer *timer)
{
    static void (*const steps[])(struct scrape *) = {[SCRAPE_ASKING] = read_request,
                                                     [SCRAPE_ANSWERING] = answer,
                                                     [SCRAPE_CLOSING] = await_close};
    struct scrape_site *site = CONTAINER_OF(timer, struct scrape_site, turn);

    if (list_is_empty(&site->ready))
        return;
    struct scrape *scrape = CONTAINER_OF(site->ready.next, struct scrape, ready_node);
    list_remove(&scrape->ready_node);
    if (!list_is_empty(&site->ready))
        timer_start(timer, 0);
    steps[scrape->state](scrape);
}

static void on_deadline(struct timer *timer)
{
    end(CONTAINER_OF(timer, struct scrape, deadline));
}

void scrape_site_init(struct scrape_site *site, struct job *job, const struct service_table *table)
{
    *site =
        (struct scrape_site){.job = job, .table = table, .reload.time = clock_read(CLOCK_REALTIME)};
    list_init(&site->scrapes);
    list_init(&site->ready);
    timer_init(&site->turn, &job->worker->loop.timers, take_turn);
}

void scrape_start(struct scrape_site *site, struct stream *stream)
{
    struct scrape *scrape = calloc(1, sizeof *scrape);

    if (scrape == NULL) {
        stream_close(&stream, true);
        return;
    }
    scrape->site = site;
    scrape->stream = stream;
    scrape->has_body = true;
    scrape->text = text_on(scrape->buffer, sizeof scrape->buffer);
    list_append(&site->scrapes, &scrape->node);
    site->count++;
    timer_init(&scrape->deadline, &loop_of(scrape)->timers, on_deadline);
    timer_start_deadline(&scrape->deadline, PATIENCE);
    make_ready(scrape);
}

static bool is_idling(const struct scrape *scrape)
{
    return (scrape->state == SCRAPE_ASKING || scrape->state == SCRAPE_CLOSING) &&
           list_is_empty(&scrape->ready_node);
}

bool scrape_evict_idler(struct scrape_site *site)
{
    LIST_EACH (node, &site->scrapes) {
        if (is_idling(CONTAINER_OF(node, struct scrape, node))) {
            end(CONTAINER_OF(node, struct scrape, node));
            return true;
        }
    }
    return false;
}

void scrape_end_all(struct scrape_site *site)
{
    LIST_EACH (node, &site->scrapes)
        end(CONTAINER_OF(node, struct scrape, node));
    timer_stop(&site->turn);
}
