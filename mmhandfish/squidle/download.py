"""Save tables from the server, and download their images."""

import ntpath
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path, PurePosixPath

import pandas as pd

from mmhandfish.annotations.matching import as_path
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.squidle.client import Client, SquidleError, retrying
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, fingerprint
from mmhandfish.utils.images import SUFFIXES, image_size
from mmhandfish.utils.names import VIDEO_SUFFIXES
from mmhandfish.utils.outputs import Outputs, claim
from mmhandfish.utils.progress import progress, say

IMAGES, LOCAL = "images", "local.image"
MEDIA_SUFFIXES = SUFFIXES + VIDEO_SUFFIXES
MAX_FAILURES_IN_A_ROW = 16


def pull(
    client: Client, tables: dict[str, pd.DataFrame], out: Path | str, workers: int = 8, overwrite: bool = False
) -> list[Path]:
    """Write each table as NAME.csv, with a column `local.image`, and fetch what `out`/images still lacks.

    Images that fail do not stop the others, and raise `InputError` at the end.
    """
    media = pd.concat({name: _media(table) for name, table in tables.items()})
    media[LOCAL] = _local_names(media)
    urls = dict(zip(media[LOCAL], media["path_best"], strict=True))
    with claim_download(out, tables, overwrite) as outputs:
        if not outputs.is_ours(IMAGES):  # Another's picture of the same name must not pass for a finished download.
            for name in urls:
                (outputs.folder / IMAGES / name).unlink(missing_ok=True)
        folder = outputs.subfolder(IMAGES)
        with ExitStack() as together:
            for name, table in tables.items():
                text = without_formulas(table.join(media.loc[name, LOCAL])).to_csv(index=False, lineterminator="\n")
                together.enter_context(outputs.write(f"{name}.csv")).write_bytes(text.encode())
        _download(client, urls, folder, workers)
    return [outputs.folder / f"{name}.csv" for name in tables]


def claim_download(out: Path | str, tables: Iterable[str], overwrite: bool) -> AbstractContextManager[Outputs]:
    """Claim the folder of images, and the files of the `tables` with these names."""
    names = [IMAGES, *(f"{name}.csv" for name in tables)]
    return claim(out, names, kind="download", overwrite=overwrite, recognise=_is_download)


def _is_download(path: Path) -> bool:
    """Whether this is a table that `pull` wrote, or the folder of images beside one."""
    if path.is_dir():
        return any(_is_download(table) for table in path.parent.glob("*.csv") if table.is_file())
    with path.open("rb") as file:
        return file.readline(4096).rstrip().endswith(f",{LOCAL}".encode())


def _media(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: name.removeprefix("point.media."))[["key", "path_best", "deployment.key"]]


def _safe(name: str) -> str:
    """A single visible file name that is valid on any system. Different names stay different."""
    safe = re.sub(r"[^\w.+() -]|^[^\w]|[. ]$", "_", name)[:60]
    return name if safe == name and not ntpath.isreserved(name) else f"_{safe}_{fingerprint(name)[:8]}"


def _local_names(media: pd.DataFrame) -> pd.Series:
    """deployment/key.jpg, with a digest of the URL where that does not tell two images apart."""
    names = []
    for key, url, deployment in media.to_numpy():
        remote = PurePosixPath(as_path(url))
        stem = key.rpartition(".")[0] if key.lower().endswith(MEDIA_SUFFIXES) else key
        suffix = remote.suffix.lower() if remote.suffix.lower() in MEDIA_SUFFIXES else ".jpg"
        folder = f"{_safe(deployment)}/" if deployment else ""
        names.append((folder + _safe(stem or remote.stem or "_"), suffix))
    stems, suffixes = (pd.Series(column, media.index, dtype="str") for column in zip(*names, strict=True))
    shared = media["path_best"].groupby(stems.str.lower()).transform("nunique") > 1
    return stems.mask(shared, stems + "_" + media["path_best"].map(fingerprint).str[:8]) + suffixes


def _download(client: Client, urls: dict[str, str], folder: Path, workers: int) -> None:
    def save(name: str) -> None:
        if not urls[name]:
            raise InputError("the server gives no address for it")
        content = retrying(lambda: client.fetch(urls[name]))
        with atomic(folder / name) as temporary:
            temporary.write_bytes(content)
            image_size(temporary)  # An error page must not pass for a finished download.

    wanted = [name for name in urls if not (folder / name).is_file()]
    failures = in_a_row = 0
    pool = ThreadPoolExecutor(workers)
    try:
        with progress("Downloading", len(urls), len(urls) - len(wanted)) as advance:
            jobs = {pool.submit(save, name): name for name in wanted}
            for job in as_completed(jobs):
                advance()
                try:
                    job.result()
                    in_a_row = 0
                except InputError as error:
                    say(f"Failed: {jobs[job]}: {error}")
                    failures += 1
                    in_a_row = in_a_row + 1 if isinstance(error, SquidleError) and error.transient else 0
                    if in_a_row == MAX_FAILURES_IN_A_ROW:
                        raise InputError("the images' server is not answering; run this again to resume") from None
    finally:
        pool.shutdown(cancel_futures=True)
    if failures:
        raise InputError(f"{failures} of {len(urls)} images failed; run this again to fetch only those")
