telemetry:
  enabled: false
nux:
  enabled: false

# Runs take turns through a lock on the home, which the command line shares. This only bounds how many wait.
concurrency:
  runs:
    max_concurrent_runs: 3

event_log_storage:
  module: pgent_assets.orchestration.event_log
  class: EventLog
  config:
    base_dir:
      env: DAGSTER_HOME

# The assets print nothing, so there is no output to keep.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# At the default level, the terminal gets a line for every partition.
python_logs:
  python_log_level: INFO
