"""The passes over the data, on Dask. A task reads one file or partition, and the results are summed in a tree."""

import asyncio
import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context
from functools import partial, reduce
from operator import add
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple
from uuid import uuid4

from pusu import __version__
from pusu.base.allocator import reusing_freed_memory
from pusu.base.errors import PusuError, PusuWarning, captured_warnings, command_line, needs_extra, note, option, warn
from pusu.base.parallel import one_thread
from pusu.base.progress import track
from pusu.base.translation import current_language, language, tr
from pusu.classifier.counts import Counts, ExtraCounter, FoldAssigner, count, sum_counts
from pusu.classifier.spec import ModelSpec
from pusu.data.inference.first_pass import FirstPass, check_request, conclude_first_pass
from pusu.data.inference.scan import Request, Scan, scan
from pusu.data.io.frames import PandasFrame
from pusu.data.options import ReadOptions, validate_read_options
from pusu.data.source import Source, open_source
from pusu.data.table import Block

with needs_extra("dask", tr("working on a cluster")):
    import dask
    import distributed

CONNECT_SECONDS = 5
FAN_IN = 8  # How many results one task adds up.


def _digest_of_source() -> str:
    """Tells apart two commits that have the same version. Line endings don't count, as a checkout may change them."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        digest.update(name.encode() + (package / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


SOURCE_DIGEST = _digest_of_source()  # Taken now, as the files may be replaced while a worker runs the older code.


class Outcome(NamedTuple):
    """What a task gives back."""

    value: Any
    warnings: list[PusuWarning]


class Cluster:
    """`scheduler` is an address, a `distributed.Client`, or None for wherever Dask computes by default."""

    def __init__(self, heading: Source, parts: Sequence[Any], options: ReadOptions, scheduler: Any) -> None:
        self.heading, self.name = heading, heading.name  # Only the heading's columns are read here.
        self.parts, self.options, self.scheduler = parts, options, scheduler
        self._shown_warnings: set[str] = set()

    @classmethod
    def of_files(cls, data: Any, options: ReadOptions, scheduler: Any) -> "Cluster":
        places = data if isinstance(data, list | tuple) else [data]
        if not places or not all(isinstance(place, str | PathLike) and place != "-" for place in places):
            raise PusuError(
                tr(
                    "a cluster's workers read the data themselves, so {scheduler} takes files or a Dask frame. "
                    "Leave it out for standard input, or for a frame in this process.",
                    scheduler=option("scheduler"),
                )
            )
        source = open_source(data, **options)
        return cls(source, [dask.delayed(part, traverse=False) for part in source.parts], options, scheduler)

    @classmethod
    def of_frame(cls, frame: Any, options: ReadOptions, scheduler: Any) -> "Cluster":
        return cls(_empty_source(frame, options), frame.to_delayed(), validate_read_options(options), scheduler)

    def first_pass(self, request: Request) -> FirstPass:
        check_request(self.heading, request)
        return conclude_first_pass(self._sum_over_parts(tr("Scanning"), partial(scan, request), _sum_scans), request)

    def count(
        self, model_spec: ModelSpec, splitter: FoldAssigner | None = None, extra_counters: Sequence[ExtraCounter] = ()
    ) -> Counts:
        counts: Counts = self._sum_over_parts(
            tr("Counting"), partial(_count, model_spec, splitter, extra_counters), sum_counts
        )
        self.heading.check_unchanged()
        return counts

    def _sum_over_parts(
        self, title: str, work: Callable[[Source, int], Any], add_up: Callable[[list[Any]], Any]
    ) -> Any:
        """The tree's shape is fixed, so that the sum is the same whichever workers there are, and whichever die."""
        task, name = dask.delayed(_PartTask(work, self.options), traverse=False), f"{title}-{uuid4().hex}"
        level = leaves = [task(part, index, dask_key_name=(name, index)) for index, part in enumerate(self.parts)]
        while len(level) > 1:
            groups = (level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN))
            level = [dask.delayed(_sum_outcomes)(add_up, *group) for group in groups]
        with _client(self.scheduler) as client:
            outcome = _compute(client, title, level[0], leaves) if client else level[0].compute()
        for warning in outcome.warnings:
            if str(warning) not in self._shown_warnings:  # Both passes meet the same oddities.
                self._shown_warnings.add(str(warning))
                warn(str(warning), type(warning))
        return outcome.value


def map_partitions(frame: Any, options: ReadOptions, work: Callable[[Source], Any]) -> Any:
    """A lazy Dask array of what `work` makes of each partition."""
    import dask.array

    empty = work(_empty_source(frame, options))  # An absent column is refused now.
    task = dask.delayed(_PartTask(lambda source, _: work(source), validate_read_options(options)), traverse=False)
    scored = (dask.delayed(_value_of_task)(task, part, index) for index, part in enumerate(frame.to_delayed()))
    blocks = [dask.array.from_delayed(each, (math.nan, *empty.shape[1:]), meta=empty) for each in scored]
    return dask.array.concatenate(blocks)


def _empty_source(frame: Any, options: ReadOptions) -> Source:
    if not hasattr(getattr(frame, "_meta", None), "columns"):
        raise PusuError(tr("can't read data from a Dask {type}. Give a Dask DataFrame.", type=type(frame).__name__))
    return open_source(frame._meta, **options)


class _Partition(PandasFrame):
    """Its rows are placed by partition, as no worker knows how many rows came before."""

    def __init__(self, frame: Any, options: ReadOptions, index: int) -> None:
        super().__init__(frame, options)
        self._prefix = f"partition {index}, row "

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        for block in super().blocks(columns):
            yield block._replace(places=block.places._replace(prefix=self._prefix))


def _as_task(work: Callable[[], Any], is_command: bool = False, lang: str | None = None) -> Outcome:
    def run() -> Outcome:
        one_thread.set(True)
        command_line.set(is_command)
        with language(lang), captured_warnings() as kept, reusing_freed_memory():
            return Outcome(work(), kept)

    return Context().run(run)


class _PartTask:
    """The work on one part of the data, with what it needs from the process that asked for it."""

    def __init__(self, work: Callable[[Source, int], Any], options: ReadOptions) -> None:
        self.work, self.options = work, options
        self.is_command, self.lang, self.source_digest = command_line.get(), current_language(), SOURCE_DIGEST

    def __call__(self, part: Any, index: int) -> Outcome:
        def run() -> Any:
            _check_same_source(tr("a worker"), self.source_digest)  # It may have joined after the cluster was checked.
            source = part if isinstance(part, Source) else Source([_Partition(part, self.options, index)])
            try:
                return self.work(source, index)
            except PusuError as error:
                if isinstance(error.__context__, FileNotFoundError | PermissionError):
                    message = tr("{refusal} That was on a worker: each must see the files at the same path.")
                    raise PusuError(message.format(refusal=error)) from None
                raise

        return _as_task(run, self.is_command, self.lang)


def _count(
    model_spec: ModelSpec,
    splitter: FoldAssigner | None,
    extra_counters: Sequence[ExtraCounter],
    part: Source,
    index: int,
) -> Counts:
    return count(model_spec, part, splitter, extra_counters)


def _sum_scans(scans: list[Scan]) -> Scan:
    return reduce(add, scans).trimmed()


def _sum_outcomes(add_up: Callable[[list[Any]], Any], *outcomes: Outcome) -> Outcome:
    value, own = _as_task(lambda: add_up([outcome.value for outcome in outcomes]))
    return Outcome(value, [warning for outcome in outcomes for warning in outcome.warnings] + own)


def _value_of_task(task: Callable[[Any, int], Outcome], partition: Any, index: int) -> Any:
    """Nothing of pusu's is waiting when a lazy array is computed, so Dask carries the warnings to the user."""
    outcome = task(partition, index)
    for warning in outcome.warnings:
        distributed.warn(warning)
    return outcome.value


def _compute(client: Any, title: str, root: Any, leaves: list[Any]) -> Outcome:
    *waiting, whole = client.compute([*leaves, root])
    try:
        with track(title, len(leaves)) as advance:
            for leaf in distributed.as_completed(waiting, loop=client.loop):
                if leaf.status != "finished":
                    leaf.result()
                if leaf.key != whole.key:
                    leaf.release()  # Or the workers would keep every part's counts to the end.
                advance(1)
        outcome: Outcome = whole.result()
    except distributed.KilledWorker:
        raise PusuError(
            tr(
                "workers kept dying on one part of the data, perhaps for lack of memory. Nothing was changed. "
                "See their logs, and give them more memory or smaller parts."
            )
        ) from None
    except (CancelledError, distributed.comm.CommClosedError):
        raise PusuError(tr("the scheduler stopped or cancelled the work. Nothing was changed. Run it again.")) from None
    finally:
        for future in (*waiting, whole):
            future.release()
    return outcome


@contextmanager
def _client(scheduler: Any) -> Iterator[Any]:
    if isinstance(scheduler, str):
        with _connect(scheduler) as client:
            yield _check_cluster(client)
    elif isinstance(scheduler, distributed.Client):
        yield _check_cluster(scheduler)
    elif scheduler is None:
        chosen = getattr(dask.base.get_scheduler(), "__self__", None)
        yield _check_cluster(chosen) if isinstance(chosen, distributed.Client) else None
    else:
        raise PusuError(
            tr("scheduler takes an address or a distributed.Client, not a {type}.", type=type(scheduler).__name__)
        )


def _connect(address: str) -> Any:
    try:
        scheme, place = distributed.comm.parse_address(address)
        if scheme != "inproc":
            distributed.comm.parse_host_port(place)
        distributed.comm.registry.get_backend(scheme)
    except ValueError:
        raise PusuError(
            tr(
                '{scheduler} takes an address such as tcp://HOST:8786, not "{address}".',
                scheduler=option("scheduler"),
                address=address,
            )
        ) from None
    try:
        with ThreadPoolExecutor(1) as thread:  # In a notebook, this thread has an event loop already.
            thread.submit(asyncio.run, _check_is_scheduler(address)).result()
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Whatever else listens at that port may answer anything.
        cause = str(error.__cause__ or error).rpartition(">: ")[2] or tr("that may be the address of its dashboard")
        raise PusuError(
            tr(
                "no Dask scheduler answers at {address} ({cause}). Check the address, or start one with `dask "
                "scheduler`.",
                address=address,
                cause=cause,
            )
        ) from None


async def _check_is_scheduler(address: str) -> None:
    """A Client would wait for ever at a port that is open but silent, such as the dashboard's."""
    security = distributed.Security().get_connection_args("client")
    async with distributed.rpc(address, timeout=CONNECT_SECONDS, connection_args=security) as peer:
        identity = await asyncio.wait_for(peer.identity(), CONNECT_SECONDS + 1)
    if identity["type"] in ("Worker", "Nanny"):
        raise ConnectionError(tr("that is a worker's address"))


def _check_cluster(client: Any) -> Any:
    """Other code might count differently, and its counts would still add. The scheduler unpickles tasks too."""
    for place, version in _read_everywhere(client, "pusu:__version__").items():
        if version != __version__:
            raise PusuError(
                tr(
                    "{place} has {has}, and this is {version}. Install the same version everywhere.",
                    place=place,
                    has=f"pusu {version}" if isinstance(version, str) else tr("no pusu"),
                    version=__version__,
                )
            )
    digests = _read_everywhere(client, f"{__name__}:SOURCE_DIGEST")
    for place, digest in digests.items():
        _check_same_source(place, digest)
    if len(digests) == 1:
        note(tr("the cluster has no workers yet. Waiting for one to start."))
    return client


def _read_everywhere(client: Any, name: str) -> dict[str, object]:
    """A module's attribute on each worker and on the scheduler, or the error of reading it there."""
    workers = client.run(resolve_name, name, on_error="return")
    found = {
        tr("the worker {address}", address=address): each
        for address, each in workers.items()
        if not isinstance(each, OSError)
    }
    try:
        found[tr("the scheduler")] = client.run_on_scheduler(resolve_name, name)
    except (ImportError, AttributeError) as error:
        found[tr("the scheduler")] = error
    return found


def _check_same_source(place: str, digest: object) -> None:
    if digest != SOURCE_DIGEST:
        message = tr(
            "{place} runs other code under the same version, pusu {version}, as another commit would. "
            "Install the same commit everywhere, and restart the cluster."
        )
        raise PusuError(message.format(place=place, version=__version__))
