telemetry:
  enabled: false

nux:
  enabled: false

# Runs take turns through a lock on the home, which the command line shares. This only bounds how many wait.
concurrency:
  runs:
    max_concurrent_runs: 3

run_queue:
  dequeue_interval_seconds: 1

# With the launcher below, it marks a run as failed once its process has died.
run_monitoring:
  enabled: true
  poll_interval_seconds: 5
  start_timeout_seconds: 120
  cancel_timeout_seconds: 60

run_launcher:
  module: pgent_assets.orchestration.internals
  class: Launcher

event_log_storage:
  module: pgent_assets.orchestration.internals
  class: EventLog
  config:
    base_dir:
      env: DAGSTER_HOME

# The assets print nothing, so there is no output to keep.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

python_logs:
  python_log_level: INFO
