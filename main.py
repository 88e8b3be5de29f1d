"""Starts the SA Lab window."""

from sa_gui.launcher import main

if __name__ == "__main__":
    raise SystemExit(main())
