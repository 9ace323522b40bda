"""The model's answers, kept on disk so that no work is done twice. They hold no name of a file or folder."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmhandfish.labelling.candidates import Candidate, Question, ask
from mmhandfish.labelling.outlines import Outline
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import explained_full_disk, fingerprint, stamp
from mmhandfish.utils.images import content_id, read_image
from mmhandfish.utils.journal import append_line, read_lines

if TYPE_CHECKING:
    from mmhandfish.labelling.backends import Backend

VERSION = 2  # of the answers: a change to the views, the hints or their storage needs a new one


class UnreadableImage(InputError):
    """One image's fault, which need not stop the others."""


class Answers:
    """Asks `model` about the frames under `images`, and keeps a journal of answers for each picture in `folder`."""

    def __init__(self, model: str, device: str | None, images: Path, folder: Path) -> None:
        self.model, self.device, self.images, self.folder = model, device, images, folder
        weights = sorted(Path(model).glob("*")) if Path(model).is_dir() else [Path(model)]
        self.settings = [VERSION, model, [stamp(file) for file in weights if file.is_file()]]
        self._pictures: dict[str, str] = {}
        self._last_read: tuple[str, np.ndarray] | None = None

    @cached_property
    def backend(self) -> Backend:
        from mmhandfish.labelling.backends import load_backend

        return load_backend(self.model, self.device)

    def picture(self, name: str) -> str:
        """A frame's content id."""
        if name not in self._pictures:
            try:
                self._pictures[name] = content_id(self.images / name)
            except InputError as error:
                raise UnreadableImage(error) from None
        return self._pictures[name]

    def journal(self, name: str) -> Path:
        """The file of answers about a frame. It is named by the picture and the model, and may not exist yet."""
        return self.folder / f"{fingerprint([self.settings, self.picture(name)])}.jsonl"

    def get(self, name: str, questions: Sequence[Question]) -> dict[Question, list[Candidate]]:
        """The candidates for each question about one frame."""
        journal, wanted, known = self.journal(name), dict.fromkeys(questions), {}
        for _, _, batch in read_lines(journal):
            for prompt, *view, stored in batch:
                if (question := Question(tuple(prompt), *view)) in wanted:
                    known[question] = [_candidate(*fields) for fields in stored]
        if new := [question for question in wanted if question not in known]:
            image = self._read(name)
            for answers in ask(self.backend, image, new):
                with explained_full_disk(self.folder):
                    self.folder.mkdir(exist_ok=True)
                append_line(journal, [[*question, [*map(_stored, found)]] for question, found in answers.items()])
                known |= answers
        return known

    def _read(self, name: str) -> np.ndarray:
        if self._last_read is None or self._last_read[0] != name:
            try:
                self._last_read = name, read_image(self.images / name)
            except InputError as error:
                raise UnreadableImage(error) from None
        return self._last_read[1]


def _stored(candidate: Candidate) -> list[Any]:
    outline, hint, hold, contrast, look = candidate
    look_text = base64.b64encode(look.tobytes()).decode()
    return [outline.polygon.ravel().tolist(), outline.score, hint, hold, contrast, look_text]


def _candidate(polygon: list[float], score: float, hint: int, hold: float, contrast: float, look: str) -> Candidate:
    outline = Outline(np.reshape(polygon, (-1, 2)), score)
    return Candidate(outline, hint, hold, contrast, np.frombuffer(base64.b64decode(look), np.int8))
