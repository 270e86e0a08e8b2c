/* Whatever a user or a peer puts in a message, its line is valid UTF-8 without control characters,
 * and valid as a JSON string even when cut short. The C library is the judge of UTF-8. */
#include <locale.h>
#include <wchar.h>

#include "fuzz.h"

static void check_is_text(const char *text)
{
    mbstate_t state = {0};

    for (size_t left = strlen(text); left > 0;) {
        wchar_t code;
        const size_t length = mbrtowc(&code, text, left, &state);

        REQUIRE(length <= left && code >= ' ' && (code < 0x7f || code >= 0xa0) && code <= 0x10ffff);
        text += length;
        left -= length;
    }
}

static void check_is_json_string(const char *json)
{
    REQUIRE(*json++ == '"');
    while (*json != '"') {
        REQUIRE(*json != '\0');
        if (*json++ != '\\')
            continue;
        REQUIRE(*json == '"' || *json == '\\' ||
                (*json == 'u' && strspn(json + 1, "0123456789abcdef") >= 4));
        json++;
    }
    REQUIRE(json[1] == '\0');
}

static void fuzz(struct bytes input)
{
    static bool has_locale;
    char buffer[1024];
    const size_t json_capacity = sizeof "\"\"" + take_choice(&input);

    has_locale = has_locale || setlocale(LC_CTYPE, "C.UTF-8") != NULL;
    REQUIRE(has_locale);
    input.size = size_min(input.size, (sizeof buffer - 1) / strlen("\\x00"));
    struct text text = text_on(buffer, sizeof buffer);
    text_add_printable(&text, input.data, input.size);
    REQUIRE(text.length >= input.size && text.length == strlen(buffer));
    check_is_text(buffer);

    char *string = string_of(input);
    text = text_on(buffer, json_capacity);
    text_add_json(&text, string);
    check_is_text(buffer);
    check_is_json_string(buffer);
    free(string);
}
