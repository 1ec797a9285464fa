"""The GPU kit: what packs it, and what runs in it. docs/gpu-kit.md is its manual.

Only the standard library is used, since the machine with the GPU may have nothing else.
"""
