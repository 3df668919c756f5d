# Frozen: every key, as `collectord --check` prints it. Add new keys; never change one.
session: frozen
rings:
  size: 64KiB
  per_core:
    - {cores: "0", size: 128KiB}
  on_full: drop
  wait_timeout: 3s
  clock: monotonic
collector:
  threads: 4
  cores: "0-1"
output:
  directory: /traces/solver
  flush_interval: 50ms
  rotate_size: 2MiB
  keep_size: 20GiB
  keep_free: 1MiB
  writer: pwrite
  compression_threads: 2
events:
  include: ["solve*"]
  exclude: ["malloc*"]
  selection_file: select.tau
  start_paused: true
  arguments: true
  ranks: "0,10,20-30"
  cores: "0"
counters:
  sets:
    - ["PAPI_TOT_CYC", "PAPI_TOT_INS"]
  spans: ["solve*"]
  rotate_interval: 100ms
sampling:
  enabled: false
  hertz: 99
  stack_size: 32KiB
  switches: false
  idle_loops: ["wait_for_*"]
triggers:
  spans:
    - {name: "solve*", longer_than: 2s}
  marks: ["residual blew up"]
  signals: true
  slowdowns: true
  hangs: true
  before: 1min
  after: 10s
  keep_size: 1GiB
  directory: kept
