"""P-GENT's algorithms: frames and arrays in and out, with no state and no Dagster."""
