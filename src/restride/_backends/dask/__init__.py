"""Running a schedule as a Dask graph. Dask schedules it; the CPU core makes each chunk."""
