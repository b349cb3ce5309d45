"""`python -m rkhs_fast` is the `rkhs-fast` command."""

from rkhs_fast.cli import script

if __name__ == "__main__":
    raise SystemExit(script())
