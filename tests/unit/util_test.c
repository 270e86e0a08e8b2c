/* Text, the matcher and access lists. */
#include "unit.h"
#include "util/access.h"
#include "util/list.h"
#include "util/matcher.h"

static char buffer[64];

static const char *printable(const char *data, size_t size)
{
    struct text text = text_on(buffer, sizeof buffer);

    text_add_printable(&text, data, size);
    return buffer;
}

#define PRINTABLE(literal) printable(literal, sizeof(literal) - 1)

static const char *json(const char *string, size_t capacity)
{
    struct text text = text_on(buffer, capacity);

    text_add_json(&text, string);
    return buffer;
}

static void text_is_cut_off_at_its_capacity(void)
{
    struct text text = text_on(buffer, 6);

    text_add(&text, "%d", 123);
    text_add_bytes(&text, "4567", 4);
    text_add(&text, "more");
    CHECK_STR(buffer, "12345");
    CHECK_EQ(text.length, 5);
}

static void printable_text_keeps_utf8_and_escapes_controls(void)
{
    CHECK_STR(PRINTABLE("\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80"),
              "\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80");
    CHECK_STR(PRINTABLE("a\r\n\0\x1b[2J\x7f"), "a\\r\\n\\x00\\x1b[2J\\x7f");
    CHECK_STR(PRINTABLE("\xc2\x9b"), "\\xc2\\x9b"); /* U+009B starts a terminal's command too */
}

static void printable_text_escapes_broken_utf8(void)
{
    CHECK_STR(PRINTABLE("\x80"), "\\x80");
    CHECK_STR(PRINTABLE("\xc3("), "\\xc3(");
    CHECK_STR(printable("\xe2\x82\xac", 2), "\\xe2\\x82");
    CHECK_STR(PRINTABLE("\xe0\x80\xaf"), "\\xe0\\x80\\xaf");          /* overlong */
    CHECK_STR(PRINTABLE("\xed\xa0\x80"), "\\xed\\xa0\\x80");          /* a surrogate */
    CHECK_STR(PRINTABLE("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80"); /* past U+10FFFF */
}

static void json_escapes_quotes_controls_and_stray_bytes(void)
{
    CHECK_STR(json("", sizeof buffer), "\"\"");
    CHECK_STR(json("\"\\\n\xff\xc3\xa9", sizeof buffer), "\"\\\"\\\\\\u000a\\u00ff\xc3\xa9\"");
}

static void json_that_is_cut_short_is_closed_between_escapes(void)
{
    for (size_t capacity = 4; capacity <= sizeof buffer; capacity++) {
        const size_t length = strlen(json("\1\1\1\1\1\1\1\1\1\1\1\1", capacity));

        CHECK_EQ(length % strlen("\\u0001"), 2);
        CHECK_EQ(buffer[length - 1], '"');
        CHECK(length + strlen("}") < capacity);
    }
}

static void sizes_and_durations_get_a_fitting_unit(void)
{
    CHECK_STR(text_size(1023).text, "1023 B");
    CHECK_STR(text_size(1536 * 1024).text, "1.5 MiB");
    CHECK_STR(text_duration(100).text, "100us");
    CHECK_STR(text_duration(1500 * MILLISECOND).text, "1.5s");
    CHECK_STR(text_duration(30 * DAY).text, "30d");
}

/* Two letters make for many false starts. */
static void fill_with_letters(char *string, size_t length, uint64_t *dice)
{
    for (size_t i = 0; i < length; i++)
        string[i] = unit_random(dice, 3) == 0 ? 'b' : 'a';
    string[length] = '\0';
}

static void matcher_agrees_with_strstr_however_the_stream_is_cut(void)
{
    for (unit_state.seed = 1; unit_state.seed <= 3000; unit_state.seed++) {
        uint64_t dice = unit_state.seed;
        char pattern[9];
        struct matcher matcher;

        fill_with_letters(pattern, 1 + unit_random(&dice, sizeof pattern - 1), &dice);
        CHECK(matcher_init(&matcher, (struct bytes){pattern, strlen(pattern)}));
        for (size_t fed = 0, size; fed + 5 < sizeof buffer; fed += size) {
            size = unit_random(&dice, 5);
            fill_with_letters(buffer + fed, size, &dice);
            CHECK_EQ(matcher_feed(&matcher, buffer + fed, size), strstr(buffer, pattern) != NULL);
        }
        matcher_destroy(&matcher);
    }
}

static union ip ip_of(const char *host)
{
    union ip ip;

    CHECK(ip_parse(&ip, host));
    return ip;
}

static bool permits(struct access access, const char *host)
{
    const union ip peer = ip_of(host);

    return access_permits(&access, &peer);
}

static void network_ends_exactly_at_its_prefix(void)
{
    for (unsigned prefix = 0; prefix <= 128; prefix++) {
        struct network network = {ip_of("2001:db8:a5a5::5a5a"), prefix};
        const struct access access = {.allow = {&network, 1}};

        for (unsigned bit = 0; bit < 128; bit++) {
            union ip peer = network.base;

            peer.v6.sin6_addr.s6_addr[bit / 8] ^= 0x80 >> bit % 8;
            CHECK_EQ(access_permits(&access, &peer), bit >= prefix);
        }
    }
}

static void deny_wins_and_any_allow_shuts_out_the_rest(void)
{
    struct network allowed[] = {{ip_of("192.0.2.0"), 24}, {ip_of("::1"), 128}};
    struct network denied = {ip_of("192.0.2.128"), 25};
    const struct access both = {.allow = {allowed, COUNT(allowed)}, .deny = {&denied, 1}};

    CHECK(permits(both, "192.0.2.127") && permits(both, "::1"));
    CHECK(!permits(both, "192.0.2.128") && !permits(both, "198.51.100.1"));
    CHECK(permits((struct access){.deny = both.deny}, "198.51.100.1"));
}

static void mapped_client_is_judged_as_ipv4_and_families_never_mix(void)
{
    struct network every_ipv4 = {ip_of("0.0.0.0"), 0};
    const struct access access = {.deny = {&every_ipv4, 1}};

    CHECK(!permits(access, "::ffff:192.0.2.1"));
    CHECK(permits(access, "2001:db8::1"));
}

int main(void)
{
    RUN(text_is_cut_off_at_its_capacity);
    RUN(printable_text_keeps_utf8_and_escapes_controls);
    RUN(printable_text_escapes_broken_utf8);
    RUN(json_escapes_quotes_controls_and_stray_bytes);
    RUN(json_that_is_cut_short_is_closed_between_escapes);
    RUN(sizes_and_durations_get_a_fitting_unit);
    RUN(matcher_agrees_with_strstr_however_the_stream_is_cut);
    RUN(network_ends_exactly_at_its_prefix);
    RUN(deny_wins_and_any_allow_shuts_out_the_rest);
    RUN(mapped_client_is_judged_as_ipv4_and_families_never_mix);
    return unit_status();
}
