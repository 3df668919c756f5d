/* The collector's last words: what it has written, and what would have prevented any losses. */
#ifndef COLLECTORD_SUMMARY_H
#define COLLECTORD_SUMMARY_H

#include "collectord/drain/recorder.h"

/* `directory` is the trace's folder as the user gave it. */
void summary_say(const struct recorder *recorder, const char *directory);

#endif
