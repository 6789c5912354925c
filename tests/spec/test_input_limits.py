"""Files and folders that would take for ever, or all memory, are refused. Large ordinary ones are not."""

import os

import pytest
from PIL import Image

from synthgen import InputError, load_spec
from synthgen.formats.archives import read_files
from synthgen.sampling import pictures
from synthgen.spec.load import parse_assignment
from synthgen.spec.tree import read_file


def bomb(form, first="[x, x]"):
    """Each anchor names the one before it nine times."""
    levels = [f"k{i}: &a{i} " + form.format(", ".join([f"*a{i - 1}"] * 9)) for i in range(1, 15)]
    return ", ".join([f"k0: &a0 {first}", *levels])


DOCUMENTS = {
    "aliases": ("{" + bomb("[{}]") + "}", "too large"),
    "merges": ("{" + bomb("{{<<: [{}]}}", "{x: 1}") + "}", "too large"),
    "a bomb as a key": ("{[{" + bomb("[{}]") + "}]: 1}", "a key must be a name"),
    "a long text repeated": ("{a: &a " + "x" * 50_000 + ", b: [" + "*a, " * 200 + "]}", "too large"),
    "nesting": ("{a: " + "[" * 5000 + "]" * 5000 + "}", "64 levels"),
    "nested aliases": ("{k0: &a0 x, " + ", ".join(f"k{i + 1}: &a{i + 1} [*a{i}]" for i in range(999)) + "}", "64 lev"),
    "size": ("#" * (5 << 20), "at most 4 MB"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DOCUMENTS)
def test_yaml_beyond_a_limit_is_refused_in_a_file_and_in_set(tmp_path, name):
    text, message = DOCUMENTS[name]
    (tmp_path / "preset.yaml").write_text(text)
    with pytest.raises(InputError, match=f"preset.yaml.*{message}"):
        load_spec(tmp_path / "preset.yaml")
    with pytest.raises(InputError, match=message):
        parse_assignment(f"camera={text}")


def test_hundreds_of_entries_may_share_an_anchor(tmp_path):
    entries = "".join(f"k{i}: {{<<: *base, own: {i}}}\n" for i in range(500))
    (tmp_path / "many.yaml").write_text(f"base: &base {{points: {list(range(100))}}}\n{entries}")
    assert read_file(tmp_path / "many.yaml")["k499"] == {"points": list(map(str, range(100))), "own": "499"}


def chain(folder, depth, width):
    (folder / "0.yaml").write_text("extends: fine\nn: 7")
    for level in range(1, depth + 1):
        (folder / f"{level}.yaml").write_text(f"extends: {[f'{level - 1}.yaml'] * width}")
    return folder / f"{depth}.yaml"


@pytest.mark.parametrize(("depth", "width", "message"), [(600, 1, "64 deep"), (30, 2, "500 files")])
def test_endless_extends_are_refused(tmp_path, depth, width, message):
    with pytest.raises(InputError, match=message):
        load_spec(chain(tmp_path, depth, width))


@pytest.mark.parametrize(("depth", "width"), [(50, 1), (4, 2)])
def test_long_and_branching_extends_load(tmp_path, depth, width):
    assert load_spec(chain(tmp_path, depth, width)).n == 7


READERS = {
    "textures": pictures.textures_from,
    "backgrounds": lambda folder: pictures.backgrounds_from(folder, 32, 32),
    "hdri": pictures.panoramas_from,
    "archives": lambda folder: read_files(folder, bool),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "links", [{"a/x": "."}, {"a/x": "../.."}, {"a/x": "x"}, {"a/x": "../b", "b/x": "../a"}], ids=str
)
def test_a_loop_of_links_is_refused(tmp_path, reader, links):
    for name, target in links.items():
        (tmp_path / "top" / name).parent.mkdir(parents=True)
        (tmp_path / "top" / name).symlink_to(target)
    with pytest.raises(InputError, match="x is a loop of links"):
        READERS[reader](tmp_path / "top")


@pytest.mark.slow
def test_links_that_multiply_without_a_loop_are_refused(tmp_path):
    for level in range(31):
        (tmp_path / str(level)).mkdir()
    for level in range(30):
        for name in "ab":
            (tmp_path / str(level) / name).symlink_to(tmp_path / str(level + 1))
    with pytest.raises(InputError, match="1,000 routes"):
        pictures.textures_from(tmp_path / "0")


def test_two_links_to_one_folder_a_pipe_and_a_dangling_link_do_no_harm(tmp_path):
    top = tmp_path / "top"
    top.mkdir()
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (8, 8), "red").save(tmp_path / "photos/red.png")
    (top / "one").symlink_to("../photos")
    (top / "two").symlink_to("../photos")
    (top / "gone.png").symlink_to("absent.png")
    os.mkfifo(top / "pipe.png")
    with pytest.warns(UserWarning, match="1 link.*gone.png"):
        assert len(pictures.textures_from(top)) == 1
    with pytest.warns(UserWarning, match="gone.png"):
        assert set(read_files(top, bool)) == {"one/red.png", "two/red.png"}
    with pytest.raises(InputError, match="regular file"):
        read_files(top / "pipe.png", bool)
