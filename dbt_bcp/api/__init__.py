"""The few functions that the command line, the service and Python users call, a job to a file."""
