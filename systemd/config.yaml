# Settings for collectord. Every key is optional; those commented out show their defaults.
# `collectord -c FILE --check` prints the settings in effect.

# session: default            # programs choose theirs with CORERING_SESSION

rings:
  # size: auto                # per core: 8MiB, or less to fit /dev/shm
  # per_core: []              # exceptions, such as [{cores: "0,2-3", size: 32MiB}]
  # on_full: wait             # or drop
  # wait_timeout: 2s

output:
  # directory: trace          # relative to the service's working directory
  # flush_interval: 200ms
  # rotate_size: 1GiB
  keep_size: 20GiB            # a service runs for long, so let the oldest files go
  # keep_free: auto           # recording stops to leave this much of the disk, such as 5GiB or 2%

events:
  # include: []               # patterns such as ["solve*"]; an empty list keeps everything
  # exclude: []
  # start_paused: false
  # ranks: all                # or "0,10,20-30"
  # cores: all

counters:
  # sets: []                  # such as [[PAPI_TOT_CYC, PAPI_TOT_INS]]; see `corering counters`
  # spans: []                 # read them at these spans

sampling:
  # enabled: false            # true samples the stacks of every program that attaches
  # hertz: 199
  # stack_size: 16KiB
  # switches: true            # record when each thread runs, is pre-empted or blocks

triggers:                     # each keeps the time around it as a trace of its own
  # spans: []                 # such as [{name: "solve*", longer_than: 2s}]
  # marks: []
  # signals: false            # a program dies by a signal
  # slowdowns: false
  # hangs: false
  # before: 30s
  # after: 30s
  # keep_size: 2GiB           # for all that triggers keep; the oldest goes first
  # directory: auto           # the trace's own, with .kept added
