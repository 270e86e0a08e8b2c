#include "cli/redact.h"

#include <string.h>
#include <strings.h>

#include "util/list.h"
#include "util/text.h"

/* How many characters of a secret start at `at`, which is inside `text`. */
static size_t secret_length(const char *text, const char *at)
{
    static const char *const keys[] = {"password=", "pwd="};
    const size_t before = (size_t)(at - text);
    size_t length = strcspn(at, " ");

    for (size_t i = 0; i < COUNT(keys); i++) {
        if (before >= strlen(keys[i]) &&
            strncasecmp(at - strlen(keys[i]), keys[i], strlen(keys[i])) == 0)
            return strcspn(at, " ';&");
    }
    if (before == 0 || at[-1] != ':' || strncmp(at, "//", 2) == 0)
        return 0;
    while (length > 0 && at[length - 1] != '@')
        length--;
    return length > 0 ? length - 1 : 0;
}

bool redact_fault(struct fault *fault)
{
    const struct fault original = *fault;
    struct text text = text_on(fault->text, sizeof fault->text);

    for (const char *at = original.text; *at != '\0';) {
        const size_t length = secret_length(original.text, at);

        text_add_bytes(&text, length > 0 ? "***" : at, length > 0 ? 3 : 1);
        at += length > 0 ? length : 1;
    }
    return false;
}
