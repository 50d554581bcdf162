"""CUDA and CuPy. Only a child process loads either."""
