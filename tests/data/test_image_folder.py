"""Folders of images: each file is a sample, or is named, or is no image."""

import io
import os
import re

import numpy as np
import pytest
from PIL import Image
from wick_api import WickError, to_numpy, wk

IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 48, 3), dtype=np.uint8))


def encoded(kind, **options):
    stream = io.BytesIO()
    IMAGE.save(stream, kind, **options)
    return stream.getvalue()


def zeroed_in_the_middle(contents):
    middle = len(contents) // 2
    return contents[:middle] + bytes(200) + contents[middle + 200 :]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, contents in files.items():
        os.makedirs(os.path.dirname(f"d/{name}"), exist_ok=True)
        with open(f"d/{name}", "wb") as file:
            file.write(contents)


def paths(folder):
    return [wk.image_folder_path(folder, i) for i in range(wk.image_folder_count(folder))]


def skipped(folder):
    return [os.fsdecode(fault) for fault in wk.image_folder_skipped(folder)]


def test_every_image_is_a_sample_and_no_sidecar_is():
    images = {
        "Zebra/z.PNG": encoded("png"),
        "ant/.hidden.jpg": encoded("jpeg"),
        "ant/b.jfif": encoded("jpeg", progressive=True),
        "ant/c.Bmp": encoded("bmp"),
        "ant/download": encoded("webp"),
        "ant/more/really a webp.jpg": encoded("webp", lossless=True),
    }
    write(images)
    write(
        {
            ".DS_Store": b"\0\0\0\1Bud1",
            "labels.csv": b"a,b",
            ".cache/c.png": encoded("png"),
            "ant/.ipynb_checkpoints/c.png": encoded("png"),
            "ant/._b.jpg": b"\0\5\x16\7",
            "ant/.trashed-1700000-IMG.jpg": encoded("jpeg"),
            "ant/@eaDir/b.jfif/SYNOPHOTO_THUMB_M.jpg": encoded("jpeg"),
            "__MACOSX/ant/._b.jfif": b"\0\5\x16\7",
            "#recycle/old.png": encoded("png"),
            "ant/Thumbs.db": b"\xd0\xcf\x11\xe0",
            "ant/b.jpg.json": b"{}",
            "ant/notes": b"BMW owners sent these photos",
            "ant/empty.txt": b"",
        }
    )
    os.mkfifo("d/ant/pipe")
    os.symlink("../Zebra", "d/ant/y")
    os.symlink("c.Bmp", "d/ant/z")
    folder = wk.image_folder_open("d", crop=(8,))
    assert paths(folder) == [f"d/{name}" for name in [*images, "ant/y/z.PNG", "ant/z"]]
    assert skipped(folder) == []
    assert [wk.image_folder_class_name(folder, label) for label in (0, 1)] == ["Zebra", "ant"]
    pixels, labels = map(to_numpy, wk.loader_next(wk.loader_from_image_folder(folder, 9)))
    assert labels.tolist() == [wk.image_folder_label(folder, i) for i in range(8)] == [0] + [1] * 7
    for actual, path in zip(pixels, paths(folder), strict=True):
        expected = np.array(Image.open(path))[16:24, 20:28]
        np.testing.assert_allclose(255 * actual.transpose(1, 2, 0), expected, atol=2.01)


def test_unreadable_files_are_named_at_once_or_skipped():
    bad = {
        "stray.png": (encoded("png"), "no class"),
        "a/empty.JPG": (b"", "empty"),
        "a/page.jpg": (b"<html>Not found</html>", "not a valid"),
        "a/pointer.png": (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        "a/raw.cr3": (b"unknown", "not a valid"),
        "a/phone": (b"\0\0\0\x18ftypheic", "HEIC"),
        "a/web.dat": (b"\0\0\0\x1cftypavif", "AVIF"),
        "b/scan": (encoded("tiff"), "TIFF"),
        "b/moving.png": (encoded("gif"), "GIF"),
        "b/hole.jpg": (zeroed_in_the_middle(encoded("jpeg")), "JPEG"),
        "b/hole.png": (zeroed_in_the_middle(encoded("png")), "PNG"),
    } | {f"b/cut.{kind}": (encoded(kind)[:-20], "short|end") for kind in ("jpeg", "webp", "bmp")}
    write({name: contents for name, (contents, _) in bad.items()})
    write({"a/good.png": encoded("png"), "b/good.jpg": encoded("jpeg")})
    os.symlink("unmounted", "d/a/link")
    os.mkfifo("d/a/pipe.png")
    causes = {name: cause for name, (_, cause) in bad.items()}
    causes |= {"a/link": "No such file", "a/pipe.png": "regular"}

    with pytest.raises(WickError, match="16 image files cannot.*skip_unreadable") as error:
        wk.image_folder_open("d")
    folder = wk.image_folder_open("d", skip_unreadable=True)
    assert paths(folder) == ["d/a/good.png", "d/b/good.jpg"]
    for fault, name in zip(skipped(folder), sorted(causes), strict=True):
        assert fault.startswith(f'"d/{name}" ')
        assert re.search(causes[name], fault)
        assert fault in str(error.value)


def test_an_image_too_small_for_the_crop_is_named_at_once():
    turned = Image.Exif()
    turned[0x0112] = 6
    write({"a/wide.jpg": encoded("jpeg"), "a/tall.jpg": encoded("jpeg", exif=turned)})
    with pytest.raises(WickError, match='1 image file.*tall.jpg" has 48 by 40 pixels, too few'):
        wk.image_folder_open("d", crop=(40, 48))
    assert paths(wk.image_folder_open("d", crop=(48, 40), skip_unreadable=True)) == ["d/a/tall.jpg"]
    assert len(paths(wk.image_folder_open("d", crop=(40, 48), ignore_orientation=True))) == 2
    assert len(paths(wk.image_folder_open("d", crop=(64,), resize=(64,)))) == 2


def test_more_files_than_a_message_holds():
    write({f"a/{i}.heic": b"" for i in range(300)})
    with pytest.raises(WickError, match=r'"d/a" has no image.* 300 image files.*and \d+ more'):
        wk.image_folder_open("d", skip_unreadable=True)
    write({"a/good.png": encoded("png")})
    with pytest.raises(WickError, match=r"300 image files.*and \d+ more.*lists them all"):
        wk.image_folder_open("d")
    assert len(skipped(wk.image_folder_open("d", skip_unreadable=True))) == 300


def test_folders_of_the_wrong_form():
    write({"ant/a.png": encoded("png"), "cat/a.png": encoded("png")})
    IMAGE.resize((5, 5)).save("d/cat/small.png")
    with pytest.raises(WickError, match="differ in shape"):
        wk.loader_next(wk.loader_from_image_folder(wk.image_folder_open("d"), 3))
    with pytest.raises(WickError, match="has no folders"):
        wk.image_folder_open("d/ant")
    os.mkdir("d/bee")
    with pytest.raises(WickError, match='bee" has no image'):
        wk.image_folder_open("d")
    os.symlink(".", "d/bee/loop")
    with pytest.raises(WickError, match="through a link"):
        wk.image_folder_open("d")
