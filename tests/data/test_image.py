"""Images, judged by Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from wick_api import WickError, to_numpy, wk

PIXELS = np.random.default_rng(0).integers(0, 256, (21, 34, 3), dtype=np.uint8)
IMAGE = Image.fromarray(PIXELS)


def levels(path, **options):
    return np.rint(255 * to_numpy(wk.read_image(path, **options))).transpose(1, 2, 0)


def encoded(kind, image=IMAGE, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def assert_as_pillow(folder, contents, atol=0):
    (folder / "image").write_bytes(contents)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(contents))).convert("RGB")
    np.testing.assert_allclose(levels(folder / "image"), expected, atol=atol)
    return expected


def exif_of(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x0112] = orientation
    return exif.tobytes()


def chunk(name, contents):
    checksum = struct.pack(">I", zlib.crc32(name + contents))
    return struct.pack(">I", len(contents)) + name + contents + checksum


def png_of(samples, interlaced=False, before=b"", after=b""):
    """Pillow writes neither interlaced files nor colour of 16 bits."""
    height, width, channels = samples.shape
    color = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(">IIBBBBB", width, height, 8 * samples.itemsize, color, 0, 0, interlaced)
    adam7 = ["0088", "0488", "4084", "0244", "2042", "0122", "1021"]
    passes = [map(int, steps) for steps in (adam7 if interlaced else ["0011"])]
    samples = samples.astype(samples.dtype.newbyteorder(">"))
    rows = [b"\0" + row.tobytes() for y, x, dy, dx in passes for row in samples[y::dy, x::dx]]
    body = before + chunk(b"IDAT", zlib.compress(b"".join(rows))) + after
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + body + chunk(b"IEND", b"")


def bmp_of(bits, height=5, info_size=40, masks=(), colors=0, gap=0, compression=0):
    """Random rows of 7 pixels."""
    random = np.random.default_rng(1)
    fields = (info_size, 7, height, 1, bits, 3 if masks else compression, 0, 0, 0, colors, 0)
    info = struct.pack(f"<IiiHHIIiiII{len(masks)}I", *fields, *masks).ljust(info_size, b"\0")
    info += random.bytes(4 * colors) + bytes(gap)
    rows = random.bytes((7 * bits + 31) // 32 * 4 * abs(height))
    start = 14 + len(info)
    return b"BM" + struct.pack("<III", start + len(rows), 0, start) + info + rows


@pytest.fixture
def png(tmp_path):
    IMAGE.save(tmp_path / "a.png")
    return tmp_path / "a.png"


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("png", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")]
    + [("jpeg", mode) for mode in ("RGB", "L", "CMYK")]
    + [("webp", mode) for mode in ("RGB", "RGBA")]
    + [("bmp", mode) for mode in ("RGB", "RGBA", "L", "P", "1")],
)
def test_decoding(tmp_path, kind, mode):
    image = IMAGE.convert(mode)
    if "A" in mode:
        image.putalpha(IMAGE.getchannel("G"))
    image.save(tmp_path / "image", kind, progressive=mode == "L")
    expected = Image.open(tmp_path / "image").convert("RGB")
    np.testing.assert_allclose(levels(tmp_path / "image"), expected, atol=2 * (kind == "jpeg"))


def test_interlacing_gamma_and_transparent_colours(tmp_path):
    chunks = chunk(b"gAMA", struct.pack(">I", 100_000)) + chunk(b"tRNS", bytes(6))
    assert_as_pillow(tmp_path, png_of(PIXELS, interlaced=True, before=chunks))
    assert_as_pillow(tmp_path, encoded("png", IMAGE.quantize(4), bits=2, transparency=1))


@pytest.mark.parametrize(("kind", "lossless"), [("png", True), ("webp", True), ("webp", False)])
def test_an_animation_gives_its_first_frame(tmp_path, kind, lossless):
    patch = Image.new("RGBA", (50, 40))
    patch.paste(IMAGE, (6, 4))
    options = {"save_all": True, "append_images": [patch.rotate(180)], "lossless": lossless}
    assert_as_pillow(tmp_path, encoded(kind, patch, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"bits": 24, "height": -5},
        {"bits": 24, "gap": 6, "info_size": 124},
        {"bits": 4, "colors": 16, "info_size": 108},
        {"bits": 8, "colors": 100},
        {"bits": 16},
        {"bits": 16, "masks": (0xF800, 0x7E0, 0x1F)},
        {"bits": 16, "masks": (0xF800, 0x7E0, 0x1F), "info_size": 56},
        {"bits": 32, "masks": (0xFF << 24, 0xFF << 16, 0xFF << 8, 0xFF), "info_size": 124},
    ],
    ids=str,
)
def test_kinds_of_bmp(tmp_path, options):
    assert_as_pillow(tmp_path, bmp_of(**options), atol=options["bits"] == 16)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (bmp_of(8, colors=256, compression=1), "RLE"),
        (bmp_of(2, colors=4), "number of bits"),
        (bmp_of(8), "overlap"),
        (bmp_of(32, masks=(0x3FF << 20, 0x3FF << 10, 0x3FF)), "bad masks"),
        (encoded("gif"), "GIF format"),
        (encoded("tiff"), "TIFF format"),
    ],
    ids=range(6),
)
def test_refusals_name_the_cause(tmp_path, contents, cause):
    (tmp_path / "a.png").write_bytes(contents)
    with pytest.raises(WickError, match=cause):
        wk.read_image(tmp_path / "a.png")


def test_padding_in_a_jpeg_file_is_no_damage(tmp_path):
    whole = encoded("jpeg")
    for padding in (b"abc", bytes(100)):
        assert_as_pillow(tmp_path, whole[:-2] + padding + whole[-2:] + b"a video", atol=2)


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation(tmp_path, kind, orientation):
    exif = exif_of(orientation, "<>"[orientation % 2])
    noise = 2 * (kind == "jpeg")
    upright = assert_as_pillow(tmp_path, encoded(kind, exif=exif, lossless=True), noise)
    expected = np.array(upright.resize((9, 14), Image.Resampling.BILINEAR))[2:12, 2:7]
    actual = levels(tmp_path / "image", resize=(14, 9), crop=(10, 5))
    np.testing.assert_allclose(actual, expected, atol=1 + noise)
    stored = levels(tmp_path / "image", ignore_orientation=True)
    np.testing.assert_allclose(stored, Image.open(tmp_path / "image"), atol=noise)


def test_other_places_of_the_orientation(tmp_path):
    exif, xmp = exif_of(6), b'<rdf:Description tiff:Orientation="8"/>'
    as_hex, as_xmp = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    lines = exif.hex("\n", -8)
    as_hex.add_text("Raw profile type exif", f"\nexif\n{len(exif):8}\n{lines}\n", zip=True)
    as_xmp.add_itxt("XML:com.adobe.xmp", "<tiff:Orientation>5</tiff:Orientation>")
    for contents in (
        png_of(PIXELS, after=chunk(b"eXIf", exif[6:])),
        encoded("png", pnginfo=as_hex),
        encoded("png", pnginfo=as_xmp),
        encoded("jpeg", xmp=xmp),
        encoded("jpeg", xmp=xmp, exif=exif),
        encoded("webp", xmp=xmp),
    ):
        assert assert_as_pillow(tmp_path, contents, atol=2).size == (21, 34)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_keep_their_depth(tmp_path, channels):
    samples = np.random.default_rng(0).integers(0, 1 << 16, (21, 34, channels), dtype=np.uint16)
    path = tmp_path / "a.png"
    path.write_bytes(png_of(samples, channels > 2, chunk(b"eXIf", exif_of(8)[6:])))
    planes = np.rot90(samples).transpose(2, 0, 1)[[0, 1, 2] if channels > 2 else [0, 0, 0]]
    actual = wk.read_image(path, mean=np.full(3, 0.5), std=np.full(3, 0.25))
    np.testing.assert_allclose(to_numpy(actual), (planes / 65535 - 0.5) / 0.25, atol=1e-6)

    gray = np.tensordot([0.299, 0.587, 0.114], planes, 1).astype(np.float32)
    expected = Image.fromarray(gray).resize((8, 12), Image.Resampling.BILINEAR)
    actual = wk.read_image(path, color=wk.COLOR_GRAY, resize=(8,))
    np.testing.assert_allclose(65535 * to_numpy(actual)[0], expected, atol=1.1)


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


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp", "bmp"])
def test_cut_files(tmp_path, kind):
    IMAGE.save(tmp_path / "image", kind)
    whole = (tmp_path / "image").read_bytes()
    for size in [*range(0, len(whole), 37), len(whole) - 1]:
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
