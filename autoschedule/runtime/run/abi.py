"""Declares the C structures of HalideRuntime.h that cross into an ahead-of-time library."""

from __future__ import annotations

import ctypes as c

ENTRY = "pipeline"  # The function has this name in every library that the builder makes.
SCREEN = "screen"  # This names the kernel of screen.py, which is linked in with the runtime.
SCREEN_THREADS = 1 << 16

HOST_DIRTY = 1
DEVICE_DIRTY = 2
TYPE_CODES = ("int", "uint", "float", "handle", "bfloat")
ARGUMENT_KINDS = ("scalar", "input", "output")


class TypeT(c.Structure):
    _fields_ = (("code", c.c_uint8), ("bits", c.c_uint8), ("lanes", c.c_uint16))


class DimensionT(c.Structure):
    _fields_ = (
        ("min", c.c_int32),
        ("extent", c.c_int32),
        ("stride", c.c_int32),
        ("flags", c.c_uint32),
    )


class BufferT(c.Structure):
    _fields_ = (
        ("device", c.c_uint64),
        ("device_interface", c.c_void_p),
        ("host", c.c_void_p),
        ("flags", c.c_uint64),
        ("type", TypeT),
        ("dimensions", c.c_int32),
        ("dim", c.POINTER(DimensionT)),
        ("padding", c.c_void_p),
    )


class ArgumentT(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("kind", c.c_int32),
        ("dimensions", c.c_int32),
        ("type", TypeT),
        ("scalar_default", c.c_void_p),
        ("scalar_min", c.c_void_p),
        ("scalar_max", c.c_void_p),
        ("scalar_estimate", c.c_void_p),
        ("buffer_estimates", c.POINTER(c.POINTER(c.c_int64))),  # Mins and extents alternate.
    )


class MetadataT(c.Structure):
    _fields_ = (
        ("version", c.c_int32),
        ("count", c.c_int32),
        ("arguments", c.POINTER(ArgumentT)),
        ("target", c.c_char_p),
        ("name", c.c_char_p),
    )
