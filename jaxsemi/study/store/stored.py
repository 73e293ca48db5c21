"""Opening a folder of results, with no need of the code that computed them."""

from pathlib import Path

from jaxsemi.core.errors import InputError, located
from jaxsemi.results.outline import Outline
from jaxsemi.results.samples import first_of, merge
from jaxsemi.results.summary import Summary, summarise
from jaxsemi.study.result import Result
from jaxsemi.study.store.parts import part_files, read_index, read_parts
from jaxsemi.study.store.record import RECORD, read_record, read_summary, stored_arms

UNFINISHED = (
    "the run has not ended, so only the means of measures are shown; "
    "the same command resumes it, and adds the model's own figures"
)


def open_result(folder: str | Path) -> Result:
    """The result that a run left in a folder, or as much of it as is there, shards included.

    It compiles nothing and imports none of the user's code. Its `study` describes the design,
    and cannot be run.

    Args:
        folder: what `run` was given as `out`.

    Returns:
        A `Result`, with its tables, plots and replications.

    >>> import jaxsemi as js
    >>> def sample(key, n=20):
    ...     return js.normal(key, (n,)), 0.0
    >>> study = js.Study(sample, {"median": js.median}, {"n": [5, 20]}, replications=200)
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = study.run(out=folder)
    ...     len(js.open_result(folder).replications)
    400
    """
    folder = Path(folder).expanduser()
    record = read_record(folder)
    cells, arms = record["design"]["cells"], stored_arms(record)
    for path in (paths := part_files(folder)):
        if any(entry.fingerprint not in arms for entry in read_index(path)):
            raise InputError(f"{path} is of another design than its run.json; move it away")
    chunks = ({arms[fingerprint]: columns} for fingerprint, columns in read_parts(paths))
    samples = first_of(merge(chunks), record["config"]["replications"])
    if not samples:
        raise InputError(f"{folder} holds no replications yet")
    design, points = record["design"], [cell["point"] for cell in cells]
    with located(folder / RECORD):
        scoring = design["loss"], design["unaveraged"], design["level"]
        outline = Outline(record["config"], points, *scoring)
    # A model's own figures need its code, so the stored summary is used if it is current.
    summary = read_summary(folder, outline, samples, record) or Summary(
        summarise(outline, samples).rows, {cell: [UNFINISHED] for cell in range(len(cells))}
    )
    return Result(outline, samples, lambda: summary, record, folder, outline)
