"""Files, images, devices, progress and errors: what every other package builds on."""
