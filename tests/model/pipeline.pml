/*
 * The way of a record from a thread to the file: commit, watermark, release and restart.
 *
 * Two threads move freely between two cores, and may be preempted or killed anywhere. Writes end in
 * any order. The collector may be killed anywhere, KILLS times. Spin checks, in every
 * interleaving, that a reader sees each committed record once, whole, in time order and in its
 * thread's order, and that nothing a reader has seen is taken back.
 *
 * Each -DWITHOUT_... removes one ordering step; check.sh requires Spin to find the fault.
 *
 * Memory is sequentially consistent here, so a missing barrier is written as the reordering that it
 * would allow. claims.pml has the spare rings. Not modelled: drops, waiting, rotation and damage
 * to the file.
 */
#define CORES 2
#define THREADS 2
#define RING_SIZE 2
#define WRITER_DEPTH 2
#ifndef RECORDS
#define RECORDS 3 /* Of both threads together. */
#endif
#ifndef KILLS
#define KILLS 1
#endif
#define NOBODY THREADS

typedef Record { byte ticks; byte thread; byte serial } /* Serials count from 1. */
typedef Chunk { byte count; byte end_ticks; byte positions[CORES]; Record records[RECORDS] }

/* The segment. Each record gets an odd time and each look an even one: the clock gives no ties. */
byte clock;
byte write_pos[CORES], read_pos[CORES];
Record ring[CORES * RING_SIZE];
#define SLOT(core, position) ring[(core) * RING_SIZE + (position) % RING_SIZE]

/* The kernel. A chunk with a count of 0 is a hole. Each collector has its own half of the jobs. */
byte running[CORES] = NOBODY;
Chunk file[RECORDS + 1];
Chunk jobs[2 * WRITER_DEPTH];
byte job_place[2 * WRITER_DEPTH];
byte kills;
bool killed;
#define JOB(number) (kills % 2 * WRITER_DEPTH + (number) % WRITER_DEPTH)
#define IN_FLIGHT(job) (jobs[job].count > 0)
#define IS_ORPHAN(job) ((job) / WRITER_DEPTH != kills % 2)

/* The collector's own memory, lost when it is killed. */
byte sequence, released, start_ticks, watermark;
byte taken[CORES], written[CORES];
byte job_positions[WRITER_DEPTH * CORES];

/* What the checks compare with. */
byte begun, committed[THREADS], threads_gone, chunks_followed;
hidden byte i, j, best, newest, seen[THREADS];

inline copy_record(to, from) { to.ticks = from.ticks; to.thread = from.thread; to.serial = from.serial }
inline clear_record(old) { old.ticks = 0; old.thread = 0; old.serial = 0 }

inline clear_chunk(chunk) {
    chunk.count = 0; chunk.end_ticks = 0; chunk.positions[0] = 0; chunk.positions[1] = 0;
    for (j : 0 .. RECORDS - 1) { clear_record(chunk.records[j]) }
}

/* ---- libproducer/rseq.h ---- */

inline store_record() {
    SLOT(core, position).ticks = clock + 1;
    SLOT(core, position).thread = self;
    SLOT(core, position).serial = committed[self] + 1;
    clock = clock + 2
}

inline leave_core() { running[core] = NOBODY; core = 0; position = 0 }
inline take_core(which) { running[which] == NOBODY -> running[which] = self; core = which }

#ifdef WITHOUT_CHECK_FOR_ROOM
#define HAS_ROOM true
#else
#define HAS_ROOM (write_pos[core] - read_pos[core] < RING_SIZE)
#endif

proctype producer(byte self) {
    byte core, position;
between_records:
    if
    :: atomic { begun < RECORDS -> begun++ }
    :: goto gone
    fi;
restart:
    atomic {
        if
        :: take_core(0)
        :: take_core(1)
        fi;
        position = write_pos[core];
        if
#ifdef WITHOUT_RECORD_BEFORE_COMMIT
        :: HAS_ROOM -> write_pos[core] = position + 1
#else
        :: HAS_ROOM -> store_record()
#endif
        :: else -> leave_core(); goto restart
        fi
    }
    /* A virtual CPU can stall here for any time, without the kernel knowing. */
    if
#ifdef WITHOUT_RECORD_BEFORE_COMMIT
    :: atomic { store_record(); committed[self]++; leave_core(); goto between_records }
#else
    :: atomic { write_pos[core] = position + 1; committed[self]++; leave_core(); goto between_records }
    :: atomic { leave_core(); goto gone } /* Killed. */
#endif
#ifdef WITHOUT_RESTART_AFTER_PREEMPTION
    :: running[core] = NOBODY;
       atomic { take_core(core); write_pos[core] = position + 1; committed[self]++; leave_core(); goto between_records }
#endif
    fi;
gone:
    threads_gone++
}

/* ---- A reader, at any moment: it follows the file up to the first hole. ---- */

inline follow() {
    seen[0] = 0; seen[1] = 0; newest = 0; i = 0;
    do
    :: file[i].count == 0 -> break
    :: else ->
        for (j : 0 .. file[i].count - 1) {
            assert(file[i].records[j].ticks >= newest);
            newest = file[i].records[j].ticks;
            seen[file[i].records[j].thread]++;
            assert(file[i].records[j].serial == seen[file[i].records[j].thread])
        }
        i++
    od;
    assert(i >= chunks_followed);
    chunks_followed = i
}

/* ---- io_uring ---- */

inline end_write(job) {
    IN_FLIGHT(job) ->
    i = job_place[job];
    assert(i >= chunks_followed);
    file[i].count = jobs[job].count;
    file[i].end_ticks = jobs[job].end_ticks;
    file[i].positions[0] = jobs[job].positions[0];
    file[i].positions[1] = jobs[job].positions[1];
    for (j : 0 .. RECORDS - 1) { copy_record(file[i].records[j], jobs[job].records[j]) }
    clear_chunk(jobs[job]);
    job_place[job] = 0;
    follow()
}

inline cancel_write(job) { IN_FLIGHT(job) && IS_ORPHAN(job) -> clear_chunk(jobs[job]); job_place[job] = 0 }

proctype kernel() {
end:
    do
    :: d_step { end_write(0) }
    :: d_step { end_write(1) }
    :: d_step { end_write(2) }
    :: d_step { end_write(3) }
    :: d_step { cancel_write(0) }
    :: d_step { cancel_write(1) }
    :: d_step { cancel_write(2) }
    :: d_step { cancel_write(3) }
    :: d_step { kills < KILLS && !killed -> killed = true }
    od
}

/* ---- collectord/drain/drain.c ---- */

inline read_clock() {
    if
    :: watermark = clock
    :: atomic { clock >= 2 -> watermark = clock - 2 } /* It lags when there is no pressure. */
    fi
}

inline drain_look() {
#ifdef WITHOUT_CLOCK_BEFORE_POSITIONS
    written[0] = write_pos[0]; written[1] = write_pos[1]; read_clock()
#else
    read_clock(); written[0] = write_pos[0]; written[1] = write_pos[1]
#endif
}

#define HEAD(core) SLOT(core, taken[core])
#ifdef WITHOUT_WATERMARK
#define IS_DUE(core) (taken[core] < written[core])
#else
#define IS_DUE(core) (taken[core] < written[core] && HEAD(core).ticks < watermark && start_ticks < watermark)
#endif
#ifdef WITHOUT_NEW_TIME_FOR_LATE_RECORDS
#define TIME_OF(core) HEAD(core).ticks
#else
#define TIME_OF(core) (HEAD(core).ticks < start_ticks -> start_ticks : HEAD(core).ticks)
#endif

/* Merges what is due into a chunk, and starts its write: drain_gather() and end_chunk(). */
inline write_chunk() {
    i = JOB(sequence);
    do
    :: IS_DUE(0) || IS_DUE(1) ->
        best = (IS_DUE(0) && (!IS_DUE(1) || TIME_OF(0) <= TIME_OF(1)) -> 0 : 1);
        copy_record(jobs[i].records[jobs[i].count], HEAD(best));
        newest = TIME_OF(best);
        jobs[i].records[jobs[i].count].ticks = newest;
        jobs[i].count++;
        taken[best]++
    :: else -> break
    od;
    if
    :: jobs[i].count > 0 ->
        start_ticks = (newest > watermark -> newest : watermark);
        jobs[i].end_ticks = start_ticks;
        for (j : 0 .. CORES - 1) {
            jobs[i].positions[j] = taken[j];
            job_positions[sequence % WRITER_DEPTH * CORES + j] = taken[j]
        }
        job_place[i] = sequence;
        sequence++
    :: else
    fi;
    watermark = 0; written[0] = 0; written[1] = 0
}

/* ---- collectord/drain/recorder*.c, libtrace/write/chunks.c and resume.c ---- */

#if defined WITHOUT_WRITE_BEFORE_RELEASE
#define MAY_RELEASE true
#elif defined WITHOUT_RELEASE_IN_ORDER
#define MAY_RELEASE (!IN_FLIGHT(JOB(released)) || !IN_FLIGHT(JOB(sequence - 1)))
#else
#define MAY_RELEASE (!IN_FLIGHT(JOB(released)))
#endif

inline release() {
    read_pos[0] = job_positions[released % WRITER_DEPTH * CORES];
    d_step { read_pos[1] = job_positions[released % WRITER_DEPTH * CORES + 1]; released++ }
}

#define LAST file[sequence - 1]
#define FILE_POSITION(core) (sequence > 0 -> LAST.positions[core] : 0)

inline resume() {
#ifndef WITHOUT_WAIT_FOR_OLD_WRITES
    /* open_file() in store.c waits for the lock that the old writes hold. */
    !IN_FLIGHT(0) && !IN_FLIGHT(1) && !IN_FLIGHT(2) && !IN_FLIGHT(3);
#endif
    d_step {
        do
        :: file[sequence].count > 0 -> sequence++
        :: else -> break
        od;
        released = sequence;
        start_ticks = (sequence > 0 -> LAST.end_ticks : 0)
    }
#ifndef WITHOUT_CUT_AT_FIRST_HOLE
    d_step { for (i : sequence .. RECORDS) { clear_chunk(file[i]) }; follow() }
#endif
#ifndef WITHOUT_POSITIONS_FROM_FILE
    read_pos[0] = (FILE_POSITION(0) > read_pos[0] -> FILE_POSITION(0) : read_pos[0]);
    read_pos[1] = (FILE_POSITION(1) > read_pos[1] -> FILE_POSITION(1) : read_pos[1]);
#endif
    d_step { taken[0] = read_pos[0]; taken[1] = read_pos[1] }
}

#define IS_DRAINED (released == sequence && !IN_FLIGHT(JOB(0)) && !IN_FLIGHT(JOB(1)) && taken[0] >= write_pos[0] && taken[1] >= write_pos[1])

proctype collector() {
start:
    {
        resume();
        do
        :: sequence - released < WRITER_DEPTH && !IN_FLIGHT(JOB(sequence)) ->
            drain_look(); d_step { write_chunk() }
        :: released < sequence && MAY_RELEASE -> release()
        :: threads_gone == THREADS && IS_DRAINED -> break
        od;
        skip; /* A break cannot land on a d_step. */
        d_step { follow(); assert(seen[0] == committed[0] && seen[1] == committed[1]) }
    } unless {
        atomic {
            killed -> killed = false;
            kills++;
            sequence = 0; released = 0; start_ticks = 0; watermark = 0;
            for (i : 0 .. CORES - 1) { taken[i] = 0; written[i] = 0 }
            for (i : 0 .. WRITER_DEPTH * CORES - 1) { job_positions[i] = 0 }
            goto start
        }
    }
}

init { atomic { run producer(0); run producer(1); run kernel(); run collector() } }
