"""What Dagster needs around the assets: partitions, the resource, jobs, automation, the instance."""
