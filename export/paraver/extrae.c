#include "export/paraver/extrae.h"

#include <glib.h>
#include <string.h>

enum {
    POINT_TO_POINT = 50000001,
    COLLECTIVE,
    OTHER_MPI = EXTRAE_OTHER_MPI,
    ONE_SIDED,
    MPI_FILES,
    OMP_PARALLEL = 60000001,
    OMP_WORK_SHARING,
    OMP_BARRIER = 60000005,
    OMP_NAMED_LOCK,
    OMP_UNNAMED_LOCK,
    OMP_TASKWAIT = 60000022,
    FIRST_PRESET = 42000000,
    FIRST_NATIVE = 44000000,
};

const struct extrae_state_style extrae_states[EXTRAE_STATE_COUNT] = {
    [IDLING] = {"Idle", {117, 195, 255}},
    [RUNNING] = {"Running", {0, 0, 255}},
    [NOT_CREATED] = {"Not created", {255, 255, 255}},
    [RECEIVING] = {"Waiting a message", {255, 0, 0}},
    [SENDING] = {"Blocking Send", {255, 0, 174}},
    [SYNCHRONISING] = {"Synchronization", {179, 0, 0}},
    [PROBING] = {"Test/Probe", {0, 255, 0}},
    [SCHEDULING] = {"Scheduling and Fork/Join", {255, 255, 0}},
    [COMPLETING] = {"Wait/WaitAll", {235, 0, 0}},
    [BLOCKED] = {"Blocked", {0, 162, 0}},
    [POSTING_SEND] = {"Immediate Send", {255, 0, 255}},
    [POSTING_RECEIVE] = {"Immediate Receive", {100, 100, 177}},
    [IN_IO] = {"I/O", {172, 174, 41}},
    [IN_COLLECTIVE] = {"Group Communication", {255, 144, 26}},
    [NOT_TRACED] = {"Tracing Disabled", {2, 255, 177}},
    [OTHER] = {"Others", {192, 224, 0}},
    [EXCHANGING] = {"Send Receive", {66, 66, 66}},
    [REMOTE_ACCESS] = {"Remote memory access", {0, 109, 255}},
};

static const struct extrae_call calls[] = {
    {"MPI_Send", POINT_TO_POINT, 1, SENDING},
    {"MPI_Recv", POINT_TO_POINT, 2, RECEIVING},
    {"MPI_Isend", POINT_TO_POINT, 3, POSTING_SEND},
    {"MPI_Irecv", POINT_TO_POINT, 4, POSTING_RECEIVE},
    {"MPI_Wait", POINT_TO_POINT, 5, COMPLETING},
    {"MPI_Waitall", POINT_TO_POINT, 6, COMPLETING},
    {"MPI_Bsend", POINT_TO_POINT, 33, SENDING},
    {"MPI_Ssend", POINT_TO_POINT, 34, SENDING},
    {"MPI_Rsend", POINT_TO_POINT, 35, SENDING},
    {"MPI_Ibsend", POINT_TO_POINT, 36, POSTING_SEND},
    {"MPI_Issend", POINT_TO_POINT, 37, POSTING_SEND},
    {"MPI_Irsend", POINT_TO_POINT, 38, POSTING_SEND},
    {"MPI_Cancel", POINT_TO_POINT, 40, OTHER},
    {"MPI_Sendrecv", POINT_TO_POINT, 41, EXCHANGING},
    {"MPI_Sendrecv_replace", POINT_TO_POINT, 42, EXCHANGING},
    {"MPI_Waitany", POINT_TO_POINT, 59, COMPLETING},
    {"MPI_Waitsome", POINT_TO_POINT, 60, COMPLETING},
    {"MPI_Probe", POINT_TO_POINT, 61, PROBING},
    {"MPI_Iprobe", POINT_TO_POINT, 62, PROBING},
    {"MPI_Bcast", COLLECTIVE, 7, IN_COLLECTIVE},
    {"MPI_Barrier", COLLECTIVE, 8, SYNCHRONISING},
    {"MPI_Reduce", COLLECTIVE, 9, IN_COLLECTIVE},
    {"MPI_Allreduce", COLLECTIVE, 10, IN_COLLECTIVE},
    {"MPI_Alltoall", COLLECTIVE, 11, IN_COLLECTIVE},
    {"MPI_Alltoallv", COLLECTIVE, 12, IN_COLLECTIVE},
    {"MPI_Gather", COLLECTIVE, 13, IN_COLLECTIVE},
    {"MPI_Gatherv", COLLECTIVE, 14, IN_COLLECTIVE},
    {"MPI_Scatter", COLLECTIVE, 15, IN_COLLECTIVE},
    {"MPI_Scatterv", COLLECTIVE, 16, IN_COLLECTIVE},
    {"MPI_Allgather", COLLECTIVE, 17, IN_COLLECTIVE},
    {"MPI_Allgatherv", COLLECTIVE, 18, IN_COLLECTIVE},
    {"MPI_Scan", COLLECTIVE, 30, IN_COLLECTIVE},
    {"MPI_Reduce_scatter", COLLECTIVE, 80, IN_COLLECTIVE},
    {"MPI_Ireduce", COLLECTIVE, 154, IN_COLLECTIVE},
    {"MPI_Iallreduce", COLLECTIVE, 155, IN_COLLECTIVE},
    {"MPI_Ibarrier", COLLECTIVE, 156, SYNCHRONISING},
    {"MPI_Ibcast", COLLECTIVE, 157, IN_COLLECTIVE},
    {"MPI_Ialltoall", COLLECTIVE, 158, IN_COLLECTIVE},
    {"MPI_Ialltoallv", COLLECTIVE, 159, IN_COLLECTIVE},
    {"MPI_Iallgather", COLLECTIVE, 160, IN_COLLECTIVE},
    {"MPI_Iallgatherv", COLLECTIVE, 161, IN_COLLECTIVE},
    {"MPI_Igather", COLLECTIVE, 162, IN_COLLECTIVE},
    {"MPI_Igatherv", COLLECTIVE, 163, IN_COLLECTIVE},
    {"MPI_Iscatter", COLLECTIVE, 164, IN_COLLECTIVE},
    {"MPI_Iscatterv", COLLECTIVE, 165, IN_COLLECTIVE},
    {"MPI_Ireduce_scatter", COLLECTIVE, 166, IN_COLLECTIVE},
    {"MPI_Iscan", COLLECTIVE, 167, IN_COLLECTIVE},
    {"MPI_Reduce_scatter_block", COLLECTIVE, 168, IN_COLLECTIVE},
    {"MPI_Ireduce_scatter_block", COLLECTIVE, 169, IN_COLLECTIVE},
    {"MPI_Alltoallw", COLLECTIVE, 170, IN_COLLECTIVE},
    {"MPI_Ialltoallw", COLLECTIVE, 171, IN_COLLECTIVE},
    {"MPI_Comm_rank", OTHER_MPI, 19, OTHER},
    {"MPI_Comm_size", OTHER_MPI, 20, OTHER},
    {"MPI_Comm_create", OTHER_MPI, 21, OTHER},
    {"MPI_Comm_dup", OTHER_MPI, 22, OTHER},
    {"MPI_Comm_split", OTHER_MPI, 23, OTHER},
    {"MPI_Comm_free", OTHER_MPI, 25, OTHER},
    {"MPI_Init", OTHER_MPI, 31, OTHER},
    {"MPI_Init_thread", OTHER_MPI, 31, OTHER},
    {"MPI_Finalize", OTHER_MPI, 32, OTHER},
    {"MPI_Test", OTHER_MPI, 39, PROBING},
    {"MPI_Cart_create", OTHER_MPI, 43, OTHER},
    {"MPI_Cart_sub", OTHER_MPI, 49, OTHER},
    {"MPI_Graph_create", OTHER_MPI, 54, OTHER},
    {"MPI_Intercomm_create", OTHER_MPI, 96, OTHER},
    {"MPI_Intercomm_merge", OTHER_MPI, 97, OTHER},
    {"MPI_Abort", OTHER_MPI, 100, OTHER},
    {"MPI_Bsend_init", OTHER_MPI, 112, OTHER},
    {"MPI_Request_free", OTHER_MPI, 115, OTHER},
    {"MPI_Recv_init", OTHER_MPI, 116, OTHER},
    {"MPI_Send_init", OTHER_MPI, 117, OTHER},
    {"MPI_Rsend_init", OTHER_MPI, 121, OTHER},
    {"MPI_Ssend_init", OTHER_MPI, 122, OTHER},
    {"MPI_Start", OTHER_MPI, 123, OTHER},
    {"MPI_Startall", OTHER_MPI, 124, OTHER},
    {"MPI_Testall", OTHER_MPI, 125, PROBING},
    {"MPI_Testany", OTHER_MPI, 126, PROBING},
    {"MPI_Testsome", OTHER_MPI, 128, PROBING},
    {"MPI_Win_create", ONE_SIDED, 63, REMOTE_ACCESS},
    {"MPI_Win_free", ONE_SIDED, 64, REMOTE_ACCESS},
    {"MPI_Put", ONE_SIDED, 65, REMOTE_ACCESS},
    {"MPI_Get", ONE_SIDED, 66, REMOTE_ACCESS},
    {"MPI_Accumulate", ONE_SIDED, 67, REMOTE_ACCESS},
    {"MPI_Win_fence", ONE_SIDED, 68, REMOTE_ACCESS},
    {"MPI_Win_start", ONE_SIDED, 69, REMOTE_ACCESS},
    {"MPI_Win_complete", ONE_SIDED, 70, REMOTE_ACCESS},
    {"MPI_Win_post", ONE_SIDED, 71, REMOTE_ACCESS},
    {"MPI_Win_wait", ONE_SIDED, 72, REMOTE_ACCESS},
    {"MPI_Win_test", ONE_SIDED, 73, REMOTE_ACCESS},
    {"MPI_Win_lock", ONE_SIDED, 74, REMOTE_ACCESS},
    {"MPI_Win_unlock", ONE_SIDED, 75, REMOTE_ACCESS},
    {"MPI_Get_accumulate", ONE_SIDED, 172, REMOTE_ACCESS},
    {"MPI_File_open", MPI_FILES, 141, IN_IO},
    {"MPI_File_close", MPI_FILES, 142, IN_IO},
    {"MPI_File_read", MPI_FILES, 143, IN_IO},
    {"MPI_File_read_all", MPI_FILES, 144, IN_IO},
    {"MPI_File_write", MPI_FILES, 145, IN_IO},
    {"MPI_File_write_all", MPI_FILES, 146, IN_IO},
    {"MPI_File_read_at", MPI_FILES, 147, IN_IO},
    {"MPI_File_read_at_all", MPI_FILES, 148, IN_IO},
    {"MPI_File_write_at", MPI_FILES, 149, IN_IO},
    {"MPI_File_write_at_all", MPI_FILES, 150, IN_IO},
    /* These also stand for longer names, which add a function or a place. */
    {"omp parallel", OMP_PARALLEL, 3, BY_ACTIVITY},
    {"omp loop", OMP_WORK_SHARING, 4, BY_ACTIVITY},
    {"omp sections", OMP_WORK_SHARING, 5, BY_ACTIVITY},
    {"omp single", OMP_WORK_SHARING, 6, BY_ACTIVITY},
    {"omp master", OMP_WORK_SHARING, 7, BY_ACTIVITY},
    {"omp masked", OMP_WORK_SHARING, 7, BY_ACTIVITY},
    {"omp barrier", OMP_BARRIER, 1, BY_ACTIVITY},
    {"omp implicit barrier", OMP_BARRIER, 1, BY_ACTIVITY},
    {"omp lock wait", OMP_NAMED_LOCK, 3, BY_ACTIVITY},
    {"omp critical wait", OMP_UNNAMED_LOCK, 3, BY_ACTIVITY},
    {"omp critical", OMP_UNNAMED_LOCK, 6, BY_ACTIVITY},
    {"omp taskwait", OMP_TASKWAIT, 1, BY_ACTIVITY},
};

static const struct {
    uint32_t type;
    const char *label;
} type_labels[] = {
    {POINT_TO_POINT, "MPI Point-to-point"},
    {COLLECTIVE, "MPI Collective Comm"},
    {OTHER_MPI, "MPI Other"},
    {ONE_SIDED, "MPI One-sided"},
    {MPI_FILES, "MPI I/O"},
    {EXTRAE_BYTES_SENT, "Send Size in MPI Global OP"},
    {EXTRAE_BYTES_RECEIVED, "Recv Size in MPI Global OP"},
    {EXTRAE_IS_ROOT, "Root in MPI Global OP"},
    {EXTRAE_COMMUNICATOR, "Communicator in MPI Global OP"},
    {OMP_PARALLEL, "Parallel (OMP)"},
    {OMP_WORK_SHARING, "Worksharing (OMP)"},
    {OMP_BARRIER, "OpenMP barrier"},
    {OMP_NAMED_LOCK, "OpenMP named lock"},
    {OMP_UNNAMED_LOCK, "OpenMP unnamed lock"},
    {OMP_TASKWAIT, "OpenMP taskwait"},
    {EXTRAE_PARALLEL_BODY, "Executed parallel function"},
    {EXTRAE_USER_FUNCTION, "User function"},
    {EXTRAE_TASK_RUN, "Executed task"},
    {EXTRAE_TASK_CREATED, "Instantiated task"},
    {EXTRAE_TASK_ID, "Task identifier"},
};

/* In the order of PAPI's codes. */
static const char *const presets[] = {
    "L1_DCM",  "L1_ICM",  "L2_DCM",  "L2_ICM",  "L3_DCM",  "L3_ICM",  "L1_TCM",  "L2_TCM",
    "L3_TCM",  "CA_SNP",  "CA_SHR",  "CA_CLN",  "CA_INV",  "CA_ITV",  "L3_LDM",  "L3_STM",
    "BRU_IDL", "FXU_IDL", "FPU_IDL", "LSU_IDL", "TLB_DM",  "TLB_IM",  "TLB_TL",  "L1_LDM",
    "L1_STM",  "L2_LDM",  "L2_STM",  "BTAC_M",  "PRF_DM",  "L3_DCH",  "TLB_SD",  "CSR_FAL",
    "CSR_SUC", "CSR_TOT", "MEM_SCY", "MEM_RCY", "MEM_WCY", "STL_ICY", "FUL_ICY", "STL_CCY",
    "FUL_CCY", "HW_INT",  "BR_UCN",  "BR_CN",   "BR_TKN",  "BR_NTK",  "BR_MSP",  "BR_PRC",
    "FMA_INS", "TOT_IIS", "TOT_INS", "INT_INS", "FP_INS",  "LD_INS",  "SR_INS",  "BR_INS",
    "VEC_INS", "RES_STL", "FP_STAL", "TOT_CYC", "LST_INS", "SYC_INS", "L1_DCH",  "L2_DCH",
    "L1_DCA",  "L2_DCA",  "L3_DCA",  "L1_DCR",  "L2_DCR",  "L3_DCR",  "L1_DCW",  "L2_DCW",
    "L3_DCW",  "L1_ICH",  "L2_ICH",  "L3_ICH",  "L1_ICA",  "L2_ICA",  "L3_ICA",  "L1_ICR",
    "L2_ICR",  "L3_ICR",  "L1_ICW",  "L2_ICW",  "L3_ICW",  "L1_TCH",  "L2_TCH",  "L3_TCH",
    "L1_TCA",  "L2_TCA",  "L3_TCA",  "L1_TCR",  "L2_TCR",  "L3_TCR",  "L1_TCW",  "L2_TCW",
    "L3_TCW",  "FML_INS", "FAD_INS", "FDV_INS", "FSQ_INS", "FNV_INS", "FP_OPS",  "SP_OPS",
    "DP_OPS",  "VEC_SP",  "VEC_DP",  "REF_CYC",
};

const struct extrae_call *extrae_find_call(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        size_t length = strlen(calls[i].name);

        if (strncmp(name, calls[i].name, length) == 0 && (!name[length] || name[length] == ' '))
            return &calls[i];
    }
    return NULL;
}

const char *extrae_type_label(uint32_t type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(type_labels); i++) {
        if (type_labels[i].type == type)
            return type_labels[i].label;
    }
    return NULL;
}

uint32_t extrae_counter_type(const char *name)
{
    for (uint32_t i = 0; g_str_has_prefix(name, "PAPI_") && i < G_N_ELEMENTS(presets); i++) {
        if (strcmp(name + strlen("PAPI_"), presets[i]) == 0)
            return FIRST_PRESET + i;
    }
    return FIRST_NATIVE + g_str_hash(name) % 1000000;
}
