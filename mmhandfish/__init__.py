"""Find rare marine animals in seafloor surveys from a few dozen point annotations."""

__version__ = "0.1.0"
