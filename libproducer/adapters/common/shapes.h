/* Shapes that cr_define() gives to adapters only. docs/format.md says what readers make of them. */
#ifndef ADAPTERS_COMMON_SHAPES_H
#define ADAPTERS_COMMON_SHAPES_H

/* Each has one field, the region, and takes no more. */
#define CR_SHAPE_HOLD ((enum cr_shape)0x100)
#define CR_SHAPE_RELEASE ((enum cr_shape)0x101)

/* The state of a name whose spans have PAPI readings. */
#define CR_NAME_COUNTED 3

#endif
