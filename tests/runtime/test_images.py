"""What `--input` reads from an image file."""

import struct
import sys
import zlib

import halide as hl
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps

from autoschedule.cli.source import source_of
from autoschedule.errors import ScheduleError
from autoschedule.ir.expr import Type
from autoschedule.runtime.build.jobs import Job, Reference
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.check.inputs import read_input
from autoschedule.runtime.check.preparation import case_recipe
from autoschedule.runtime.run.layout import FLOAT32
from autoschedule.runtime.run.runner import Runner

DEEP = np.random.default_rng(0).integers(0, 1 << 16, (6, 8, 4), np.uint16)
RGBA = (DEEP >> 8).astype(np.uint8)
R, G, B, A = np.moveaxis(RGBA, 2, 0)
OPAQUE = np.full_like(A, 255)
UINT8, UINT16 = Type("uint", 8), Type("uint", 16)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, *planes, **options):
    Image.fromarray(np.dstack(planes).squeeze()).save(name, **options)
    return name


def written(name, data):
    with open(name, "wb") as file:
        file.write(data)
    return name


def read(file, channels=None, element=FLOAT32):
    return read_input("image", file, element, [None, None, *([channels] if channels else [])])


def deep_png(pixels):
    """Pillow writes no colour in 16 bits."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, count = pixels.shape
    head = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[count], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels.astype(">u2")))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (b"IHDR" + head, b"IDAT" + rows, b"IEND")))


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_png_keeps_sixteen_bits(count):
    file, planes = written("a.png", deep_png(DEEP[..., :count])), np.moveaxis(DEEP, 2, 0)[:count]
    assert_array_equal(read(file, count, UINT16), planes)
    assert_allclose(read(file, count), planes / 65535, 1e-6)
    assert_array_equal(read(file, count, UINT8), np.rint(planes / 257))


@pytest.mark.parametrize(("magic", "count", "white"), [(b"P5", 1, 1023), (b"P6", 3, 65535)])
def test_a_netpbm_file_is_scaled_by_its_own_white(magic, count, white):
    pixels = DEEP[..., :count] & white
    file = written("a.pnm", b"%s 8 6 %d\n" % (magic, white) + pixels.astype(">u2").tobytes())
    assert_allclose(read(file, count), np.moveaxis(pixels, 2, 0) / white, atol=2e-5)


def test_a_tiff_keeps_its_floats_and_its_sixteen_bits():
    heights = (DEEP[..., 0] / 7 - 500).astype(np.float32)
    assert_array_equal(read(saved("a.tif", heights)), heights)
    assert_array_equal(read(saved("b.tif", np.float32(R / 255)), element=UINT8), R)
    assert_array_equal(read(saved("c.tif", DEEP[..., 0]), element=Type("int", 32)), DEEP[..., 0])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(
    ("planes", "expected"),
    [
        ([R], [R, R, R]),
        ([R], [R, R, R, OPAQUE]),
        ([R, A], [R]),
        ([R, A], [R, A]),
        ([R, A], [R, R, R, A]),
        ([R, G, B], [np.rint(0.299 * R + 0.587 * G + 0.114 * B)]),
        ([R, G, B], [R, G, B, OPAQUE]),
        ([R, G, B, A], [R, G, B]),
        ([R, G, B, A], [R, G, B, A]),
    ],
)
def test_channels_are_fitted_to_the_input(name, planes, expected):
    assert_array_equal(read(saved(name, *planes), len(expected), UINT8), expected)


def test_a_palette_gives_its_colours():
    Image.fromarray(RGBA[..., :3]).quantize(16).save("a.png", transparency=2)
    with Image.open("a.png") as image:
        assert_array_equal(
            read("a.png", 4, UINT8), np.moveaxis(np.array(image.convert("RGBA")), 2, 0)
        )


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_upright(name, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    with Image.open(saved(name, R, G, B, exif=exif, subsampling=0)) as image:
        upright = np.moveaxis(np.array(ImageOps.exif_transpose(image)), 2, 0)
    assert_allclose(read(name, 3, UINT8), upright, atol=2)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.ppm"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_file_that_is_cut_short_is_refused(name, share):
    with open(
        saved(name, *np.random.default_rng(0).integers(0, 256, (3, 99, 99), "u1")), "rb"
    ) as f:
        data = f.read()
    with pytest.raises(ScheduleError, match=f"cannot read {name}"):
        read(written(name, data[: int(share * len(data))]), 3)


@pytest.mark.parametrize(
    ("planes", "channels", "element", "cause"),
    [
        ([R, G, B], 2, FLOAT32, "3 channels and image takes 2"),
        ([R], 64, FLOAT32, "1 channel and image takes 64"),
        ([np.float32(R)], 1, UINT8, "uint8"),
        ([np.float32(R / 255)], 1, Type("int", 32), "int32"),
        ([DEEP[..., 0]], 1, Type("int", 16), "int16"),
    ],
)
def test_what_is_ambiguous_is_named(planes, channels, element, cause):
    with pytest.raises(ScheduleError, match=rf"^a\.tif .*{cause}"):
        read(saved("a.tif", *planes), channels, element)


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "OpenImageIO", None)
    with pytest.raises(ScheduleError, match=r'pip install "\.\[images\]"'):
        read(saved("a.png", R))


@pytest.mark.parametrize(
    ("kind", "planes", "expected"),
    [
        ("bounded", [R, G, B, A], [R, G, B]),
        ("unestimated", [R, G, B, A], [R, G, B]),
        ("reads four", [R, G, B], [R, G, B, OPAQUE]),
        ("reads red", [R, G, B], [R]),
        ("channels first", [R, G, B, A], np.dstack([R, G, B])),
    ],
)
def test_a_pipeline_gets_the_channels_that_it_takes(builder, kind, planes, expected):
    image, output, (x, y, c) = (
        hl.ImageParam(hl.UInt(8), 3, "image"),
        hl.Func("out"),
        hl.vars("x y c"),
    )
    output[x, y, c] = image[x, y, c]
    size = tuple((0, extent) for extent in reversed(np.shape(expected)))
    if kind in ("bounded", "unestimated"):
        image.dim(2).set_bounds(0, 3)
    if kind != "unestimated":
        output.set_estimates(list(size))
    case = Case(files={"image": saved("a.png", *planes)}, sizes={"out": size})
    (reference,) = builder.build([Job(source_of(hl.Pipeline(output), case), Reference(), "host")])
    with Runner(builder.runtime("host")) as runner:
        dataset = runner.prepare(case_recipe(case, reference, runner.runtime))
        assert_array_equal(dataset.outputs[0].stored.elements(), expected)
