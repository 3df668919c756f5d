/*
 * Letters between hosts, carried by the crew. Each worker has a run of neighbouring hosts and
 * attends to them in order. So letters arrive by sender and then as they were written, whatever the
 * number of workers.
 */
#ifndef ANALYSIS_HOSTS_MAIL_H
#define ANALYSIS_HOSTS_MAIL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "analysis/hosts/crew.h"

#define MAIL_EVERYONE UINT32_MAX /* Each worker gets one copy. */

enum letter_kind {
    LETTER_GREETING,
    LETTER_STATUS,
    LETTER_ADDRESS,
    LETTER_LOSS,
    LETTER_END,
    LETTER_END_BY_ID,
    LETTER_ARRIVAL,
    LETTER_LATEST,
    LETTER_CLAIM,
    LETTER_PARTIAL,
};

/* The body follows it, and then a text. */
struct letter {
    uint32_t to; /* A host. */
    uint32_t kind;
    uint64_t size; /* Of all three, as a multiple of 8. */
};

struct mail {
    struct crew *crew;
    const uint32_t *worker_of; /* By host. */
    GString **boxes[2];        /* By worker. One set is filled while the other is read. */
    unsigned turn;
    struct bag *out, *in;
};

void mail_init(struct mail *mail, struct crew *crew);
void mail_clear(struct mail *mail); /* All workers together. */

/* `text` may be NULL. The size of a body is a multiple of 8. */
void mail_send(struct mail *mail, uint32_t to, enum letter_kind kind, const void *body, size_t size,
               const char *text);
#define MAIL_SEND(mail, to, kind, body, text) mail_send(mail, to, kind, body, sizeof(*(body)), text)

/* For a letter to worker 0 whose body is appended to the result, up to mail_seal(). */
GString *mail_open(struct mail *mail, enum letter_kind kind, size_t *start);
void mail_seal(GString *box, size_t start);

/* All workers together. The letters last until the next delivery. */
void mail_deliver(struct mail *mail, void (*take)(void *context, const struct letter *letter),
                  void *context);

static inline const void *letter_body(const struct letter *letter)
{
    return letter + 1;
}

/* The text that was sent with a body. */
#define TEXT_AFTER(body) ((const char *)((body) + 1))

#endif
