"""The scales at which a pyramid detector sees a picture, which its training crops must cover."""

STEP = 3  # between the sides of one level and the next
MAX_ZOOM = 2.5  # the most that a small animal is enlarged
