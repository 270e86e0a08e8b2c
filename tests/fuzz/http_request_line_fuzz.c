/* A request to --metrics: its parts lie within the input, and later bytes don't change them. */
#include "fuzz.h"
#include "server/http_request_line.h"

static bool lies_within(struct bytes part, struct bytes whole)
{
    return part.size == 0 ||
           (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}

static void fuzz(struct bytes input)
{
    struct http_request_line line;
    struct http_request_line early;
    const bool is_whole = http_request_line_parse(&line, input);

    if (is_whole)
        REQUIRE(lies_within(line.method, input) && lies_within(line.path, input));
    if (http_request_line_parse(&early, (struct bytes){input.data, input.size / 2}))
        REQUIRE(is_whole && early.path.size == line.path.size &&
                early.takes_chunks == line.takes_chunks);
}
