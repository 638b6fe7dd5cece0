"""Fashion-MNIST, as Debian installs it."""

import gzip
from pathlib import Path

import numpy as np

FASHION = Path("/usr/share/datasets/fashion-mnist")


def read_fashion(part):
    images = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images[16:], "u1").reshape(-1, 28, 28), np.frombuffer(labels[8:], "u1")
