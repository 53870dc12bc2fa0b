"""`autoschedule explain`, its page as a browser lays it out, and the notebook's display."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import halide as hl
import pytest

import autoschedule
from autoschedule.api import origin_of, record_of
from autoschedule.cli.main import main
from autoschedule.report.origin import Measured
from autoschedule.report.page import page

BLUR = str(Path(__file__).parents[2] / "pipelines" / "blur.py")
ODD_NAME = '<img src=x>&"'
x, y = hl.vars("x y")

# Runs in the browser, and leaves its findings in the page's title.
INSPECT = """<script>
const all = query => [...document.querySelectorAll(query)];
const box = element => element.getBoundingClientRect();
const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const holds = (a, b) =>
    a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;
const frame = element => box(element.querySelector("rect"));
const funcs = all(".func"), kernels = all(".kernel");
const crowded = items => items.filter(a => items.some(b => a != b && meet(frame(a), frame(b))));
document.title = JSON.stringify({
    names: funcs.map(func => func.querySelector("text").textContent),
    smallest: Math.min(...all("svg text:not([transform])").map(text => box(text).height)),
    faults: [
        ...crowded(funcs), ...crowded(kernels),
        ...all(".func text, .title").filter(t => !holds(frame(t.closest("g")), box(t))),
        ...funcs.filter(func => !holds(frame(func.closest(".kernel")), frame(func))),
        ...kernels.filter(kernel => !holds(box(kernel.closest("svg")), frame(kernel))),
        ...all("a").filter(link => !document.querySelector(link.getAttribute("href"))),
        ...all("img, link, [src]"),
    ].map(element => element.outerHTML),
    scrolls: document.documentElement.scrollWidth > innerWidth,
});
</script>"""


def hundred_funcs():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    funcs = [image]
    for n in range(100):
        name = {7: ODD_NAME, 8: "a_generated_name_" * 6}.get(n, f"stage_{n}")
        func, near, far = hl.Func(name), funcs[-1], funcs[max(n - 6, 0)]
        func[x, y] = near[x + 1, y] + near[x, y + 1] + far[x, y] if n % 10 == 0 else near[x, y] * 3
        funcs.append(func)
    return funcs[-1].set_estimates([(0, 1024), (0, 1024)])


def table_lookup():
    image, r = hl.ImageParam(hl.UInt(8), 2, "image"), hl.RDom([(0, 500)])
    table, scaled, pinned, output = hl.funcs("table scaled pinned output")
    table[x] += hl.sin(hl.f32(x * r.x))
    scaled[x, y] = hl.sqrt(table[image[x, y]])
    pinned[x, y] = hl.f32(image[x, y])
    pinned.compute_root()
    output[x, y] = scaled[x, y] + pinned[x, y]
    return output.set_estimates([(0, 4096), (0, 4096)])


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.mark.skipif(not shutil.which("chromium"), reason="no Chromium")
def test_a_hundred_funcs_stay_legible_and_their_names_stay_text(tmp_path):
    found, file = autoschedule.schedule(hundred_funcs(), device="h100"), tmp_path / "report.html"
    file.write_text(page("many", record_of(found), origin_of(found), None) + INSPECT, "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1200,900", "--dump-dom"]
    done = subprocess.run(["chromium", *flags, file.as_uri()], capture_output=True, timeout=120)
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", done.stdout.decode())[1]))
    assert {ODD_NAME, *(f"stage_{n}" for n in range(9, 100))} <= set(seen["names"])
    assert (seen["faults"], seen["scrolls"]) == ([], False)
    assert seen["smallest"] >= 12


def test_it_says_why_each_producer_is_fused_or_not():
    text = text_of(autoschedule.schedule(table_lookup(), device="h100")._repr_html_())
    assert re.search(
        r" table [a-z ]+ if fused into threads: a kernel would be illegal, since ", text
    )
    assert re.search(r" scaled fused into threads if not fused: \+[\d,.]+ µs", text)
    assert " pinned not fused your own schedule puts it there" in text


def test_each_kernel_shows_its_own_lines_of_the_header_and_its_measured_time():
    found = autoschedule.schedule(table_lookup(), device="h100")
    count, lines = len(origin_of(found).solution().kernels), found.header("lut").splitlines()
    measured = Measured(987.6, "a test", tuple(7000.0 + n for n in range(count)))
    markup = page("lut", record_of(found), origin_of(found), measured)
    cards = re.findall(r"<section.*?</section>", markup, re.DOTALL)
    assert len(cards) == count > 1
    for n, card in enumerate(map(text_of, cards)):
        first, last = map(int, re.search(r"lines (\d+) to (\d+)", card).groups())
        assert card.endswith(" ".join(" ".join(lines[first - 1 : last]).split()))
        assert f"// Kernel {n + 1}:" in card and f"Measured 7,00{n}.0" in card
    assert markup.count('class="measured"') == count and "987.6" in markup


@pytest.mark.filterwarnings("ignore:.*will run on the CPU")
def test_a_stage_on_the_cpu_has_a_box_of_its_own():
    noisy, output = hl.funcs("noisy output")
    noisy[x] = hl.print_when(x < 0, x)
    output[x] = noisy[x] + 1
    text = text_of(autoschedule.schedule(output.bound(x, 0, 64))._repr_html_())
    assert "On the CPU noisy" in text and "it runs on the CPU" in text


def test_a_loaded_schedule_shows_its_explanation(tmp_path):
    autoschedule.schedule(table_lookup()).save(tmp_path / "saved.json")
    loaded = autoschedule.load(tmp_path / "saved.json")
    assert " ".join(loaded.explain().split()) in text_of(loaded._repr_html_())


def test_the_command_measures_and_writes_the_page(target, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    flags = ["--target", target, "--set", "width=256", "--set", "height=64", "--measure"]
    assert main(["explain", BLUR, *flags, "--html", str(tmp_path / "report.html")]) == 0
    assert "Kernel 1" in capsys.readouterr().out
    markup = (tmp_path / "report.html").read_text("utf-8")
    assert re.search(r"Measured: [\d,.]+ µs on", markup)
    assert ('class="measured"' in markup) == ("cuda" in target)
