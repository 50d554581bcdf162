"""The worker under a name that is not the probe's, so that `gpuslice load` counts as a tenant."""

from gpuslice.sources.cuda.kernel_child import main

if __name__ == "__main__":
    main("gpuslice-load")
