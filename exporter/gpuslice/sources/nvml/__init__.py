"""NVML. Only a child process imports these modules."""
