"""Assets, checks, jobs and schedules: the only package that knows Dagster."""
