"""Made-up prices for the simulated fleet. Some products have none, to show how that looks."""

PRICES = {
    "NVIDIA-H100-80GB-HBM3": 4.0,
    "NVIDIA-A100-SXM4-80GB": 2.0,
    "NVIDIA-L40S": 1.5,
    "NVIDIA L40": 1.25,
    "NVIDIA-A10": 1.0,
    "NVIDIA-L4": 0.75,
}
