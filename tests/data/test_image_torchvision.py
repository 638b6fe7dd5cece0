"""An image folder, judged by torchvision."""

import os

import numpy as np
from PIL import Image, ImageOps
from torchvision import datasets, transforms
from wick_api import to_numpy, wk


def test_a_folder_is_read_as_by_torchvision(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = np.random.default_rng(0).integers(256, size=(8, 20, 30, 3), dtype="u1")
    for index, image in enumerate(pixels):
        exif = Image.Exif()
        exif[0x0112] = index + 1
        os.makedirs(f"images/{index % 2}/more", exist_ok=True)
        ending = ["JPG", "png", "webp", "bmp"][index // 2]
        Image.fromarray(image).save(f"images/{index % 2}/more/{index}.{ending}", exif=exif)
    steps = transforms.Compose(
        [transforms.Resize(8), transforms.CenterCrop(6), transforms.ToTensor()]
    )
    expected = datasets.ImageFolder(
        "images", steps, loader=lambda path: ImageOps.exif_transpose(Image.open(path))
    )
    folder = wk.image_folder_open("images", resize=(8,), crop=(6,))
    assert wk.image_folder_count(folder) == len(expected) == 8
    for index, (image, label) in enumerate(expected):
        actual = wk.image_folder_sample(folder, index)
        np.testing.assert_allclose(to_numpy(actual[0]), image, atol=2.01 / 255)
        assert to_numpy(actual[1]) == label
