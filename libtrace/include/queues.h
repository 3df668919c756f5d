/* g_queue_push_tail_link() and g_queue_unlink() without their calls and checks, for each event. */
#ifndef LIBTRACE_INCLUDE_QUEUES_H
#define LIBTRACE_INCLUDE_QUEUES_H

#include <glib.h>

static inline void queue_append(GQueue *queue, GList *link)
{
    link->next = NULL;
    link->prev = queue->tail;
    *(queue->tail ? &queue->tail->next : &queue->head) = link;
    queue->tail = link;
    queue->length++;
}

static inline void queue_unlink(GQueue *queue, const GList *link)
{
    *(link->prev ? &link->prev->next : &queue->head) = link->next;
    *(link->next ? &link->next->prev : &queue->tail) = link->prev;
    queue->length--;
}

#endif
