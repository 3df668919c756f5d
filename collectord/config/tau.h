/* TAU selection files, translated to globs. */
#ifndef COLLECTORD_CONFIG_TAU_H
#define COLLECTORD_CONFIG_TAU_H

#include "collectord/config/config.h"
#include "collectord/config/file.h"

/* Adds the file's routine lists to events.include and events.exclude. It cuts up `file->text`. */
bool config_tau_parse(struct config_file *file, struct config *config);

#endif
