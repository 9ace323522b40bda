"""Self-contained HTML pages: one file each, with no script and nothing from the network."""

import base64
from typing import Any

import cv2
import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render(package: str, template: str, **values: Any) -> str:
    """The page that a Jinja template in `package` makes of `values`, which are escaped.

    The template extends "page.html", and fills its blocks `title`, `style` and `body`.
    The filter `picture` turns a BGR array into an image's `src`, and `thousands` puts commas into a number.
    """
    loader = ChoiceLoader([PackageLoader(package, ""), PackageLoader("mmhandfish.utils", "")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters.update(picture=_data_url, thousands="{:,}".format)
    return environment.get_template(template).render(**values)


def _data_url(image: np.ndarray) -> str:
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
