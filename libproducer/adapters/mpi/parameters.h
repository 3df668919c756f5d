/* The parameter lists of calls.def: how to walk one, and the type that each name stands for. */
#ifndef MPI_ADAPTER_PARAMETERS_H
#define MPI_ADAPTER_PARAMETERS_H

#define UNWRAP(...) __VA_ARGS__

/* EACH(f, (x, y)) is "f(x), f(y)". For an empty list it is f(), so `f` says what stands there. */
#define EACH(f, list) EACH_OF(f, UNWRAP list)
#define EACH_OF(f, ...)                                                                            \
    EACH_PICK(__VA_ARGS__, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(f, __VA_ARGS__)
#define EACH_PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, count, ...) EACH_##count
#define EACH_1(f, a) f(a)
#define EACH_2(f, a, ...) f(a), EACH_1(f, __VA_ARGS__)
#define EACH_3(f, a, ...) f(a), EACH_2(f, __VA_ARGS__)
#define EACH_4(f, a, ...) f(a), EACH_3(f, __VA_ARGS__)
#define EACH_5(f, a, ...) f(a), EACH_4(f, __VA_ARGS__)
#define EACH_6(f, a, ...) f(a), EACH_5(f, __VA_ARGS__)
#define EACH_7(f, a, ...) f(a), EACH_6(f, __VA_ARGS__)
#define EACH_8(f, a, ...) f(a), EACH_7(f, __VA_ARGS__)
#define EACH_9(f, a, ...) f(a), EACH_8(f, __VA_ARGS__)
#define EACH_10(f, a, ...) f(a), EACH_9(f, __VA_ARGS__)
#define EACH_11(f, a, ...) f(a), EACH_10(f, __VA_ARGS__)
#define EACH_12(f, a, ...) f(a), EACH_11(f, __VA_ARGS__)
#define EACH_13(f, a, ...) f(a), EACH_12(f, __VA_ARGS__)

/* `in` is read by MPI and `out` is written. COUNT and UNIT are wider in the large-count forms. */
#define TYPE_ void
#define TYPE_in const void *
#define TYPE_expected const void *
#define TYPE_out void *
#define TYPE_count COUNT
#define TYPE_out_count COUNT
#define TYPE_target_count COUNT
#define TYPE_counts const int *
#define TYPE_out_counts const int *
#define TYPE_unit UNIT
#define TYPE_places const int *
#define TYPE_out_places const int *
#define TYPE_address MPI_Aint
#define TYPE_extent MPI_Aint
#define TYPE_addresses const MPI_Aint *
#define TYPE_out_addresses const MPI_Aint *
#define TYPE_offset MPI_Offset
#define TYPE_type MPI_Datatype
#define TYPE_out_type MPI_Datatype
#define TYPE_target_type MPI_Datatype
#define TYPE_types const MPI_Datatype *
#define TYPE_out_types const MPI_Datatype *
#define TYPE_peer int
#define TYPE_tag int
#define TYPE_source int
#define TYPE_source_tag int
#define TYPE_root int
#define TYPE_number int
#define TYPE_key int
#define TYPE_reorder int
#define TYPE_degree int
#define TYPE_mode int
#define TYPE_argc int *
#define TYPE_result int *
#define TYPE_flag int *
#define TYPE_index int *
#define TYPE_indices int *
#define TYPE_numbers const int *
#define TYPE_periods const int *
#define TYPE_sources const int *
#define TYPE_targets const int *
#define TYPE_weights const int *
#define TYPE_text const char *
#define TYPE_words char **
#define TYPE_argv char ***
#define TYPE_comm MPI_Comm
#define TYPE_bridge MPI_Comm
#define TYPE_made MPI_Comm *
#define TYPE_group MPI_Group
#define TYPE_info MPI_Info
#define TYPE_op MPI_Op
#define TYPE_handle MPI_Request
#define TYPE_request MPI_Request *
#define TYPE_requests MPI_Request *
#define TYPE_status MPI_Status *
#define TYPE_statuses MPI_Status *
#define TYPE_message MPI_Message *
#define TYPE_window MPI_Win
#define TYPE_made_window MPI_Win *
#define TYPE_file MPI_File
#define TYPE_made_file MPI_File *

#endif
