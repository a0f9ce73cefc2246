"""Execution support: processes, progress, JIT compilation, atomic writes, jobs and clusters."""
