"""Compiled building blocks.

`jit`, `simd`, `heap` and `order` are general. `search`, `codes`, `neighbours` and `sketch` find the
nearest centres in a `CFTable`, and are written for its memory layout.
"""
