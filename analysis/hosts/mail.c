#include "analysis/hosts/mail.h"

#include <string.h>

void mail_init(struct mail *mail, struct crew *crew)
{
    *mail = (struct mail){crew, .out = g_new(struct bag, crew->count),
                          .in = g_new(struct bag, crew->count)};
    for (unsigned turn = 0; turn < 2; turn++) {
        mail->boxes[turn] = g_new(GString *, crew->count);
        for (unsigned i = 0; i < crew->count; i++)
            mail->boxes[turn][i] = g_string_new(NULL);
    }
}

void mail_clear(struct mail *mail)
{
    mail->crew->rest(mail->crew);
    for (unsigned turn = 0; turn < 2; turn++) {
        for (unsigned i = 0; i < mail->crew->count; i++)
            g_string_free(mail->boxes[turn][i], true);
        g_free(mail->boxes[turn]);
    }
    g_free(mail->out);
    g_free(mail->in);
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

void mail_send(struct mail *mail, uint32_t to, enum letter_kind kind, const void *body, size_t size,
               const char *text)
{
    const size_t text_size = text ? strlen(text) + 1 : 0;
    const struct letter letter = {to, kind, sizeof(letter) + size + padded(text_size)};
    const unsigned first = to == MAIL_EVERYONE ? 0 : mail->worker_of[to];
    const unsigned end = to == MAIL_EVERYONE ? mail->crew->count : first + 1;

    for (unsigned worker = first; worker < end; worker++) {
        GString *box = mail->boxes[mail->turn][worker];
        const size_t start = box->len;
        char *at = g_string_set_size(box, start + letter.size)->str + start;

        at = mempcpy(mempcpy(at, &letter, sizeof(letter)), body, size);
        if (text)
            memcpy(at, text, text_size);
    }
}

GString *mail_open(struct mail *mail, enum letter_kind kind, size_t *start)
{
    GString *box = mail->boxes[mail->turn][0];
    const struct letter letter = {.kind = kind};

    *start = box->len;
    return g_string_append_len(box, (const char *)&letter, sizeof(letter));
}

void mail_seal(GString *box, size_t start)
{
    g_string_set_size(box, padded(box->len));
    ((struct letter *)(void *)(box->str + start))->size = box->len - start;
}

void mail_deliver(struct mail *mail, void (*take)(void *context, const struct letter *letter),
                  void *context)
{
    struct crew *crew = mail->crew;
    GString **boxes = mail->boxes[mail->turn];

    for (unsigned i = 0; i < crew->count; i++)
        mail->out[i] = (struct bag){boxes[i]->str, boxes[i]->len};
    crew->exchange(crew, mail->out, mail->in);
    mail->turn ^= 1;
    for (unsigned i = 0; i < crew->count; i++)
        g_string_truncate(mail->boxes[mail->turn][i], 0);
    for (const struct bag *bag = mail->in; bag < mail->in + crew->count; bag++) {
        for (size_t at = 0; at < bag->size;) {
            const struct letter *letter = (const void *)(bag->data + at);

            take(context, letter);
            at += letter->size;
        }
    }
}
