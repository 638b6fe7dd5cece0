"""Replacing a file loses no other model's data, and lets nobody new read it."""

import contextlib
import errno
import fcntl
import os
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data
from wick_api import WickError, wk
from wick_program import WICK

ACL, OWNER, USER, GROUP, MASK, OTHER = "system.posix_acl_access", 1, 2, 4, 16, 32
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def constant_model(value):
    weight = numpy_helper.from_array(np.full(512, value, np.float32), "w")
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [512]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "g", [x], [y], [weight])
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def export(value, path="m.onnx"):
    content = constant_model(value).SerializeToString()
    wk.export_onnx(wk.import_onnx_from_memory(content, len(content)), [], path, external_data=True)


def value_of(path):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {"x": np.zeros(512, np.float32)})[0][0]


def data_files():
    return sorted(Path().glob("*.data"))


def with_much_else(source, path):
    """Its reference comes after a megabyte of weights."""
    model = onnx.load(source, load_external_data=False)
    model.graph.initializer.insert(0, numpy_helper.from_array(np.ones(2**18, np.float32), "other"))
    Path(path).write_bytes(model.SerializeToString())


@pytest.mark.parametrize("keep", [os.rename, shutil.copy, os.link, with_much_else])
@pytest.mark.parametrize("name", ["best.onnx", ".no extension"])
def test_data_stays_while_a_neighbour_refers_to_it(keep, name):
    export(1)
    keep("m.onnx", name)
    export(2)
    export(3)
    assert (value_of(name), value_of("m.onnx"), len(data_files())) == (1, 3, 2)
    os.remove(name)
    export(4)
    assert len(os.listdir()) == 2


def test_a_reference_is_found_in_a_subgraph_also_of_a_damaged_or_reordered_model():
    export(1)
    inner, outer = onnx.load("m.onnx", load_external_data=False), constant_model(0)
    outer.graph.node.append(helper.make_node("If", ["x"], ["z"], then_branch=inner.graph))
    outer.graph.doc_string = "padding" * 10000
    whole = outer.SerializeToString()
    for content in whole, whole[:-1000], whole[2:] + whole[:2]:
        Path("other").write_bytes(content)
        export(2)
        assert len(data_files()) == 2


def test_other_neighbours_keep_nothing_and_are_barely_read():
    export(1, "twin.onnx")
    export(1)
    os.mkfifo("pipe")
    os.mkdir("folder")
    os.symlink("nowhere", "dangling")
    graph = bytes.fromhex("0808 3a8e8080808020 2a878080808020 4a808080808020")  # down to raw_data
    Path("terabyte.onnx").write_bytes(graph)
    os.truncate("terabyte.onnx", len(graph) + 2**40)
    Path("terabyte.bin").write_bytes(b"x" * 100000)
    os.truncate("terabyte.bin", 2**40)
    export(2)
    assert (value_of("twin.onnx"), value_of("m.onnx"), len(data_files())) == (1, 2, 2)
    for path in Path().glob("terabyte.*"):
        path.unlink()


def test_threads_that_write_one_path_leave_a_whole_model():
    with ThreadPoolExecutor(3) as pool:
        for _ in range(10):
            list(pool.map(export, [1, 2, 1]))
            assert value_of("m.onnx") in (1, 2)
            assert len(os.listdir()) == 2


def test_processes_that_write_one_path_leave_a_whole_model():
    for value in 1, 2:
        onnx.save(constant_model(value), f"{value}.onnx")
    for _ in range(5):
        lines = [
            [WICK, "convert", f"{value}.onnx", "m.onnx", "--external-data"] for value in (1, 2)
        ]
        assert [writer.wait() for writer in list(map(subprocess.Popen, lines))] == [0, 0]
        assert value_of("m.onnx") in (1, 2)
        assert len(os.listdir()) == 4


@pytest.mark.slow
def test_without_the_lock_nothing_is_removed():
    export(1)
    folder = os.open(".", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    export(2)
    os.close(folder)
    assert (value_of("m.onnx"), len(data_files())) == (2, 2)


def test_data_goes_beside_the_target_of_a_link():
    os.mkdir("store")
    os.symlink("store/real.onnx", "m.onnx")
    for value in 1, 2:  # the link dangles at first
        export(value)
        assert (value_of("store/real.onnx"), len(os.listdir("store"))) == (value, 2)
        weight = wk.get_parameter(wk.import_onnx("m.onnx", unfreeze="w"), "w")
        assert wk.item(wk.select(weight, 0, 0)) == value
    assert sorted(os.listdir()) == ["m.onnx", "store"]


def test_a_loop_of_links_is_not_replaced():
    os.symlink("m.onnx", "m.onnx")
    with pytest.raises(WickError, match="cannot write"):
        export(1)
    assert os.path.islink("m.onnx")


def acl(group, other, user=6):
    entries = [
        (OWNER, 6, -1),
        (USER, user, 777),
        (GROUP, group, -1),
        (MASK, 6, -1),
        (OTHER, other, -1),
    ]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def set_acl(path, value, name=ACL):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip("this file system has no ACLs")


def access(path):
    status = os.stat(path)
    rights = os.getxattr(path, ACL) if ACL in os.listxattr(path) else status.st_mode & 0o7777
    return status.st_uid, status.st_gid, rights


def old_file(owner, group, rights):
    Path("m.onnx").touch()
    os.chown("m.onnx", owner, group)
    (os.chmod if isinstance(rights, int) else set_acl)("m.onnx", rights)


@contextlib.contextmanager
def as_user(user, groups):
    usual = os.getgroups()
    os.chmod(".", 0o777)
    os.setgroups(groups)
    os.setegid(user)
    os.setresuid(user, user, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setegid(0)
        os.setgroups(usual)


@pytest.mark.parametrize("rights", [0o600, 0o664, acl(4, 0)], ids=["600", "664", "acl"])
def test_a_model_keeps_its_access_and_gives_it_to_its_data(rights):
    owners = (12345, 12346) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    old_file(*owners, rights)
    export(1)
    assert [access(name) for name in os.listdir()] == 2 * [(*owners, rights)]


def test_the_folders_acl_does_not_open_a_replaced_file():
    old_file(-1, -1, 0o640)
    set_acl(".", acl(4, 4), "system.posix_acl_default")
    export(1)
    assert [access(name)[2] for name in os.listdir()] == [0o640, 0o640]


def test_private_data_stays_private_beside_an_open_model():
    old_file(-1, -1, 0o644)
    export(1)
    data_files()[0].chmod(0o600)
    export(1)
    assert access(data_files()[0])[2] == 0o600


@needs_root
@pytest.mark.parametrize(
    ("before", "groups", "after"),
    [
        ((1, 50, 0o660), [50], (777, 50, 0o660)),
        ((777, 50, 0o640), [], (777, 777, 0o600)),
        ((777, 50, 0o604), [], (777, 777, 0o600)),
        ((777, 50, 0o664), [], (777, 777, 0o644)),
        ((1, 50, acl(4, 0)), [], (777, 777, acl(0, 0))),
    ],
    ids=["member", "group", "all but the group", "all", "acl"],
)
def test_a_group_that_cannot_be_kept_lets_nobody_new_in(before, groups, after):
    old_file(*before)
    with as_user(777, groups):
        export(1)
    assert [access(name) for name in os.listdir()] == [after, after]


@needs_root
def test_a_neighbour_that_cannot_be_read_keeps_the_data():
    Path("secret").write_text("anything")
    os.chmod("secret", 0o600)
    with as_user(777, []):
        export(1)
        export(2)
    assert len(data_files()) == 2


@pytest.mark.parametrize("rights", [0o600, 0o640, acl(4, 0)], ids=["owner", "group", "acl"])
def test_a_copy_keeps_its_readers_when_the_model_turns_private(rights):
    old_file(-1, -1, 0o644)
    export(1)
    shutil.copy("m.onnx", "public.onnx")
    (shared,) = data_files()
    (os.chmod if isinstance(rights, int) else set_acl)("m.onnx", rights)
    for _ in range(2):
        export(1)
        (own,) = set(data_files()) - {shared}
        assert (access(own), access(shared)) == (access("m.onnx"), access("public.onnx"))
    os.remove("public.onnx")
    export(1)
    assert (data_files(), value_of("m.onnx")) == ([own], 1)


def test_a_pipe_cannot_have_external_data():
    os.mkfifo("m.onnx")
    reader = os.open("m.onnx", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(WickError, match="write to a regular file"):
        export(1)
    assert (os.read(reader, 1), os.listdir()) == (b"", ["m.onnx"])
    os.close(reader)


def imported_value(path="m.onnx"):
    return wk.item(wk.max(wk.forward(wk.import_onnx(path), wk.zeros((512,)))))


def test_damaged_data_is_refused():
    export(1)
    onnx.save(onnx.load("m.onnx", load_external_data=False), "resaved.onnx")
    assert imported_value() == 1
    (data,) = data_files()
    whole = data.read_bytes()
    for damaged in whole[:-1] + bytes([whole[-1] ^ 64]), bytes(len(whole)):
        data.write_bytes(damaged)
        for path in "m.onnx", "resaved.onnx":
            with pytest.raises(WickError, match='data" is damaged: "w"'):
                wk.import_onnx(path)


@pytest.mark.parametrize("place", ["same name", "appended", "other name", "inside"])
def test_weights_that_another_tool_changed_still_load(place):
    export(1)
    model, (data,) = onnx.load("m.onnx"), data_files()
    weight = model.graph.initializer[0]
    weight.raw_data = np.full(512, 2, np.float32).tobytes()
    if place != "appended":
        data.unlink()
    if place != "inside":
        set_external_data(weight, "other" if place == "other name" else data.name)
    onnx.save(model, "m.onnx")
    assert imported_value() == 2


def test_a_checksum_joins_a_tensors_metadata_and_is_not_copied():
    model = constant_model(1)
    notes = {f"note {i}": "text" for i in range(3)}
    for key, value in notes.items():
        model.graph.initializer[0].metadata_props.add(key=key, value=value)
    onnx.save(model, "m.onnx")
    for external in True, True, False:
        wk.export_onnx(wk.import_onnx("m.onnx"), [], "m.onnx", external_data=external)
        keys = [entry.key for entry in onnx.load("m.onnx").graph.initializer[0].metadata_props]
        assert keys == [*notes] + ["wick.checksum"] * external
