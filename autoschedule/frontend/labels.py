"""Makes identifiers for generated code, free of the counters that Halide puts in names."""

from __future__ import annotations

import keyword
import re

_LONGEST = 40
_RESERVED = {
    *keyword.kwlist,
    *re.findall(
        r"\w+",
        """alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t
        char32_t co_await co_return co_yield compl concept const const_cast consteval constexpr
        constinit decltype default delete do double dynamic_cast enum explicit export extern false
        float friend goto inline int long mutable namespace new noexcept not_eq nullptr operator
        or_eq private protected public register reinterpret_cast requires short signed sizeof
        static static_assert static_cast struct switch template this thread_local throw true
        typedef typeid typename typeof union unsigned using virtual void volatile wchar_t xor
        xor_eq errno linux unix stdin stdout stderr std hl halide Halide pipeline target Expr Func
        MemoryType Partition Pipeline RVar Stage TailStrategy Target Var""",
    ),
}
# Halide builds the names of these Funcs from those of others, counters included.
_DERIVED = re.compile(r"_intm|_in_|_global_wrapper|_clone|_d_def__|_d__|^lambda_\d|^p\d+_im")

# Implicit Vars leave the plain x, y, z and w to the user's own, which may be labelled later.
_IMPLICIT = {"_0": "ix", "_1": "iy", "_2": "iz", "_3": "iw"}


class Labels:
    """Hands out labels, and never the same one twice."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}
        self._loops: dict[str, str] = {}

    def of_func(self, name: str) -> str:
        if re.fullmatch(r"f\d+", name):
            return self.fresh("f")
        name = without_counter(name)
        if _DERIVED.search(name):
            words = [word for word in name.split("_") if not word.isdigit()]
            name = "_".join(re.sub(r"^([fpb])\d+$", r"\1", word) for word in words)
        return self.fresh(name)

    def of_argument(self, name: str, unnamed: str) -> str:
        return self.fresh(unnamed if re.fullmatch(r"[pb]\d+", name) else without_counter(name))

    def of_loop(self, name: str, dim: int | None = None) -> str:
        """One Var or RVar has one label throughout the pipeline."""
        if name not in self._loops:
            self._loops[name] = self.fresh(_loop_stem(name, dim))
        return self._loops[name]

    def fresh(self, name: str) -> str:
        """Returns an identifier like `name`, with a number after it if that one is taken."""
        label = stem = _identifier(name)
        while label in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            label = f"{stem.rstrip('_')}_{self._counts[stem]}"
        self._taken.add(label)
        return label


def without_counter(name: str) -> str:
    return re.sub(r"\$\d+", "", name)


def _loop_stem(name: str, dim: int | None) -> str:
    if dim is not None and re.fullmatch(r"_\d+", name):
        return _IMPLICIT.get(name, f"i{name[1:]}")
    if dim is not None and re.fullmatch(r"v\d+", name):
        return f"v{dim}"
    name = without_counter(name.rsplit(".", 1)[-1])
    return re.sub(r"^r\d*\$(?=[xyzw]$)|^r\d+", "r", name)


def _identifier(name: str) -> str:
    label = "_".join(re.findall(r"[A-Za-z0-9]+", name))[:_LONGEST].rstrip("_") or "unnamed"
    if label[0].isdigit():
        label = f"n{label}"
    if len(label) > 1 and label.isupper():
        label = label.lower()  # A name in capitals might be a macro.
    return f"{label}_" if label in _RESERVED else label
