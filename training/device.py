"""The choice between the GPU and the CPU, made where each epoch runs."""

import os
from functools import cache

import torch


@cache
def training_device() -> torch.device:
    """The first CUDA GPU, else the CPU. Setting `CUDA_VISIBLE_DEVICES` to nothing keeps to the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # The same seed must give the same model. cuBLAS reads its setting on first use.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    return torch.device("cuda")
