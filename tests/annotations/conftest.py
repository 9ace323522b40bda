import io
import zipfile

import pytest
from PIL import Image

from mmhandfish.annotations import load_annotations


class Survey:
    """A scratch folder of generated images and annotation files."""

    def __init__(self, folder):
        self.folder, self.images = folder, folder / "images"
        self.images.mkdir()

    def add(self, *names, size=(200, 100), orientation=None):
        exif = Image.Exif()
        if orientation:
            exif[0x0112] = orientation
        for name in names:
            (self.images / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", size).save(self.images / name, **({"exif": exif} if orientation else {}))

    def write(self, content, name="annotations.csv"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, content, name="annotations.csv", **options):
        """Matched to the images, if any were added."""
        return load_annotations(
            self.write(content, name), self.images if any(self.images.iterdir()) else None, **options
        )

    @staticmethod
    def zipped(members):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, member in members.items():
                archive.writestr(name, member)
        return content.getvalue()

    @staticmethod
    def points(annotations):
        return list(annotations.rows[["image", "label", "x", "y"]].itertuples(index=False, name=None))

    @staticmethod
    def boxes(annotations):
        return annotations.rows[["x1", "y1", "x2", "y2"]].dropna().to_numpy().tolist()

    @staticmethod
    def reasons(annotations):
        return dict(annotations.skipped.to_numpy())


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path)
