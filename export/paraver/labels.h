/* A Paraver trace holds only numbers. This hands them out, and writes the .pcf that names them. */
#ifndef EXPORT_PARAVER_LABELS_H
#define EXPORT_PARAVER_LABELS_H

#include "export/exporter.h"

#define PCF_SCALE 1e6 /* Of a type with decimals. */

struct pcf;

struct pcf *pcf_new(struct export *export);

/* Writes the file. */
void pcf_finish(struct pcf *pcf);

/* A type of corering's own, labelled "WHAT NAME". `name` may be NULL. */
uint32_t pcf_own_type(struct pcf *pcf, const char *what, const char *name, bool has_decimals);

/* Declares a type with a given number. With no label it has Extrae's, or else the number. */
void pcf_declare_type(struct pcf *pcf, uint32_t type, const char *label);

/* The first label of a value holds. */
void pcf_label_value(struct pcf *pcf, uint32_t type, int64_t value, const char *label);

/* A value above 0 that stands for free text. */
int64_t pcf_value_of_text(struct pcf *pcf, uint32_t type, const char *text);

#endif
