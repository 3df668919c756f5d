#include "world.h"

#include "backend.h"
#include "clocks.h"
#include "hash.h"
#include "lock.h"
#include "requests.h"
#include "roll_call.h"
#include "windows.h"

#include <corering.h>
#include <errno.h>
#include <fenv.h>

bool world_is_threaded = true;
static bool finalizing;

/* What the work here, and MPI's on its behalf, must not change. */
struct program_state {
    int cancel_state;
    fenv_t floating_point;
};

static void set_aside(struct program_state *state)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state->cancel_state);
    feholdexcept(&state->floating_point);
}

static void put_back(const struct program_state *state)
{
    fesetenv(&state->floating_point);
    pthread_setcancelstate(state->cancel_state, NULL);
}

/* Until world_stop(), calls come from the program's own callbacks, whatever names they use. */
void world_finalizing(void)
{
    if (communicators_ready() && !finalizing) {
        finalizing = true;
        corering_mpi_thread.calls--;
    }
}

static int world_stop(MPI_Comm comm, int key, void *value, void *context)
{
    int saved_errno = errno;
    struct program_state state;

    (void)comm, (void)key, (void)value, (void)context;
    corering_mpi_thread.calls += finalizing;
    set_aside(&state);
    windows_stop();
    communicators_stop();
    clocks_stop();
    put_back(&state);
    errno = saved_errno;
    return MPI_SUCCESS;
}

/*
 * MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, newest first. So this one goes
 * last, when the program's own callbacks have made their final exchanges and all ranks can meet.
 */
static void stop_in_finalize(void)
{
    int key;

    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, world_stop, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

/* Some launchers give the job no name, or hide it from the ranks in a container. */
static uint32_t name_for_job(void)
{
    return cr_job() ?: (uint32_t)hash_mix(0, cr_new_id()) ?: 1;
}

static void start_together(void)
{
    uint32_t job = name_for_job();

    PMPI_Bcast(&job, 1, MPI_UINT32_T, 0, MPI_COMM_WORLD);
    cr_set_job(job);
    clocks_start();
}

void world_start(int error)
{
    struct program_state state;
    int level;

    if (error || communicators_ready())
        return;
    set_aside(&state);
    PMPI_Query_thread(&level);
    world_is_threaded = level == MPI_THREAD_MULTIPLE;
    communicators_start();
    requests_start();
    windows_start();
    stop_in_finalize();
    if (communicator_of(MPI_COMM_WORLD)->size == 1)
        cr_set_job(name_for_job());
    roll_call(start_together);
    put_back(&state);
}
