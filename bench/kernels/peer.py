"""The sum of argv[1] floats in PyTorch. Prints `torch_sum` and the seconds of each sample, or nothing without a GPU."""
import importlib.util
import sys
import time

if not importlib.util.find_spec("torch"):
    sys.exit()
import torch

if not torch.cuda.is_available():
    sys.exit()

values = torch.rand(int(sys.argv[1]), device="cuda")
expected = values.sum(dtype=torch.float64).item()
seconds = []
for _ in range(100):
    before = time.perf_counter()
    for _ in range(10):
        total = values.sum()
    torch.cuda.synchronize()
    seconds.append((time.perf_counter() - before) / 10)
assert abs(total.item() / expected - 1) < 1e-5
print("torch_sum", *seconds[15:])
