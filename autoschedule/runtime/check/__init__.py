"""Makes a pipeline's test data, and compares schedules with the reference on it."""
