"""Find rare marine animals in seafloor surveys from a few dozen point annotations.

Importing the package is cheap. `mmhandfish.modules` registers its parts with MMDetection.
"""

from mmhandfish import compat

__version__ = "0.1.0"

compat.install()
