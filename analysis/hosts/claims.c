/*
 * A wait that a thread of another host has ended is sent there, since only that host knows what the
 * thread did meanwhile. All who waited in one collective make one claim. Its figures are sums of
 * integers, so it does not matter which worker has added up which.
 */
#include <string.h>

#include "analysis/blame.h"
#include "analysis/hosts/host.h"
#include "libtrace/include/adoption.h"
#include "libtrace/include/compare.h"

/* It is sent with the name of the span that waited. */
struct posted_claim {
    uint32_t host, ender; /* The second is an index there. */
    struct claim claim;
};

struct joint_claim {
    struct record record;
    struct posted_claim posted;
    char *name;
};

struct held_claim {
    struct claim claim;
    uint32_t ender;
    const struct trace_name *name;
};

static void free_joint_claim(void *joint)
{
    g_free(((struct joint_claim *)joint)->name);
    g_free(joint);
}

void claims_init(struct post *post)
{
    records_init(&post->claims, sizeof(struct joint_claim), free_joint_claim);
    post->claim_order = g_ptr_array_new();
}

void claims_clear(struct post *post)
{
    records_clear(&post->claims);
    g_ptr_array_unref(post->claim_order);
}

static void join(struct post *post, const struct posted_claim *posted, const char *name)
{
    const struct claim *part = &posted->claim;
    struct joint_claim *joint = records_get(
        &post->claims, (uint64_t)posted->host << 32 | posted->ender, (uint64_t)part->until_ns);
    struct claim *sum = &joint->posted.claim;

    if (!joint->name) {
        joint->posted = *posted;
        joint->name = g_strdup(name);
        g_ptr_array_add(post->claim_order, joint);
        return;
    }
    sum->count += part->count;
    sum->waited_ns += part->waited_ns;
    sum->compared_ns += part->compared_ns;
    sum->longest_ns = MAX(sum->longest_ns, part->longest_ns);
    for (int class = 0; class < BLAME_CLASSES; class ++)
        sum->own_ns[class] += part->own_ns[class];
}

static void forget_joint_claims(struct post *post)
{
    g_ptr_array_set_size(post->claim_order, 0);
    records_clear(&post->claims);
}

static void on_claim(void *context, const struct wait *wait, const struct claim *claim)
{
    struct host *host = context;
    const struct card *card = &g_array_index(host->cards, struct card, wait->ender->thread->index);
    const struct posted_claim posted = {card->host, card->index, *claim};
    const char *name = wait->name ? wait->name->text : "";

    if (claim->way == WAY_COLLECTIVE)
        join(host->post, &posted, name);
    else
        MAIL_SEND(&host->post->mail, card->host, LETTER_CLAIM, &posted, name);
}

void claims_flush(struct post *post)
{
    for (guint i = 0; i < post->claim_order->len; i++) {
        const struct joint_claim *joint = post->claim_order->pdata[i];

        MAIL_SEND(&post->mail, joint->posted.host, LETTER_CLAIM, &joint->posted, joint->name);
    }
    forget_joint_claims(post);
}

static void hold(struct host *host, const struct posted_claim *posted, const char *name)
{
    const struct held_claim held = {
        posted->claim, posted->ender,
        *name ? trace_adopt_name(replay_reader(host->report.replay), name, 0, NULL) : NULL};

    g_array_append_val(host->claims, held);
}

void claims_receive(struct host *host, const void *body)
{
    const struct posted_claim *posted = body;

    if (posted->claim.way == WAY_COLLECTIVE)
        join(host->post, posted, TEXT_AFTER(posted));
    else
        hold(host, posted, TEXT_AFTER(posted));
}

void claims_hand_out(struct post *post, struct host *hosts)
{
    for (guint i = 0; i < post->claim_order->len; i++) {
        const struct joint_claim *joint = post->claim_order->pdata[i];

        hold(&hosts[joint->posted.host - hosts->index], &joint->posted, joint->name);
    }
    forget_joint_claims(post);
}

/* The sort is stable. */
static int compare_claims(const void *left, const void *right)
{
    return COMPARE(((const struct held_claim *)left)->claim.until_ns,
                   ((const struct held_claim *)right)->claim.until_ns);
}

void claims_settle(struct host *host)
{
    g_array_sort(host->claims, compare_claims);
    for (guint i = 0; i < host->claims->len; i++) {
        const struct held_claim *held = &g_array_index(host->claims, struct held_claim, i);
        const struct replay_thread *ender = replay_thread_at(host->report.replay, held->ender);

        if (ender)
            blame_claim(host->report.blame, ender, held->name, &held->claim);
    }
    g_array_set_size(host->claims, 0);
    blame_shorten_pasts(host->report.blame);
}

void claims_start(struct host *host)
{
    host->claims = REPORT_ARRAY(&host->report, struct held_claim, NULL);
    blame_send_claims(host->report.blame, on_claim, host);
}
