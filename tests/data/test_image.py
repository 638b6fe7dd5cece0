"""Images, judged by Pillow."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from wick_api import WickError, to_numpy, wk

PIXELS = np.random.default_rng(0).integers(0, 256, (21, 34, 3), dtype=np.uint8)
IMAGE = Image.fromarray(PIXELS)


def levels(path, **options):
    return np.rint(255 * to_numpy(wk.read_image(path, **options))).transpose(1, 2, 0)


@pytest.fixture
def png(tmp_path):
    IMAGE.save(tmp_path / "a.png")
    return tmp_path / "a.png"


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("png", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")]
    + [("jpeg", mode) for mode in ("RGB", "L", "CMYK")],
)
def test_decoding(tmp_path, kind, mode):
    IMAGE.convert(mode).save(tmp_path / "image", kind, progressive=mode == "L")
    expected = Image.open(tmp_path / "image").convert("RGB")
    np.testing.assert_allclose(levels(tmp_path / "image"), expected, atol=2 * (kind == "jpeg"))


def test_sixteen_bits(tmp_path):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    np.testing.assert_array_equal(levels(tmp_path / "a.png", color=wk.COLOR_GRAY), PIXELS[..., :1])


@pytest.mark.parametrize(
    ("resize", "size"), [((8,), (12, 8)), ((50, 7), (7, 50)), ((21,), (34, 21)), ((1, 1), (1, 1))]
)
def test_resize(png, resize, size):
    expected = IMAGE.resize(size, Image.Resampling.BILINEAR)
    np.testing.assert_allclose(levels(png, resize=resize), expected, atol=1)


def test_colour_crop_flip_and_normalisation(png):
    np.testing.assert_allclose(levels(png, color=wk.COLOR_GRAY)[..., 0], IMAGE.convert("L"), atol=1)
    mean, std = np.array([0.1, 0.2, 0.3]), np.array([0.5, 0.6, 0.7])
    actual = wk.read_image(png, color=wk.COLOR_BGR, crop=(11, 20), flip=1, mean=mean, std=std)
    expected = (PIXELS[5:16, 7:27][:, ::-1, ::-1] / 255 - mean) / std
    np.testing.assert_allclose(to_numpy(actual).transpose(1, 2, 0), expected, atol=1e-6)
    with pytest.raises(WickError, match="21 by 34 pixels, too few for a crop of 22 by 22"):
        wk.read_image(png, crop=(22,))


def test_random_crops_and_flips_reach_every_place(png):
    wk.seed(0)
    options = {"crop": (20, 33), "random_crop": True, "flip": 0.5}
    seen = {levels(png, **options).astype(np.uint8).tobytes() for _ in range(100)}
    crops = [PIXELS[y : y + 20, x : x + 33] for y in (0, 1) for x in (0, 1)]
    assert seen == {crop[:, ::step].tobytes() for crop in crops for step in (1, -1)}


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_cut_files(tmp_path, kind):
    IMAGE.save(tmp_path / "image", kind)
    whole = (tmp_path / "image").read_bytes()
    for size in range(0, len(whole), 37):
        (tmp_path / "image").write_bytes(whole[:size])
        with pytest.raises(WickError, match="not a valid|empty"):
            wk.read_image(tmp_path / "image")


def test_a_size_that_the_file_cannot_hold_is_refused_before_it_is_allocated(tmp_path, png):
    tall = bytearray(png.read_bytes())
    struct.pack_into(">II", tall, 16, 16384, 16384)
    struct.pack_into(">I", tall, 29, zlib.crc32(tall[12:29]))
    IMAGE.save(tmp_path / "a.jpg")
    wide = bytearray((tmp_path / "a.jpg").read_bytes())
    struct.pack_into(">HH", wide, wide.index(b"\xff\xc0") + 5, 16384, 16384)
    for contents in (tall, wide):
        (tmp_path / "image").write_bytes(contents)
        wk.reset_memory_peak()
        before = wk.memory_peak()
        with pytest.raises(WickError, match="too short for the size"):
            wk.read_image(tmp_path / "image")
        assert wk.memory_peak() - before < 1 << 20


@pytest.mark.parametrize(("kind", "mode"), [("png", "1"), ("png", "RGBA"), ("jpeg", "L")])
def test_a_blank_image_is_not_too_short(tmp_path, kind, mode):
    Image.new(mode, (2000, 1000)).save(tmp_path / "image", kind, optimize=True, progressive=True)
    assert not levels(tmp_path / "image").any()


def test_folders(tmp_path):
    files = ["Zebra/z.PNG", "ant/b.jpg", "ant/more/a.png"]
    for index, name in enumerate([*files, "ant/._a.png", ".cache/c.png"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        IMAGE.resize((10 + index, 9)).save(tmp_path / name)
    (tmp_path / "ant/notes.txt").touch()
    folder = wk.image_folder_open(tmp_path, crop=(8,))
    assert wk.image_folder_count(folder) == 3
    assert [wk.image_folder_class_name(folder, label) for label in (0, 1)] == ["Zebra", "ant"]
    images, labels = map(to_numpy, wk.loader_next(wk.loader_from_image_folder(folder, 4)))
    assert labels.tolist() == [0, 1, 1]
    for image, name in zip(images, files, strict=True):
        np.testing.assert_array_equal(image, to_numpy(wk.read_image(tmp_path / name, crop=(8,))))

    with pytest.raises(WickError, match="differ in shape"):
        wk.loader_next(wk.loader_from_image_folder(wk.image_folder_open(tmp_path), 2))
    with pytest.raises(WickError, match="has no folders"):
        wk.image_folder_open(tmp_path / "Zebra")
    (tmp_path / "bee").mkdir()
    with pytest.raises(WickError, match='bee" has no PNG or JPEG'):
        wk.image_folder_open(tmp_path)
    (tmp_path / "bee/loop").symlink_to(tmp_path / "bee")
    with pytest.raises(WickError, match="through a link"):
        wk.image_folder_open(tmp_path)
