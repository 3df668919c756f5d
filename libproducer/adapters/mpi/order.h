/*
 * MPI delivers the messages of one sender, receiver, communicator and tag in order, to receives in
 * the order of their posting. So both ends can number a message alike, from 0, without talking.
 *
 * Where the number hangs on something that is not known yet, an end gets a negative one, and a mark
 * "renumbered" later gives the true one. If that never comes, readers leave the end unmatched.
 *
 * MPI does not tell which of two threads went first if their calls overlap. Ends that compete in
 * this way get a negative number for good. They still count, so later ones have true numbers.
 *
 * All of these do nothing for a transfer with NO_PEER.
 */
#ifndef MPI_ADAPTER_ORDER_H
#define MPI_ADAPTER_ORDER_H

#include "transfer.h"

#define ORDER_UNKNOWN INT32_MIN

/* Each returns the message's number. A receive must have its real peer and tag by now. */
int64_t order_send(struct transfer *send);
int64_t order_receive(const struct transfer *receive);

void order_post(struct transfer *receive);

/* For a probe that may take a message. Then withdraw it, or settle it with the real peer and tag.
 */
void order_post_doubtful(struct transfer *receive);
void order_settle(struct transfer *receive);

void order_leave_call(struct transfer *transfer);

/* MPI has returned from the call that sent or posted it. */
static inline void order_returned(struct transfer *transfer)
{
    if (transfer->in_call)
        order_leave_call(transfer);
}

/* The program is about to cancel it. */
void order_doubt(struct transfer *transfer);

/* A send has completed, and was not cancelled. */
void order_confirm(const struct transfer *send);

/* It moved no message. Returns the number that a send had. */
int64_t order_withdraw(const struct transfer *transfer);

/* Its outcome will never be known. */
void order_lose(const struct transfer *transfer);

void order_free(struct order *order);

#endif
